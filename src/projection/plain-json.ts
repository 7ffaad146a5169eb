// The canonical form of `canonical-json.ts` for a body that needs nothing but its members sorted, made without
// building a string. Most bodies are that plain, and anything else is left to the general reader.
import { isUtf8 } from 'node:buffer';
import { NOTABLE_FIELDS } from './providers.js';

const MAX_BYTES = 16 * 1024;
const MAX_DEPTH = 32;
const MAX_MEMBERS = 64;
const [QUOTE, COMMA, DASH, DOT, COLON, OPEN_ARRAY, BACKSLASH, CLOSE_ARRAY, UNDERSCORE, OPEN_OBJECT, CLOSE_OBJECT] = [
  ...Buffer.from('",-.:[\\]_{}'),
] as [number, number, number, number, number, number, number, number, number, number, number];
const SPACE = 0x20;
const LOWER_CASE_BIT = 0x20;

function byteSet(members: string): Uint8Array {
  const set = new Uint8Array(256);
  for (const byte of Buffer.from(members)) set[byte] = 1;
  return set;
}
const DIGITS = byteSet('0123456789');
/** Escapes that are spelled as `JSON.stringify` spells them. */
const CANONICAL_ESCAPES = byteSet('"\\bfnrt');
const PLAIN_IN_NAME = byteSet('ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-.$@:/#');
const WORDS = ['true', 'false', 'null'].map((word) => Buffer.from(word));

/** Ignores case, `-` and `_`, and all before a dot. Two names with one code only cost the general reader's time. */
function nextCode(code: number, byte: number): number {
  if (byte === DASH || byte === UNDERSCORE) return code;
  return byte === DOT ? 0 : (Math.imul(code, 31) + (byte | LOWER_CASE_BIT)) & 0x3fffffff;
}
const NOTABLE_CODES = new Set(NOTABLE_FIELDS.map((name) => Buffer.from(name).reduce(nextCode, 0)));

class Sorter {
  readonly output = new Uint8Array(MAX_BYTES);
  written = 0;
  readonly #spare = new Uint8Array(MAX_BYTES);
  /** For each open object, where its members start in the output, and then their sorted order. */
  readonly #starts = new Int32Array(MAX_DEPTH * (MAX_MEMBERS + 1));
  readonly #order = new Int32Array(MAX_MEMBERS);
  #input: Uint8Array = this.#spare;
  #at = 0;
  #isAscii = true;

  document(input: Uint8Array): boolean {
    this.#input = input;
    this.#at = 0;
    this.written = 0;
    this.#isAscii = true;
    const first = this.#peek();
    const isPlain = (first === OPEN_OBJECT || first === OPEN_ARRAY) && this.#value(0) && this.#peek() < 0;
    this.#input = this.#spare;
    return isPlain && (this.#isAscii || isUtf8(input));
  }

  /** The next byte that is not white space, or -1 at the end. */
  #peek(): number {
    const input = this.#input;
    while (this.#at < input.length && (input[this.#at] as number) <= SPACE) this.#at++;
    return this.#at < input.length ? (input[this.#at] as number) : -1;
  }

  #take(byte: number): boolean {
    if (this.#peek() !== byte) return false;
    this.output[this.written++] = byte;
    this.#at++;
    return true;
  }

  #value(depth: number): boolean {
    if (depth >= MAX_DEPTH) return false;
    if (this.#take(QUOTE)) return this.#string();
    if (this.#take(OPEN_OBJECT)) return this.#take(CLOSE_OBJECT) || this.#object(depth);
    if (!this.#take(OPEN_ARRAY)) return this.#scalar();
    if (this.#take(CLOSE_ARRAY)) return true;
    do if (!this.#value(depth + 1)) return false;
    while (this.#take(COMMA));
    return this.#take(CLOSE_ARRAY);
  }

  #string(): boolean {
    const input = this.#input;
    const { output } = this;
    let { written } = this;
    for (let at = this.#at, escaped = false; at < input.length; at++) {
      const byte = input[at] as number;
      output[written++] = byte;
      if (byte < SPACE || (escaped && !CANONICAL_ESCAPES[byte])) return false;
      if (byte > 0x7f) this.#isAscii = false;
      if (byte === QUOTE && !escaped) {
        this.#at = at + 1;
        this.written = written;
        return true;
      }
      escaped = byte === BACKSLASH && !escaped;
    }
    return false;
  }

  #name(): boolean {
    const input = this.#input;
    let code = 0;
    while (this.#at < input.length && PLAIN_IN_NAME[input[this.#at] as number]) {
      const byte = input[this.#at++] as number;
      this.output[this.written++] = byte;
      code = nextCode(code, byte);
    }
    return input[this.#at] === QUOTE && this.#take(QUOTE) && !NOTABLE_CODES.has(code);
  }

  #copyIf(byte: number): boolean {
    return this.#at < this.#input.length && this.#input[this.#at] === byte && this.#take(byte);
  }

  #digits(): boolean {
    const input = this.#input;
    const start = this.#at;
    while (this.#at < input.length && DIGITS[input[this.#at] as number])
      this.output[this.written++] = input[this.#at++] as number;
    return this.#at > start;
  }

  /** A number with an exponent is rare enough to leave to the general reader. */
  #scalar(): boolean {
    const first = this.#peek();
    for (const word of WORDS) {
      if (word[0] !== first) continue;
      for (let at = 0; at < word.length; at++) if (!this.#copyIf(word[at] as number)) return false;
      return true;
    }
    this.#copyIf(DASH);
    return this.#digits() && (!this.#copyIf(DOT) || this.#digits());
  }

  #object(depth: number): boolean {
    const base = depth * (MAX_MEMBERS + 1);
    let count = 0;
    do {
      if (count === MAX_MEMBERS) return false;
      this.#starts[base + count++] = this.written;
      if (!this.#take(QUOTE) || !this.#name() || !this.#take(COLON) || !this.#value(depth + 1)) return false;
    } while (this.#take(COMMA));
    if (!this.#take(CLOSE_OBJECT)) return false;
    this.#starts[base + count] = this.written;
    this.#sortMembers(base, count);
    return true;
  }

  /** A closing quote is below every byte of a name, so a name sorts ahead of those that it begins. */
  #isAfter(left: number, right: number): boolean {
    const { output } = this;
    let at = 1;
    while (output[left + at] === output[right + at] && output[left + at] !== QUOTE) at++;
    return (output[left + at] as number) > (output[right + at] as number);
  }

  #sortMembers(base: number, count: number): void {
    const { output } = this;
    const starts = this.#starts;
    const order = this.#order;
    const spare = this.#spare;
    let isSorted = true;
    for (let member = 0; member < count; member++) {
      let place = member;
      for (
        ;
        place > 0 && this.#isAfter(starts[order[place - 1] as number] as number, starts[base + member] as number);
        place--
      )
        order[place] = order[place - 1] as number;
      order[place] = base + member;
      isSorted &&= place === member;
    }
    if (isSorted) return;

    let length = 0;
    for (let place = 0; place < count; place++) {
      const member = order[place] as number;
      for (let at = starts[member] as number, end = (starts[member + 1] as number) - 1; at < end; at++)
        spare[length++] = output[at] as number;
      spare[length++] = place === count - 1 ? CLOSE_OBJECT : COMMA;
    }
    for (let at = 0, start = starts[base] as number; at < length; at++) {
      output[start + at] = spare[at] as number;
      spare[at] = 0;
    }
  }
}

const sorter = new Sorter();

/** Gives `use` the canonical bytes, which are wiped afterwards. `undefined` if the body is not plain JSON. */
export function withPlainJson<Result>(
  body: Uint8Array,
  use: (bytes: Uint8Array, length: number) => Result,
): Result | undefined {
  if (body.length > MAX_BYTES) return undefined;
  const result = sorter.document(body) ? use(sorter.output, sorter.written) : undefined;
  sorter.output.fill(0, 0, body.length);
  return result;
}
