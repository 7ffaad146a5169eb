// The protobuf wire format: just enough to walk a message and to add fields to it.
import { repeatedText } from './short-texts.js';
import { MalformedError } from './spans.js';

export const WIRE = { varint: 0, fixed64: 1, bytes: 2, startGroup: 3, endGroup: 4, fixed32: 5 } as const;
const MAX_GROUP_DEPTH = 64;
const TWO_TO_32 = 2 ** 32;

/** A field's number and wire type together, as they are written. */
export function tagOf(field: number, wire: number): number {
  return field * 8 + wire;
}

/** Steps through the fields of one message. After `next`, the field's value lies from `start` to `end`. */
export class FieldCursor {
  tag = 0;
  /** Where the field's tag begins. */
  fieldStart = 0;
  start = 0;
  end: number;
  bytes: Buffer;
  #limit: number;

  constructor(bytes: Buffer, from = 0, to = bytes.length) {
    this.bytes = bytes;
    this.end = from;
    this.#limit = to;
  }

  next(): boolean {
    if (this.end >= this.#limit) return false;
    const at = this.end;
    this.fieldStart = at;
    // Nearly every field has a one-byte tag, and most a length of one byte.
    const tag = this.bytes[at] as number;
    const second = this.bytes[at + 1] as number;
    if (tag >= 8 && tag < 0x80 && second < 0x80 && (tag & 7) === WIRE.bytes && at + 2 + second <= this.#limit) {
      this.tag = tag;
      this.start = at + 2;
      this.end = at + 2 + second;
      return true;
    }
    this.tag = this.#readVarint();
    this.#skipValue(this.tag, 0);
    return true;
  }

  /** A cursor over the message that the current field holds. */
  enter(): FieldCursor {
    return new FieldCursor(this.bytes, this.start, this.end);
  }

  /** Turns this cursor into one over the message that another's current field holds. */
  moveInto({ bytes, start, end }: FieldCursor): this {
    this.bytes = bytes;
    this.end = start;
    this.#limit = end;
    return this;
  }

  text(): string {
    return this.bytes.toString('utf8', this.start, this.end);
  }

  repeatedText(): string {
    return repeatedText(this.bytes, this.start, this.end);
  }

  hex(): string {
    return this.bytes.toString('hex', this.start, this.end);
  }

  /** The nearest double to the signed value. */
  integer(): number {
    const low = this.bytes[this.start] as number;
    if (this.end - this.start === 1) return low;
    if (this.end - this.start === 2) return (low & 0x7f) | ((this.bytes[this.start + 1] as number) << 7);
    let value = 0n;
    for (let at = this.end - 1; at >= this.start; at--)
      value = (value << 7n) | BigInt((this.bytes[at] as number) & 0x7f);
    return Number(BigInt.asIntN(64, value));
  }

  fixed64(): number {
    return this.bytes.readUInt32LE(this.start + 4) * TWO_TO_32 + this.bytes.readUInt32LE(this.start);
  }

  #fail(cause: string): never {
    throw new MalformedError(`not valid protobuf: ${cause}`);
  }

  #readVarint(): number {
    const first = this.bytes[this.end] as number;
    if (first < 0x80 && this.end < this.#limit) {
      this.end++;
      return first;
    }
    let value = 0;
    for (let scale = 1; scale < 2 ** 70; scale *= 128) {
      if (this.end >= this.#limit) this.#fail('a number is cut off');
      const byte = this.bytes[this.end++] as number;
      value += (byte & 0x7f) * scale;
      if (byte < 0x80) return value;
    }
    return this.#fail('a number is longer than ten bytes');
  }

  #skipValue(tag: number, depth: number): void {
    if (tag < 8 || tag >= TWO_TO_32) this.#fail('a field number is out of range');
    const wire = tag & 7;
    const length = wire === WIRE.bytes ? this.#readVarint() : 0;
    this.start = this.end;
    if (wire === WIRE.bytes) this.end += length;
    else if (wire === WIRE.varint) this.#readVarint();
    else if (wire === WIRE.fixed64) this.end += 8;
    else if (wire === WIRE.fixed32) this.end += 4;
    else if (wire === WIRE.startGroup) this.#skipGroup(tag + 1, depth + 1);
    else this.#fail(`wire type ${wire} cannot start a field`);
    if (this.end > this.#limit) this.#fail('a field runs past the end of its message');
  }

  #skipGroup(endTag: number, depth: number): void {
    if (depth > MAX_GROUP_DEPTH) this.#fail('groups nest too deeply');
    for (let tag = this.#readVarint(); tag !== endTag; tag = this.#readVarint()) this.#skipValue(tag, depth);
  }
}

// Fields are written as byte strings, one character to a byte, since joining those costs next to nothing.
export type ByteString = string;

export function varint(value: number): ByteString {
  return value < 128
    ? String.fromCharCode(value)
    : String.fromCharCode((value % 128) | 0x80) + varint(Math.floor(value / 128));
}

export function utf8(text: string): ByteString {
  return /[^ -~]/.test(text) ? Buffer.from(text).toString('latin1') : text;
}

/** V8 keeps joined text as a tree of its pieces, several times its size, until something reads it. */
export function flattened(bytes: ByteString): ByteString {
  /^/.test(bytes);
  return bytes;
}

export function fieldHeader(field: number, length: number): ByteString {
  return varint(tagOf(field, WIRE.bytes)) + varint(length);
}

/** A length-delimited field. */
export function bytesField(field: number, content: ByteString): ByteString {
  return fieldHeader(field, content.length) + content;
}

export function varintField(field: number, value: number): ByteString {
  return varint(tagOf(field, WIRE.varint)) + varint(value);
}
