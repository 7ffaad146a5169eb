// Values as they are stored and hashed: JSON, with `{ $type, value }` for what JSON would lose. A stored format.
import { types } from 'node:util';
import { LIMITS } from './limits.js';

export type Json = null | boolean | number | string | Json[] | { [key: string]: Json };

export class UnfitValue extends Error {
  constructor(
    readonly reason: 'unserialisable' | 'too-large',
    message: string,
  ) {
    super(message);
  }
}

const tagged = ($type: string, value: Json): Json => ({ $type, value });
const compare = (a: string, b: string) => (a < b ? -1 : Number(a > b));

class Encoder {
  #valuesSeen = 0;

  constructor(
    readonly maxBytes: number,
    readonly sorted: boolean,
  ) {}

  encodeWhole(value: unknown): { json: Json; text: string } {
    const json = this.#encode(value, 0);
    const text = JSON.stringify(json);
    this.#checkSize(Buffer.byteLength(text));
    return { json, text };
  }

  #checkSize(bytes: number): void {
    if (bytes > this.maxBytes) throw new UnfitValue('too-large', `it is larger than ${this.maxBytes} bytes`);
  }

  #encode(value: unknown, depth: number): Json {
    // Each value takes at least two bytes. This ends the walk of a small graph that unfolds into a huge tree.
    this.#checkSize(2 * this.#valuesSeen++);
    switch (typeof value) {
      case 'string':
      case 'boolean':
        return value;
      case 'number':
        return Number.isFinite(value) ? value : tagged('number', String(value));
      case 'bigint':
        return tagged('bigint', String(value));
      case 'undefined':
        return tagged('undefined', null);
      case 'object':
        return value === null ? null : this.#encodeObject(value, depth + 1);
      default:
        throw new UnfitValue('unserialisable', `a ${typeof value} cannot be serialised`);
    }
  }

  #encodeObject(value: object, depth: number): Json {
    if (depth > LIMITS.nesting) {
      throw new UnfitValue('unserialisable', `it is circular, or nested more than ${LIMITS.nesting} deep`);
    }
    const encodeAll = (items: Iterable<unknown>) => Array.from(items, (item) => this.#encode(item, depth));
    if (Array.isArray(value)) return encodeAll(value);
    const kind = Object.prototype.toString.call(value).slice('[object '.length, -1);
    if (kind !== 'Object') {
      if (types.isDate(value)) return tagged('Date', value.toJSON());
      if (types.isMap(value)) return tagged('Map', this.#inOrder(encodeAll(value)));
      if (types.isSet(value)) return tagged('Set', this.#inOrder(encodeAll(value)));
      if (types.isUint8Array(value)) return tagged('bytes', Buffer.from(value).toString('base64'));
    }
    if ('toJSON' in value && typeof value.toJSON === 'function') return this.#encode(value.toJSON(), depth);

    const entries = Object.entries(value);
    // A Response, or a class with only private fields, would become `{}` and so equal any other.
    if (kind !== 'Object' || (!entries.length && !isPlain(value))) {
      throw new UnfitValue('unserialisable', `an instance of ${value.constructor?.name ?? kind} cannot be serialised`);
    }
    if (this.sorted) entries.sort(([a], [b]) => compare(a, b));
    const fields = Object.fromEntries(
      entries
        .filter(([, field]) => field !== undefined && typeof field !== 'function')
        .map(([key, field]) => [key, this.#encode(field, depth)]),
    );
    return Object.hasOwn(fields, '$type') ? tagged('object', fields) : fields;
  }

  #inOrder(items: Json[]): Json[] {
    return this.sorted ? items.sort((a, b) => compare(JSON.stringify(a), JSON.stringify(b))) : items;
  }
}

/** Also true of an object from another realm, such as a test runner's. */
function isPlain(value: object): boolean {
  const prototype: unknown = Object.getPrototypeOf(value);
  return prototype === null || Object.getPrototypeOf(prototype) === null;
}

export function encode(value: unknown, maxBytes: number): Json {
  return new Encoder(maxBytes, false).encodeWhole(value).json;
}

/** JSON text that is equal for equal values, whatever the order of their keys. */
export function canonicalText(value: unknown, maxBytes: number): string {
  return new Encoder(maxBytes, true).encodeWhole(value).text;
}

export function decode(json: Json): unknown {
  if (json === null || typeof json !== 'object') return json;
  if (Array.isArray(json)) return json.map(decode);
  const { $type, value } = json;
  switch ($type) {
    case 'undefined':
      return undefined;
    case 'number':
      return Number(value);
    case 'bigint':
      return BigInt(value as string);
    case 'Date':
      return new Date((value as string | null) ?? Number.NaN);
    case 'Map':
      return new Map(decode(value as Json) as [unknown, unknown][]);
    case 'Set':
      return new Set(decode(value as Json) as unknown[]);
    case 'bytes':
      return Buffer.from(value as string, 'base64');
    default: {
      const fields = $type === 'object' ? (value as typeof json) : json;
      return Object.fromEntries(Object.entries(fields).map(([key, field]) => [key, decode(field)]));
    }
  }
}
