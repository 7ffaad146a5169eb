import { once } from 'node:events';
import { B3InjectEncoding, B3Propagator } from '@opentelemetry/propagator-b3';
import { AlwaysOffSampler } from '@opentelemetry/sdk-trace-base';
import { describe, expect, test } from 'vitest';
import { clients, ignore } from '../support/clients.mjs';
import { startAudit } from '../support/tracing.mjs';
import { answer, startUpstream } from '../support/upstream.mjs';

const STATUSES = [200, 400, 502, 400, 200, 200, 502, 400];
const OUTCOMES = ['200 succeeded', '400 refused', '502 unknown'];
const withStatus = (status) => ({ body: `{"n":${Math.random()}}`, headers: { 'x-status': String(status) } });
const echoStatus = (request, response) => answer(Number(request.headers['x-status']))(request, response);

/** The instrumentation gives a span its status and capture gives it its outcome, so a mix-up shows as a fourth pair. */
function outcomesByStatus({ spans }) {
  const pairs = spans
    .filter(({ attributes }) => attributes['retry_audit.outcome'])
    .map(
      ({ attributes: all }) =>
        `${all['http.response.status_code'] ?? all['http.status_code']} ${all['retry_audit.outcome']}`,
    );
  return [...new Set(pairs)].sort();
}

describe.each(['fetch', 'node:http'])('%s', (name) => {
  async function resend(audit, headers) {
    const { url } = await startUpstream([answer(502)]);
    await audit.job(async () => {
      for (const _ of [1, 2]) await clients[name](`${url}/charges`, { body: '{}', headers }).catch(ignore);
    });
    return [await audit.verdicts(), audit.blindSpots()];
  }

  test.each([
    ['W3C', undefined],
    ['B3 in one header', new B3Propagator()],
    ['B3 in several', new B3Propagator({ injectEncoding: B3InjectEncoding.MULTI_HEADER })],
  ])('pairs under %s, even when the application forwards a trace header', async (_, propagator) => {
    const forwarded = { traceparent: `00-${'a'.repeat(32)}-${'b'.repeat(16)}-01` };
    expect(await resend(startAudit({}, { propagator }), forwarded)).toEqual([['unsafe-retry confirmed'], {}]);
  });

  test('pairs with no propagator, even when the application forwards a trace header', async () => {
    const forwarded = { traceparent: `00-${'a'.repeat(32)}-${'b'.repeat(16)}-01` };
    expect(await resend(startAudit({}, { propagator: null }), forwarded)).toEqual([['unsafe-retry confirmed'], {}]);
  });

  test('with no propagator, concurrent requests to one URL each get their own span', async () => {
    const audit = startAudit({}, { propagator: null });
    const { url } = await startUpstream(Array(60).fill(echoStatus));
    const burst = () =>
      Promise.all(STATUSES.map((status) => clients[name](`${url}/charges`, withStatus(status)).catch(ignore)));
    await Promise.all([audit.job(burst), audit.job(burst), audit.job(burst)]);
    expect(outcomesByStatus(audit)).toEqual(OUTCOMES);
    expect(audit.attribute('outcome')).toHaveLength(3 * STATUSES.length);
    expect(audit.blindSpots()).toEqual({});
  });

  test('unsampled requests are a blind spot', async () => {
    expect(await resend(startAudit({}, { sampler: new AlwaysOffSampler() }))).toEqual([[], { unsampled: 2 }]);
  });
});

test('a request with no span is a blind spot, with its cure', async () => {
  const { ClientRequest } = await import('node:http');
  const audit = startAudit();
  const { url } = await startUpstream();
  await new Promise((resolve) => new ClientRequest(url, (response) => response.resume().on('end', resolve)).end());
  expect(audit.processor.blindSpots()).toEqual([
    expect.objectContaining({ reason: 'untraced', count: 1, cure: expect.stringContaining('instrumentation-http') }),
  ]);
});

test("an SDK's own client span around its attempts is not an attempt", async () => {
  const audit = startAudit();
  const { url } = await startUpstream();
  const attributes = { 'http.request.method': 'POST', 'url.full': url };
  await audit.job(() =>
    audit.tracer.startActiveSpan('sdk', { kind: 2, attributes }, (span) =>
      clients.fetch(url).finally(() => span.end()),
    ),
  );
  expect([await audit.verdicts(), audit.attribute('outcome'), audit.blindSpots()]).toEqual([[], ['succeeded'], {}]);
});

describe('spans that are neither active nor named in a header', () => {
  /** No instrumentation sees a request that is made from its class. */
  async function setUp() {
    const { ClientRequest } = await import('node:http');
    const audit = startAudit();
    const url = `${(await startUpstream(Array(20).fill(echoStatus))).url}/charges`;
    const start = () =>
      audit.tracer.startSpan('POST', { kind: 2, attributes: { 'http.request.method': 'POST', 'url.full': url } });
    const make = (status) => new ClientRequest(url, { method: 'POST', headers: withStatus(status).headers });
    const send = async (request, span) => {
      const [response] = await once(request.end(withStatus().body), 'response');
      await once(response.resume(), 'end');
      span?.setAttribute('http.response.status_code', response.statusCode).end();
    };
    return { audit, start, make, send };
  }

  test.each(['before', 'after'])('are paired when each starts just %s its request', async (order) => {
    const { audit, start, make, send } = await setUp();
    const couple = (status) => (order === 'before' ? [start(), make(status)].reverse() : [make(status), start()]);
    await audit.job(() =>
      Promise.all(
        STATUSES.map(couple)
          .reverse()
          .map((both) => send(...both)),
      ),
    );
    expect([outcomesByStatus(audit), audit.blindSpots()]).toEqual([OUTCOMES, {}]);
  });

  test('are a blind spot when several start before any of their requests', async () => {
    const { audit, start, make, send } = await setUp();
    await audit.job(() => {
      const spans = STATUSES.map(start).reverse();
      return Promise.all(STATUSES.map((status, at) => send(make(status), spans[at])));
    });
    expect(outcomesByStatus(audit)).toEqual(OUTCOMES);
    expect(audit.blindSpots().unpaired).toBe(STATUSES.length);
    expect(audit.blindSpots().untraced).toBeUndefined();
  });

  test('do not keep a request with no span that came before their own', async () => {
    const { audit, start, make, send } = await setUp();
    await audit.job(async () => {
      const span = start();
      await send(make(502));
      await send(make(200), span);
    });
    expect(outcomesByStatus(audit)).toEqual(['200 succeeded']);
    expect(audit.blindSpots()).toMatchObject({ unpaired: 1, untraced: 1 });
  });

  test('do not take a request of another trace', async () => {
    const { audit, start, make, send } = await setUp();
    await audit.job(async () => {
      const span = start();
      await audit.job(() => send(make(502)));
      await send(make(200), span);
    });
    expect([outcomesByStatus(audit), audit.blindSpots()]).toEqual([['200 succeeded'], { untraced: 1 }]);
  });
});
