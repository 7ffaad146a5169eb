// Tells from the first bytes of an attribute whether its span is worth decoding.
import { MARK, NAME_MARKS } from './spans.js';

const KEY_TAG = 0x0a;
const ALL_MARKS = MARK.http | MARK.audit | MARK.activity | MARK.write;
const WRITE_METHODS = [Buffer.from('POST'), Buffer.from('PATCH')];

/** By the first byte of a name. */
const PREFIXES = Array.from({ length: 256 }, (_, byte) =>
  NAME_MARKS.filter(([prefix]) => prefix.charCodeAt(0) === byte).map(([prefix, mark]) => ({
    prefix: Buffer.from(prefix),
    mark,
  })),
);

function holdsAt(bytes: Buffer, start: number, wanted: Buffer): boolean {
  for (let at = wanted.length - 1; at >= 0; at--) if (bytes[start + at] !== wanted[at]) return false;
  return true;
}

/** @param start Where a KeyValue message's fields begin. One that is not laid out as usual gets every mark. */
export function marksOfAttribute(bytes: Buffer, start: number, end: number): number {
  const length = bytes[start + 1] as number;
  if (bytes[start] !== KEY_TAG) return end > start ? ALL_MARKS : 0;
  if (length > 0x7f) return 0;
  const candidates = PREFIXES[bytes[start + 2] as number] ?? [];
  for (let at = 0; at < candidates.length; at++) {
    const { prefix, mark } = candidates[at] as (typeof candidates)[number];
    if (prefix.length > length || !holdsAt(bytes, start + 2, prefix)) continue;
    if (mark !== MARK.http) return mark;
    for (const method of WRITE_METHODS) if (holdsAt(bytes, end - method.length, method)) return MARK.http | MARK.write;
    return mark;
  }
  return 0;
}
