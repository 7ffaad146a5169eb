// Bounds and counts under load. Memory and time are measured by bench/sidecar.mjs.
import { once } from 'node:events';
import { request as httpRequest } from 'node:http';
import { expect, onTestFinished, test, vi } from 'vitest';
import { WorkQueue } from '../../src/hosts/sidecar/work-queue.ts';
import { afterWaiting } from '../../src/otlp/patience.ts';
import { clientSpan, requestOf, resend, rootSpan } from '../support/scanning.mjs';
import { eventually, startHttpCollector, startSidecar } from '../support/sidecar.mjs';

const JSON_BODY = { encoding: 'json' };
const numbers = (length, from = 0) => Array.from({ length }, (_, at) => from + at);
const read = (trace) => clientSpan(2, trace, 200, { trace, method: 'GET' });
const bufferedBytes = async (sidecar) => Number(/^\w+_buffered_bytes (\d+)/m.exec(await sidecar.metrics())[1]);

function gate() {
  let open;
  const opened = new Promise((resolve) => {
    open = resolve;
  });
  return { open, opened };
}

function withFakeClock(...toFake) {
  vi.useFakeTimers({ toFake });
  onTestFinished(() => vi.useRealTimers());
}

/** Sends the headers of an upload and none of its body. */
function announce(url, length) {
  const headers = { 'content-type': 'application/json', 'content-length': length };
  const request = httpRequest(`${url}/v1/traces`, { method: 'POST', headers }).on('error', () => {});
  onTestFinished(() => request.destroy());
  request.flushHeaders();
  return request;
}

test('thirty senders are let in only as far as the budget goes, and every acknowledged span arrives once', async () => {
  const { open, opened } = gate();
  const collector = await startHttpCollector(() => opened);
  const bodies = numbers(30).map((n) => JSON.stringify(requestOf(numbers(100, 1 + 100 * n).map(read))));
  const maxBufferedBytes = 20 * bodies[0].length;
  const sidecar = await startSidecar({ http: collector.url, maxBufferedBytes });
  const refused = [];
  const replies = bodies.map(async (body) => {
    const { status } = await sidecar.post(body, JSON_BODY);
    if (status === 503) refused.push(body);
  });

  await eventually(() => expect(collector.received.length + refused.length).toBe(30));
  // By their bytes alone, twenty would have fitted.
  expect(collector.received.length).toBeLessThanOrEqual(5);
  expect(await bufferedBytes(sidecar)).toBeLessThanOrEqual(maxBufferedBytes);
  open();
  await Promise.all(replies);
  for (const body of refused) expect((await sidecar.post(body, JSON_BODY)).status).toBe(200);
  const traces = collector.spans().map(({ traceId }) => Number.parseInt(traceId, 16));
  expect(traces.sort((a, b) => a - b)).toEqual(numbers(3000, 1));
  expect([await bufferedBytes(sidecar), sidecar.problems]).toEqual([0, []]);
});

test('a body that would not fit is refused before it is sent, and a silent sender loses its room', async () => {
  const collector = await startHttpCollector();
  const sidecar = await startSidecar({ http: collector.url, maxBufferedBytes: 5_000_000 });
  announce(sidecar.url, 1_000_000);
  await eventually(async () => expect(await bufferedBytes(sidecar)).toBeGreaterThan(4_000_000));
  const [refusal] = await once(announce(sidecar.url, 1_000_000), 'response');
  expect([refusal.statusCode, refusal.headers['retry-after']]).toEqual([503, '1']);
  await eventually(async () => expect(await bufferedBytes(sidecar)).toBeLessThan(100_000));
});

test('a batch too large to audit at once is audited in end order, while /healthz answers', async () => {
  const collector = await startHttpCollector();
  const sidecar = await startSidecar({ http: collector.url, maxBodyBytes: 2 ** 24 });
  const [excusedWrite, excusedResend] = resend({ trace: 2, path: '/refunds' });
  const excuse = clientSpan(4, 100, 200, { trace: 2, path: '/refunds', method: 'GET' });
  const others = numbers(10_500, 3).map((trace) => rootSpan(5, trace));
  const [write, blindResend] = resend();
  const spans = [blindResend, excusedResend, excusedWrite, ...others, excuse, write];
  let isDone = false;
  const reply = sidecar.post(requestOf(spans), JSON_BODY).finally(() => {
    isDone = true;
  });
  while (!isDone) expect((await fetch(`${sidecar.url}/healthz`)).status).toBe(200);
  expect((await reply).status).toBe(200);
  expect(collector.findings()).toMatchObject([{ rule: 'unsafe-retry', as: 'event', on: 3 }]);
});

test('jobs run in their order, and the event loop turns within a long one', async () => {
  withFakeClock('performance');
  const [queue, log] = [new WorkQueue(), []];
  function* job(name) {
    for (const step of numbers(3)) {
      vi.advanceTimersByTime(400);
      log.push(`${name}${step}`);
      if (!step) setImmediate(() => log.push(`turn, ${queue.delayMs} ms behind`));
      yield;
    }
  }
  await Promise.all([queue.run(job('a')), queue.run(job('b'))]);
  expect(log).toEqual(['a0', 'turn, 400 ms behind', 'a1', 'a2', 'b0', 'turn, 0 ms behind', 'b1', 'b2']);
});

test('the time for which the event loop was held is not counted against the collector', async () => {
  const gaveUp = vi.fn();
  onTestFinished(afterWaiting(501, gaveUp));
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 600);
  await new Promise((resolve) => setTimeout(resolve, 1));
  expect(gaveUp).not.toHaveBeenCalled();
  await eventually(() => expect(gaveUp).toHaveBeenCalledOnce());
});

test("a drain sends every finding at the collector's pace, and is unhealthy meanwhile", async () => {
  const { open, opened } = gate();
  let requests = 0;
  const collector = await startHttpCollector(async () => {
    if (++requests > 1) await opened;
    return requests % 20 === 0 && { status: 429, headers: { 'retry-after': '0' } };
  });
  const sidecar = await startSidecar({
    http: collector.url,
    maxBodyBytes: 2 ** 24,
    audit: { rules: { 'unresolved-outcome': 'error' }, window: { maxBytes: 2 ** 27 } },
  });
  const writes = numbers(10_500, 1).map((trace) => clientSpan(2, trace, 502, { trace, path: `/orders/${trace}/pay` }));
  await sidecar.post(requestOf(writes), JSON_BODY);

  const drained = sidecar.drain();
  await eventually(() => expect(requests).toBe(2));
  expect((await fetch(`${sidecar.url}/healthz`)).status).toBe(503);
  expect((await sidecar.post(requestOf([read(1)]))).status).toBe(503);
  open();
  expect(await drained).toEqual({ requests: 0, findings: 0 });
  expect(new Set(collector.findings().map(({ id }) => id)).size).toBe(writes.length);
});
