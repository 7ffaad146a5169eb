// Projects outside the checkout that install the package as a user would.
import { cpSync, mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, dirname, join } from 'node:path';
import { afterAll, expect } from 'vitest';
import { ROOT, run } from '../support/processes.mjs';
import { node } from './components/node.mjs';

const otel = (versions) =>
  Object.fromEntries(Object.entries(versions).map(([name, version]) => [`@opentelemetry/${name}`, version]));

export const SDK_LINES = {
  'SDK 1.30 on Node 20': {
    major: 20,
    dependencies: otel({
      api: '1.9.0',
      'sdk-node': '0.57.2',
      'sdk-trace-base': '1.30.1',
      'exporter-trace-otlp-http': '0.57.2',
      'instrumentation-http': '0.57.2',
      'instrumentation-undici': '0.10.0',
    }),
  },
  'SDK 2.x on Node 20': {
    major: 20,
    dependencies: otel({
      api: '1.9.1',
      'sdk-node': '0.223.3',
      'sdk-trace-base': '2.12.2',
      'exporter-trace-otlp-http': '0.223.3',
      'instrumentation-http': '0.223.3',
      'instrumentation-undici': '0.33.0',
    }),
    autoInstrumentations: '0.81.2',
  },
  'SDK 3.x on Node 24': {
    major: 24,
    dependencies: {
      undici: '^8.0.0',
      ...otel({
        api: '1.10.0',
        'sdk-node': '0.302.0',
        'sdk-trace': '3.1.2',
        'exporter-trace-otlp-http': '0.302.0',
        'instrumentation-http': '0.302.0',
        'instrumentation-undici': '0.35.1',
      }),
    },
    autoInstrumentations: '0.82.0',
  },
};

/** A line with the zero-code instrumentation, which brings its own SDK, in place of the packages set up by hand. */
export function zeroCode({ major, dependencies, autoInstrumentations }) {
  const api = dependencies['@opentelemetry/api'];
  return { major, dependencies: otel({ api, 'auto-instrumentations-node': autoInstrumentations }) };
}

const workspace = mkdtempSync(join(tmpdir(), 'retry-audit-user-'));
afterAll(() => rmSync(workspace, { recursive: true, force: true }));

async function succeed(command, args, options) {
  const result = await run(command, args, options);
  expect(result.code, `${command} ${args.join(' ')}\n${result.stdout}${result.stderr}`).toBe(0);
  return result;
}

let tarball;

export async function packed() {
  const pack = ['pack', '--silent', '--ignore-scripts', '--pack-destination', workspace];
  tarball ??= join(workspace, (await succeed('npm', pack)).stdout.trim().split('\n').at(-1));
  return tarball;
}

/** The commit that is checked out, which has no build in it. */
export async function gitUrl() {
  return `git+file://${ROOT}#${(await succeed('git', ['rev-parse', 'HEAD'])).stdout.trim()}`;
}

/** Installs `source` beside the dependencies and the files of `apps/`. */
export async function userProject(source, { major, dependencies }) {
  const cwd = mkdtempSync(join(workspace, 'app-'));
  const binary = await node(major);
  const PATH = `${dirname(binary)}${delimiter}${process.env.PATH}`;
  cpSync(new URL('apps', import.meta.url), cwd, { recursive: true });
  writeFileSync(join(cwd, 'package.json'), JSON.stringify({ private: true, dependencies }));
  const { stderr } = await succeed('npm', ['install', '--prefer-offline', '--strict-peer-deps', source], {
    cwd,
    env: { PATH },
  });
  expect(stderr).not.toContain('ERESOLVE');
  return { cwd, runNode: (args, env) => run(binary, args, { cwd, env: { PATH, ...env } }) };
}

/** Unpacks the package into `folder`, as an install would. */
export async function unpackInto(folder) {
  mkdirSync(folder, { recursive: true });
  await succeed('tar', ['-xzf', await packed(), '--strip-components=1', '-C', folder]);
}

/** A project with the files of `apps/hosts` and the packed package. It finds `packages`, a `node_modules`, above it. */
export async function hostProject(packages) {
  const cwd = join(mkdtempSync(join(workspace, 'host-')), 'app');
  cpSync(new URL('apps/hosts', import.meta.url), cwd, { recursive: true });
  symlinkSync(packages, join(cwd, '../node_modules'));
  await unpackInto(join(cwd, 'node_modules/retry-audit'));
  return cwd;
}
