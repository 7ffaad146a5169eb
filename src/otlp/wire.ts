// The protobuf wire format: just enough to walk a message and to add fields to it.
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
  readonly bytes: Buffer;
  readonly #limit: number;

  constructor(bytes: Buffer, from = 0, to = bytes.length) {
    this.bytes = bytes;
    this.end = from;
    this.#limit = to;
  }

  next(): boolean {
    if (this.end >= this.#limit) return false;
    this.fieldStart = this.end;
    this.tag = this.#readVarint();
    this.#skipValue(this.tag, 0);
    return true;
  }

  /** A cursor over the message that the current field holds. */
  enter(): FieldCursor {
    return new FieldCursor(this.bytes, this.start, this.end);
  }

  text(): string {
    return this.bytes.toString('utf8', this.start, this.end);
  }

  hex(): string {
    return this.bytes.toString('hex', this.start, this.end);
  }

  /** The nearest double to the signed value. */
  integer(): number {
    if (this.end - this.start === 1) return this.bytes[this.start] as number;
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

export function varint(value: number): Buffer {
  const bytes: number[] = [];
  let rest = value;
  for (; rest >= 128; rest = Math.floor(rest / 128)) bytes.push((rest % 128) | 0x80);
  return Buffer.from([...bytes, rest]);
}

/** A length-delimited field that holds the given parts. */
export function bytesField(field: number, ...parts: (Buffer | string)[]): Buffer {
  const buffers = parts.map((part) => (typeof part === 'string' ? Buffer.from(part) : part));
  const length = buffers.reduce((sum, part) => sum + part.length, 0);
  return Buffer.concat([varint(tagOf(field, WIRE.bytes)), varint(length), ...buffers]);
}

export function varintField(field: number, value: number): Buffer {
  return Buffer.concat([varint(tagOf(field, WIRE.varint)), varint(value)]);
}
