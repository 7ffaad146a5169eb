import { roleOf } from './header-roles.js';

export const NO_HEADERS: ReadonlyMap<string, string> = new Map();

function textOf(value: unknown): string {
  return Array.isArray(value) ? value.join(', ') : String(value);
}

/** Adds a header as any client or span may hold it: a string, a number, bytes, or a list of those. */
export function addHeader(headers: Map<string, string>, name: string, value: unknown): void {
  if (value === undefined || value === null) return;
  const lowerName = roleOf(name).name;
  const text = typeof value === 'string' ? value : textOf(value);
  const earlier = headers.get(lowerName);
  headers.set(lowerName, earlier === undefined ? text : `${earlier}, ${text}`);
}
