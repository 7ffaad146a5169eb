// A real SDK with no processor -> the sidecar -> the Collector -> a search in Jaeger.
import { afterEach, beforeAll, expect, test } from 'vitest';
import { buildCollectorAndJaeger, startCollectorAndJaeger } from './components/pipelines.mjs';
import { stopAll } from './components/processes.mjs';
import { instrumentedPython } from './components/python.mjs';
import { startSidecar } from './components/sidecar.mjs';
import { nodeShop, pythonShop, rulesAndRoutes, runShop, SHOP_FINDINGS } from './senders/shop.mjs';

const SHOPS = {
  'Node with axios-retry': () => nodeShop('axios'),
  'Node with a fetch loop': () => nodeShop('fetch'),
  'Python with tenacity': pythonShop,
};

const PYTHON_CAPTURE = {
  OTEL_INSTRUMENTATION_HTTP_CAPTURE_HEADERS_CLIENT_REQUEST: 'idempotency-key,content-length',
  OTEL_INSTRUMENTATION_HTTP_CAPTURE_HEADERS_CLIENT_RESPONSE: 'retry-after,date',
};

beforeAll(async () => {
  await buildCollectorAndJaeger();
  await instrumentedPython();
});
afterEach(stopAll);

/** The findings in Jaeger's traces, whether they are events or spans. */
function findingsIn(traces) {
  return traces
    .flatMap((trace) => trace.spans)
    .flatMap((span) => [span.tags, ...span.logs.map((log) => log.fields)])
    .map((pairs) => Object.fromEntries(pairs.map(({ key, value }) => [key, value])))
    .map((fields) => ({ rule: fields['retry_audit.rule'], route: fields['retry_audit.route'] }))
    .filter(({ rule }) => rule);
}

test.each([
  ['Node with axios-retry', 'http/protobuf', 'HTTP'],
  ['Node with axios-retry', 'grpc', 'gRPC'],
  ['Node with a fetch loop', 'http/json', 'HTTP'],
  ['Python with tenacity', 'http/protobuf', 'HTTP'],
  ['Python with tenacity', 'grpc', 'gRPC'],
  ['Python with tenacity', 'grpc', 'HTTP'],
])('%s, sent over %s and forwarded over %s', async (shop, protocol, onward) => {
  const { collector, jaeger } = await startCollectorAndJaeger();
  const sidecar = await startSidecar(onward === 'gRPC' ? collector : { httpUrl: collector.httpUrl });
  const env = { ...PYTHON_CAPTURE, OTEL_EXPORTER_OTLP_PROTOCOL: protocol };
  expect(await runShop(await SHOPS[shop](), sidecar, env)).toBe('');

  const errors = await jaeger.search('shop', { 'retry_audit.severity': 'error' });
  expect(rulesAndRoutes(findingsIn(errors))).toEqual(['key-changed /transfers', 'unsafe-retry /charges']);

  // Stopping it sends whatever it had left to say.
  expect(await sidecar.stop()).toEqual({ code: 0, signal: null });
  const traces = await jaeger.search('shop');
  expect(rulesAndRoutes(findingsIn(traces))).toEqual(SHOP_FINDINGS);
  const names = traces.flatMap((trace) => trace.spans).map((span) => span.operationName);
  expect(names.filter((name) => name !== 'retry_audit.finding').sort()).toEqual(
    ['charge', 'refund', 'transfer', 'ship', 'quote', ...Array(7).fill('POST'), 'GET', 'GET'].sort(),
  );
});
