// Does the window's estimate match the heap that it really holds, and does a span cost the same all through a long trace?
import { once } from 'node:events';
import { createServer } from 'node:http';
import { context, trace } from '@opentelemetry/api';
import { UndiciInstrumentation } from '@opentelemetry/instrumentation-undici';
import { NodeTracerProvider } from '@opentelemetry/sdk-trace-node';
import { RetryAuditProcessor } from 'retry-audit';

const BUDGET = 8 * 1024 * 1024;
const megabytes = (bytes) => `${(bytes / 2 ** 20).toFixed(1)} MB`;

function heapUsed() {
  for (const _ of [1, 2, 3]) globalThis.gc();
  return process.memoryUsage().heapUsed;
}

const server = createServer((request, response) => {
  request.resume().on('end', () => response.writeHead(Number(request.headers['x-status'])).end('{}'));
});
await once(server.listen(0, '127.0.0.1'), 'listening');
const url = `http://127.0.0.1:${server.address().port}`;
new NodeTracerProvider().register();
const instrumentation = new UndiciInstrumentation();

/** Sends requests until the window evicts, and returns how many it held. */
async function fill(status, keyed, processor) {
  const provider = new NodeTracerProvider({ spanProcessors: [processor] });
  instrumentation.setTracerProvider(provider);
  let sent = 0;
  while (!processor.blindSpots().some(({ reason }) => reason === 'evicted')) {
    const headers = {
      'x-status': status,
      authorization: 'Bearer token',
      ...(keyed && { 'idempotency-key': `k${sent}` }),
    };
    const request = { method: 'POST', headers, body: `{"n":${sent}}` };
    await provider.getTracer('bench').startActiveSpan('job', async (job) => {
      await (await fetch(`${url}/v1/orders/${sent++}/pay`, request)).text();
      job.end();
    });
  }
  return sent;
}

async function measureHeap(name, status, keyed) {
  const warmUp = new RetryAuditProcessor({ window: { maxBytes: BUDGET / 2 } });
  await fill(status, keyed, warmUp);
  await warmUp.shutdown();
  const processor = new RetryAuditProcessor({ window: { maxBytes: BUDGET } });
  const before = heapUsed();
  const held = await fill(status, keyed, processor);
  const bytes = heapUsed() - before;
  console.log(
    `${name}: ${held} held in ${megabytes(bytes)} of a ${megabytes(BUDGET)} budget, ${Math.round(bytes / held)} B each`,
  );
  await processor.shutdown();
}

await measureHeap('successful writes', 200, false);
await measureHeap('successful keyed writes', 200, true);
await measureHeap('writes with an unknown outcome', 500, false);
server.close();

const tracer = new NodeTracerProvider({ spanProcessors: [new RetryAuditProcessor({ capture: false })] }).getTracer(
  'bench',
);
const inTrace = trace.setSpan(context.active(), tracer.startSpan('one long trace'));
const costs = [];
for (let block = 0; block < 10; block++) {
  const started = process.cpuUsage();
  for (let n = 0; n < 20_000; n++) {
    const attributes = {
      'http.request.method': n % 2 ? 'POST' : 'GET',
      'url.full': `https://api.example/v1/items/${block}-${n % 3 ? n : 0}`,
      'http.response.status_code': n % 10 === 1 ? 500 : 200,
    };
    tracer.startSpan('call', { kind: 2, attributes }, inTrace).end();
  }
  const { user, system } = process.cpuUsage(started);
  costs.push(((user + system) / 20_000).toFixed(0));
}
console.log(`CPU per span in µs, SDK included, for each 20,000 calls of one trace: ${costs.join(' ')}`);
