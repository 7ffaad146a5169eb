// The canonical form of `canonical-json.ts` for a body that needs nothing but its members sorted, made without
// building a string. Most bodies are that plain, and anything else is left to the general reader.
import { NOTABLE_FIELDS } from './providers.js';

const MAX_BYTES = 16 * 1024;
const MAX_DEPTH = 32;
const MAX_MEMBERS = 64;
const SPACE = 0x20;
const QUOTE = 0x22;
const COMMA = 0x2c;
const DOT = 0x2e;
const COLON = 0x3a;
const OPEN_ARRAY = 0x5b;
const BACKSLASH = 0x5c;
const OPEN_OBJECT = 0x7b;
/** From an opening bracket or brace to its closing one. */
const TO_CLOSING = 2;
const NOT_PLAIN = -1;

function byteSet(pattern: RegExp): Uint8Array {
  return Uint8Array.from({ length: 256 }, (_, byte) => Number(pattern.test(String.fromCharCode(byte))));
}
const IS_DIGIT = byteSet(/\d/);
const IN_STRING = byteSet(/[ !#-[\]-\xff]/);
/** Escapes that are spelled as `JSON.stringify` spells them. */
const IS_CANONICAL_ESCAPE = byteSet(/["\\bfnrt]/);
/** Each is above the quote that ends a name, so a name sorts ahead of those that it begins. */
const IN_NAME = byteSet(/[\w.$@:/#-]/);
const IS_SEPARATOR = byteSet(/[-_]/);
const WORDS = ['true', 'false', 'null'].map((word) => Buffer.from(word));

/** Ignores case, separators, and all before a dot. Two names with one code only cost the general reader's time. */
function nextCode(code: number, byte: number): number {
  if (IS_SEPARATOR[byte]) return code;
  return byte === DOT ? 0 : (Math.imul(code, 31) + (byte | 0x20)) & 0xffff;
}
const IS_NOTABLE = new Uint8Array(0x10000);
for (const name of NOTABLE_FIELDS) IS_NOTABLE[Buffer.from(name).reduce(nextCode, 0)] = 1;

/** The body is rewritten here in place, with zeros behind it to stop every scan. The second half is for sorting. */
const text = new Uint8Array(2 * MAX_BYTES + 16);
const SPARE = MAX_BYTES + 8;
/** For each open object, where its members start. */
const starts = new Int32Array(MAX_DEPTH * (MAX_MEMBERS + 1));
const order = new Int32Array(MAX_MEMBERS);
const byteAt = (at: number) => text[at] as number;

// Each of these takes the place where something starts, and returns the place after it or NOT_PLAIN.

function afterString(start: number): number {
  for (let at = start + 1; ; at += 2) {
    while (IN_STRING[byteAt(at)]) at++;
    if (byteAt(at) === QUOTE) return at + 1;
    if (byteAt(at) !== BACKSLASH || !IS_CANONICAL_ESCAPE[byteAt(at + 1)]) return NOT_PLAIN;
  }
}

function afterName(start: number): number {
  let at = start + 1;
  let code = 0;
  while (IN_NAME[byteAt(at)]) code = nextCode(code, byteAt(at++));
  return byteAt(start) === QUOTE && byteAt(at) === QUOTE && byteAt(at + 1) === COLON && !IS_NOTABLE[code]
    ? at + 2
    : NOT_PLAIN;
}

function afterDigits(start: number): number {
  let at = start;
  while (IS_DIGIT[byteAt(at)]) at++;
  return at > start ? at : NOT_PLAIN;
}

/** A number with an exponent is rare enough to leave to the general reader. */
function afterScalar(start: number): number {
  const whole = afterDigits(byteAt(start) === 0x2d ? start + 1 : start);
  if (whole !== NOT_PLAIN) return byteAt(whole) === DOT ? afterDigits(whole + 1) : whole;
  for (const word of WORDS) {
    let at = 0;
    while (at < word.length && word[at] === byteAt(start + at)) at++;
    if (at === word.length) return start + at;
  }
  return NOT_PLAIN;
}

function afterValue(start: number, depth: number): number {
  const first = byteAt(start);
  if (first === QUOTE) return afterString(start);
  if (first !== OPEN_OBJECT && first !== OPEN_ARRAY) return afterScalar(start);
  if (byteAt(start + 1) === first + TO_CLOSING) return start + 2;
  if (depth === MAX_DEPTH) return NOT_PLAIN;

  const base = depth * (MAX_MEMBERS + 1);
  let count = 0;
  let at = start;
  do {
    at++;
    if (first === OPEN_OBJECT) {
      starts[base + count] = at;
      at = ++count > MAX_MEMBERS ? NOT_PLAIN : afterName(at);
    }
    if (at !== NOT_PLAIN) at = afterValue(at, depth + 1);
    if (at === NOT_PLAIN) return NOT_PLAIN;
  } while (byteAt(at) === COMMA);
  if (byteAt(at) !== first + TO_CLOSING) return NOT_PLAIN;
  starts[base + count] = at + 1;
  if (count > 1) sortMembers(base, count);
  return at + 1;
}

function sortsAfter(left: number, right: number): boolean {
  let at = 1;
  while (byteAt(left + at) === byteAt(right + at) && byteAt(left + at) !== QUOTE) at++;
  return byteAt(left + at) > byteAt(right + at);
}

function sortMembers(base: number, count: number): void {
  const startOf = (member: number) => starts[base + member] as number;
  let isSorted = true;
  for (let member = 0; member < count; member++) {
    let place = member;
    for (; place > 0 && sortsAfter(startOf(order[place - 1] as number), startOf(member)); place--)
      order[place] = order[place - 1] as number;
    order[place] = member;
    isSorted &&= place === member;
  }
  if (isSorted) return;

  let written = SPARE;
  for (let place = 0; place < count; place++) {
    const member = order[place] as number;
    for (let at = startOf(member), end = startOf(member + 1) - 1; at < end; at++) text[written++] = byteAt(at);
    text[written++] = COMMA;
  }
  text.copyWithin(startOf(0), SPARE, written - 1);
}

/** Takes out the white space that other languages put after a colon or a comma, or in an indent. */
function withoutSpaces(length: number): number {
  let written = 0;
  for (let at = 0; at < length; ) {
    if (byteAt(at) > SPACE) {
      const end = byteAt(at) === QUOTE ? afterString(at) : at + 1;
      if (end === NOT_PLAIN) return NOT_PLAIN;
      while (at < end) text[written++] = byteAt(at++);
      continue;
    }
    while (at < length && byteAt(at) <= SPACE) at++;
    // Between two words or numbers, a space is not JSON.
    if (IN_NAME[byteAt(at)] && byteAt(at) !== COLON && IN_NAME[byteAt(written - 1)] && byteAt(written - 1) !== COLON)
      return NOT_PLAIN;
  }
  text[written] = 0;
  return written;
}

/** Gives `use` the canonical bytes, which are wiped afterwards. `undefined` if the body is not plain JSON. */
export function withPlainJson<Result>(utf8: Uint8Array, use: (canonical: Uint8Array) => Result): Result | undefined {
  if (utf8.length > MAX_BYTES || (utf8[0] !== OPEN_OBJECT && utf8[0] !== OPEN_ARRAY)) return undefined;
  text.set(utf8);
  let end = afterValue(0, 0);
  if (end !== utf8.length) {
    text.set(utf8);
    const length = withoutSpaces(utf8.length);
    end = length !== NOT_PLAIN && length < utf8.length && afterValue(0, 0) === length ? length : NOT_PLAIN;
  }
  const result = end === NOT_PLAIN ? undefined : use(new Uint8Array(text.buffer, 0, end));
  text.fill(0, 0, utf8.length).fill(0, SPARE, SPARE + utf8.length);
  return result;
}
