// Faults that show only in the spans of several services, or over more time than a test can wait.
import { describe, expect, test } from 'vitest';
import { clientSpan, keyValues, requestOf, rootSpan, scan } from '../support/scanning.mjs';
import { startHttpCollector, startSidecar } from '../support/sidecar.mjs';

const lasting = (span, ms) => ({
  ...span,
  endTimeUnixNano: String(BigInt(span.startTimeUnixNano) + BigInt(ms) * 1_000_000n),
});

/** A scan's findings, once the sidecar has found the same rules with the batches in either order. */
async function findingsOf(...requests) {
  const { findings } = await scan(requests);
  for (const order of [requests, requests.toReversed()]) {
    const collector = await startHttpCollector();
    const sidecar = await startSidecar({ http: collector.url });
    for (const request of order) await sidecar.post(request);
    await sidecar.drain();
    expect(collector.findings().map(({ rule }) => rule)).toEqual(findings.map(({ rule }) => rule));
  }
  return findings;
}

describe('two server spans below one client span', () => {
  const client = (details) => requestOf([lasting(clientSpan(2, 0, 200, details), 500)], 'shop');
  const served = (
    id,
    start,
    status,
    { path = '/charges', method = 'POST', service = 'billing', ms = 10, parent = 2 } = {},
  ) => {
    const attributes = keyValues({
      'http.request.method': method,
      'url.path': path,
      'http.response.status_code': status,
    });
    const span = { ...clientSpan(id, start), kind: 2, parentSpanId: clientSpan(parent, 0).spanId, attributes };
    return requestOf([lasting(span, ms)], service);
  };

  test.each([
    ['after a 502', served(3, 5, 502)],
    ['while the first still runs', served(3, 5, 200, { ms: 900 })],
  ])('%s name the hop', async (_, first) => {
    expect(await findingsOf(first, served(4, 100, 200), client())).toMatchObject([
      {
        rule: 'unsafe-retry',
        service: 'shop',
        message: expect.stringContaining('arrived at billing twice'),
        related: [{}, {}],
      },
    ]);
  });

  test.each([
    ['the first was refused', [served(3, 5, 503), served(4, 100, 200), client()]],
    ['it was a redirect', [served(3, 5, 200, { path: '/old' }), served(4, 100, 200), client()]],
    ["one is a mesh proxy's", [served(3, 5, 200, { service: 'mesh', ms: 200 }), served(4, 100, 200), client()]],
    ['two instrumentations saw one arrival', [served(3, 5, 200), served(4, 6, 200), client()]],
    ['one span came twice', [served(3, 5, 200), served(3, 5, 200), client()]],
    [
      'it carries a key',
      [served(3, 5, 502), served(4, 100, 200), client({ attributes: { 'http.request.header.idempotency-key': 'k' } })],
    ],
    [
      'it is a read',
      [served(3, 5, 502, { method: 'GET' }), served(4, 100, 200, { method: 'GET' }), client({ method: 'GET' })],
    ],
    [
      'their parent is no request',
      [served(3, 5, 200, { parent: 1 }), served(4, 100, 200, { parent: 1 }), requestOf([rootSpan(500)])],
    ],
  ])('are no fault when %s', async (_, requests) => {
    expect(await findingsOf(...requests)).toEqual([]);
  });
});

describe('services that each retry', () => {
  const tries = (firstId, starts, ms, path) =>
    starts.map((start, at) => lasting(clientSpan(firstId + at, start, 503, { method: 'GET', path }), ms));
  const outer = requestOf(tries(10, [0, 1000, 2000], 800, '/cart'), 'web');

  test('give the layers and the factor', async () => {
    const inner = tries(
      20,
      [0, 1000, 2000].flatMap((start) => [start + 10, start + 200, start + 400]),
      10,
      '/stock',
    );
    expect(await findingsOf(requestOf(inner, 'cart'), outer)).toMatchObject([
      {
        rule: 'retry-storm',
        message: expect.stringMatching(/web tries GET \/cart.*cart tries GET \/stock.*3 × 3, a factor of 9/),
      },
    ]);
  });

  test('are no storm when one only passes the calls on', async () => {
    expect(await findingsOf(requestOf(tries(20, [10, 1010, 2010], 10, '/stock'), 'cart'), outer)).toEqual([]);
  });
});

test.each([
  [29, []],
  [31, ['key-expired']],
])('a Qonto key that is resent after %i minutes, in a window of an hour', async (minutes, rules) => {
  const attributes = { 'http.request.header.x-qonto-idempotency-key': 'k' };
  const spans = [clientSpan(2, 0, 504, { attributes }), clientSpan(2, minutes * 60_000, 200, { attributes, trace: 2 })];
  const { findings } = await scan([requestOf(spans)], { options: { window: { maxAgeMs: 3_600_000 } } });
  expect(findings.map(({ rule }) => rule)).toEqual(rules);
});
