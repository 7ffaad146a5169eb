import { once } from 'node:events';
import * as http from 'node:http';
import * as http2 from 'node:http2';
import * as net from 'node:net';
import * as tls from 'node:tls';
import type { Incoming, Outgoing } from './transports.js';

export interface ListenOptions {
  host: string;
  port: number;
  tls?: tls.TlsOptions | undefined;
}

const HTTP2_PREFACE = Buffer.from('PRI ');
const MAX_CONNECTIONS = 4096;
const MAX_STREAMS = 128;
/** Longer than clients keep an idle connection, so that it is they who close it. */
const IDLE_MS = 120_000;

/** Serves HTTP/1.1 and HTTP/2 on one port, so that a sender needs no telling which to use. */
export class DualListener {
  readonly #server: net.Server;
  readonly #http1: http.Server;
  readonly #http2: http2.Http2Server;
  readonly #sockets = new Set<net.Socket>();
  readonly #sessions = new Set<http2.ServerHttp2Session>();
  readonly #options: ListenOptions;

  constructor(options: ListenOptions, handle: (incoming: Incoming, outgoing: Outgoing) => void) {
    this.#options = options;
    this.#http1 = http.createServer({ keepAliveTimeout: IDLE_MS }, handle);
    // A server that does not listen itself runs no header timeout, so this cuts off a silent client.
    this.#http1.timeout = IDLE_MS;
    this.#http2 = http2.createServer(
      { settings: { maxConcurrentStreams: MAX_STREAMS, initialWindowSize: 1024 * 1024 } },
      handle,
    );
    this.#http2.on('session', (session) => {
      this.#sessions.add(session);
      session.setLocalWindowSize(4 * 1024 * 1024);
      session.setTimeout(IDLE_MS, () => session.close());
      session.once('close', () => this.#sessions.delete(session));
    });

    this.#server = options.tls
      ? tls.createServer({ ...options.tls, ALPNProtocols: ['h2', 'http/1.1'], noDelay: true }, (socket) =>
          this.#hand(socket, socket.alpnProtocol === 'h2'),
        )
      : net.createServer({ noDelay: true }, (socket) => this.#sniff(socket));
    this.#server.maxConnections = MAX_CONNECTIONS;
    this.#server.on('connection', (socket: net.Socket) => {
      this.#sockets.add(socket);
      socket.on('error', () => socket.destroy()).once('close', () => this.#sockets.delete(socket));
    });
  }

  /** Resolves to the port. */
  async listen(): Promise<number> {
    await once(this.#server.listen(this.#options.port, this.#options.host), 'listening');
    return (this.#server.address() as net.AddressInfo).port;
  }

  /** Tells HTTP/2 clients to open no new stream on the connections that they have. */
  endSessions(): void {
    for (const session of this.#sessions) session.close();
  }

  close(): void {
    this.#server.close();
    for (const socket of this.#sockets) socket.destroy();
  }

  #sniff(socket: net.Socket): void {
    const giveUp = () => socket.destroy();
    const onReadable = () => {
      const start = socket.read(HTTP2_PREFACE.length) as Buffer | null;
      if (!start) return;
      socket.off('readable', onReadable).off('timeout', giveUp).setTimeout(0).unshift(start);
      this.#hand(socket, start.equals(HTTP2_PREFACE));
    };
    socket.setTimeout(IDLE_MS).on('timeout', giveUp).on('readable', onReadable);
  }

  #hand(socket: net.Socket, isHttp2: boolean): void {
    (isHttp2 ? this.#http2 : this.#http1).emit('connection', socket);
  }
}
