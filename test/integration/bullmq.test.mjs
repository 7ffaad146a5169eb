// A real BullMQ worker on a real Redis.
import { afterEach, beforeAll, expect, test } from 'vitest';
import { spansIn, startOtlpReceiver } from '../support/otlp-receiver.mjs';
import { scratch } from '../support/processes.mjs';
import { startUpstream } from '../support/upstream.mjs';
import { stopAll } from './components/processes.mjs';
import { redisBinary, startRedis } from './components/redis.mjs';
import { runService, scanned } from './senders/services.mjs';

beforeAll(async () => {
  await redisBinary();
});
afterEach(stopAll);

const verdicts = (findings) => findings.map(({ rule, confidence, route }) => `${rule} ${confidence} ${route}`);

async function work({ jobs, failures, guarded = false, withProcessor }) {
  const [redis, upstream, receiver] = [await startRedis(), await startUpstream(), await startOtlpReceiver()];
  const { stdout, findings } = await runService('bullmq-worker.cjs', {
    exportTo: receiver.url,
    withProcessor,
    env: {
      REDIS_ENDPOINT: redis.endpoint,
      UPSTREAM_URL: upstream.url,
      JOBS: String(jobs),
      FAILURES: String(failures),
      ...(guarded && { GUARD_PATH: scratch()('receipts.db') }),
    },
  });

  // A scan must reach its findings by itself, and not repeat the processor's.
  const requests = receiver.requests();
  const spans = requests.flatMap(spansIn);
  for (const span of spans) span.events = span.events.filter(({ name }) => name !== 'retry_audit.finding');
  const report = await scanned(requests);
  expect(spans.filter(({ name }) => name === 'POST')).toHaveLength(upstream.received.length);

  const { runs } = JSON.parse(stdout);
  return { runs, charges: upstream.received.length, live: verdicts(findings), scan: verdicts(report.findings) };
}

test('a job that fails after its POST is flagged by the processor, and by a scan of its spans', async () => {
  const flagged = ['duplicate-execution confirmed /charges'];
  expect(await work({ jobs: 1, failures: 1, withProcessor: true })).toEqual({
    runs: 2,
    charges: 2,
    live: flagged,
    scan: flagged,
  });
});

test('without the processor, a scan finds it likely', async () => {
  expect(await work({ jobs: 1, failures: 1, withProcessor: false })).toMatchObject({
    runs: 2,
    charges: 2,
    scan: ['duplicate-execution likely /charges'],
  });
});

test.each([
  ['with', true],
  ['without', false],
])('under the guard it pays once and is clean, %s the processor', async (_, withProcessor) => {
  expect(await work({ jobs: 1, failures: 1, guarded: true, withProcessor })).toEqual({
    runs: 2,
    charges: 1,
    live: [],
    scan: [],
  });
});

test.each([
  ['with', true],
  ['without', false],
])('two jobs with equal data are silent, %s the processor', async (_, withProcessor) => {
  expect(await work({ jobs: 2, failures: 0, withProcessor })).toEqual({ runs: 2, charges: 2, live: [], scan: [] });
});
