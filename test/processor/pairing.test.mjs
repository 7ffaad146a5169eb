import { B3InjectEncoding, B3Propagator } from '@opentelemetry/propagator-b3';
import { AlwaysOffSampler } from '@opentelemetry/sdk-trace-base';
import { describe, expect, test } from 'vitest';
import { clients, ignore } from '../support/clients.mjs';
import { startAudit } from '../support/tracing.mjs';
import { answer, startUpstream } from '../support/upstream.mjs';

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

  test('with no propagator it counts a blind spot and uses only the span', async () => {
    expect(await resend(startAudit({}, { propagator: null }))).toEqual([
      ['unsafe-retry likely'],
      { unpaired: 2, 'payload-not-captured': 2, 'key-not-captured': 2 },
    ]);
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
