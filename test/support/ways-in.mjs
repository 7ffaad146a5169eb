// Sends the same OTLP spans through the sidecar's audit and through the processor, for comparison with a scan.
import { ROOT_CONTEXT, trace } from '@opentelemetry/api';
import { resourceFromAttributes } from '@opentelemetry/resources';
import { BasicTracerProvider } from '@opentelemetry/sdk-trace-base';
import { z } from 'zod';
import { auditSchema } from '../../src/audit/options.ts';
import { MARK_TABLE } from '../../src/hosts/exported-spans.ts';
import { auditBatch } from '../../src/hosts/sidecar/batch-audit.ts';
import { Metrics } from '../../src/hosts/sidecar/metrics.ts';
import { StreamAudit } from '../../src/hosts/sidecar/stream-audit.ts';
import { RetryAuditProcessor } from '../../src/index.ts';
import { encodeEvidence } from '../../src/model/stamp.ts';
import { withoutPausing } from '../../src/model/steps.ts';
import { readBatch } from '../../src/otlp/batch.ts';
import { numbered, ROOT_ID } from './attempts.mjs';
import { keyValues } from './scanning.mjs';

const CONSUMER = 5;
const nanoseconds = (ms) => String(BigInt(Math.round(ms * 1000)) * 1000n);
const hrTime = (text) => [Number(BigInt(text) / 10n ** 9n), Number(BigInt(text) % 10n ** 9n)];
export const endOf = (span) => Number(span.endTimeUnixNano);

/** Attempts as stamped spans, with a root for each trace and service. Each span names its service. */
export function spansOfAttempts(attempts) {
  const roots = new Map();
  const spans = numbered(attempts).map((attempt) => {
    const { traceId, spanId, service, start, end } = attempt;
    const name = traceId + service;
    const rootId = ROOT_ID.slice(2) + Buffer.from(service).toString('hex', 0, 1);
    const root = roots.get(name) ?? { traceId, spanId: rootId, service, start, end, kind: 1 };
    if (attempt.parentSpanId)
      roots.set(name, { ...root, start: Math.min(root.start, start), end: Math.max(root.end, end) });
    const stamp = {
      'http.request.method': attempt.request.method,
      'retry_audit.evidence': encodeEvidence(attempt, start),
    };
    return {
      traceId,
      spanId,
      parentSpanId: attempt.parentSpanId && rootId,
      service,
      start,
      end,
      kind: 3,
      attributes: keyValues(stamp),
    };
  });
  const around = [...roots.values()].map((root) => ({ ...root, start: root.start - 1, end: root.end + 1 }));
  return [...spans, ...around].map(({ start, end, ...span }) => ({
    ...span,
    name: 'span',
    startTimeUnixNano: nanoseconds(start),
    endTimeUnixNano: nanoseconds(end),
  }));
}

export function requestFrom(spans, instance = 'one') {
  const resourceSpans = [...new Set(spans.map(({ service }) => service))].map((name) => ({
    resource: { attributes: keyValues({ 'service.name': name, 'service.instance.id': instance }) },
    scopeSpans: [...new Set(spans.map(({ scope }) => scope))].map((scope) => ({
      scope: { name: scope },
      spans: spans.filter((span) => span.service === name && span.scope === scope),
    })),
  }));
  return { resourceSpans };
}

/** The sidecar's findings once it has had these requests and has shut down. */
export function throughSidecar(requests, options, onBlindSpots) {
  const findings = [];
  const sink = { found: (_, { finding }) => findings.push(finding), late() {} };
  const stream = new StreamAudit({ audit: auditSchema(z).parse(options) }, new Metrics(), sink);
  for (const request of requests) {
    const { spans } = readBatch(Buffer.from(JSON.stringify(request)), 'json', MARK_TABLE);
    withoutPausing(auditBatch(stream, { tenant: '', spans, arrivedAt: performance.now() }, () => {}));
  }
  stream.reportLate(stream.auditor.finish());
  onBlindSpots?.(stream.auditor.blindSpots.list());
  return findings;
}

function plain({ arrayValue, intValue, ...others }) {
  return arrayValue?.values.map(plain) ?? (intValue === undefined ? Object.values(others)[0] : Number(intValue));
}
const record = (attributes = []) => Object.fromEntries(attributes.map(({ key, value }) => [key, plain(value)]));
const KNOWN_AT_END = /response|status|error/;

/** The processor's findings once a real SDK has started and ended each span again, at its recorded times. */
export async function throughProcessor(spans, options, onBlindSpots) {
  const findings = [];
  const processor = new RetryAuditProcessor({
    ...options,
    capture: false,
    onFinding: (finding) => findings.push(finding),
  });
  let next;
  const idGenerator = { generateTraceId: () => next.traceId, generateSpanId: () => next.spanId };
  const tracerOf = ({ service, scope = 'replay' }) =>
    new BasicTracerProvider({
      idGenerator,
      resource: resourceFromAttributes({ 'service.name': service }),
      spanProcessors: [processor],
    }).getTracer(scope);
  const live = new Map();
  const start = (span) => {
    next = span;
    const remote = { traceId: span.traceId, spanId: span.parentSpanId, traceFlags: 1, isRemote: true };
    const isFromSender = span.kind === CONSUMER && span.parentSpanId;
    const parent = live.get(span.traceId + span.parentSpanId) ?? (isFromSender && trace.wrapSpanContext(remote));
    const known = Object.entries(record(span.attributes)).filter(([name]) => !KNOWN_AT_END.test(name));
    const settings = {
      kind: span.kind - 1,
      startTime: hrTime(span.startTimeUnixNano),
      attributes: Object.fromEntries(known),
      links: span.links?.map(({ attributes, ...context }) => ({ context, attributes: record(attributes) })),
    };
    live.set(
      span.traceId + span.spanId,
      tracerOf(span).startSpan(span.name, settings, parent ? trace.setSpan(ROOT_CONTEXT, parent) : ROOT_CONTEXT),
    );
  };
  const end = (span) => {
    const open = live.get(span.traceId + span.spanId).setAttributes(record(span.attributes));
    for (const { name, attributes } of span.events ?? []) open.addEvent(name, record(attributes));
    open.setStatus({ code: 0, ...span.status }).end(hrTime(span.endTimeUnixNano));
  };
  const depthOf = (span) =>
    span
      ? 1 + depthOf(spans.find(({ traceId, spanId }) => traceId === span.traceId && spanId === span.parentSpanId))
      : 0;
  const steps = spans.flatMap((span) => [
    { at: Number(span.startTimeUnixNano), tie: depthOf(span), run: () => start(span) },
    { at: endOf(span), tie: 100 - depthOf(span), run: () => end(span) },
  ]);
  for (const { run } of steps.sort((a, b) => a.at - b.at || a.tie - b.tie)) run();
  await processor.shutdown();
  onBlindSpots?.(processor.blindSpots());
  return findings;
}
