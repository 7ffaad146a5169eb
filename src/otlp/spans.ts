import { type SpanView, UNKNOWN_SERVICE } from '../model/span-view.js';

export const SPAN_KIND = { internal: 1, server: 2, client: 3, producer: 4, consumer: 5 } as const;
export const STATUS_ERROR = 2;
const MAX_SERVICE_NAME = 255;
/** Every name that an audit leaves in a span starts with this. */
export const AUDIT_PREFIX = 'retry_audit.';

/** A span that is not a client span is read only if it holds one of these. A false match costs only the reading. */
export const ACTIVITY_MARKS = ['tool', 'message.id'];
export const WRITE_MARKS = ['POST', 'PATCH'];

export interface DecodedSpan extends SpanView {
  name: string;
}

/** A span in a batch, of which only the kind has been read so far. */
export interface SpanEntry {
  kind: number;
  /** An earlier audit may have left findings or evidence on it. */
  mentionsAudit: boolean;
  /** It may be a tool call, a job, or the server's side of a write. */
  mentionsActivity: boolean;
  /** @throws MalformedError */
  decode(): DecodedSpan;
}

/** A span in a request that may be amended. */
export interface BatchSpan extends SpanEntry {
  /** Its end may mean that its service is done with the trace. */
  mayBeLocalRoot: boolean;
  /** Far cheaper than `decode`. */
  traceId(): string;
}

export function mayBeLocalRoot(kind: number, hasParent: boolean): boolean {
  return kind === SPAN_KIND.server || kind === SPAN_KIND.consumer || (!hasParent && kind !== SPAN_KIND.client);
}

/** Input that is not what it claims to be. The message names the place within the message and the cause. */
export class MalformedError extends Error {}

/** Its syntax is sound, but its shape is wrong or it passes a limit. A collector may still take it. */
export class UnreadableError extends MalformedError {}

/** The name is part of every key that the engine holds, so its length is limited. */
export function serviceNameOf(value: unknown): string {
  if (typeof value !== 'string' || !value) return UNKNOWN_SERVICE;
  return value.length > MAX_SERVICE_NAME ? Buffer.from(value.slice(0, MAX_SERVICE_NAME)).toString() : value;
}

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

/** Whether the audit has any use for a span. Most have none, and are never decoded. */
export function isWorthReading({ kind, mentionsAudit, mentionsActivity }: SpanEntry): boolean {
  return kind === SPAN_KIND.client || kind === SPAN_KIND.consumer || mentionsAudit || mentionsActivity;
}

/** For readers that have the attributes' names at hand. */
export function suggestsActivity(kind: number, name: string): boolean {
  return kind === SPAN_KIND.server || ACTIVITY_MARKS.some((mark) => name.includes(mark));
}
