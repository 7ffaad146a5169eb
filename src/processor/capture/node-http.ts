import type { ClientRequest, IncomingMessage } from 'node:http';
import type { Socket } from 'node:net';
import { addHeader } from '../../projection/headers.js';
import { isTracingSuppressed } from '../suppression.js';
import { asBuffer, type Hub, observersFor, type RequestObserver } from './hub.js';
import { patchMethod } from './patch.js';

interface Tap {
  observers: RequestObserver[];
  response?: IncomingMessage & { _dumped?: boolean };
}

function headerMap(headers: Readonly<Record<string, unknown>>): Map<string, string> {
  const map = new Map<string, string>();
  for (const name in headers) addHeader(map, name, headers[name]);
  return map;
}

function rawHeaderMap({ rawHeaders }: IncomingMessage): Map<string, string> {
  const map = new Map<string, string>();
  for (let at = 0; at < rawHeaders.length; at += 2) addHeader(map, rawHeaders[at] as string, rawHeaders[at + 1]);
  return map;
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
  const headers = rawHeaderMap(response);
  for (const observer of tap.observers) observer.response(status, headers);
  if (status < 400) return;
  // A `data` listener would start the stream flowing before the application is ready for it.
  patchMethod(response, 'push', {
    before(_, [chunk]) {
      if (Buffer.isBuffer(chunk)) for (const observer of tap.observers) observer.errorBody(chunk);
    },
  });
}

/** When the caller drops a response, Node marks it as dumped or destroys it without an error. */
function upstreamCut({ response }: Tap): boolean {
  return response !== undefined && !response.complete && !response._dumped && Boolean(response.errored);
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
      tapOf(request);
    } else if (event === 'close') {
      const tap = taps.get(request);
      if (tap) for (const observer of tap.observers) observer.closed(upstreamCut(tap));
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
  patchMethod(prototype, 'emit', { before: emitting });
}
