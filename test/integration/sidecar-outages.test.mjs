// Under load and through failures, every span that the sidecar acknowledged reaches Jaeger, with its finding.
import { afterEach, beforeAll, beforeEach, expect, test } from 'vitest';
import { buildCollectorAndJaeger, startCollectorAndJaeger } from './components/pipelines.mjs';
import { stopAll, waitFor } from './components/processes.mjs';
import { startSidecar } from './components/sidecar.mjs';
import { startLoad } from './senders/load.mjs';

let collector;
let jaeger;
let sidecar;

beforeAll(buildCollectorAndJaeger);
beforeEach(async () => {
  ({ collector, jaeger } = await startCollectorAndJaeger());
  sidecar = await startSidecar(collector);
});
afterEach(stopAll);

/** Waits until `count` more requests of each transport have had this outcome. */
function more({ outcomes }, count, outcome) {
  const tallies = Object.values(outcomes).map((list) => ({ list, from: list.length }));
  return waitFor(`${count} more requests of each transport to be ${outcome}`, () =>
    tallies.every(({ list, from }) => list.slice(from).filter((each) => each === outcome).length >= count),
  );
}

async function expectNothingLost(load) {
  await load.stop();
  const { http, grpc } = load.outcomes;
  expect([...http, ...grpc].filter((outcome) => outcome.startsWith('final'))).toEqual([]);

  // Jaeger leaves out an id's leading zeros.
  const keyOf = (traceId, spanId = '') => traceId.padStart(32, '0') + spanId.padStart(16, '0');
  const stored = (await jaeger.search('shop')).flatMap((trace) => trace.spans);
  const arrived = new Set(stored.map((span) => keyOf(span.traceID, span.spanID)));
  expect(load.acknowledged.filter(({ traceId, spanId }) => !arrived.has(keyOf(traceId, spanId)))).toEqual([]);

  const withFinding = await jaeger.search('shop', { 'retry_audit.rule': 'unsafe-retry' });
  const found = new Set(withFinding.map((trace) => keyOf(trace.traceID)));
  expect(load.acknowledged.filter(({ traceId }) => !found.has(keyOf(traceId)))).toEqual([]);
}

test.each(['SIGTERM', 'SIGKILL'])('the Collector is stopped with %s and restarted', async (signal) => {
  const load = startLoad(sidecar);
  await more(load, 100, 'acknowledged');
  await collector.stop(signal);
  await more(load, 20, 'refused');
  await collector.start();
  await more(load, 100, 'acknowledged');
  await expectNothingLost(load);
});

test('the sidecar is killed in the middle of requests and restarted', async () => {
  const load = startLoad(sidecar);
  await more(load, 100, 'acknowledged');

  // A frozen Collector keeps every sender's request open in the sidecar.
  process.kill(collector.pid, 'SIGSTOP');
  await waitFor('a batch of every sender to be in the sidecar', async () => {
    const unacknowledged = (await sidecar.metric('retry_audit_sidecar_spans_total')) - load.acknowledged.length;
    return unacknowledged >= load.senderCount * load.spansPerBatch;
  });
  await Promise.all([more(load, 1, 'cut'), sidecar.stop('SIGKILL')]);
  // Thawed, it would deliver what is waiting in its sockets, and hide an acknowledgement that came too early.
  await collector.restart('SIGKILL');

  await sidecar.start();
  await more(load, 100, 'acknowledged');
  await expectNothingLost(load);
});

test('the sidecar is stopped with SIGTERM and restarted', async () => {
  const load = startLoad(sidecar);
  await more(load, 100, 'acknowledged');
  expect(await sidecar.stop()).toEqual({ code: 0, signal: null });
  await more(load, 1, 'unreachable');
  await sidecar.start();
  await more(load, 100, 'acknowledged');
  await expectNothingLost(load);
});
