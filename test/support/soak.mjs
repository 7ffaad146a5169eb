// Hostile traffic for a long time:  node --expose-gc soak.mjs processor|sidecar SPANS [WINDOW_BYTES]
// Prints a line of JSON for each tenth, and one with what was found at the end.
import { once } from 'node:events';
import { createServer } from 'node:http';
import { setImmediate as turn } from 'node:timers/promises';
import { ROOT_CONTEXT, SpanKind, trace } from '@opentelemetry/api';
import { ProtobufTraceSerializer } from '@opentelemetry/otlp-transformer';
import { BasicTracerProvider } from '@opentelemetry/sdk-trace-base';
import { z } from 'zod';
import { auditSchema } from '../../dist/audit/options.js';
import { Sidecar } from '../../dist/hosts/sidecar/sidecar.js';
import { RetryAuditProcessor } from '../../dist/index.js';

const [mode, count, maxBytes] = process.argv.slice(2);
const window = maxBytes ? { maxBytes: Number(maxBytes) } : {};
const BATCH = 500;
const DAY_MS = 86_400_000;
const PLANTED_HOST = 'planted.example';

let seed = 1;
function random(below) {
  seed = (Math.imul(seed, 1_103_515_245) + 12_345) >>> 0;
  return Math.floor((seed / 2 ** 32) * below);
}

async function loopbackServer(handle) {
  const server = createServer(handle);
  await once(server.listen(0, '127.0.0.1').unref(), 'listening');
  return new URL(`http://127.0.0.1:${server.address().port}`);
}

function withProcessor() {
  const planted = [];
  const deadExporter = { export() {}, async shutdown() {} };
  const onFinding = ({ rule, upstream }) => upstream.startsWith(PLANTED_HOST) && planted.push(rule);
  const processor = new RetryAuditProcessor({ window, exporter: deadExporter, onFinding });
  const blindSpots = async () => Object.fromEntries(processor.blindSpots().map(({ reason, count }) => [reason, count]));
  return { processor, flush: turn, blindSpots, planted };
}

async function withSidecar() {
  const planted = [];
  const collector = await loopbackServer(async (request, response) => {
    const body = Buffer.concat(await request.toArray());
    if (body.includes(PLANTED_HOST))
      planted.push(...new Set(body.toString('latin1').match(/unsafe-retry|duplicate-execution/g)));
    response.end();
  });
  const deadEndpoint = await loopbackServer((request) => request.socket.destroy());
  const port = await new Sidecar({
    audit: auditSchema(z).parse({ window }),
    listen: { host: '127.0.0.1', port: 0 },
    forward: { http: collector },
    sideEndpoint: { url: deadEndpoint, headers: {} },
    timeoutMs: 60_000,
    tenantHeaders: [],
    maxBodyBytes: 2 ** 26,
    maxBufferedBytes: 2 ** 28,
    onProblem: console.error,
  }).start();
  const ended = [];
  return {
    planted,
    processor: { onStart() {}, onEnd: (span) => ended.push(span) },
    async flush() {
      const body = ProtobufTraceSerializer.serializeRequest(ended.splice(0));
      const headers = { 'content-type': 'application/x-protobuf' };
      const { status } = await fetch(`http://127.0.0.1:${port}/v1/traces`, { method: 'POST', headers, body });
      if (status !== 200) throw new Error(`the sidecar answered ${status}`);
    },
    async blindSpots() {
      const metrics = await (await fetch(`http://127.0.0.1:${port}/metrics`)).text();
      return Object.fromEntries(
        [...metrics.matchAll(/blind_spots_total\{reason="(.+)"\} (\d+)/g)].map(([, reason, n]) => [reason, Number(n)]),
      );
    },
  };
}

const subject = mode === 'sidecar' ? await withSidecar() : withProcessor();
const tracer = new BasicTracerProvider({ spanProcessors: [subject.processor] }).getTracer('soak');
const inNewTrace = () => trace.setSpan(ROOT_CONTEXT, tracer.startSpan('never ends'));
const endlessTrace = inNewTrace();

const realNow = Date.now;
let jumpMs = 0;
Date.now = () => realNow() + jumpMs;

function request(context, method, url, status, more) {
  const attributes = { 'http.request.method': method, 'url.full': url, 'http.response.status_code': status, ...more };
  return tracer.startSpan(method, { kind: SpanKind.CLIENT, attributes }, context);
}

/** Half are requests, each with a URL and a key that have not been seen, and a tenth of those with such a host too. */
function makeSpan(n, ownTrace) {
  const context = n % 4 < 2 ? endlessTrace : ownTrace;
  if (n % 2) return tracer.startSpan('step', { attributes: { 'app.step': n } }, context);
  const host = random(10) ? 'api.example' : `h${n}.example`;
  const status = [500, 429, 404][random(50)] ?? 200;
  return request(context, random(2) ? 'POST' : 'GET', `https://${host}/v1/orders/${n}/notes?q=${n}`, status, {
    'http.request.header.idempotency-key': `key-${n}`,
    ...(status === 429 && { 'http.response.header.x-ratelimit-remaining': '0' }),
  });
}

const tenth = Math.ceil(Number(count) / 10 / BATCH) * BATCH;
for (let done = 0; done < 10 * tenth; ) {
  const started = process.cpuUsage();
  for (const end = done + tenth; done < end; await subject.flush()) {
    if (!random(20)) jumpMs = (random(7) - 3) * DAY_MS;
    const ownTrace = inNewTrace();
    for (let made = 1; made < BATCH; made++) {
      const span = makeSpan(done + made, ownTrace);
      if (random(10)) span.end();
    }
    if (random(2)) trace.getSpan(ownTrace).end();
    done += BATCH;
  }
  const { user, system } = process.cpuUsage(started);
  for (const _ of [1, 2]) globalThis.gc();
  const { heapUsed, arrayBuffers } = process.memoryUsage();
  console.log(
    JSON.stringify({
      spans: done,
      heldMb: Math.round((heapUsed + arrayBuffers) / 2 ** 20),
      microsecondsPerSpan: Math.round((user + system) / tenth),
    }),
  );
}

await subject.flush();
for (const [path, status] of [
  ['charges', 502],
  ['charges', 200],
  ['invoices/in_1/send', 200],
  ['invoices/in_1/send', 200],
]) {
  jumpMs += 1000;
  request(endlessTrace, 'POST', `https://${PLANTED_HOST}/${path}`, status).end();
}
await subject.flush();
console.log(JSON.stringify({ planted: subject.planted.sort(), blindSpots: await subject.blindSpots() }));
process.exit();
