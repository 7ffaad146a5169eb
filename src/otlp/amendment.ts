import { FINDING_NAME } from '../model/attribute-names.js';
import type { Finding } from '../model/finding.js';
import { findingSpanAttributes, findingSpanId } from '../model/finding-attributes.js';
import { SPAN_KIND } from './spans.js';

export const SCOPE_NAME = 'retry-audit';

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

/** Replaces the bytes from `start` to `end`. */
export interface Edit {
  start: number;
  end: number;
  bytes: Buffer;
}

/** Every byte outside the edits is copied as it is. Insertions at one place keep their order. */
export function applyEdits(original: Buffer, edits: Edit[]): Buffer {
  const parts: Buffer[] = [];
  let copied = 0;
  for (const { start, end, bytes } of edits.sort((a, b) => a.start - b.start || a.end - b.end)) {
    parts.push(original.subarray(copied, start), bytes);
    copied = end;
  }
  return Buffer.concat([...parts, original.subarray(copied)]);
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
