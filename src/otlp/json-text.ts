// Walks JSON as bytes. Parsing and writing it again would round 64-bit numbers, and can take many times its size.
import { type MemberName, memberNamed, spellingAt } from './json-names.js';
import { repeatedText } from './short-texts.js';
import { MalformedError } from './spans.js';

export interface Range {
  start: number;
  end: number;
}

const QUOTE = 0x22;
const COMMA = 0x2c;
const COLON = 0x3a;
const OPEN_ARRAY = 0x5b;
const BACKSLASH = 0x5c;
const CLOSE_ARRAY = 0x5d;
const OPEN_OBJECT = 0x7b;
const CLOSE_OBJECT = 0x7d;
const SPACE = 0x20;
const ZERO = 0x30;
const NINE = 0x39;
/** Far deeper than any collector reads. */
const MAX_DEPTH = 10_000;
/** So many digits always fit a double. */
const EXACT_DIGITS = 15;
const SCALAR = /^(?:-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?|true|false|null)$/;
const ESCAPE = /^(?:["\\/bfnrt]|u[\da-fA-F]{4})/;

function isSpace(byte: number | undefined): boolean {
  return byte === SPACE || byte === 0x0a || byte === 0x0d || byte === 0x09;
}

function endsScalar(byte: number | undefined): boolean {
  return byte === COMMA || byte === CLOSE_OBJECT || byte === CLOSE_ARRAY || byte === undefined || isSpace(byte);
}

/** Whether any of four bytes is a quote, a backslash or a control character. */
function needsAttention(word: number): boolean {
  const borrows = (word - 0x20202020) | ((word ^ 0x22222222) - 0x01010101) | ((word ^ 0x5c5c5c5c) - 0x01010101);
  return (borrows & ~word & 0x80808080) !== 0;
}

/**
 * A cursor that checks the syntax of all that it steps over. Its caller must step over each value that it is led to.
 * Every method throws MalformedError where the text is not valid JSON.
 */
export class JsonText {
  readonly bytes: Buffer;
  at = 0;
  /** Whether the last string that was stepped over has an escape. */
  wasEscaped = false;
  #faultAt: number;
  readonly #length: number;
  readonly #view: DataView;

  constructor(bytes: Buffer) {
    this.bytes = bytes;
    this.#length = bytes.length;
    this.#faultAt = bytes.length;
    this.#view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  }

  /** Moves to the value at or after this place. */
  moveTo(at: number): this {
    this.at = this.#skipSpace(at);
    return this;
  }

  checkDocument(): void {
    this.moveTo(0).skip();
    this.checkEnd();
  }

  checkEnd(): void {
    if (this.#skipSpace(this.at) < this.#length) this.#fail(this.at);
  }

  /** The offset at which the text stops being valid JSON, or its length. */
  firstFault(): number {
    try {
      this.checkDocument();
    } catch (error) {
      if (!(error instanceof MalformedError)) throw error;
    }
    return this.#faultAt;
  }

  get isObject(): boolean {
    return this.bytes[this.at] === OPEN_OBJECT;
  }

  get isArray(): boolean {
    return this.bytes[this.at] === OPEN_ARRAY;
  }

  get isString(): boolean {
    return this.bytes[this.at] === QUOTE;
  }

  get isNull(): boolean {
    return this.bytes[this.at] === 0x6e;
  }

  /** Leads to an object's first value, and returns its name. Anything else is stepped over as if it were empty. */
  firstMember(): MemberName | undefined {
    return this.#enter(OPEN_OBJECT, CLOSE_OBJECT) ? this.#name() : undefined;
  }

  nextMember(): MemberName | undefined {
    return this.#continues(CLOSE_OBJECT) ? this.#name() : undefined;
  }

  /** Leads to an array's first element. Anything else is stepped over as if it were empty. */
  firstElement(): boolean {
    return this.#enter(OPEN_ARRAY, CLOSE_ARRAY);
  }

  nextElement(): boolean {
    return this.#continues(CLOSE_ARRAY);
  }

  skip(): void {
    const byte = this.bytes[this.at];
    if (byte === QUOTE) this.at = this.#skipString(this.at);
    else if (byte === OPEN_OBJECT || byte === OPEN_ARRAY) this.at = this.#skipContainer(this.at);
    else this.at = this.#skipScalar(this.at);
  }

  /** Steps over a value, and returns it if it is a string. @param maxRepeated Up to this length, it is seldom new. */
  string(maxRepeated = 0): string | undefined {
    const { bytes, at: start } = this;
    this.skip();
    if (bytes[start] !== QUOTE) return undefined;
    if (this.wasEscaped) return JSON.parse(bytes.toString('utf8', start, this.at)) as string;
    const end = this.at - 1;
    return end - start - 1 > maxRepeated ? bytes.toString('utf8', start + 1, end) : repeatedText(bytes, start + 1, end);
  }

  /** Steps over a value and returns it, parsed. */
  value(): unknown {
    const { bytes, at: start } = this;
    if (bytes[start] === QUOTE) return this.string();
    this.skip();
    let number = 0;
    let at = start;
    for (; at < this.at && (bytes[at] as number) >= ZERO && (bytes[at] as number) <= NINE; at++)
      number = number * 10 + (bytes[at] as number) - ZERO;
    return at === this.at && at - start <= EXACT_DIGITS ? number : JSON.parse(bytes.toString('utf8', start, this.at));
  }

  #fail(at: number): never {
    this.#faultAt = Math.min(at, this.#length);
    throw new MalformedError(`not valid JSON at byte ${this.#faultAt}`);
  }

  #enter(opener: number, closer: number): boolean {
    if (this.bytes[this.at] !== opener) {
      this.skip();
      return false;
    }
    this.at = this.#skipSpace(this.at + 1);
    if (this.bytes[this.at] !== closer) return true;
    this.at++;
    return false;
  }

  #continues(closer: number): boolean {
    const at = this.#skipSpace(this.at);
    const byte = this.bytes[at];
    if (byte === closer) {
      this.at = at + 1;
      return false;
    }
    if (byte !== COMMA) this.#fail(at);
    this.at = this.#skipSpace(at + 1);
    return true;
  }

  #name(): MemberName {
    const start = this.at;
    const spelling = spellingAt(this.#view, start, this.#length);
    if (spelling) {
      this.at = this.#skipSpace(start + spelling.length);
      return spelling.name;
    }
    const end = this.#skipString(start);
    this.at = this.#skipColon(end);
    if (!this.wasEscaped && this.bytes[end] === COLON) return 'other';
    return memberNamed(JSON.parse(this.bytes.toString('utf8', start, end)) as string);
  }

  #skipSpace(from: number): number {
    if ((this.bytes[from] as number) > SPACE) return from;
    let at = from;
    while (isSpace(this.bytes[at])) at++;
    return at;
  }

  #skipString(from: number): number {
    const { bytes } = this;
    const length = this.#length;
    const view = this.#view;
    if (bytes[from] !== QUOTE) this.#fail(from);
    this.wasEscaped = false;
    let at = from + 1;
    while (at + 4 <= length && !needsAttention(view.getInt32(at, true))) at += 4;
    for (; at < length; at++) {
      const byte = bytes[at] as number;
      if (byte === QUOTE) return at + 1;
      if (byte === BACKSLASH) this.#checkEscape(++at);
      else if (byte < SPACE) this.#fail(at);
    }
    return this.#fail(length);
  }

  #checkEscape(at: number): void {
    this.wasEscaped = true;
    if (this.bytes[at] !== QUOTE && !ESCAPE.test(this.bytes.toString('latin1', at, at + 5))) this.#fail(at);
  }

  #skipColon(from: number): number {
    const colon = this.#skipSpace(from);
    if (this.bytes[colon] !== COLON) this.#fail(colon);
    return this.#skipSpace(colon + 1);
  }

  #skipScalar(from: number): number {
    const { bytes } = this;
    let at = from;
    while ((bytes[at] as number) >= ZERO && (bytes[at] as number) <= NINE) at++;
    if (at > from && endsScalar(bytes[at]) && (at === from + 1 || bytes[from] !== ZERO)) return at;
    while (!endsScalar(bytes[at])) at++;
    return SCALAR.test(bytes.toString('latin1', from, at)) ? at : this.#fail(from);
  }

  #skipContainer(from: number): number {
    const { bytes } = this;
    const closers: number[] = [];
    let at = from;
    for (;;) {
      const byte = bytes[at];
      if (byte === OPEN_OBJECT || byte === OPEN_ARRAY) {
        const closer = byte === OPEN_OBJECT ? CLOSE_OBJECT : CLOSE_ARRAY;
        at = this.#skipSpace(at + 1);
        if (bytes[at] !== closer) {
          if (closers.push(closer) > MAX_DEPTH)
            throw new MalformedError(`JSON nested deeper than the limit of ${MAX_DEPTH}`);
          if (closer === CLOSE_OBJECT) at = this.#skipColon(this.#skipString(at));
          continue;
        }
        at++;
      } else {
        at = byte === QUOTE ? this.#skipString(at) : this.#skipScalar(at);
      }

      // A value has ended: close what it completes, then step to the next one.
      for (;;) {
        if (!closers.length) return at;
        at = this.#skipSpace(at);
        if (bytes[at] !== closers[closers.length - 1]) break;
        closers.pop();
        at++;
      }
      if (bytes[at] !== COMMA) this.#fail(at);
      at = this.#skipSpace(at + 1);
      if (closers[closers.length - 1] === CLOSE_OBJECT) at = this.#skipColon(this.#skipString(at));
    }
  }
}
