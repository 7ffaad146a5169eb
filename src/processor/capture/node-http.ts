import type { ClientRequest, IncomingMessage } from 'node:http';
import type { Socket } from 'node:net';
import { isTracingSuppressed } from '../suppression.js';
import { headerMap } from './header-map.js';
import { asBuffer, type Hub, type Interruption, observersFor, type RequestObserver } from './hub.js';
import { patchMethod } from './patch.js';

interface Tap {
  observers: RequestObserver[];
  response?: IncomingMessage;
}

/** Byte counts and `request.start` show activity even on a refused connection; only these events do not. */
function watchConnection(socket: Socket & { secureConnecting?: boolean }, { observers }: Tap): void {
  if (socket.destroyed || !observers.length) return;
  const sent = () => {
    for (const observer of observers) observer.sent();
  };
  if (socket.secureConnecting) socket.once('secureConnect', sent);
  else if (socket.connecting) socket.once('connect', sent);
  else sent();
}

function watchResponse(response: IncomingMessage, tap: Tap): void {
  const status = response.statusCode;
  if (status === undefined || !tap.observers.length) return;
  tap.response = response;
  const headers = headerMap(response.rawHeaders);
  const readers = tap.observers.filter((observer) => observer.response(status, headers));
  if (!readers.length) return;
  // A `data` listener would start the stream flowing before the application is ready for it.
  patchMethod(response, 'push', {
    before(_, [chunk]) {
      if (Buffer.isBuffer(chunk)) for (const observer of readers) observer.responseBody(chunk);
      else if (chunk === null && response.complete) for (const observer of readers) observer.responseEnd();
    },
  });
}

function interrupt(tap: Tap | undefined, by: Interruption['by']): void {
  if (!tap || tap.response?.complete) return;
  const unread = (tap.response?.readableLength ?? 0) > 0;
  for (const observer of tap.observers) observer.interrupted({ by, unread });
}

/** Covers node:https too, which uses the same class. */
export function patchNodeHttp(hub: Hub): void {
  const taps = new WeakMap<ClientRequest, Tap>();

  /** Headers can change until the first write, so a request is not read before then. */
  function tapOf(request: ClientRequest): Tap | undefined {
    if (!hub.listeners.size) return undefined;
    let tap = taps.get(request);
    if (!tap) {
      const { method, path: target } = request;
      const wanted = !isTracingSuppressed();
      tap = {
        observers: wanted ? observersFor(hub, { method, target, headers: headerMap(request.getHeaders()) }) : [],
      };
      taps.set(request, tap);
      if (request.socket) watchConnection(request.socket, tap);
    }
    return tap;
  }

  function written(request: ClientRequest, [chunk, encoding]: unknown[]): RequestObserver[] {
    const observers = tapOf(request)?.observers ?? [];
    const bytes = observers.length ? asBuffer(chunk, encoding) : undefined;
    if (bytes) for (const observer of observers) observer.requestBody(bytes);
    return observers;
  }

  // Seen ahead of every listener, the instrumentation's included, and without adding one.
  function emitting(request: ClientRequest, [event, argument]: unknown[]): void {
    if (event === 'socket') {
      const tap = taps.get(request);
      if (tap) watchConnection(argument as Socket, tap);
    } else if (event === 'response' || event === 'upgrade') {
      const tap = tapOf(request);
      if (tap) watchResponse(argument as IncomingMessage, tap);
    } else if (event === 'error') {
      interrupt(tapOf(request), 'network');
    } else if (event === 'close') {
      const tap = taps.get(request);
      // A response that the caller destroys has no error.
      interrupt(tap, tap?.response && !tap.response.errored ? 'caller' : 'network');
    }
  }

  // Not imported: loading node:http is the instrumentation's cue to patch it, and that timing is the host's.
  const { prototype } = process.getBuiltinModule('node:http').ClientRequest;
  patchMethod(prototype, 'write', { after: written });
  patchMethod<ClientRequest>(prototype, 'end', {
    after(request, args) {
      for (const observer of written(request, args)) observer.requestEnd();
    },
  });
  // The span closes with the socket, which can be after the caller's next attempt has left.
  patchMethod<ClientRequest>(prototype, 'destroy', { before: (request) => interrupt(taps.get(request), 'caller') });
  patchMethod(prototype, 'emit', { before: emitting });
}
