// The packages of the set-ups in docs/hosts.md.
import { readFileSync } from 'node:fs';
import { npmPackages } from './npm.mjs';

const { dependencies: ours } = JSON.parse(readFileSync(new URL('../../../package.json', import.meta.url), 'utf8'));

const otel = (version, ...names) => Object.fromEntries(names.map((name) => [`@opentelemetry/${name}`, version]));

/** The program itself, which the package `bun` only links to. */
export const BUN_PACKAGE = `@oven/bun-${process.platform}-${process.arch.replace('arm64', 'aarch64')}`;

const HOSTS = {
  // All that can share one OpenTelemetry SDK, as one install is quicker than several.
  sdk: {
    ...otel('1.9.1', 'api'),
    ...otel('2.12.2', 'resources', 'sdk-metrics', 'sdk-trace-base'),
    ...otel('0.223.3', 'api-logs', 'sdk-logs', 'sdk-node', 'exporter-trace-otlp-http'),
    ...otel('0.223.3', 'instrumentation', 'instrumentation-http'),
    ...otel('0.33.0', 'instrumentation-undici'),
    '@vercel/otel': '2.3.0',
    esbuild: '0.28.2',
    libsql: '0.5.29',
    [BUN_PACKAGE]: '1.5.0',
  },
  'sentry-8': { '@sentry/node': '8.55.2' },
  'sentry-9': { '@sentry/node': '9.47.2' },
  'sentry-10': { '@sentry/node': '10.78.1' },
  'sentry-11': { '@sentry/node': '11.27.0' },
};

export const HOST_NAMES = Object.keys(HOSTS);

/** The path of a `node_modules` with the host's packages, and those that retry-audit depends on. */
export const hostPackages = (name) => npmPackages(`host-${name}`, { ...ours, ...HOSTS[name] });
