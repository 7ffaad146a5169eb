// The one set of patches in a process. Copies of this package meet through a global symbol, so the
// interfaces here are a contract between versions: change them only together with the symbol's name.
import { diag, type Span } from '@opentelemetry/api';
import type { HeaderMap } from '../model/span-view.js';

/** The making of a request, which ties it to its span when no header does. */
export interface Creation {
  readonly method: string;
  /** A string or a URL. */
  readonly origin: unknown;
  readonly target: string;
  /** On the `performance.now()` clock. */
  readonly at: number;
  readonly activeSpan: Span | undefined;
  /** This request and the others that no listener has been offered yet, oldest first. */
  allUnread(): Iterable<Creation>;
}

export interface OutgoingRequest {
  method: string;
  /** Path and query, or a whole URL when the request goes to a proxy. */
  target: string;
  headers: HeaderMap;
  /** Which instrumentation should have traced it. Older copies leave it out. */
  client?: 'undici' | 'http';
  creation?: Creation;
}

export interface Interruption {
  by: 'caller' | 'network';
  /** Bytes of the response were waiting to be read, so the caller was not waiting for any. */
  unread: boolean;
}

/** Hears what happens to one request. It must not keep or change a chunk. */
export interface RequestObserver {
  requestBody(chunk: Buffer): void;
  requestEnd(lastChunk?: Buffer): void;
  /** The request is on a live connection, so the upstream may get it. */
  sent(): void;
  /** An HTTP/2 server has said that it did not process the request after all. */
  unsent?(): void;
  /** Returns whether the observer wants the start of the body. */
  response(status: number, headers: HeaderMap): boolean;
  responseBody(chunk: Buffer): void;
  /** Told only to an observer that wants the body. */
  responseEnd(): void;
  /** The request has stopped short of a whole response. It can be told more than once. */
  interrupted(interruption: Interruption): void;
}

export type RequestListener = (request: OutgoingRequest) => RequestObserver | undefined;

export interface Hub {
  readonly listeners: Set<RequestListener>;
  /** Other response headers are not copied. Only the patches of the copy that made the hub read this. */
  readonly readsResponseHeader: (name: string) => boolean;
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
  return [...hub.listeners].map((listener) => listener(request)).filter((observer) => observer !== undefined);
}
