// An outage must not flood the outlets, and no finding may go uncounted.
import { ROOT_CONTEXT, SpanKind, trace } from '@opentelemetry/api';
import { JsonTraceSerializer } from '@opentelemetry/otlp-transformer';
import { BasicTracerProvider, SamplingDecision } from '@opentelemetry/sdk-trace-base';
import fc from 'fast-check';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { WarningLimiter } from '../src/hosts/warning-limiter.ts';
import { RetryAuditProcessor } from '../src/index.ts';
import { UPSTREAM_RULES_OFF } from './support/attempts.mjs';
import { startMeter } from './support/metrics.mjs';
import { attributesOf } from './support/otlp-receiver.mjs';
import { clientSpan, requestOf, resend, rootSpan, scan } from './support/scanning.mjs';
import { startHttpCollector, startSidecar } from './support/sidecar.mjs';

const HELD_BACK = 'retry_audit.held_back';
const range = (length) => Array.from({ length }, (_, index) => index);
const total = (findings) => findings.reduce((sum, { heldBack = 0 }) => sum + 1 + heldBack, 0);
const SPENT = {
  'http.response.header.x-ratelimit-remaining': '0',
  'http.response.header.x-ratelimit-reset': '3600',
};

describe('the limiter', () => {
  const item = (fingerprint, severity = 'warning') => ({ finding: { fingerprint, severity } });
  function start(limit = { max: 2, periodMs: 1000 }) {
    const out = [];
    const limiter = new WarningLimiter(limit, ({ finding }) => out.push(finding));
    const admit = (...args) => {
      const admitted = limiter.admit(...args);
      if (admitted) out.push(admitted.finding);
      return admitted !== undefined;
    };
    return { limiter, admit, out };
  }

  test('counts each finding once, and never holds back an error or a new fingerprint', () => {
    const step = fc.record({
      name: fc.constantFrom('a', 'b', 'c'),
      severity: fc.constantFrom('info', 'warning', 'error'),
      waitMs: fc.constantFrom(0, 0, 0, 300, 20_000),
      sweeps: fc.boolean(),
    });
    fc.assert(
      fc.property(fc.array(step, { maxLength: 80, size: 'max' }), (steps) => {
        const { limiter, admit, out } = start();
        let now = 0;
        for (const [at, { name, severity, waitMs, sweeps }] of steps.entries()) {
          now += waitMs;
          if (sweeps) limiter.advance(now);
          const isNew = steps.findIndex((each) => each.name === name) === at;
          expect(admit(item(name, severity), now) || !(isNew || severity === 'error')).toBe(true);
        }
        limiter.advance(Number.POSITIVE_INFINITY);
        for (const name of 'abc')
          expect(total(out.filter(({ fingerprint }) => fingerprint === name))).toBe(
            steps.filter((each) => each.name === name).length,
          );
      }),
      { seed: 3 },
    );
  });

  test('gives the count to the first of the next period, or to the last one held if none comes', () => {
    const { limiter, admit, out } = start();
    for (const now of [0, 1, 2, 3, 4, 1000, 1001, 1002, 1003]) admit(item('a'), now);
    limiter.advance(2500);
    expect(out.map(({ heldBack }) => heldBack)).toEqual([undefined, undefined, 3, undefined]);
    limiter.advance(12_000);
    expect(out.slice(4)).toMatchObject([{ heldBack: 1 }]);
  });

  test('remembers 2,000 fingerprints, and reports the counts of those that it forgets', () => {
    const { limiter, admit, out } = start();
    for (const n of range(10_000)) for (const _ of range(4)) admit(item(`f${n}`), 0);
    const before = out.length;
    limiter.advance(Number.POSITIVE_INFINITY);
    expect([out.length - before, total(out)]).toEqual([2000, 40_000]);
  });
});

describe('the processor', () => {
  function start(options, sampler) {
    const [findings, spans, logs, sideSpans] = [[], [], [], []];
    const { meterProvider, points } = startMeter();
    const processor = new RetryAuditProcessor({
      capture: false,
      rules: UPSTREAM_RULES_OFF,
      meterProvider,
      loggerProvider: { getLogger: () => ({ emit: (record) => logs.push(record) }) },
      exporter: {
        export: (batch, done) => sideSpans.push(...batch) && done({ code: 0 }),
        async shutdown() {},
      },
      onFinding: (finding) => findings.push(finding),
      ...options,
    });
    onTestFinished(() => processor.shutdown());
    const exported = { onStart() {}, onEnd: (span) => span.spanContext().traceFlags && spans.push(span) };
    const tracer = new BasicTracerProvider({ sampler, spanProcessors: [processor, exported] }).getTracer('test');
    const call = (root, method, path, status, more) => {
      const attributes = { 'http.request.method': method, 'url.full': `https://api.example${path}`, ...more };
      tracer
        .startSpan(method, { kind: SpanKind.CLIENT, attributes }, trace.setSpan(ROOT_CONTEXT, root))
        .setAttribute('http.response.status_code', status)
        .end();
    };
    return {
      ...{ processor, tracer, findings, spans, logs, sideSpans, call },
      job(work, name = 'job') {
        const root = tracer.startSpan(name);
        work(root);
        root.end();
      },
      events: () => spans.flatMap(({ name, events }) => events.map(({ attributes }) => ({ on: name, ...attributes }))),
      counted: async (rule) =>
        (await points('retry_audit.findings')).reduce((sum, each) => sum + (each.rule === rule ? each.value : 0), 0),
    };
  }

  /** Stops the clock that periods and windows follow. The returned function lets time pass. */
  function stopClock() {
    vi.useFakeTimers({ toFake: ['setInterval', 'clearInterval', 'performance', 'Date'] });
    onTestFinished(() => vi.useRealTimers());
    return (ms) => vi.advanceTimersByTime(ms);
  }

  test('50,000 failed writes give six warnings, and an error or a new fault among them gets through', async () => {
    const pass = stopClock();
    const audit = start();
    for (const n of range(50_000)) {
      audit.job((root) => audit.call(root, 'POST', `/orders/${n}/pay`, 502));
      if (n % 1000 === 0) pass(1000);
    }
    audit.job((root) => audit.call(root, 'POST', '/refunds', 502));
    for (const n of range(20))
      audit.job((root) =>
        [502, 200].map((status) => [audit.call(root, 'POST', `/orders/x${n}/pay`, status), pass(200)]),
      );
    await audit.processor.shutdown();

    const of = (rule, route) => audit.findings.filter((each) => each.rule === rule && each.route.includes(route));
    expect(of('unresolved-outcome', '/pay').map(({ heldBack }) => heldBack)).toEqual([...Array(5), 49_994]);
    expect(of('unresolved-outcome', '/refunds')).toHaveLength(1);
    expect(of('unsafe-retry', '/pay')).toHaveLength(20);
    expect([audit.events().length, audit.logs.length, audit.sideSpans.length]).toEqual([26, 27, 27]);
    expect([audit.logs, audit.sideSpans].map((all) => all.at(-1).attributes[HELD_BACK])).toEqual([49_994, 49_994]);
    expect(await audit.counted('unresolved-outcome')).toBe(50_001);
  }, 120_000);

  test.each([
    [undefined, 6],
    [{ max: 1, periodMs: 10_000 }, 4],
    [false, 29],
  ])('30 polls under the limit %j give %i warnings, and the counter and a scan have all 29', async (limit, count) => {
    const pass = stopClock();
    const audit = start({ warningLimit: limit });
    for (const _ of range(30)) {
      audit.job((root) => audit.call(root, 'GET', '/status', 429, SPENT));
      pass(1000);
    }
    pass(70_000);
    const ignored = (findings) => findings.filter(({ rule }) => rule === 'quota-ignored');
    expect([ignored(audit.findings).length, total(ignored(audit.findings))]).toEqual([count, 29]);
    expect(await audit.counted('quota-ignored')).toBe(29);
    expect(ignored((await scan([JsonTraceSerializer.serializeRequest(audit.spans)])).findings)).toHaveLength(29);
  });

  test('when sampling drops all that got through, one more lands on an exported span', () => {
    const { RECORD, RECORD_AND_SAMPLED } = SamplingDecision;
    const audit = start(
      {},
      { shouldSample: (_, __, name) => ({ decision: name === 'kept' ? RECORD_AND_SAMPLED : RECORD }) },
    );
    for (const n of range(40))
      audit.job((root) => audit.call(root, 'POST', `/orders/${n}/pay`, 502), n % 10 === 9 ? 'kept' : 'dropped');
    expect([audit.findings.length, audit.events().length]).toEqual([6, 1]);
  });

  describe('in one long trace', () => {
    /** A worker that fails a write every second for five minutes. */
    function work(options, prepare) {
      const pass = stopClock();
      const audit = start(options);
      const root = audit.tracer.startSpan('worker');
      prepare?.(root);
      for (const n of range(300)) {
        audit.call(root, 'POST', `/orders/${n}/pay`, 502);
        pass(1000);
      }
      return { audit, root, pass };
    }

    test.each([
      ['whose root never ends', { maxAgeMs: 100_000 }],
      ['that overflows the window', { maxBytes: 250_000 }],
      ['whose root ended at its start', {}, (root) => root.end()],
    ])('%s, later spans carry the warnings and their counts', (_, window, prepare) => {
      const { audit } = work({ window }, prepare);
      const events = audit.events();
      expect(events.length).toBeGreaterThan(5);
      expect(events.length).toBeLessThanOrEqual(25);
      expect(events.map((each) => each['retry_audit.id'])).toEqual(
        audit.findings.slice(0, events.length).map(({ id }) => id),
      );
      expect(events.some((each) => each[HELD_BACK] > 40)).toBe(true);
    });

    test('any span can carry them, and a scan counts each write once', async () => {
      const { audit, root, pass } = work({ window: { maxAgeMs: 400_000 } });
      pass(500_000);
      expect(audit.events()).toEqual([]);
      audit.tracer.startSpan('step', {}, trace.setSpan(ROOT_CONTEXT, root)).end();
      expect(audit.events().map(({ on }) => on)).toEqual(audit.findings.map(() => 'step'));
      expect(total(audit.findings)).toBe(300);
      expect((await scan([JsonTraceSerializer.serializeRequest(audit.spans)])).findings).toHaveLength(300);
    });
  });

  test.each([[{ max: 0 }], [{ periodMs: 5 }], [true], [5]])('the limit %j is refused by name', (warningLimit) => {
    expect(() => new RetryAuditProcessor({ warningLimit })).toThrow(/warningLimit/);
  });
});

describe('the sidecar', () => {
  async function start(audit) {
    const collector = await startHttpCollector();
    const sidecar = await startSidecar({ http: collector.url, audit: { rules: UPSTREAM_RULES_OFF, ...audit } });
    const findings = (rule, wanted) =>
      collector
        .spans(wanted)
        .flatMap((span) => [span, ...(span.events ?? [])])
        .filter(({ name }) => name === 'retry_audit.finding')
        .map(attributesOf)
        .filter((each) => each['retry_audit.rule'] === rule)
        .map((each) => ({ heldBack: Number(each[HELD_BACK] ?? 0) }));
    const counted = async (rule) =>
      [...(await sidecar.metrics()).matchAll(new RegExp(`findings_total\\{rule="${rule}".* (\\d+)`, 'g'))].reduce(
        (sum, [, count]) => sum + Number(count),
        0,
      );
    return { collector, sidecar, findings, counted };
  }
  const failedWrite = (n) => [
    clientSpan(2, n, 502, { trace: n + 1, path: `/orders/${n}/pay` }),
    rootSpan(n + 11, n + 1),
  ];

  test('50,000 failed writes give six warnings, and errors among them get through', async () => {
    const { sidecar, findings, counted } = await start({ warningLimit: { periodMs: 3_600_000 } });
    for (const batch of range(50)) {
      const spans = range(1000).flatMap((n) => failedWrite(batch * 1000 + n));
      expect((await sidecar.post(requestOf(spans), { encoding: 'json' })).status).toBe(200);
    }
    await sidecar.post(
      requestOf(
        range(20).flatMap((n) => resend({ trace: 60_000 + n })),
        'billing',
      ),
    );
    expect(await counted('unresolved-outcome')).toBe(50_000);
    expect(await sidecar.drain()).toMatchObject({ findings: 0 });
    expect(findings('unresolved-outcome').map(({ heldBack }) => heldBack)).toEqual([0, 0, 0, 0, 0, 49_994]);
    expect(findings('unsafe-retry')).toHaveLength(20);
  }, 180_000);

  test('30 polls give six warnings for each tenant, and a resent batch adds nothing to the count', async () => {
    const { sidecar, findings, counted } = await start();
    const poll = (n) => clientSpan(2, n * 1000, 429, { trace: n + 1, method: 'GET', attributes: SPENT });
    for (const tenant of 'ab')
      for (const n of [...range(30), 29])
        await sidecar.post(requestOf([poll(n)]), { headers: { 'x-scope-orgid': tenant } });
    expect(await counted('quota-ignored')).toBe(58);
    await sidecar.drain();
    for (const tenant of 'ab') {
      const own = findings('quota-ignored', ({ headers }) => headers['x-scope-orgid'] === tenant);
      expect([own.length, total(own)]).toEqual([6, 29]);
    }
  });

  test('one long trace whose root never comes gets finding spans', async () => {
    const { sidecar, findings } = await start();
    await sidecar.post(requestOf(range(500).map((n) => clientSpan(n + 2, n * 20, 502, { path: `/orders/${n}/pay` }))));
    await sidecar.drain();
    expect([findings('unresolved-outcome').length, total(findings('unresolved-outcome'))]).toEqual([6, 500]);
  });

  test('what an earlier audit let through counts against the limit', async () => {
    const [first, second] = [await start(), await start()];
    await first.sidecar.post(requestOf(range(30).flatMap(failedWrite)));
    await second.sidecar.post(first.collector.received[0].body);
    expect([second.findings('unresolved-outcome').length, await second.counted('unresolved-outcome')]).toEqual([5, 30]);
  });
});
