// Walks JSON as bytes. Parsing and writing it again would round 64-bit numbers, and can take many times its size.
import { MalformedError } from './spans.js';

export interface Range {
  start: number;
  end: number;
}

const [QUOTE, COMMA, COLON, OPEN_ARRAY, BACKSLASH, CLOSE_ARRAY, OPEN_OBJECT, CLOSE_OBJECT] = [
  ...Buffer.from('",:[\\]{}'),
] as [number, number, number, number, number, number, number, number];
const SPACE = 0x20;
/** Far deeper than any collector reads. */
const MAX_DEPTH = 10_000;
const SCALAR = /^(?:-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?|true|false|null)$/;
const ESCAPE = /^(?:["\\/bfnrt]|u[\da-fA-F]{4})/;

function isSpace(byte: number | undefined): boolean {
  return byte === SPACE || byte === 0x0a || byte === 0x0d || byte === 0x09;
}

export class JsonText {
  /** How many values have been stepped over. */
  values = 0;
  #faultAt: number;
  readonly #bytes: Buffer;

  constructor(bytes: Buffer) {
    this.#bytes = bytes;
    this.#faultAt = bytes.length;
  }

  /** The whole document. @throws MalformedError unless it is valid JSON. */
  document(): Range {
    const start = this.#skipSpace(0);
    const end = this.#skipValue(start);
    if (this.#skipSpace(end) < this.#bytes.length) this.#fail(end);
    return { start, end };
  }

  /** The offset at which the text stops being valid JSON, or its length. */
  firstFault(): number {
    try {
      this.document();
    } catch (error) {
      if (!(error instanceof MalformedError)) throw error;
    }
    return this.#faultAt;
  }

  isArray({ start }: Range): boolean {
    return this.#bytes[start] === OPEN_ARRAY;
  }

  text({ start, end }: Range): string {
    return this.#bytes.toString('utf8', start, end);
  }

  /** The members of a valid object by name, or the elements of a valid array by index. Of equal names, the last. */
  children(container: Range): Map<string | number, Range> {
    const children = new Map<string | number, Range>();
    for (let at = this.#skipSpace(container.start + 1); at < container.end - 1; ) {
      const named = !this.isArray(container);
      const name = named ? (JSON.parse(this.text({ start: at, end: this.#skipString(at) })) as string) : children.size;
      const start = named ? this.#skipName(at) : at;
      const end = this.#skipValue(start);
      children.set(name, { start, end });
      at = this.#skipSpace(this.#skipSpace(end) + 1);
    }
    return children;
  }

  #fail(at: number): never {
    this.#faultAt = Math.min(at, this.#bytes.length);
    throw new MalformedError(`not valid JSON at byte ${this.#faultAt}`);
  }

  #skipSpace(from: number): number {
    let at = from;
    while (isSpace(this.#bytes[at])) at++;
    return at;
  }

  #skipString(from: number): number {
    const bytes = this.#bytes;
    if (bytes[from] !== QUOTE) this.#fail(from);
    for (let at = from + 1; at < bytes.length; at++) {
      const byte = bytes[at] as number;
      if (byte === QUOTE) return at + 1;
      if (byte < SPACE || (byte === BACKSLASH && !ESCAPE.test(bytes.toString('latin1', ++at, at + 5)))) this.#fail(at);
    }
    return this.#fail(bytes.length);
  }

  /** Steps over a member's name and colon, to its value. */
  #skipName(from: number): number {
    const colon = this.#skipSpace(this.#skipString(from));
    if (this.#bytes[colon] !== COLON) this.#fail(colon);
    return this.#skipSpace(colon + 1);
  }

  #skipScalar(from: number): number {
    const bytes = this.#bytes;
    let at = from;
    while (
      at < bytes.length &&
      !isSpace(bytes[at]) &&
      bytes[at] !== COMMA &&
      bytes[at] !== CLOSE_ARRAY &&
      bytes[at] !== CLOSE_OBJECT
    )
      at++;
    return SCALAR.test(bytes.toString('latin1', from, at)) ? at : this.#fail(from);
  }

  #skipValue(from: number): number {
    const bytes = this.#bytes;
    const closers: number[] = [];
    let at = from;
    for (;;) {
      this.values++;
      const byte = bytes[at];
      if (byte === OPEN_OBJECT || byte === OPEN_ARRAY) {
        const closer = byte === OPEN_OBJECT ? CLOSE_OBJECT : CLOSE_ARRAY;
        at = this.#skipSpace(at + 1);
        if (bytes[at] !== closer) {
          if (closers.push(closer) > MAX_DEPTH)
            throw new MalformedError(`JSON nested deeper than the limit of ${MAX_DEPTH}`);
          if (closer === CLOSE_OBJECT) at = this.#skipName(at);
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
      if (closers[closers.length - 1] === CLOSE_OBJECT) at = this.#skipName(at);
    }
  }
}
