// The work for one request is bounded, and the evidence says when it is partial.
import { describe, expect, test, vi } from 'vitest';
import { Hasher } from '../../src/evidence/hasher.ts';
import { clients, post } from '../support/clients.mjs';
import { factsOf } from '../support/requests.mjs';
import { startAudit } from '../support/tracing.mjs';
import { answer, startUpstream } from '../support/upstream.mjs';

const MEGABYTE = 1024 * 1024;
const filler = (length) => 'x'.repeat(length);

class CountingHasher extends Hasher {
  bytes = 0;

  stream(domain) {
    const { update, finish } = super.stream(domain);
    const counted = (bytes) => {
      this.bytes += bytes.length;
      update(bytes);
    };
    return { update: counted, finish };
  }
}

test.each(['application/json', 'application/octet-stream', 'multipart/form-data; boundary=edge'])(
  'little more than a megabyte of a 20 MB body is hashed: %s',
  (type) => {
    const hasher = new CountingHasher('secret');
    const { payload } = factsOf({ body: filler(20 * MEGABYTE), headers: { 'content-type': type } }, hasher);
    expect(hasher.bytes).toBeGreaterThanOrEqual(MEGABYTE);
    expect(hasher.bytes).toBeLessThan(1.02 * MEGABYTE);
    expect(payload).toMatch(/^~/);
  },
);

test('a body of a megabyte is hashed whole', () => {
  const [one, other] = ['a', 'b'].map(
    (middle) => factsOf({ body: filler(500_000) + middle + filler(500_000) }).payload,
  );
  expect(one).not.toBe(other);
  expect(one).not.toMatch(/^~/);
});

test('a key is found at either end of a huge body, and is never said to be absent from its middle', () => {
  const rows = filler(3 * MEGABYTE);
  expect(factsOf({ body: { idempotency_key: 'k', rows } }).key).toMatchObject({ kind: 'chosen' });
  expect(factsOf({ body: { rows, idempotency_key: 'k' } }).key).toMatchObject({ kind: 'chosen' });
  expect(factsOf({ body: { a: filler(100_000), idempotency_key: 'k', b: filler(100_000) } }).key).toBeUndefined();
  expect(factsOf({ body: { a: filler(60_000) } }).key).toBeNull();
});

describe.each([
  ['fetch', String],
  ['node:http', String],
  ['node:http', Buffer.from],
])('a 3 MB upload that is lost, with %s and %o', (client, asBody) => {
  const BODY = filler(3 * MEGABYTE);

  async function verdictsOn(second) {
    const audit = startAudit({ rules: { 'unresolved-outcome': 'off' } });
    const { url } = await startUpstream([answer(502)]);
    const headers = { 'content-type': 'application/pdf' };
    await audit.job(async () => {
      for (const body of [BODY, second]) await clients[client](`${url}/documents`, { body: asBody(body), headers });
    });
    return [await audit.verdicts(), audit.findings[0]?.message];
  }

  test('and sent again is a likely finding that names what was not seen', async () => {
    expect(await verdictsOn(BODY)).toEqual([
      ['unsafe-retry likely'],
      expect.stringContaining('the middle of the payloads'),
    ]);
  });

  test('is told from another by its start, its end or its length', async () => {
    for (const other of [`y${BODY.slice(1)}`, `${BODY.slice(1)}y`, `${BODY}x`])
      expect(await verdictsOn(other)).toEqual([[], undefined]);
  });
});

test('nothing of a request to an ignored route is hashed', async () => {
  const audit = startAudit({ routes: [{ path: '/uploads/**', ignore: true }] });
  const { url } = await startUpstream();
  const spies = ['hash', 'stream'].map((method) => vi.spyOn(Hasher.prototype, method));
  const callCounts = () => spies.map((spy) => spy.mock.calls.length);
  await audit.job(() => post(`${url}/uploads/1234?part=1`, { rows: filler(50_000) }, { authorization: 'Bearer t' }));
  expect(callCounts()).toEqual([0, 0]);
  expect(audit.blindSpots()).toEqual({});
  await audit.job(() => post(`${url}/orders/1234`, { rows: filler(50_000) }));
  expect(callCounts()).not.toContain(0);
  vi.restoreAllMocks();
});
