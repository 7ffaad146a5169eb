import { describe, expect, test } from 'vitest';
import { findingAttributes } from '../../src/model/finding-attributes.ts';
import { keyValues, scan } from '../support/scanning.mjs';
import { endOf, requestFrom, throughProcessor, throughSidecar } from '../support/ways-in.mjs';
import { call, digestOf, job, post, publish, spansOf, sql, times, trace } from './script.mjs';
import { STORIES } from './stories.mjs';

const verdictsOf = (findings) => findings.map(({ rule, severity }) => `${rule} ${severity}`).sort();

test.each(STORIES)('$name', async ({ spans, verdicts }) => {
  const report = await scan([requestFrom(spans)]);
  const oneByOne = spans.toSorted((a, b) => endOf(a) - endOf(b)).map((span) => requestFrom([span]));
  expect(verdictsOf(report.findings)).toEqual(verdicts);
  expect(verdictsOf(await throughProcessor(spans, {}))).toEqual(verdicts);
  expect(verdictsOf(throughSidecar(oneByOne, {}))).toEqual(verdicts);
  expect(JSON.stringify(report)).not.toMatch(/undefined|a@b|VALUES|seller|order-1/);
});

test('a transaction of a thousand rows keeps its BEGIN in sight', async () => {
  const rows = times(1000, () => sql('INSERT INTO lines (a) VALUES ($1)', { gap: 1 }));
  const lost = { error: 'Connection terminated unexpectedly' };
  const verdicts = async (...end) => {
    const spans = spansOf([trace(sql('BEGIN'), ...rows, ...end, sql('BEGIN'), ...rows, sql('COMMIT'))]);
    return verdictsOf((await scan([requestFrom(spans)])).findings);
  };
  expect(await verdicts(sql('INSERT INTO lines (a) VALUES ($1)', lost))).toEqual([]);
  expect(await verdicts(sql('COMMIT', lost))).toEqual(['unsafe-retry error']);
});

describe('a read that arrives in an earlier batch than the lost write before it', () => {
  const INSERT = 'INSERT INTO payouts (seller) VALUES ($1)';
  const [lost, read, retry] = [
    sql(INSERT, { error: 'Connection terminated' }),
    sql('SELECT 1 FROM payouts'),
    sql(INSERT),
  ];
  const isRead = (span) => JSON.stringify(span).includes('SELECT');

  test.each([
    ['may have justified the retry', [trace(lost, read, retry)], isRead, 'warning'],
    ['or the rerun', [job('m', lost), job('m', read, retry)], isRead, 'warning'],
    [
      'whose whole trace came first',
      [job('m', lost), job('m', read, retry)],
      (s) => s.traceId.endsWith('2'),
      'warning',
    ],
    ['cannot if it ran before that write', [trace(read, lost, retry)], isRead, 'error'],
    ['or in another trace', [trace(lost, retry), trace(read)], isRead, 'error'],
  ])('%s', async (_, roots, comesFirst, severity) => {
    const spans = spansOf(roots);
    const batches = [spans.filter(comesFirst), spans.filter((span) => !comesFirst(span))].map((each) =>
      requestFrom(each),
    );
    expect(verdictsOf((await scan(batches)).findings)).toEqual([`unsafe-retry ${severity}`]);
    expect(verdictsOf(throughSidecar(batches, {}))).toEqual([`unsafe-retry ${severity}`]);
  });
});

test('a long fan-out never comes back to the send that failed', async () => {
  const sends = times(100, (at) => publish({}, { gap: 1, error: at === 3 ? 'timeout' : undefined }));
  expect(await throughProcessor(spansOf([trace(...sends)]), {})).toEqual([]);
});

test('two runs whose transactions overlap both insert', async () => {
  const run = job('m', sql('BEGIN'), sql('INSERT INTO payouts (seller) VALUES ($1)'), sql('COMMIT'));
  // The second run is moved back, to begin 20 ms after the first.
  const earlier = (time) => String(BigInt(time) - 420_000_000n);
  const spans = spansOf([run, run]).map((span) =>
    span.traceId.endsWith('2')
      ? { ...span, startTimeUnixNano: earlier(span.startTimeUnixNano), endTimeUnixNano: earlier(span.endTimeUnixNano) }
      : span,
  );
  expect(verdictsOf((await scan([requestFrom(spans)])).findings)).toEqual(['duplicate-execution error']);
  expect(verdictsOf(await throughProcessor(spans, {}))).toEqual(['duplicate-execution error']);
});

test("an earlier audit's warning does not hide the error that a scan finds after it", async () => {
  const { spans } = STORIES.find(({ name }) => name.endsWith('a warning does not hide a later error'));
  const warning = (await throughProcessor(spans, {})).find(({ severity }) => severity === 'warning');
  const event = { name: 'retry_audit.finding', attributes: keyValues(findingAttributes(warning)) };
  const operation = keyValues({ 'retry_audit.operation.id': warning.operationId });
  const marked = spans.map((span) =>
    span.spanId === warning.spanId
      ? { ...span, attributes: [...span.attributes, ...operation], events: [event] }
      : span,
  );
  const { findings } = await scan([requestFrom(marked)]);
  expect(verdictsOf(findings)).toEqual(['unsafe-retry error', 'unsafe-retry warning']);
  expect(verdictsOf(throughSidecar([requestFrom(marked)], {}))).toEqual(['unsafe-retry error']);
});

test('the sidecar reports both halves of an operation that a late span has split', () => {
  const { spans, verdicts } = STORIES.find(({ name }) => name.endsWith('until a late span comes'));
  const [late, lateRoot, first, second, root] = spans;
  const requests = [lateRoot, root, first, second, late].map((span) => requestFrom([span]));
  expect(verdictsOf(throughSidecar(requests, {}))).toEqual(verdicts);
});

test("kafkajs's batch of one record is that record's job, although its handler runs under the poll", async () => {
  const poll = call(
    { 'messaging.system': 'kafka', 'messaging.operation.type': 'receive', 'messaging.batch.message_count': 1 },
    { inside: [job('m', sql('INSERT INTO payouts (seller) VALUES ($1)'))] },
  );
  const spans = spansOf([poll, poll]).map((span, at, all) =>
    at % 3 ? span : { ...span, parentSpanId: all[at + 2].spanId },
  );
  expect(verdictsOf((await scan([requestFrom(spans)])).findings)).toEqual(['duplicate-execution error']);
  expect(verdictsOf(await throughProcessor(spans, {}))).toEqual(['duplicate-execution error']);
});

test.each([
  ['the same', 'a', ['duplicate-execution warning']],
  ['something else', 'b', []],
])('a worker is killed before its span ends, and the next run sends %s', async (_, digest, verdicts) => {
  const charge = (mark) => post('/charges', 201, { attributes: digestOf(mark) });
  const [first, , ...rest] = spansOf([trace(job('m', charge('a')), job('m', charge(digest)))]);
  const request = requestFrom([first, ...rest]);
  expect(verdictsOf((await scan([request])).findings)).toEqual(verdicts);
  expect(verdictsOf(throughSidecar([request], {}))).toEqual(verdicts);
});
