import { logs } from '@opentelemetry/api-logs';
import { hrTimeToMilliseconds } from '@opentelemetry/core';
import { LoggerProvider } from '@opentelemetry/sdk-logs';
import { AggregationTemporality } from '@opentelemetry/sdk-metrics';
import { describe, expect, onTestFinished, test } from 'vitest';
import { RetryAuditProcessor } from '../../src/index.ts';
import { startMeter } from '../support/metrics.mjs';
import { startAudit } from '../support/tracing.mjs';

/** With no body, a resend is plainly equal. */
function call(audit, status, path = '/charges') {
  const attributes = {
    'http.request.method': 'POST',
    'url.full': `https://api.example${path}`,
    'http.request.body.size': 0,
  };
  audit.tracer.startSpan('POST', { kind: 2, attributes }).setAttribute('http.response.status_code', status).end();
}

const resend = (audit) => audit.job(() => [call(audit, 500), call(audit, 200)]);

describe('log events', () => {
  function startLogger({ isGlobal, onEmit } = {}) {
    const records = [];
    const processor = { onEmit: onEmit ?? ((record) => records.push(record)), async shutdown() {} };
    const loggerProvider = new LoggerProvider({ processors: [processor] });
    if (isGlobal) logs.setGlobalLoggerProvider(loggerProvider);
    onTestFinished(() => logs.disable());
    return { loggerProvider, records };
  }

  test('go to a global provider that is registered later, tied to the span at fault', async () => {
    const audit = startAudit();
    const { records } = startLogger({ isGlobal: true });
    await resend(audit);
    const [[finding], span] = [audit.findings, audit.spans[1]];
    expect(records).toMatchObject([
      {
        eventName: 'retry_audit.finding',
        severityNumber: 17,
        body: finding.message,
        attributes: span.events[0].attributes,
        spanContext: { traceId: finding.traceId, spanId: span.spanContext().spanId },
        instrumentationScope: { name: 'retry-audit' },
      },
    ]);
    expect(hrTimeToMilliseconds(records[0].hrTime)).toBeLessThanOrEqual(hrTimeToMilliseconds(span.endTime) + 1);
    expect(hrTimeToMilliseconds(records[0].hrTime)).toBeGreaterThan(hrTimeToMilliseconds(span.startTime) - 1);
  });

  test('a finding that comes to light in another trace is tied to its own', async () => {
    const { loggerProvider, records } = startLogger();
    const audit = startAudit({ loggerProvider });
    call(audit, 500);
    await audit.job(() => audit.processor.shutdown());
    const { traceId, spanId } = audit.spans[0].spanContext();
    expect(records).toMatchObject([{ severityNumber: 13, spanContext: { traceId, spanId } }]);
  });

  test('the option takes the place of the global provider, and false sends none', async () => {
    const [global, own] = [startLogger({ isGlobal: true }), startLogger()];
    for (const loggerProvider of [own.loggerProvider, false]) await resend(startAudit({ loggerProvider }));
    expect([global.records.length, own.records.length]).toEqual([0, 1]);
  });

  test('a logger that throws harms nothing', async () => {
    const audit = startAudit({ loggerProvider: startLogger({ onEmit: () => JSON.parse('{') }).loggerProvider });
    await resend(audit);
    expect([audit.events(), audit.findings.length]).toEqual([['POST: unsafe-retry'], 1]);
    expect(audit.blindSpots()['audit-error']).toBeUndefined();
  });

  test('a logger in place of its provider is refused', () => {
    expect(() => new RetryAuditProcessor({ loggerProvider: logs.getLogger('app') })).toThrow(
      'loggerProvider: expected a LoggerProvider',
    );
  });
});

describe('counters', () => {
  test("have the sidecar's labels beside their own, and processors that share a meter add up", async () => {
    const { meterProvider, points } = startMeter();
    for (const _ of [1, 2]) await resend(startAudit({ meterProvider }));
    const both = (labels) => ({
      ...labels,
      ...Object.fromEntries(Object.entries(labels).map(([name, value]) => [`retry_audit.${name}`, value])),
    });
    expect(await points('retry_audit.findings')).toEqual([
      { ...both({ rule: 'unsafe-retry', severity: 'error', confidence: 'likely' }), service: 'shop', value: 2 },
    ]);
    expect(await points('retry_audit.attempts')).toEqual(
      ['unknown', 'succeeded'].map((outcome) => ({ ...both({ outcome }), value: 2 })),
    );
    expect(await points('retry_audit.blind_spots')).toContainEqual({
      ...both({ reason: 'key-not-captured' }),
      value: 4,
    });
  });

  test('give deltas to a reader that asks for them, also after shutdown', async () => {
    const { meterProvider, points } = startMeter({
      aggregationTemporalitySelector: () => AggregationTemporality.DELTA,
    });
    const audit = startAudit({ meterProvider });
    for (const path of ['/a', '/b', '/c']) call(audit, 200, path);
    expect(await points('retry_audit.attempts')).toMatchObject([{ value: 3 }]);
    call(audit, 200);
    await audit.processor.shutdown();
    expect(await points('retry_audit.attempts')).toMatchObject([{ value: 1 }]);
  });
});
