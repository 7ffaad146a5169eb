import { MalformedError } from './spans.js';

export type JsonObject = Readonly<Record<string, unknown>>;

export function isObject(value: unknown): value is JsonObject {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

export function textOf(value: unknown): string | undefined {
  return typeof value === 'string' && value ? value : undefined;
}

/** The objects in a list that may be missing. */
export function objectsIn(list: unknown, place: () => string): JsonObject[] {
  if (list === undefined || list === null) return [];
  if (Array.isArray(list) && list.every(isObject)) return list;
  throw new MalformedError(`${place()}: expected a list of objects`);
}

/** A 64-bit integer as the nearest double: a number, a string, or the `{ low, high }` of old JavaScript exporters. */
export function numberOf(value: unknown): number {
  if (typeof value === 'number') return value;
  if (isObject(value)) return Number(value.high) * 2 ** 32 + (Number(value.low) >>> 0);
  return typeof value === 'string' && value.trim() ? Number(value) : Number.NaN;
}
