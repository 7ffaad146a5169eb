// What a span of a database-heavy service costs, by each way in:  node bench/database.mjs [DIST]
import { createRequire } from 'node:module';
import { resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { ROOT_CONTEXT, SpanKind, trace } from '@opentelemetry/api';
import { ProtobufTraceSerializer } from '@opentelemetry/otlp-transformer';
import { BasicTracerProvider } from '@opentelemetry/sdk-trace-base';
import { cpuMicroseconds, interleaved, median } from './support/measure.mjs';

const dist = resolve(process.argv[2] ?? fileURLToPath(new URL('../dist', import.meta.url)));
const load = (path) => createRequire(import.meta.url)(resolve(dist, path));
const { RetryAuditProcessor } = load('index.js');
const { DEFAULT_AUDIT_OPTIONS } = load('audit/options.js');
const { MARK_TABLE } = load('hosts/exported-spans.js');
const { Scanner } = load('hosts/scan/scanner.js');
const { auditBatch } = load('hosts/sidecar/batch-audit.js');
const { Metrics } = load('hosts/sidecar/metrics.js');
const { StreamAudit } = load('hosts/sidecar/stream-audit.js');
const { withoutPausing } = load('model/steps.js');
const { readBatch } = load('otlp/batch.js');

const SPANS = 10_000;
const SPANS_PER_BATCH = 500;
const DATABASE = {
  'db.system.name': 'postgresql',
  'db.namespace': 'shop',
  'server.address': 'db',
  'server.port': 5432,
};
const query = (text) => (tracer, parent) =>
  tracer
    .startSpan('pg.query', { kind: SpanKind.CLIENT, attributes: DATABASE }, parent)
    .setAttribute('db.query.text', text);
const select = query('SELECT id, seller, cents, created_at FROM payouts WHERE seller = $1 ORDER BY id LIMIT 20');
const insert = query('INSERT INTO payouts (seller, cents, created_at) VALUES ($1, $2, $3) RETURNING id');
const BROKER = { 'messaging.system': 'kafka', 'messaging.destination.name': 'orders' };
const publish = (tracer, parent) => tracer.startSpan('send', { kind: SpanKind.PRODUCER, attributes: BROKER }, parent);
const many = (count, call) => Array.from({ length: count }, () => call);

/** The calls of one trace. */
const WORKLOADS = {
  'A SELECT': many(100, select),
  'An INSERT in a loop of 1,000': many(1000, insert),
  'A request: 16 SELECTs, and 2 INSERTs in a transaction': [
    ...many(16, select),
    query('BEGIN'),
    insert,
    insert,
    query('COMMIT'),
  ],
  'A publish in a fan-out of 1,000': many(1000, publish),
};

function play(calls, ...spanProcessors) {
  const tracer = new BasicTracerProvider({ spanProcessors }).getTracer('bench');
  return () => {
    for (let made = 0; made < SPANS; made += calls.length) {
      const root = tracer.startSpan('request');
      const parent = trace.setSpan(ROOT_CONTEXT, root);
      for (const call of calls) call(tracer, parent).end();
      root.end();
    }
  };
}

function batchesOf(calls) {
  const spans = [];
  play(calls, { onStart() {}, onEnd: (span) => spans.push(span) })();
  const batches = [];
  while (spans.length)
    batches.push(Buffer.from(ProtobufTraceSerializer.serializeRequest(spans.splice(0, SPANS_PER_BATCH))));
  return batches;
}

const timed = (work, prepare) => () => {
  const input = prepare?.();
  const started = cpuMicroseconds();
  work(input);
  return (cpuMicroseconds() - started) / SPANS;
};

for (const [name, calls] of Object.entries(WORKLOADS)) {
  const audit = DEFAULT_AUDIT_OPTIONS;
  const processor = new RetryAuditProcessor();
  const stream = new StreamAudit({ audit }, new Metrics(), { found() {}, late() {} });
  const entriesOf = (bytes) => readBatch(bytes, 'protobuf', MARK_TABLE).spans;
  const sidecar = (batches) => {
    for (const batch of batches)
      withoutPausing(
        auditBatch(stream, { tenant: '', spans: entriesOf(batch), arrivedAt: performance.now() }, () => {}),
      );
  };
  const scan = (batches) => {
    const scanner = new Scanner(audit, undefined);
    for (const batch of batches) scanner.add(entriesOf(batch));
    scanner.finish();
  };
  const batches = () => batchesOf(calls);
  const sides = [timed(play(calls)), timed(play(calls, processor)), timed(sidecar, batches), timed(scan, batches)];
  const [bare, ...others] = (await interleaved(sides)).map((figures) => median(figures).toFixed(1));
  console.log(
    `${name}: SDK alone ${bare}, with the processor ${others[0]}, sidecar ${others[1]}, scan ${others[2]} µs`,
  );
  await processor.shutdown();
}
