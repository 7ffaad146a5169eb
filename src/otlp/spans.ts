import { type SpanView, UNKNOWN_SERVICE } from '../model/span-view.js';

export const SPAN_KIND = { internal: 1, server: 2, client: 3, producer: 4, consumer: 5 } as const;
export const STATUS_ERROR = 2;
const NO_SPAN_ID = '0'.repeat(16);
const MAX_SERVICE_NAME = 255;
/** Every name that an audit leaves in a span starts with this. */
export const AUDIT_PREFIX = 'retry_audit.';

/** What a span's attributes suggest, as bits. A mark too many costs only the decoding of that span. */
export const MARK = { http: 1, audit: 2, activity: 4, write: 8 } as const;

/** The beginnings of the attribute names that give a mark. */
export const NAME_MARKS: readonly (readonly [prefix: string, mark: number])[] = [
  ['http.request.method', MARK.http],
  ['http.method', MARK.http],
  [AUDIT_PREFIX, MARK.audit],
  ...['gen_ai.tool.', 'mcp.tool.', 'ai.toolCall.', 'tool.name', 'messaging.message.id'].map(
    (prefix) => [prefix, MARK.activity] as const,
  ),
];

/** For readers that have a name at hand. They do not look at the method, so every request may be a write. */
export function marksOfName(name: string): number {
  const mark = NAME_MARKS.find(([prefix]) => name.startsWith(prefix))?.[1] ?? 0;
  return mark === MARK.http ? MARK.http | MARK.write : mark;
}

export interface DecodedSpan extends SpanView {
  name: string;
}

/** A span in a batch, of which only the kind has been read so far. */
export interface SpanEntry {
  kind: number;
  /** An earlier audit may have left findings or evidence on it. */
  mentionsAudit: boolean;
  marks: number;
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
  if (!span.parentSpanId || span.parentSpanId === NO_SPAN_ID) span.parentSpanId = undefined;
  span.end = Math.max(span.start, span.end);
  return span;
}

/** Whether the audit has any use for a span. Most have none, and are never decoded. */
export function isWorthReading({ kind, mentionsAudit, marks }: SpanEntry): boolean {
  if (mentionsAudit || kind === SPAN_KIND.consumer || marks & MARK.activity) return true;
  return (kind === SPAN_KIND.client && marks !== 0) || (kind === SPAN_KIND.server && (marks & MARK.write) !== 0);
}
