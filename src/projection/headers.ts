/** Adds a header as any client or span may hold it: a string, a number, bytes, or a list of those. */
export function addHeader(headers: Map<string, string>, name: string, value: unknown): void {
  if (value === undefined || value === null) return;
  const lowerName = name.toLowerCase();
  const text = Array.isArray(value) ? value.join(', ') : String(value);
  const earlier = headers.get(lowerName);
  headers.set(lowerName, earlier === undefined ? text : `${earlier}, ${text}`);
}
