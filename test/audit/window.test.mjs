import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { attempt as a, audit, feed, newAuditor, numbered, ROOT_ID } from '../support/attempts.mjs';

const SMALL = { window: { maxBytes: 200_000 } };
const range = (count) => Array.from({ length: count }, (_, n) => n);

test('a doubtful write outlives a flood that overflows the budget, and the loss is reported', () => {
  const auditor = newAuditor(SMALL);
  const flood = range(5000).map((n) => a(20 + n, 21 + n, 200, { payload: `p${n}` }));
  const findings = feed(auditor, [a(0, 10, 'timeout'), ...flood, a(9000, 9010, 200)]);

  expect(findings.map((finding) => finding.rule)).toEqual(['unsafe-retry']);
  expect(auditor.held.estimatedBytes).toBeLessThanOrEqual(200_000);
  const [evicted] = auditor.blindSpots.list();
  expect(evicted).toMatchObject({ reason: 'evicted', service: 'shop', count: 5002 - auditor.held.attempts });
  expect(evicted.achievedWindowMs).toBeGreaterThan(0);
  expect(evicted.achievedWindowMs).toBeLessThan(5000);
});

test('the roots that are remembered count against the budget', () => {
  const heldBeside = (roots) => {
    const auditor = newAuditor({ window: { maxBytes: 1_000_000 } });
    const root = { kind: 'root', service: 'shop', spanId: ROOT_ID, start: 0, end: 1 };
    for (const n of range(roots)) auditor.add({ ...root, traceId: String(n).padStart(32, 'f') }, 0);
    feed(
      auditor,
      range(10_000).map((n) => a(20 + n, 21 + n, 200, { payload: `p${n}`, parentless: true })),
    );
    return auditor.held.estimatedBytes;
  };
  expect(heldBeside(0)).toBeGreaterThan(990_000);
  expect(heldBeside(2000)).toBeLessThan(900_000);
  expect(heldBeside(20_000)).toBeGreaterThan(740_000);
});

test('successful reads take no room', () => {
  const auditor = newAuditor(SMALL);
  feed(
    auditor,
    range(5000).map((n) => a(n, n + 1, 200, { method: 'GET', query: `q${n}` })),
  );
  expect(auditor.held).toEqual({ attempts: 0, estimatedBytes: 0 });
  expect(auditor.blindSpots.list()).toEqual([]);
});

test('expiry settles an operation and empties the window', () => {
  const auditor = newAuditor({ window: { maxAgeMs: 1000 } });
  auditor.add(numbered([a(0, 10, 'timeout')])[0], 0);
  expect(auditor.advance(1000)).toEqual([]);
  expect(auditor.advance(1001).map(({ finding }) => finding.rule)).toEqual(['unresolved-outcome']);
  expect(auditor.held).toEqual({ attempts: 0, estimatedBytes: 0 });
});

test('an operation of 100,000 attempts keeps a few of them and counts them all', () => {
  const auditor = newAuditor();
  let last;
  for (const each of numbered(range(100_000).map((n) => a(n * 100, n * 100 + 1, 503, { method: 'GET' })))) {
    last = auditor.add(each, 0).entry;
    auditor.advance(0);
  }
  expect(last.number).toBe(100_000);
  expect(last.attempts).toHaveLength(16);
});

test('requests hashed under different secrets are a blind spot', () => {
  const auditor = newAuditor();
  audit([a(0, 10, 500), a(99, 110, 200, { payload: 'other', secretId: 'other' })], undefined, auditor);
  expect(auditor.blindSpots.list().map(({ reason }) => reason)).toEqual(['incomparable-hashes']);
});

const traffic = fc.array(
  fc.record({
    start: fc.nat(3000),
    length: fc.integer({ min: 1, max: 600 }),
    result: fc.constantFrom(200, 307, 401, 422, 429, 500, 503, 'timeout', 'connect'),
    details: fc.record({
      method: fc.constantFrom('GET', 'POST', 'POST', 'PUT', 'DELETE'),
      path: fc.constantFrom('/orders', '/orders/{1}/pay'),
      trace: fc.constantFrom('a', 'b'),
      stock: fc.constantFrom(false, false, true),
      parentless: fc.constantFrom(false, false, false, true),
      declaration: fc.constantFrom(undefined, undefined, { id: 'd', run: '1' }, { id: 'd', run: '2' }),
      payload: fc.constantFrom('x', 'y', undefined),
      key: fc.constantFrom('k', 'l', null),
      limits: fc.constantFrom(undefined, { waitMs: 500 }, { remaining: 0, resetMs: 900 }),
    }),
  }),
  { maxLength: 60, size: 'max' },
);
const build = (rows, override) =>
  rows.map(({ start, length, result, details }, n) =>
    a(start, start + length, result, { ...details, ...override?.(n) }),
  );

test('any traffic gives each finding once, and leaves nothing behind', () => {
  fc.assert(
    fc.property(traffic, (rows) => {
      const auditor = newAuditor();
      const findings = audit(build(rows), undefined, auditor);
      expect(new Set(findings.map(({ rule, operationId }) => rule + operationId)).size).toBe(findings.length);
      expect(new Set(findings.map(({ id }) => id)).size).toBe(findings.length);
      expect([auditor.held, auditor.finish()]).toEqual([{ attempts: 0, estimatedBytes: 0 }, []]);
    }),
    { seed: 1, numRuns: 300 },
  );
});

test('requests that all differ never give an error, whatever their timing', () => {
  fc.assert(
    fc.property(traffic, (rows) => {
      const findings = audit(
        build(rows, (n) => ({ payload: `p${n}`, key: null, stock: false, declaration: undefined })),
      );
      expect(findings.filter(({ severity }) => severity === 'error')).toEqual([]);
    }),
    { seed: 2, numRuns: 300 },
  );
});

test('any traffic gives the same findings in any order of arrival', () => {
  const brief = (findings) =>
    findings.map(({ id, confidence, related, message }) => JSON.stringify([id, confidence, related, message])).sort();
  const arrivals = traffic.chain((rows) =>
    fc.tuple(fc.constant(rows), fc.shuffledSubarray([...rows.keys(), ...rows.keys()], { minLength: 2 * rows.length })),
  );
  fc.assert(
    fc.property(arrivals, ([rows, order]) => {
      const attempts = numbered(build(rows));
      const auditor = newAuditor({}, 10_000);
      for (const at of order) auditor.add(attempts[at], 0);
      expect(brief(auditor.finish().map(({ finding }) => finding))).toEqual(brief(audit(attempts)));
    }),
    { seed: 3, numRuns: 500, endOnFailure: true },
  );
});

test('a read that excuses a resend outlives a flood of other reads', () => {
  const reads = range(5000).map((n) => a(40 + n, 41 + n, 200, { method: 'GET', path: `/stock/{${n}}` }));
  expect(audit([a(0, 10, 'timeout'), a(20, 30, 200, { method: 'GET' }), ...reads, a(9000, 9010, 200)], SMALL)).toEqual(
    [],
  );
});

describe('in an outage', () => {
  const lost = (n) => a(n * 20, n * 20 + 10, 504, { trace: `${n + 1}`, path: `/orders/{${n}}/pay`, payload: `p${n}` });
  const LATER = 60_000;

  /** 2,000 writes are lost, each under a root of its own that then ends. */
  function afterOutage() {
    const auditor = newAuditor();
    const findings = numbered(range(2000).map(lost)).flatMap((write) => {
      auditor.add(write, write.end);
      auditor.add({ ...write, kind: 'root', spanId: ROOT_ID, parentSpanId: undefined }, write.end);
      return auditor.advance(write.end);
    });
    expect(findings).toHaveLength(2000);
    const next = (attempts) =>
      attempts.flatMap((each, n) => {
        auditor.add({ ...each, spanId: `a${n}`.padStart(16, '0') }, each.end);
        return auditor.advance(each.end).map(({ finding }) => finding);
      });
    return { auditor, next };
  }

  const resendOfFirst = a(LATER, LATER + 10, 200, { trace: 'f', path: '/orders/{0}/pay', payload: 'p0' });

  test('a settled write in doubt takes under 600 bytes', () => {
    const { attempts, estimatedBytes } = afterOutage().auditor.held;
    expect(attempts).toBe(2000);
    expect(estimatedBytes / attempts).toBeLessThan(600);
  });

  test('the resend of the oldest is still found, and nothing is reported twice', () => {
    const { auditor, next } = afterOutage();
    expect(next([resendOfFirst])).toMatchObject([
      { rule: 'unsafe-retry', related: [{ spanId: '1'.padStart(16, '0') }] },
    ]);
    expect(auditor.finish()).toEqual([]);
  });

  test('a read before that resend still settles the write', () => {
    const read = a(LATER - 50, LATER - 40, 200, { trace: 'f', method: 'GET', path: '/orders/{0}' });
    expect(afterOutage().next([read, resendOfFirst])).toEqual([]);
  });
});
