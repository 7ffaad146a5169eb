// What is not audited is counted, alike by every way in.

import { SpanKind } from '@opentelemetry/api';
import { JsonTraceSerializer, ProtobufTraceSerializer } from '@opentelemetry/otlp-transformer';
import { expect, test } from 'vitest';
import { ROUTINE } from '../../src/evidence/providers/databases.ts';
import { MARK_TABLE } from '../../src/hosts/exported-spans.ts';
import { readBatch } from '../../src/otlp/batch.ts';
import { tally } from '../../src/report/phrases.ts';
import { scan } from '../support/scanning.mjs';
import { startAudit } from '../support/tracing.mjs';
import { requestFrom, throughProcessor, throughSidecar } from '../support/ways-in.mjs';
import { aws, call, grpc, post, publish, spansOf, sql, trace } from './script.mjs';

const kindsIn = (blindSpots) => blindSpots.find(({ reason }) => reason === 'unaudited-calls')?.kinds;

test.each([
  [
    'calls of other kinds',
    [
      call({}),
      call({}, { kind: 4 }),
      call({ 'rpc.system': 'apache_dubbo' }),
      call({ 'db.system': 'mongodb', 'db.operation': 'insert' }),
      call({ 'db.system': 'redis', 'db.statement': 'evalsha abc' }),
      call({ 'http.request.method': 'POST' }),
    ],
    { other: 2, rpc: 1, database: 2, http: 1 },
  ],
  [
    'clients that retry inside a span',
    [
      post('/a', 200, { scope: 'opentelemetry.instrumentation.requests' }),
      post('/search', 200, { scope: 'opentelemetry.instrumentation.requests' }),
      post('/b', 200, { scope: 'io.opentelemetry.apache-httpclient-5.0' }),
      post('/c', 200, { scope: 'go.opentelemetry.io/contrib/instrumentation/net/http/otelhttp' }),
      aws('SendMessage', {}),
      aws('SendMessage', { retry_attempts: 0 }),
    ],
    { 'retries-in-urllib3': 1, 'retries-in-apache': 1, 'retries-in-otelhttp': 1, 'retries-in-aws-sdk': 1 },
  ],
  [
    'other clients whose resends have no spans',
    [
      publish({ 'messaging.system': 'kafka' }, { scope: '@opentelemetry/instrumentation-kafkajs' }),
      publish({ 'messaging.system': 'kafka' }, { scope: 'io.opentelemetry.kafka-clients-0.11' }),
      sql('INSERT INTO payouts (a) VALUES (%s)', { scope: 'opentelemetry.instrumentation.psycopg' }),
      sql('UPDATE payouts SET a = %s', { scope: 'opentelemetry.instrumentation.psycopg' }),
      sql('INSERT INTO payouts (a) VALUES ($1)', { scope: '@opentelemetry/instrumentation-pg' }),
      grpc('CreateCharge', 0, { scope: 'io.opentelemetry.grpc-1.6' }),
      grpc('GetCharge', 0, { scope: 'io.opentelemetry.grpc-1.6' }),
      call({ 'db.system': 'redis', 'db.statement': 'INCRBY ? ?' }, { scope: 'opentelemetry.instrumentation.redis' }),
    ],
    { 'retries-in-grpc': 1, 'retries-in-redis': 1, 'retries-in-kafka': 1, 'retries-in-transaction': 1 },
  ],
  [
    'wrappers, reads and connections',
    [
      call({ 'gen_ai.system': 'openai' }, { inside: [post('/a', 200)] }),
      aws('SendMessage', {}, { inside: [post('/b', 200)] }),
      sql('SELECT 1'),
      sql('SET search_path = a'),
      sql('WITH a AS (SELECT 1) SELECT * FROM a'),
      call({ 'db.system': 'postgresql' }, { name: 'pg-pool.connect' }),
      call({}, { name: 'dns.lookup' }),
      grpc('Watch', 1),
      publish({ 'messaging.operation.type': 'receive' }, { kind: 3 }),
    ],
    undefined,
  ],
])('%s', async (_, calls, expected) => {
  const spans = spansOf([trace(...calls)]);
  const request = requestFrom(spans);
  const counted = [kindsIn((await scan([request, request])).blindSpots)];
  throughSidecar([request, request], {}, (blindSpots) => counted.push(kindsIn(blindSpots)));
  await throughProcessor(spans, {}, (blindSpots) => counted.push(kindsIn(blindSpots)));
  expect(counted).toEqual([expected, expected, expected]);
});

test('the summary line names them', async () => {
  const calls = [call({}), call({}), call({ 'rpc.system': 'java_rmi' }), aws('Publish', {})];
  const { summary } = await scan([requestFrom(spansOf([trace(...calls)]))]);
  expect(tally(summary)).toBe(
    'No findings, with 3 calls not audited (2 other, 1 rpc) and 1 call audited only in part (1 retries-in-aws-sdk)',
  );
});

test('where capture is on and a mock hides a request from it, no cure asks for either', async () => {
  const audit = startAudit();
  const { attributes } = post('/charges', 503);
  await audit.job(async () => audit.tracer.startSpan('POST', { kind: SpanKind.CLIENT, attributes }).end());
  const report = await scan([JsonTraceSerializer.serializeRequest(audit.spans)]);
  for (const blindSpots of [audit.processor.blindSpots(), report.blindSpots]) {
    expect(blindSpots.map(({ reason }) => reason)).toContain('unpaired');
    expect(blindSpots.map(({ cure }) => cure).join()).not.toMatch(/RetryAuditProcessor|`capture` on|Register a/);
  }
});

test('both encodings tell a routine span without decoding it', () => {
  const audit = startAudit({ routes: [{ method: 'DB', ignore: true }] });
  const routine = [...ROUTINE.beginnings.map((word) => word.trim().toUpperCase()), `SELECT\n${'a, '.repeat(9000)}`];
  const others = ['INSERT INTO a VALUES (1)', 'selection', 'DELETE FROM a', 'getset a', ''];
  const end = (text, code) =>
    audit.tracer
      .startSpan('query', { kind: SpanKind.CLIENT, attributes: { 'db.system': 'mysql', 'db.statement': text } })
      .setStatus({ code })
      .end();
  for (const text of [...routine, ...others]) end(text, 1);
  end('SELECT 1', 2);
  audit.tracer.startSpan('POST /rtm.connect', { kind: SpanKind.CLIENT, attributes: { 'http.method': 'POST' } }).end();
  for (const [encoding, serializer] of [
    ['json', JsonTraceSerializer],
    ['protobuf', ProtobufTraceSerializer],
  ]) {
    const { spans } = readBatch(Buffer.from(serializer.serializeRequest(audit.spans)), encoding, MARK_TABLE);
    expect(spans.map(({ isRoutine }) => isRoutine)).toEqual([
      ...routine.map(() => true),
      ...others.map(() => false),
      false,
      false,
    ]);
  }
});
