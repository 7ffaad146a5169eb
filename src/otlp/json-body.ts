import { MalformedError } from './spans.js';

/** An empty body is an empty request. */
export function parseJsonBody(body: Buffer): unknown {
  try {
    return body.length ? JSON.parse(body.toString()) : {};
  } catch {
    // The parser's own message quotes the body.
    throw new MalformedError('not valid JSON');
  }
}
