// How to run the services in this folder, the upstream that they call, and what an audit of them should find.
import { fileURLToPath } from 'node:url';
import { expect } from 'vitest';
import { run } from '../../support/processes.mjs';
import { answer, ok, reset, startUpstream } from '../../support/upstream.mjs';
import { instrumentedPython } from '../components/python.mjs';

export const senderPath = (name) => fileURLToPath(new URL(name, import.meta.url));

export const nodeShop = (client, ...nodeFlags) => [process.execPath, ...nodeFlags, senderPath('shop.cjs'), client];
export const pythonShop = async () => [...(await instrumentedPython()), senderPath('shop.py')];

/** The second needs the captured response headers. The first needs the request headers, as does sparing /refunds. */
export const SHOP_FINDINGS = [
  'key-changed /transfers',
  'retry-after-ignored /prices',
  'unresolved-outcome /shipments',
  'unsafe-retry /charges',
];

export const rulesAndRoutes = (findings) => findings.map(({ rule, route }) => `${rule} ${route}`).sort();

/** Starts the upstream, and gives the environment in which a shop calls it. */
export async function shopEnvironment() {
  const upstream = await startUpstream(
    Object.values({
      charges: [answer(502), ok],
      refunds: [answer(502), ok],
      transfers: [reset, ok],
      shipments: [answer(500)],
      prices: [answer(429, { 'retry-after': '600' }), ok],
    }).flat(),
  );
  return {
    UPSTREAM_URL: upstream.url,
    OTEL_SERVICE_NAME: 'shop',
    // The default detectors call cloud metadata addresses.
    OTEL_NODE_RESOURCE_DETECTORS: 'env',
    no_proxy: '127.0.0.1',
  };
}

/** Runs a shop to its end, sending its traces to `receiver`. Resolves to what it wrote to stderr. */
export async function runShop([command, ...args], receiver, env) {
  const { code, stderr } = await run(command, args, {
    env: {
      ...(await shopEnvironment()),
      OTEL_EXPORTER_OTLP_ENDPOINT: receiver.httpUrl,
      OTEL_METRICS_EXPORTER: 'none',
      OTEL_LOGS_EXPORTER: 'none',
      ...env,
    },
  });
  expect(code, stderr).toBe(0);
  return stderr;
}
