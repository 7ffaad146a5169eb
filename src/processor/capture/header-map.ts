import { addHeader } from '../../projection/headers.js';

/** Clients hold headers as a flat list, as lines of text or as an object. */
export function headerMap(headers: unknown): Map<string, string> {
  const map = new Map<string, string>();
  if (Array.isArray(headers)) {
    for (let at = 0; at < headers.length; at += 2) addHeader(map, String(headers[at]), headers[at + 1]);
  } else if (typeof headers === 'string') {
    for (const [, name = '', value] of headers.matchAll(/^([^:\s]+): ?(.*)$/gm)) addHeader(map, name, value);
  } else if (headers) {
    for (const [name, value] of Object.entries(headers)) addHeader(map, name, value);
  }
  return map;
}
