import type { Http2ServerResponse } from 'node:http2';
import { setTimeout as sleep } from 'node:timers/promises';
import { DualListener, type ListenOptions } from './dual-listener.js';
import { type ExportReply, type ExportRequest, Refused, refusal, SIGNALS, type Signal, signalAt } from './export.js';
import { Allowance, busy, MemoryBudget } from './request-body.js';
import { MalformedError } from './spans.js';
import {
  type Incoming,
  isGrpc,
  type Outgoing,
  readGrpc,
  readHttp,
  replyGrpc,
  replyHttp,
  respond,
} from './transports.js';

export interface Page {
  status: number;
  contentType: string;
  body: string;
}

export interface OtlpServerOptions extends ListenOptions {
  /** For one request, before and after decompression. */
  maxBodyBytes: number;
  /** For all requests in progress. */
  maxBufferedBytes: number;
  /** What a byte of a body counts for against that. Without this, one. */
  weightOf?(signal: Signal): number;
  /** Whether to refuse a request before reading it. */
  isBehind?(signal: Signal): boolean;
  /** May throw `Refused`, or `MalformedError` for a 400. */
  onExport(request: ExportRequest, allowance: Allowance): Promise<ExportReply> | ExportReply;
  onReply?(signal: Signal, reply: ExportReply): void;
  /** An error that no request should be able to cause. */
  onError(error: unknown): void;
  /** Answers a GET. */
  page?(path: string): Page | undefined;
}

/** A body that takes longer holds its share of the memory budget against everyone else. */
const BODY_TIMEOUT_MS = 60_000;
/** Room is kept for a body for this long. After that it competes for room as it arrives. */
const RESERVATION_MS = 2000;
/** What a request costs beyond its body, so that the budget bounds their number too. */
const REQUEST_OVERHEAD_BYTES = 16 * 1024;

/** Receives OTLP over HTTP and gRPC, within bounded memory. */
export class OtlpServer {
  readonly budget: MemoryBudget;
  isClosing = false;
  #inProgress = 0;
  readonly #options: OtlpServerOptions;
  readonly #listener: DualListener;

  constructor(options: OtlpServerOptions) {
    this.#options = options;
    this.budget = new MemoryBudget(options.maxBufferedBytes);
    this.#listener = new DualListener(options, (incoming, outgoing) => {
      // What comes after that is only refused, and must not keep the server open.
      if (!this.isClosing) {
        this.#inProgress++;
        outgoing.once('close', () => this.#inProgress--);
      }
      this.#handle(incoming, outgoing).catch(options.onError);
    });
  }

  listen(): Promise<number> {
    return this.#listener.listen();
  }

  /**
   * Refuses new exports, and lets those in progress finish for at most so long. Resolves to how many did not.
   * Pages are still served.
   */
  async finishRequests(timeoutMs: number): Promise<number> {
    this.isClosing = true;
    this.#listener.endSessions();
    const deadline = performance.now() + timeoutMs;
    // At least one turn, for requests that have arrived and not been read.
    do await sleep(20);
    while (this.#inProgress && performance.now() < deadline);
    return this.#inProgress;
  }

  /** The same, and then stops listening. */
  async close(timeoutMs: number): Promise<number> {
    const unfinished = await this.finishRequests(timeoutMs);
    this.#listener.close();
    return unfinished;
  }

  async #handle(incoming: Incoming, outgoing: Outgoing): Promise<void> {
    const path = incoming.url?.split('?')[0] ?? '';
    const grpc = isGrpc(incoming);
    const page = incoming.method === 'GET' || incoming.method === 'HEAD' ? this.#options.page?.(path) : undefined;
    if (page) return respond(outgoing, page.status, { 'content-type': page.contentType }, page.body);

    const signal = signalAt(path, grpc ? 'grpc' : 'http');
    let reply = refusal.notFound(`no such path; traces go to ${SIGNALS.traces.http}`);
    if (signal && incoming.method !== 'POST')
      reply = { ...refusal.unsupported('the method must be POST'), httpStatus: 405 };
    else if (signal) reply = await this.#export(incoming, signal, grpc);
    if (signal) this.#options.onReply?.(signal, reply);

    // What is left of a refused body is read and dropped, or the client would see a reset instead of the reply.
    incoming.resume();
    if (this.isClosing && incoming.httpVersionMajor === 1) outgoing.setHeader('connection', 'close');
    if ('stream' in outgoing && outgoing.stream.destroyed) return;
    if (grpc) replyGrpc(outgoing as Http2ServerResponse, reply);
    else replyHttp(incoming, outgoing, reply);
  }

  async #export(incoming: Incoming, signal: Signal, grpc: boolean): Promise<ExportReply> {
    if (this.isClosing) return refusal.unavailable('shutting down');
    if (this.#options.isBehind?.(signal)) return busy().reply;
    const allowance = new Allowance(this.budget, this.#options.weightOf?.(signal) ?? 1);
    let timer = setTimeout(() => {
      allowance.stopExpecting();
      timer = setTimeout(() => incoming.destroy(), BODY_TIMEOUT_MS - RESERVATION_MS);
    }, RESERVATION_MS);
    let request: ExportRequest | undefined;
    try {
      allowance.take(REQUEST_OVERHEAD_BYTES);
      request = await (grpc ? readGrpc : readHttp)(incoming, signal, this.#options.maxBodyBytes, allowance);
      clearTimeout(timer);
      return await this.#options.onExport(request, allowance);
    } catch (error) {
      if (error instanceof Refused) return error.reply;
      if (error instanceof MalformedError) return refusal.badData(error.message);
      // Before the request was whole, an error is only the client going away.
      if (request) this.#options.onError(error);
      return refusal.unavailable('the request could not be handled');
    } finally {
      clearTimeout(timer);
      allowance.release();
    }
  }
}
