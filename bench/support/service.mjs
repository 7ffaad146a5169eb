// An instrumented, exporting service:  service.mjs SINK_URL all|notable|without
import { randomUUID } from 'node:crypto';
import { createRequire } from 'node:module';
import { monitorEventLoopDelay } from 'node:perf_hooks';
import { Readable } from 'node:stream';
import { setImmediate as turn } from 'node:timers/promises';
import { cpuMicroseconds, inParallel, serveAsWorker } from './measure.mjs';

const require = createRequire(import.meta.url);
const { SpanKind } = require('@opentelemetry/api');
const { OTLPTraceExporter } = require('@opentelemetry/exporter-trace-otlp-proto');
const { HttpInstrumentation } = require('@opentelemetry/instrumentation-http');
const { UndiciInstrumentation } = require('@opentelemetry/instrumentation-undici');
const { BatchSpanProcessor, NodeTracerProvider } = require('@opentelemetry/sdk-trace-node');

const [sink, side] = process.argv.slice(2);
const processor = side === 'without' ? undefined : new (require('retry-audit').RetryAuditProcessor)({ stamp: side });
const exporting = new BatchSpanProcessor(new OTLPTraceExporter({ url: `${sink}/v1/traces` }), { maxQueueSize: 1e6 });
const provider = new NodeTracerProvider({ spanProcessors: processor ? [processor, exporting] : [exporting] });
provider.register();
for (const instrumentation of [new HttpInstrumentation(), new UndiciInstrumentation()])
  instrumentation.setTracerProvider(provider);
const http = require('node:http');
const tracer = provider.getTracer('bench');

const SPANS_PER_TRACE = 10;
let serial = 100_000;

/** 300 bytes, and never the same twice. */
function payment() {
  const lines = [1, 2].map((line) => ({ sku: `SKU-00${line}`, quantity: line, price: 1250 }));
  const customer = { name: 'Example Trading Ltd', email: 'billing@example.com', country: 'DE' };
  const fields = { order: `ord_${serial++}`, amount: 3750, currency: 'eur', capture: true, customer, lines, note: '' };
  return JSON.stringify({ ...fields, note: 'n'.repeat(300 - JSON.stringify(fields).length) });
}

const clients = {
  fetch: async (url, headers, body) => (await fetch(url, { method: 'POST', headers, body, duplex: 'half' })).text(),
  'node:http': (url, headers, body) =>
    new Promise((resolve, reject) => {
      const request = http.request(url, { method: 'POST', headers }, (response) =>
        response.resume().on('end', resolve),
      );
      request.on('error', reject);
      if (body.pipe) body.pipe(request);
      else request.end(body);
    }),
};

function inTrace(work) {
  return tracer.startActiveSpan('job', { root: true }, (root) => work().finally(() => root.end()));
}

function postPayments({ client, count, keyed, status, withId, perTrace = SPANS_PER_TRACE, lanes = 8 }) {
  return inParallel(count / perTrace, lanes, () =>
    inTrace(async () => {
      for (let n = 0; n < perTrace; n++) {
        const headers = { 'content-type': 'application/json', authorization: 'Bearer sk_test_0123456789abcdef' };
        if (keyed) headers['idempotency-key'] = randomUUID();
        if (status) headers['x-status'] = status;
        await clients[client](`${sink}/v1/${withId ? `orders/${serial}/` : ''}payments`, headers, payment());
      }
    }),
  );
}

async function makeOtherSpans({ count }) {
  const attributes = { 'db.system.name': 'postgresql', 'db.query.text': 'SELECT 1', 'server.address': 'db.internal' };
  for (let made = 0; made < count; made += SPANS_PER_TRACE) {
    tracer.startActiveSpan('job', { root: true }, (root) => {
      for (let n = 1; n < SPANS_PER_TRACE; n++) {
        if (n % 3) tracer.startSpan('step', { attributes: { 'app.step': n, 'app.tenant': 'acme' } }).end();
        else tracer.startSpan('SELECT', { kind: SpanKind.CLIENT, attributes }).end();
      }
      root.end();
    });
    if (made % 500 === 0) await turn();
  }
}

/** Each trace is a transaction of eight statements, as the pg instrumentation records them, with no database behind it. */
async function runTransactions({ count }) {
  const statements = [
    'BEGIN',
    'SELECT id, total FROM orders WHERE customer = $1',
    'SELECT stock FROM items WHERE sku = $1 FOR UPDATE',
    'INSERT INTO orders (customer, total) VALUES ($1, $2)',
    'INSERT INTO lines (order_id, sku, quantity) VALUES ($1, $2, $3)',
    'UPDATE items SET stock = stock - $1 WHERE sku = $2',
    'SELECT * FROM orders WHERE id = $1',
    'COMMIT',
  ];
  const server = { 'db.system.name': 'postgresql', 'server.address': 'db.internal', 'server.port': 5432 };
  for (let made = 0; made < count; made += statements.length) {
    await inTrace(async () => {
      for (const text of statements)
        tracer.startSpan('pg.query', { kind: SpanKind.CLIENT, attributes: { ...server, 'db.query.text': text } }).end();
    });
    if (made % 400 === 0) await turn();
  }
}

function heldBytes() {
  for (const _ of [1, 2, 3]) globalThis.gc();
  const { heapUsed, arrayBuffers } = process.memoryUsage();
  return heapUsed + arrayBuffers;
}

async function upload({ client, whole }) {
  const chunk = Buffer.from('{"order_id":"0123456789abc","n":12},'.repeat(2000)).subarray(0, 65_536);
  const body = whole ? Buffer.concat(Array(160).fill(chunk)) : undefined;
  const before = whole ? 0 : heldBytes();
  let held = 0;
  async function* chunks() {
    // As from a disk, each chunk comes in a turn of its own.
    for (let n = 0; n < 160; n++) yield await turn(Buffer.from(chunk));
    if (whole === undefined) held = heldBytes() - before;
  }
  const delay = monitorEventLoopDelay({ resolution: 1 });
  delay.enable();
  await new Promise((resolve) => setTimeout(resolve, 5));
  await inTrace(() =>
    clients[client](
      `${sink}/v1/files/${serial++}`,
      { 'content-type': 'application/json' },
      body ?? Readable.from(chunks()),
    ),
  );
  delay.disable();
  return { stallMs: delay.max / 1e6, held };
}

const TASKS = { postPayments, makeOtherSpans, runTransactions, upload, heldBytes };

serveAsWorker('ready', async ({ task, ...details }) => {
  const started = cpuMicroseconds();
  const result = await TASKS[task](details);
  await exporting.forceFlush();
  return { result, cpu: cpuMicroseconds() - started, blindSpots: processor?.blindSpots().map(({ reason }) => reason) };
});
