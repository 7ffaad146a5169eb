import type { SpanView } from '../model/span-view.js';

export const SPAN_KIND = { internal: 1, server: 2, client: 3, producer: 4, consumer: 5 } as const;
export const STATUS_ERROR = 2;
/** Every name that an audit leaves in a span starts with this. */
export const AUDIT_PREFIX = 'retry_audit.';

export interface DecodedSpan extends SpanView {
  name: string;
}

/** A span in a batch, of which only the kind has been read so far. */
export interface SpanEntry {
  kind: number;
  /** An earlier audit may have left findings or evidence on it. */
  mentionsAudit: boolean;
  /** @throws MalformedError */
  decode(): DecodedSpan;
}

/** Input that is not what it claims to be. The message names the place within the message and the cause. */
export class MalformedError extends Error {}

/** Both encodings arrive here through the nearest double, so they agree to the last bit. */
export function nanosecondsToMs(nanoseconds: number): number {
  return nanoseconds / 1e6;
}

export function checkedSpan(span: DecodedSpan, place: () => string): DecodedSpan {
  const problem = (cause: string) => new MalformedError(`${place()}: ${cause}`);
  if (span.traceId.length !== 32) throw problem('the trace id is not 16 bytes');
  if (span.spanId.length !== 16) throw problem('the span id is not 8 bytes');
  if (!(span.start > 0 && span.start < 8e15)) throw problem('the start time is missing or not a time');
  if (!(span.end >= 0 && span.end < 8e15)) throw problem('the end time is not a time');
  if (/^0*$/.test(span.parentSpanId ?? '')) span.parentSpanId = undefined;
  span.end = Math.max(span.start, span.end);
  return span;
}
