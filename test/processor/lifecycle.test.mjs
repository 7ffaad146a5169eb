import { context, metrics, trace } from '@opentelemetry/api';
import { OTLPTraceExporter } from '@opentelemetry/exporter-trace-otlp-http';
import { MeterProvider, MetricReader } from '@opentelemetry/sdk-metrics';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { RetryAuditProcessor, withOperation } from '../../src/index.ts';
import { post } from '../support/clients.mjs';
import { attributesOf, startOtlpReceiver } from '../support/otlp-receiver.mjs';
import { startAudit } from '../support/tracing.mjs';
import { answer, closedPort, held, startUpstream } from '../support/upstream.mjs';

const rules = (audit) => audit.findings.map(({ rule }) => rule);

/** A client span made by hand, as another instrumentation would. With no body, a resend is plainly equal. */
function call(audit, status, path = '/charges') {
  const span = audit.tracer.startSpan('POST', {
    kind: 2,
    attributes: {
      'http.request.method': 'POST',
      'url.full': `https://api.example${path}`,
      'http.request.body.size': 0,
    },
  });
  if (status) span.setAttribute('http.response.status_code', status).end();
  return span;
}

const resend = (audit) => audit.job(() => [call(audit, 500), call(audit, 200)]);

describe('settling', () => {
  test('forceFlush settles a trace whose root has ended, and leaves an open one', async () => {
    const audit = startAudit();
    const late = held();
    const { url } = await startUpstream([answer(500), late]);
    const open = audit.tracer.startSpan('still running');
    await context.with(trace.setSpan(context.active(), open), () => post(`${url}/open`));
    const { abandoned } = await audit.job(() => ({ abandoned: post(`${url}/ended`) }));
    await late.arrived;
    await new Promise((resolve) => setTimeout(resolve, 150));
    late.release(answer(500));
    await abandoned;

    expect(audit.findings).toEqual([]);
    await audit.processor.forceFlush();
    expect(audit.findings.map(({ route }) => route)).toEqual(['/ended']);
    await audit.processor.shutdown();
    expect(audit.findings.map(({ route }) => route)).toEqual(['/ended', '/open']);
  });

  test('shutdown counts a write that was never answered', async () => {
    const audit = startAudit();
    const hang = held();
    const { url } = await startUpstream([hang]);
    await audit.job(() => Promise.race([post(url), hang.arrived]));
    await audit.processor.forceFlush();
    expect(audit.findings).toEqual([]);
    expect(await audit.verdicts()).toEqual(['unresolved-outcome likely']);
    expect(audit.findings[0].message).toContain('was still unanswered');
  });

  test('a write with no parent span waits for its resend, and is settled when none comes', async () => {
    const audit = startAudit({ rules: { 'unresolved-outcome': { graceMs: 500 } } });
    call(audit, 500);
    call(audit, 200);
    call(audit, 500, '/refunds');
    expect(rules(audit)).toEqual(['unsafe-retry']);
    await vi.waitUntil(() => audit.findings.length === 2, { timeout: 20_000 });
    expect(audit.findings[1]).toMatchObject({ rule: 'unresolved-outcome', route: '/refunds' });
  });

  test('a span that outlives the window is settled and let go', async () => {
    const audit = startAudit({ window: { maxAgeMs: 1000 } });
    call(audit);
    await vi.waitUntil(() => audit.findings.length, { timeout: 20_000 });
    expect(rules(audit)).toEqual(['unresolved-outcome']);
  });

  test('after shutdown, spans pass through untouched', async () => {
    const audit = startAudit();
    const straddling = call(audit, undefined, '/search');
    await audit.processor.shutdown();
    straddling.end();
    await resend(audit);
    expect([audit.findings, audit.attribute('outcome'), audit.spans.length]).toEqual([[], [], 4]);
  });
});

describe('withOperation', () => {
  test('joins runs in different traces although payload and key differ', async () => {
    const audit = startAudit();
    const { url } = await startUpstream([answer(504)]);
    for (const run of [1, 2]) {
      await audit.job(() =>
        withOperation('order-7', () => post(`${url}/pay`, { at: run }, { 'idempotency-key': `k${run}` })),
      );
    }
    const [first, second] = audit.spans.filter((span) => span.name === 'POST').map((span) => span.spanContext());
    expect(audit.findings.find(({ rule }) => rule === 'key-changed')).toMatchObject({
      confidence: 'confirmed',
      traceId: second.traceId,
      related: [{ traceId: first.traceId, spanId: first.spanId }],
    });
  });

  test('keeps equal writes of different operations apart', async () => {
    const audit = startAudit();
    const { url } = await startUpstream();
    await audit.job(() => Promise.all([7, 8].map((id) => withOperation(id, () => post(url)))));
    expect(await audit.verdicts()).toEqual([]);
  });

  test('passes on what the function returns or throws, and refuses a missing id', () => {
    expect(withOperation('a', () => 5)).toBe(5);
    expect(() => withOperation('a', () => JSON.parse('{'))).toThrow(SyntaxError);
    expect(() => withOperation(undefined, () => 5)).toThrow('id must be');
  });
});

describe('the side exporter', () => {
  test('sends a child of the offending span over OTLP, and does not audit itself', async () => {
    const receiver = await startOtlpReceiver();
    const audit = startAudit({ capture: true, exporter: new OTLPTraceExporter({ url: `${receiver.url}/v1/traces` }) });
    const { url } = await startUpstream([answer(500)]);
    await audit.job(async () => [await post(url), await post(url)]);
    await vi.waitUntil(() => receiver.spans().length, { timeout: 20_000 });

    const [finding] = audit.findings;
    const [span] = receiver.spans();
    expect(span).toMatchObject({ name: 'retry_audit.finding', traceId: finding.traceId, parentSpanId: finding.spanId });
    expect(attributesOf(span)).toMatchObject(audit.spans[1].events[0].attributes);
    expect(attributesOf(receiver.requests()[0].resourceSpans[0].resource)).toEqual({ 'service.name': 'shop' });
    expect([audit.spans.length, audit.blindSpots()]).toEqual([3, {}]);
  });

  const fail = () => {
    throw new Error('broken');
  };
  test.each([
    ['throws', async () => ({ export: fail, shutdown: fail, forceFlush: fail })],
    ['never answers', async () => ({ export() {}, shutdown: () => new Promise(() => {}) })],
    [
      'cannot connect',
      async () => new OTLPTraceExporter({ url: `http://127.0.0.1:${await closedPort()}`, timeoutMillis: 40 }),
    ],
  ])('when it %s, every lost finding is counted', async (_, makeExporter) => {
    const audit = startAudit({ exporter: await makeExporter(), exportQueue: { maxSize: 3, timeoutMs: 50 } });
    for (let n = 0; n < 10; n++) await resend(audit);
    await audit.processor.shutdown();
    await vi.waitUntil(() => audit.blindSpots()['export-dropped'] === 10, { timeout: 10_000 });
    expect(audit.findings).toHaveLength(10);
  });
});

test('counters follow a meter provider that is registered after the processor is built', async () => {
  const audit = startAudit({ capture: false, window: { maxBytes: 65_536 } });
  await audit.job(() => call(audit, 200, '/search'));
  const reader = new (class extends MetricReader {
    async onForceFlush() {}
    async onShutdown() {}
  })();
  metrics.setGlobalMeterProvider(new MeterProvider({ readers: [reader] }));
  onTestFinished(() => metrics.disable());
  for (let n = 0; n < 100; n++) await resend(audit);

  const { scopeMetrics } = (await reader.collect()).resourceMetrics;
  const points = scopeMetrics[0].metrics.flatMap(({ descriptor, dataPoints }) =>
    dataPoints.map(({ attributes, value }) => [
      [descriptor.name, ...new Set(Object.values(attributes))].join(' '),
      value,
    ]),
  );
  const { evicted } = audit.blindSpots();
  expect(evicted).toBeGreaterThan(0);
  expect(Object.fromEntries(points)).toEqual({
    'retry_audit.findings unsafe-retry error likely shop': 100,
    'retry_audit.attempts unknown': 100,
    'retry_audit.attempts succeeded': 100,
    'retry_audit.blind_spots refusal-body-not-captured': 100,
    'retry_audit.evictions': evicted,
    'retry_audit.blind_spots evicted': evicted,
    'retry_audit.blind_spots key-not-captured': 200,
  });
});

describe('as a guest', () => {
  test.each([
    ['throws', () => JSON.parse('{')],
    ['rejects', async () => JSON.parse('{')],
    ['changes the finding', (finding) => Object.assign(finding, { rule: 'changed' })],
  ])('a callback that %s harms nothing', async (_, onFinding) => {
    const audit = startAudit({ onFinding });
    await resend(audit);
    expect(audit.events()).toEqual(['POST: unsafe-retry']);
  });

  test('odd attributes and things that are not spans do not throw', async () => {
    const audit = startAudit();
    const odd = ['', 7, true, ['POST'], 'POST', 'http://[', `http://a/${'%zz/'.repeat(50_000)}`];
    for (const method of odd) {
      for (const value of odd) {
        const attributes = {
          'http.request.method': method,
          'url.full': value,
          'http.status_code': value,
          'http.response.header.retry-after': value,
        };
        audit.tracer.startSpan('odd', { kind: 2, attributes }).end();
      }
    }
    expect(audit.spans).toHaveLength(odd.length ** 2);
    expect(audit.blindSpots()['audit-error']).toBeUndefined();
    audit.processor.onStart(null, null);
    audit.processor.onEnd({ kind: 2 });
    expect(audit.blindSpots()['audit-error']).toBe(2);
  });

  test("findings never push out the root's own events", async () => {
    const audit = startAudit({ warningLimit: false });
    await audit.job((root) => {
      for (let n = 0; n < 120; n++) root.addEvent('own');
      for (let n = 0; n < 50; n++) call(audit, 500, `/orders/${n}`);
    });
    expect(audit.spans.at(-1).events.filter(({ name }) => name === 'own')).toHaveLength(120);
    expect([audit.events().length, audit.findings.length]).toEqual([8, 50]);
  });

  test('a span keeps the end time that it was given', async () => {
    const audit = startAudit();
    const startTime = new Date('2026-01-01T00:00:00Z');
    await audit.job(() => {
      for (const [n, status] of [500, 200].entries()) {
        const attributes = { 'http.method': 'POST', 'http.url': 'https://api.example/pay', 'http.status_code': status };
        audit.tracer
          .startSpan('POST', { kind: 2, attributes, startTime: +startTime + n * 3000 })
          .end(+startTime + n * 3000 + 1000);
      }
    });
    expect(audit.findings[0].message).toContain(
      'got 500 after 1 s, so it may have executed. It was sent again 2 s later',
    );
    expect(audit.spans[1].events[0].time).toEqual(audit.spans[1].endTime);
  });

  test('spans that never end are capped, and the loss is counted', async () => {
    const audit = startAudit();
    await audit.job(() => {
      for (let n = 0; n < 30_000; n++) call(audit, undefined, '/search');
    });
    expect(audit.blindSpots().evicted).toBe(10_000);
  });

  test('a duplicate is still found at the end of a trace of 100,000 calls', async () => {
    const audit = startAudit({ capture: false, window: { maxBytes: 1_000_000 } });
    await audit.job(() => {
      for (let n = 0; n < 100_000; n++) {
        call(audit, 200, `/items/${n}`);
        audit.spans.length = 0;
      }
      call(audit, 502);
      call(audit, 200);
    });
    expect(rules(audit)).toEqual(['unsafe-retry']);
    expect(audit.blindSpots().evicted).toBeGreaterThan(90_000);
  });
});

test('route options apply to captured requests', async () => {
  const audit = startAudit({
    routes: [
      { path: '/internal/**', ignore: true },
      { path: '/reports', readOnly: true },
      { operation: 'mutation Upsert*', deduplicated: true },
      { path: '/trades', key: { body: 'ticket' } },
    ],
  });
  const requests = [
    ['/internal/a/b', {}],
    ['/reports', {}],
    ['/graphql', { query: 'mutation UpsertUser { a }' }],
    ['/trades', { ticket: 1, size: 5 }],
    ['/graphql', { query: 'mutation Pay { a }' }],
  ];
  const { url } = await startUpstream(requests.flatMap(() => [answer(500), answer(200)]));
  await audit.job(async () => {
    for (const [path, payload] of requests) for (const _ of [1, 2]) await post(url + path, payload);
  });
  expect(audit.findings.map(({ message }) => message.split(' to ')[0])).toEqual(['POST /graphql (mutation Pay)']);
  expect(audit.attribute('outcome')).toHaveLength(8);
});

test.each([
  [{ onFindings() {} }, 'onFindings: no such option'],
  [{ onFinding: 'log' }, 'onFinding: expected a function'],
  [{ exporter: {} }, 'exporter: expected a SpanExporter'],
  [{ secret: '' }, 'secret: '],
  [{ stamp: 'some' }, 'stamp: expected "all" or "notable"'],
  [null, 'expected object'],
  [{ capture: 'yes' }, 'capture: expected boolean'],
  [{ rules: { 'unsafe-retries': 'off' } }, 'rules.unsafe-retries: no such option'],
  [{ rules: { 'unsafe-retry': 'fatal' } }, 'rules.unsafe-retry: expected one of "off"|"info"|"warning"|"error"'],
  [{ rules: { 'no-backoff': { minGapMs: -1 } } }, 'rules.no-backoff.minGapMs: '],
  [{ rules: { 'no-backoff': { gap: 1 } } }, 'rules.no-backoff.gap: no such option'],
  [{ routes: [{ ignore: true }] }, 'routes[0]: give at least one of'],
  [{ routes: [{ host: 'a' }, { path: 'orders' }] }, 'routes[1].path: expected a path that starts with /'],
  [{ routes: [{ host: 'https://a.example' }] }, 'routes[0].host: expected a host'],
  [{ routes: [{ host: 'a', outcomes: { 503: 'fine' } }] }, 'routes[0].outcomes.503: '],
  [{ window: { maxBytes: 10 } }, 'window.maxBytes: '],
])('the option %j is refused by name', (options, message) => {
  expect(() => new RetryAuditProcessor(options)).toThrow(message);
});
