import type { ClientHttp2Session, ClientHttp2Stream, IncomingHttpHeaders } from 'node:http2';
import { asBodyBytes } from './as-buffer.js';
import { headerMap } from './header-map.js';
import { type Hub, type Interruption, observersFor, type RequestObserver } from './hub.js';
import { patchMethod } from './patch.js';
import { slotsOf } from './slot.js';
import { isTracingSuppressed } from './suppression.js';

interface Tap {
  observers: RequestObserver[];
  /** The observers that want the response's body. */
  readers: RequestObserver[];
  isAnswered: boolean;
  isComplete: boolean;
}

const TAP = Symbol('retry-audit tap');
const [NO_ERROR, REFUSED_STREAM] = [0, 7];

const tapOf = (stream: ClientHttp2Stream) => slotsOf<Tap>(stream)[TAP];

function interrupt(stream: ClientHttp2Stream, by: Interruption['by']): void {
  const tap = tapOf(stream);
  if (!tap || tap.isComplete) return;
  for (const observer of tap.observers) {
    if (stream.rstCode === REFUSED_STREAM) observer.unsent?.();
    observer.interrupted({ by, unread: stream.readableLength > 0 });
  }
}

function answered(tap: Tap, headers: IncomingHttpHeaders): void {
  const map = headerMap(headers);
  tap.isAnswered = true;
  tap.readers = tap.observers.filter((observer) => observer.response(Number(headers[':status']), map));
}

function patchStreams(prototype: object): void {
  patchMethod<ClientHttp2Stream>(prototype, 'write', {
    after(stream, [chunk, encoding]) {
      const tap = tapOf(stream);
      const bytes = tap && asBodyBytes(chunk, encoding);
      if (bytes) for (const observer of tap.observers) observer.requestBody(bytes);
    },
  });
  patchMethod<ClientHttp2Stream>(prototype, 'end', {
    after(stream, [chunk, encoding]) {
      // Closing a stream ends it too, however much of the body is still to come.
      const tap = stream.closed || stream.aborted ? undefined : tapOf(stream);
      for (const observer of tap?.observers ?? []) observer.requestEnd(asBodyBytes(chunk, encoding));
    },
  });
  // A `data` listener would start the stream flowing before the application is ready for it.
  patchMethod<ClientHttp2Stream>(prototype, 'push', {
    before(stream, [chunk]) {
      const tap = tapOf(stream);
      if (!tap) return;
      // A stream that is reset or destroyed is ended too.
      if (chunk === null) tap.isComplete ||= !stream.destroyed && (stream.rstCode ?? NO_ERROR) === NO_ERROR;
      for (const reader of tap.readers) {
        if (Buffer.isBuffer(chunk)) reader.responseBody(chunk);
        else if (tap.isComplete) reader.responseEnd();
      }
    },
  });
  patchMethod<ClientHttp2Stream>(prototype, 'close', { before: (stream) => interrupt(stream, 'caller') });
  // Seen ahead of every listener, and without adding one.
  patchMethod<ClientHttp2Stream>(prototype, 'emit', {
    before(stream, [event, headers]) {
      const tap = tapOf(stream);
      if (!tap) return;
      if (event === 'ready') for (const observer of tap.observers) observer.sent();
      else if (event === 'response') answered(tap, headers as IncomingHttpHeaders);
      else if (event === 'error' || event === 'close') {
        tap.isComplete &&= tap.isAnswered;
        interrupt(stream, 'network');
      }
    },
  });
}

/** node:http2 does not export its sessions' class, so one is made over a stream that leads nowhere. */
function sessionPrototype(): object {
  const { Duplex } = process.getBuiltinModule('node:stream');
  const nowhere = new Duplex({ read() {}, write: (_chunk, _encoding, done) => done() });
  const session = process
    .getBuiltinModule('node:http2')
    .connect('http://localhost', { createConnection: () => nowhere });
  session.on('error', () => {}).destroy();
  return Object.getPrototypeOf(session) as object;
}

export function patchNodeHttp2(hub: Hub): void {
  let hasPatchedStreams = false;
  patchMethod<ClientHttp2Session>(sessionPrototype(), 'request', {
    after(_, __, result) {
      if (!hub.listeners.size || isTracingSuppressed()) return;
      const stream = result as ClientHttp2Stream;
      const headers = headerMap(stream.sentHeaders);
      const [method = 'GET', target = '/'] = [headers.get(':method'), headers.get(':path')];
      for (const name of headers.keys()) if (name.startsWith(':')) headers.delete(name);
      const observers = method === 'CONNECT' ? [] : observersFor(hub, { method, target, headers });
      if (!observers.length) return;
      if (!hasPatchedStreams) patchStreams(Object.getPrototypeOf(stream) as object);
      hasPatchedStreams = true;
      slotsOf<Tap>(stream)[TAP] = { observers, readers: [], isAnswered: false, isComplete: false };
      for (const observer of observers) {
        if (stream.writableEnded) observer.requestEnd();
        if (!stream.pending) observer.sent();
      }
    },
  });
}
