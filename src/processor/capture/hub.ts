// The one set of patches in a process. Copies of this package meet through a global symbol, so the
// interfaces here are a contract between versions: change them only together with the symbol's name.
import { diag } from '@opentelemetry/api';
import type { HeaderMap } from '../../model/span-view.js';

export interface OutgoingRequest {
  method: string;
  /** Path and query, or a whole URL when the request goes to a proxy. */
  target: string;
  headers: HeaderMap;
}

/** Hears what happens to one request. It must not keep or change a chunk. */
export interface RequestObserver {
  requestBody(chunk: Buffer): void;
  requestEnd(): void;
  /** The request is on a live connection, so the upstream may get it. */
  sent(): void;
  response(status: number, headers: HeaderMap): void;
  /** Called for error responses only. */
  errorBody(chunk: Buffer): void;
  /** The connection is done with this request. `broken` when the upstream cut the response. */
  closed(broken: boolean): void;
}

export type RequestListener = (request: OutgoingRequest) => RequestObserver | undefined;

export interface Hub {
  readonly listeners: Set<RequestListener>;
}

/** Runs our own part of a patched call, whose failure must never reach the application. */
export function guarded(work: () => void): void {
  try {
    work();
  } catch (error) {
    diag.warn('retry-audit: capture failed', error);
  }
}

/** Offers a request to every processor, and returns the observers of those that want it. */
export function observersFor(hub: Hub, request: OutgoingRequest): RequestObserver[] {
  const observers: RequestObserver[] = [];
  for (const listener of hub.listeners) {
    const observer = listener(request);
    if (observer) observers.push(observer);
  }
  return observers;
}

export function asBuffer(chunk: unknown, encoding?: unknown): Buffer | undefined {
  if (typeof chunk === 'string') {
    return Buffer.from(chunk, typeof encoding === 'string' && Buffer.isEncoding(encoding) ? encoding : 'utf8');
  }
  if (Buffer.isBuffer(chunk)) return chunk;
  if (ArrayBuffer.isView(chunk)) return Buffer.from(chunk.buffer, chunk.byteOffset, chunk.byteLength);
  return chunk instanceof ArrayBuffer ? Buffer.from(chunk) : undefined;
}
