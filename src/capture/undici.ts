import { subscribe } from 'node:diagnostics_channel';
import { addHeader } from '../model/headers.js';
import { asBodyBytes } from './as-buffer.js';
import { IS_BUN } from './bun.js';
import { noteCreation, noteRead } from './creation.js';
import { headerMap, responseHeaderMap } from './header-map.js';
import { type Creation, guarded, type Hub, observersFor, type RequestObserver } from './hub.js';
import { patchMethod } from './patch.js';
import { slotsOf } from './slot.js';
import { isTracingSuppressed } from './suppression.js';

/** undici's request object, as its diagnostics channels publish it. */
interface UndiciRequest {
  method: string;
  origin: unknown;
  path: string;
  headers: unknown;
  body: unknown;
  contentLength?: number | null;
  aborted?: boolean;
}

interface Tap {
  creation: Creation;
  /** Unset until the instrumentation has had its turn to add trace headers. */
  observers: RequestObserver[] | undefined;
  /** Where the body's bytes can be trusted to show. */
  bodySource: 'chunks' | 'http1-chunks' | 'none' | undefined;
  /** The observers that want the response's body. */
  readers: RequestObserver[] | undefined;
  /** The caller has not kept up with the response. */
  paused: boolean;
}

interface Message {
  request: UndiciRequest;
  headers?: unknown;
  chunk?: unknown;
  error?: unknown;
  response?: { statusCode: number; headers: unknown };
}

/** Any other error is an abort, whose reason can be anything. */
const NETWORK_ERROR = /^(E[A-Z]+$|HPE_|ERR_HTTP2_|UND_ERR_(SOCKET|RES_|BODY_TIMEOUT))/;

const TAP = Symbol('retry-audit tap');

function tapOf(request: UndiciRequest): Tap | undefined {
  return slotsOf<Tap>(request)[TAP];
}

/** Covers fetch and every installed copy of undici, which all publish on the same channels. */
export function patchUndici(hub: Hub): void {
  /** For each class of request met so far, whether it has the internals that capture needs. */
  const supported = new WeakMap<object, boolean>();

  function open(request: UndiciRequest): RequestObserver[] {
    const tap = tapOf(request);
    if (!tap || tap.observers) return tap?.observers ?? [];
    const headers = headerMap(request.headers);
    addHeader(headers, 'content-length', request.contentLength);
    const { creation } = tap;
    const { method, path: target } = request;
    tap.observers = observersFor(hub, { method, target, headers, client: 'undici', creation });
    noteRead(creation);

    const { body } = request;
    if (body === null || Buffer.isBuffer(body)) {
      tap.bodySource = 'none';
      for (const observer of tap.observers) observer.requestEnd(body ?? undefined);
    } else {
      // Over HTTP/2, undici reports the response's chunks as those of a Node stream body.
      tap.bodySource = typeof (body as { pipe?: unknown } | undefined)?.pipe === 'function' ? 'http1-chunks' : 'chunks';
    }
    return tap.observers;
  }

  function bodyObservers(request: UndiciRequest): RequestObserver[] {
    const tap = tapOf(request);
    return (tap?.bodySource === 'chunks' && tap.observers) || [];
  }

  function sent(request: UndiciRequest): void {
    if (!request.aborted) for (const observer of open(request)) observer.sent();
  }

  function failed(request: UndiciRequest, error: unknown): void {
    const by = NETWORK_ERROR.test(String((error as { code?: unknown } | null)?.code)) ? 'network' : 'caller';
    for (const observer of open(request)) observer.interrupted({ by, unread: tapOf(request)?.paused ?? false });
  }

  function wrote(request: UndiciRequest, chunk: unknown): void {
    const observers = bodyObservers(request);
    const bytes = observers.length ? asBodyBytes(chunk) : undefined;
    if (bytes) for (const observer of observers) observer.requestBody(bytes);
  }

  function received(request: UndiciRequest, chunk: unknown): void {
    if (Buffer.isBuffer(chunk)) for (const observer of tapOf(request)?.readers ?? []) observer.responseBody(chunk);
  }

  function completed(request: UndiciRequest): void {
    for (const observer of tapOf(request)?.readers ?? []) observer.responseEnd();
  }

  /** The channels lack body chunks on Node 20 and 22, and say nothing of sending over HTTP/2. */
  function patchInternals(prototype: object): boolean {
    const patchEither = (names: string[], hooks: Parameters<typeof patchMethod<UndiciRequest>>[2]) =>
      names.some((name) => patchMethod(prototype, name, hooks));
    const required = [
      patchEither(['onConnect', 'onRequestStart'], { before: open, after: sent }),
      patchEither(['onError', 'onResponseError'], { before: (request, [error]) => failed(request, error) }),
      patchEither(['onBodySent'], { before: (request, [chunk]) => wrote(request, chunk) }),
    ];
    patchEither(['onData', 'onResponseData'], {
      before: (request, [chunk]) => received(request, chunk),
      after(request, _, wantsMore) {
        const tap = tapOf(request);
        if (tap) tap.paused = wantsMore === false;
      },
    });
    patchEither(['onComplete', 'onResponseEnd'], { before: completed });
    return required.every(Boolean);
  }

  function on(channel: string, handle: (message: Message) => void): void {
    subscribe(channel, (message) => {
      if (hub.listeners.size) guarded(() => handle(message as Message));
    });
  }

  on('undici:request:create', ({ request }) => {
    const prototype = Object.getPrototypeOf(request) as object;
    if (!supported.has(prototype)) supported.set(prototype, IS_BUN || patchInternals(prototype));
    if (supported.get(prototype) && request.method !== 'CONNECT' && !isTracingSuppressed())
      slotsOf<Tap>(request)[TAP] = {
        creation: noteCreation(request.method, request.origin, request.path),
        observers: undefined,
        bodySource: undefined,
        readers: undefined,
        paused: false,
      };
  });
  on('undici:client:sendHeaders', ({ request, headers }) => {
    const tap = tapOf(request);
    const isHttp1 = tap?.bodySource === 'http1-chunks' && String(headers).startsWith(`${request.method} `);
    if (isHttp1) tap.bodySource = 'chunks';
  });
  on('undici:request:bodySent', ({ request }) => {
    for (const observer of bodyObservers(request)) observer.requestEnd();
  });
  on('undici:request:headers', ({ request, response }) => {
    const tap = tapOf(request);
    const informational = response && response.statusCode < 200 && response.statusCode !== 101;
    if (!tap?.observers?.length || !response || informational) return;
    const headers = responseHeaderMap(response.headers, hub.readsResponseHeader);
    tap.readers = tap.observers.filter((observer) => observer.response(response.statusCode, headers));
  });
  if (!IS_BUN) return;

  // Bun's fetch has none of undici's internals, and tells everything on the channels.
  on('undici:client:sendHeaders', ({ request }) => sent(request));
  on('undici:request:bodyChunkSent', ({ request, chunk }) => wrote(request, chunk));
  on('undici:request:bodyChunkReceived', ({ request, chunk }) => received(request, chunk));
  on('undici:request:trailers', ({ request }) => completed(request));
  on('undici:request:error', ({ request, error }) => failed(request, error));
}
