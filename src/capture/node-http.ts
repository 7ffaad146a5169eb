import type { ClientRequest, IncomingMessage } from 'node:http';
import type { Socket } from 'node:net';
import { asBodyBytes } from './as-buffer.js';
import { noteCreation, noteRead } from './creation.js';
import { headerMap, responseHeaderMap } from './header-map.js';
import { type Creation, type Hub, type Interruption, observersFor, type RequestObserver } from './hub.js';
import { patchMethod } from './patch.js';
import { slotsOf } from './slot.js';
import { isTracingSuppressed } from './suppression.js';

interface Tap {
  observers: RequestObserver[];
  response: IncomingMessage | undefined;
}

const TAP = Symbol('retry-audit tap');
const CREATION = Symbol('retry-audit creation');

function creationOf(request: ClientRequest): Creation {
  const slots = slotsOf<Creation>(request);
  slots[CREATION] ??= noteCreation(request.method, `${request.protocol}//${request.getHeader('host')}`, request.path);
  return slots[CREATION];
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

function watchResponse(response: IncomingMessage, tap: Tap, hub: Hub): void {
  const status = response.statusCode;
  if (status === undefined || !tap.observers.length) return;
  tap.response = response;
  const headers = responseHeaderMap(response.rawHeaders, hub.readsResponseHeader);
  const readers = tap.observers.filter((observer) => observer.response(status, headers));
  if (!readers.length) return;
  // A `data` listener would start the stream flowing before the application is ready for it.
  patchMethod(response, 'push', {
    before(_, [chunk]) {
      for (const observer of readers) {
        if (Buffer.isBuffer(chunk)) observer.responseBody(chunk);
        else if (chunk === null && response.complete) observer.responseEnd();
      }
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
  /** Headers can change until the first write, so a request is not read before then. */
  function tapOf(request: ClientRequest, isSending = true): Tap | undefined {
    if (!hub.listeners.size) return undefined;
    let tap = slotsOf<Tap>(request)[TAP];
    if (!tap) {
      const { method, path: target } = request;
      const creation = creationOf(request);
      tap = {
        observers: isTracingSuppressed()
          ? []
          : observersFor(hub, { method, target, headers: headerMap(request.getHeaders()), client: 'http', creation }),
        response: undefined,
      };
      noteRead(creation);
      slotsOf<Tap>(request)[TAP] = tap;
      if (isSending && request.socket) watchConnection(request.socket, tap);
    }
    return tap;
  }

  function written(request: ClientRequest, args: unknown[]): void {
    const observers = tapOf(request)?.observers ?? [];
    const bytes = observers.length ? asBodyBytes(args[0], args[1]) : undefined;
    if (bytes) for (const observer of observers) observer.requestBody(bytes);
  }

  function ended(request: ClientRequest, args: unknown[]): void {
    const observers = tapOf(request)?.observers ?? [];
    const bytes = observers.length ? asBodyBytes(args[0], args[1]) : undefined;
    for (const observer of observers) observer.requestEnd(bytes);
  }

  /** A drained form ends no stream, so its request waits on a live connection, unsent, until the caller gives up. */
  function destroying(request: ClientRequest): void {
    const { socket } = request;
    if (!slotsOf<Tap>(request)[TAP] && socket && !socket.connecting && !socket.destroyed)
      for (const observer of tapOf(request, false)?.observers ?? []) observer.requestEnd();
    interrupt(slotsOf<Tap>(request)[TAP], 'caller');
  }

  // Seen ahead of every listener, the instrumentation's included, and without adding one.
  function emitting(request: ClientRequest, [event, argument]: unknown[]): void {
    if (event === 'socket') {
      const tap = slotsOf<Tap>(request)[TAP];
      if (tap) watchConnection(argument as Socket, tap);
    } else if (event === 'response' || event === 'upgrade') {
      const tap = tapOf(request);
      if (tap) watchResponse(argument as IncomingMessage, tap, hub);
    } else if (event === 'error') {
      interrupt(tapOf(request), 'network');
    } else if (event === 'close') {
      const tap = slotsOf<Tap>(request)[TAP];
      // A response that the caller destroys has no error.
      interrupt(tap, tap?.response && !tap.response.errored ? 'caller' : 'network');
    }
  }

  // Not imported: loading node:http is the instrumentation's cue to patch it, and that timing is the host's.
  const { Agent, ClientRequest } = process.getBuiltinModule('node:http');
  const { prototype } = ClientRequest;
  // Called by the request's constructor. A request with no such agent is noted when it is first written to.
  patchMethod(Agent.prototype, 'addRequest', {
    before: (_, [request]) => hub.listeners.size && request instanceof ClientRequest && creationOf(request),
  });
  patchMethod(prototype, 'write', { after: written });
  patchMethod(prototype, 'end', { after: ended });
  // The span closes with the socket, which can be after the caller's next attempt has left.
  patchMethod(prototype, 'destroy', { before: destroying });
  patchMethod(prototype, 'emit', { before: emitting });
}
