import { SpanKind, SpanStatusCode, TraceFlags } from '@opentelemetry/api';
import { FINDING_NAME } from '../../model/attribute-names.js';
import type { Finding } from '../../model/finding.js';
import { findingSpanAttributes, findingSpanId } from '../../model/finding-attributes.js';
import { type SdkResource, toHrTime } from './sdk-span.js';

const SCOPE = { name: 'retry-audit' };

export type FindingSpan = ReturnType<typeof findingSpan>;

/** A finished span that the exporters of every supported SDK can read, a child of the request at fault. */
export function findingSpan(finding: Finding, atMs: number, resource: SdkResource) {
  const time = toHrTime(atMs);
  // Marked as sampled even in an unsampled trace, or backends would drop it.
  const context = { traceId: finding.traceId, spanId: findingSpanId(finding), traceFlags: TraceFlags.SAMPLED };
  return {
    name: FINDING_NAME,
    kind: SpanKind.INTERNAL,
    spanContext: () => context,
    parentSpanContext: { ...context, spanId: finding.spanId },
    parentSpanId: finding.spanId,
    startTime: time,
    endTime: time,
    duration: [0, 0],
    ended: true,
    status: { code: SpanStatusCode.UNSET },
    attributes: findingSpanAttributes(finding),
    links: [],
    events: [],
    resource,
    instrumentationScope: SCOPE,
    instrumentationLibrary: SCOPE,
    droppedAttributesCount: 0,
    droppedEventsCount: 0,
    droppedLinksCount: 0,
  };
}
