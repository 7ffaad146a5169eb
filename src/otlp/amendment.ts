import { FINDING_NAME } from '../model/attribute-names.js';
import type { Finding } from '../model/finding.js';
import { findingSpanAttributes, findingSpanId } from '../model/finding-attributes.js';
import { SPAN_KIND } from '../model/span-view.js';
import type { ByteString } from './wire.js';

export const SCOPE_NAME = 'retry-audit';

/** So few bytes are quicker written one by one than by a call into the runtime. */
const SHORT_EDIT = 12;

export type PlainAttributes = Readonly<Record<string, string | number>>;

/** A finding with the span time at which it happened, in epoch milliseconds. */
export interface TimedFinding {
  finding: Finding;
  atMs: number;
}

/** What is added to one span of a batch. */
export interface Amendment {
  /** They replace any of the same name. Numbers are whole and not negative. */
  attributes: PlainAttributes;
  /** Each becomes an event at the span's end. */
  events: readonly TimedFinding[];
  /** Each becomes a span of its own under the same resource. */
  findingSpans: readonly TimedFinding[];
}

/** Collects additions to the spans of one body. */
export interface Splicer<Span> {
  /** At most once for each span. */
  amend(span: Span, amendment: Amendment): void;
  /** The body with the additions and no other change, or `undefined` if there were none. */
  finish(): Buffer | undefined;
}

/** Replaces the bytes from `start` to `end`. */
export interface Edit {
  start: number;
  end: number;
  bytes: ByteString;
}

/** Every byte outside the edits is copied as it is. Insertions at one place keep their order. */
export function applyEdits(original: Buffer, edits: Edit[]): Buffer {
  const result = Buffer.allocUnsafe(original.length + growthOf(edits));
  let [written, copied] = [0, 0];
  for (const { start, end, bytes } of edits.sort((a, b) => a.start - b.start || a.end - b.end)) {
    result.set(new Uint8Array(original.buffer, original.byteOffset + copied, start - copied), written);
    written += start - copied;
    if (bytes.length > SHORT_EDIT) result.write(bytes, written, 'latin1');
    else for (let at = 0; at < bytes.length; at++) result[written + at] = bytes.charCodeAt(at);
    written += bytes.length;
    copied = end;
  }
  original.copy(result, written, copied);
  return result;
}

export function growthOf(edits: readonly Edit[]): number {
  let growth = 0;
  for (const { start, end, bytes } of edits) growth += bytes.length - (end - start);
  return growth;
}

/** A finding span's fields, whichever encoding writes them. */
export function findingSpanFields({ finding, atMs }: TimedFinding) {
  return {
    traceId: finding.traceId,
    spanId: findingSpanId(finding),
    parentSpanId: finding.spanId,
    name: FINDING_NAME,
    kind: SPAN_KIND.internal,
    nanoseconds: BigInt(Math.round(atMs * 1000)) * 1000n,
    attributes: findingSpanAttributes(finding),
  };
}
