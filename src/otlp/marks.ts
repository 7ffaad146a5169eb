// Tells from the names of its attributes whether a span is worth decoding.
import { type Mark, type RoutineSigns, routinePattern, SPAN_KIND } from '../model/span-view.js';

/** Every name that an audit leaves in a span starts with this. */
export const AUDIT_PREFIX = 'retry_audit.';

// An attribute gives one bit for each kind of span on which it is a mark, and one more if an audit left it.
const AUDIT_BIT = 0x40;
export const AUDIT_MARKS = 0x7f;
export const ROUTINE_BIT = 0x80;
export const FAILED_BIT = 0x100;
const KEY_TAG = 0x0a;
const [SPACE, LOWER_CASE, BACKSLASH] = [0x20, 0x20, 0x5c];
/** In JSON, these follow a backslash to stand for white space. */
const ESCAPED_SPACES = Buffer.from('nrt');

interface CompiledMark {
  name: string;
  prefix: Buffer;
  values: Buffer[] | undefined;
  bits: number;
}

export function isMarked(bits: number, kind: number): boolean {
  if (kind === SPAN_KIND.client || kind === SPAN_KIND.producer) return true;
  // A kind that is missing or unknown counts as internal.
  return (bits & (1 << (kind >= 1 && kind <= 5 ? kind : 1))) !== 0;
}

export function isRoutine(bits: number, kind: number): boolean {
  // A span with a mark is another protocol's, whatever its name or its statement.
  return kind === SPAN_KIND.client && (bits & (ROUTINE_BIT | FAILED_BIT | (1 << kind))) === ROUTINE_BIT;
}

export function mentionsAudit(bits: number): boolean {
  return (bits & AUDIT_BIT) !== 0;
}

function holdsAt(bytes: Buffer, start: number, wanted: Buffer): boolean {
  for (let at = wanted.length - 1; at >= 0; at--) if (bytes[start + at] !== wanted[at]) return false;
  return true;
}

/** Passes over the tag and the length of a field. */
function contentOf(bytes: Buffer, field: number): number {
  let at = field + 1;
  while ((bytes[at] ?? 0) > 0x7f) at++;
  return at + 1;
}

function beginsAt(bytes: Buffer, start: number, end: number, wanted: Buffer): boolean {
  for (let at = 0; at < wanted.length; at++) {
    const byte = start + at < end ? (bytes[start + at] as number) : SPACE;
    const isSpace = byte <= SPACE || (byte === BACKSLASH && ESCAPED_SPACES.includes(bytes[start + at + 1] as number));
    if ((isSpace ? SPACE : byte | LOWER_CASE) !== wanted[at]) return false;
  }
  return true;
}

export class MarkTable {
  /** By the first byte of a name. */
  readonly #marks: CompiledMark[][] = Array.from({ length: 256 }, () => []);
  /** By their first byte. */
  readonly #beginnings: Buffer[][] = Array.from({ length: 256 }, () => []);
  readonly #endings: Buffer[];
  readonly #routine: RoutineSigns;
  readonly #routineText: RegExp;

  constructor(marks: readonly Mark[], routine: RoutineSigns) {
    this.#routine = routine;
    this.#routineText = routinePattern(routine);
    this.#endings = routine.nameEndings.map((ending) => Buffer.from(ending));
    for (const text of routine.beginnings) this.#beginnings[text.charCodeAt(0)]?.push(Buffer.from(text));
    for (const name of routine.attributes) this.#add(name, ROUTINE_BIT);
    this.#add(AUDIT_PREFIX, AUDIT_MARKS);
    for (const { name, kinds, values } of marks)
      this.#add(
        name,
        kinds.reduce((bits, kind) => bits | (1 << kind), 0),
        values,
      );
  }

  bitsOfAttribute(name: string, value: unknown): number {
    let bits = 0;
    for (const mark of this.#marks[name.charCodeAt(0)] ?? []) {
      if (!name.startsWith(mark.name)) continue;
      if (mark.bits !== ROUTINE_BIT) bits |= mark.bits;
      else if (name === mark.name && typeof value === 'string' && this.#routineText.test(value)) bits |= ROUTINE_BIT;
    }
    return bits;
  }

  bitsOfSpanName(name: string): number {
    return this.#routine.nameEndings.some((ending) => name.endsWith(ending)) ? ROUTINE_BIT : 0;
  }

  bitsOfEncodedSpanName(bytes: Buffer, start: number, end: number): number {
    for (const ending of this.#endings)
      if (end - start >= ending.length && holdsAt(bytes, end - ending.length, ending)) return ROUTINE_BIT;
    return 0;
  }

  /** @param start Where a KeyValue message's fields begin. One that is not laid out as usual gets every mark. */
  bitsOfProtobuf(bytes: Buffer, start: number, end: number): number {
    const length = bytes[start + 1] as number;
    if (bytes[start] !== KEY_TAG) return end > start ? AUDIT_MARKS : 0;
    if (length > 0x7f) return 0;
    let bits = 0;
    for (const { prefix, values, bits: own } of this.#marks[bytes[start + 2] as number] ?? []) {
      if (prefix.length > length || !holdsAt(bytes, start + 2, prefix)) continue;
      if (own === ROUTINE_BIT) bits |= prefix.length === length ? this.#bitsOfValue(bytes, start + 2 + length, end) : 0;
      else if (!values || values.some((value) => holdsAt(bytes, end - value.length, value))) bits |= own;
    }
    return bits;
  }

  /** The name and the text of an attribute, by their places between the quotes. */
  bitsOfJson(bytes: Buffer, name: number, nameEnd: number, text: number, textEnd: number): number {
    const length = nameEnd - name;
    if (!length) return 0;
    let bits = 0;
    for (const { prefix, values, bits: own } of this.#marks[bytes[name] as number] as CompiledMark[]) {
      if (prefix.length > length || !holdsAt(bytes, name, prefix)) continue;
      if (own === ROUTINE_BIT) bits |= prefix.length === length ? this.#bitsOfText(bytes, text, textEnd) : 0;
      else if (!values || values.some((value) => holdsAt(bytes, textEnd - value.length, value))) bits |= own;
    }
    return bits;
  }

  /** @param field Where the AnyValue that holds a text begins. */
  #bitsOfValue(bytes: Buffer, field: number, end: number): number {
    return this.#bitsOfText(bytes, contentOf(bytes, contentOf(bytes, field)), end);
  }

  #bitsOfText(bytes: Buffer, text: number, end: number): number {
    if (text >= end) return 0;
    for (const beginning of this.#beginnings[(bytes[text] as number) | LOWER_CASE] ?? [])
      if (beginsAt(bytes, text, end, beginning)) return ROUTINE_BIT;
    return 0;
  }

  #add(name: string, bits: number, values?: readonly string[]): void {
    const mark = { name, prefix: Buffer.from(name), values: values?.map((value) => Buffer.from(value)), bits };
    this.#marks[name.charCodeAt(0)]?.push(mark);
  }
}
