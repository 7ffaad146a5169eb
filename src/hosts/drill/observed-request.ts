import { randomBytes } from 'node:crypto';
import { describeRequest } from '../../evidence/http/request.js';
import type { ParsedUrl } from '../../evidence/http/url.js';
import { bodyContextOf } from '../../evidence/payload/body-context.js';
import { BodyDigester } from '../../evidence/payload/body-digester.js';
import type { BodyDigest } from '../../evidence/payload/small-body.js';
import type { Projector } from '../../evidence/projector.js';
import type { RoutePolicy } from '../../evidence/route-policy.js';
import type { MessageDigest } from '../../evidence/rpc/message.js';
import { MessageDigester } from '../../evidence/rpc/message-digester.js';
import { callerIn, keyIn } from '../../evidence/rpc/metadata.js';
import type { Attempt } from '../../model/attempt.js';
import { NO_HEADERS } from '../../model/headers.js';
import type { Attributes, HeaderMap, SpanView } from '../../model/span-view.js';

export interface RequestHead {
  method: string;
  url: ParsedUrl;
  headers: HeaderMap;
}

/** How a request ended for its caller. */
export interface Ending {
  at: number;
  status?: number;
  headers?: HeaderMap;
  errorText?: string;
}

const MAX_TEXT_BYTES = 16 * 1024;
const WORD_HASH_LENGTH = 6;
const [DEADLINE_EXCEEDED, UNAVAILABLE] = ['4', '14'];
const UNRELATED = {
  declaration: undefined,
  invokedBy: undefined,
  relatives: undefined,
  provisional: false,
  isOpen: false,
};

function isGrpc(headers: HeaderMap): boolean {
  return /^application\/grpc($|\+)/.test(headers.get('content-type') ?? '');
}

/** Turns a request that has no span into an attempt. Replies' bodies are left unread, since most come from mocks. */
export class ObservedRequest {
  readonly #head: RequestHead;
  readonly #projector: Projector;
  readonly #traceId: string;
  readonly #spanId = randomBytes(8).toString('hex');
  readonly #start: number;
  /** By the application's clock, which a test may have set. */
  readonly #sentAt: number;
  readonly #digester: BodyDigester | MessageDigester;
  #size = 0;
  #text = '';
  #body: BodyDigest | MessageDigest | undefined;

  constructor(head: RequestHead, projector: Projector, traceId: string, start: number, sentAt = Date.now()) {
    this.#head = head;
    this.#projector = projector;
    this.#traceId = traceId;
    this.#start = start;
    this.#sentAt = sentAt;
    const context = bodyContextOf(head, this.#policy, projector.hasher, this.#sentAt);
    this.#digester = isGrpc(head.headers) ? new MessageDigester(context) : new BodyDigester(context);
  }

  write(chunk: Buffer): void {
    if (this.#body) return;
    this.#text += chunk.toString('latin1', 0, Math.max(0, MAX_TEXT_BYTES - this.#size));
    this.#size += chunk.length;
    this.#digester.write(chunk);
  }

  endBody(): void {
    this.#body ??= this.#digester.end();
  }

  /** The hash of each word of its URL and body, with `#` before one that has a digit. */
  words(): string[] {
    const { path, query } = this.#head.url;
    const words = `${path} ${query} ${this.#text}`.match(/[\w.:+%-]+/g) ?? [];
    const hashOf = (word: string) => this.#projector.hasher.hash('payload', word).slice(0, WORD_HASH_LENGTH);
    return words.map((word) => (/\d/.test(word) ? '#' : '') + hashOf(word));
  }

  /** `undefined` when a route option ignores the request. With no ending, it was never answered. */
  attempt(ending: Ending = { at: this.#start }): Attempt | undefined {
    return this.#digester instanceof MessageDigester ? this.#asRpc(ending) : this.#asHttp(ending);
  }

  get #policy(): RoutePolicy {
    return this.#projector.policies.forUrl(this.#head.method, this.#head.url);
  }

  #span(end: number, attributes: Attributes): SpanView {
    const ids = { traceId: this.#traceId, spanId: this.#spanId, parentSpanId: this.#traceId.slice(0, 16) };
    return {
      ...ids,
      service: '',
      start: this.#start,
      end,
      attributes,
      events: [],
      isError: false,
      statusMessage: undefined,
    };
  }

  #asHttp({ at: end, status, headers = NO_HEADERS, errorText }: Ending): Attempt | undefined {
    const body = this.#body as BodyDigest | undefined;
    const observed = { ...this.#head, body, size: body && this.#size, headersComplete: true, sentAt: this.#sentAt };
    const request = describeRequest(observed, this.#policy, this.#projector.hasher);
    const unread = { open: false, sent: undefined, cut: false, errorText: '', body: undefined };
    const response = { ...unread, status, headers, headersComplete: true, receivedAt: end };
    const span = this.#span(end, { 'http.request.method': this.#head.method, 'error.type': errorText });
    const captured = { request, path: this.#head.url.path, response, start: this.#start, end };
    return this.#projector.project(span, { ...UNRELATED, captured });
  }

  #asRpc({ at, headers, errorText }: Ending): Attempt | undefined {
    const [{ url, headers: metadata }, { hasher }] = [this.#head, this.#projector];
    const code = headers?.get('grpc-status') ?? (errorText === 'timeout' ? DEADLINE_EXCEEDED : UNAVAILABLE);
    const attributes = {
      'rpc.system': 'grpc',
      'rpc.method': url.path,
      'server.address': url.upstream,
      'rpc.grpc.status_code': code,
    };
    const call = {
      message: this.#body as MessageDigest | undefined,
      key: keyIn(metadata, this.#policy.key?.header, hasher),
      caller: callerIn(metadata, hasher),
      lostTries: 0,
      neverSent: false,
    };
    const attempt = this.#projector.project(this.#span(at, attributes), { ...UNRELATED, captured: undefined, call });
    return attempt && { ...attempt, precise: true };
  }
}

/** All that an error says, with its causes: `fetch` tells only there whether it had connected. */
export function errorTextOf(error: unknown, depth = 0): string {
  const { name = '', code = '', message = '', cause } = (error ?? {}) as NodeJS.ErrnoException;
  return `${name} ${code} ${message} ${cause && depth < 3 ? errorTextOf(cause, depth + 1) : ''}`.trim() || 'error';
}
