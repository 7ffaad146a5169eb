// The only code in this package that sends a request to an upstream.
import * as http from 'node:http';
import * as https from 'node:https';
import { pipeline, type Transform } from 'node:stream';
import { createBrotliDecompress, createUnzip } from 'node:zlib';
import { headerMap } from '../capture/header-map.js';
import { causeOf } from '../model/input-error.js';
import type { HeaderMap } from '../model/span-view.js';
import type { Assessment } from './model.js';

const MAX_REQUESTS = 5;
export const MAX_BODY_BYTES = 1024 * 1024;
export const BAD_INPUT = [400, 422];
const REDIRECTS = new Set([301, 302, 303, 307, 308]);
const DECODERS = new Map<string, () => Transform>([
  ['gzip', createUnzip],
  ['deflate', createUnzip],
  ['br', createBrotliDecompress],
]);

export interface Reply {
  url: URL;
  status: number;
  headers: HeaderMap;
  /** Read only for a document, a 429 and a refusal of an endpoint's input. */
  body: string;
  isWhole: boolean;
}

/** The service gave no answer. */
export class UnreachableError extends Error {
  readonly code = 'UNREACHABLE';
}

async function readCapped(response: http.IncomingMessage): Promise<Pick<Reply, 'body' | 'isWhole'>> {
  const chunks: Buffer[] = [];
  let size = 0;
  // Some servers compress although they were asked not to.
  const encoding = response.headers['content-encoding']?.toLowerCase() ?? '';
  const decoder = DECODERS.get(encoding)?.();
  for await (const chunk of (decoder ? pipeline(response, decoder, () => {}) : response) as AsyncIterable<Buffer>) {
    size += chunk.length;
    if (size > MAX_BODY_BYTES) break;
    chunks.push(chunk);
  }
  return { body: new TextDecoder().decode(Buffer.concat(chunks)), isWhole: size <= MAX_BODY_BYTES };
}

/** A body that does not unpack is a bad document, not a dead service. */
function undecodable(error: NodeJS.ErrnoException): Pick<Reply, 'body' | 'isWhole'> {
  if (!/^(Z_|ERR__ERROR_)/.test(error.code ?? '')) throw error;
  return { body: '?', isWhole: true };
}

function explained(error: unknown, { protocol }: URL): string {
  const { code } = error as NodeJS.ErrnoException;
  if (code === 'EPROTO') return 'the TLS handshake failed (does it speak plain http?)';
  const hint = code === 'ECONNRESET' && protocol === 'http:' ? ' (does it speak https?)' : '';
  return `${causeOf(error).trim() || code}${hint}`;
}

/** Sends at most five GETs, all to one origin, and none after a 429. */
export class ProbeClient {
  readonly sent: Assessment['requests'] = [];
  readonly notes: string[] = [];
  readonly #origin: string;
  readonly #timeoutMs: number;

  constructor(origin: string, timeoutMs: number) {
    this.#origin = origin;
    this.#timeoutMs = timeoutMs;
  }

  get maySend(): boolean {
    return this.sent.length < MAX_REQUESTS && this.sent.at(-1)?.status !== 429;
  }

  /** `undefined` for what would leave the origin. */
  resolve(reference: string, base = this.#origin): URL | undefined {
    const url = URL.canParse(reference, base) ? new URL(reference, base) : undefined;
    return url?.origin === this.#origin && /^https?:$/.test(url.protocol) && !url.username && !url.password
      ? url
      : undefined;
  }

  /** Follows redirects within the origin while it may: any for a document, only a trailing slash for an endpoint. @throws UnreachableError */
  async get(url: URL, wantsBody: boolean): Promise<Reply> {
    const reply = await this.#send(url, wantsBody);
    const location = REDIRECTS.has(reply.status) ? reply.headers.get('location') : undefined;
    if (location === undefined) return reply;
    const next = this.resolve(location, url.href);
    if (!next) this.notes.push(`${url.pathname} redirects to another origin, which the probe does not follow.`);
    const isNew = next && !this.sent.some(({ path }) => path === next.pathname + next.search);
    const isSamePlace = next?.pathname.replace(/\/$/, '') === url.pathname.replace(/\/$/, '');
    return isNew && (wantsBody || isSamePlace) && this.maySend ? this.get(next, wantsBody) : reply;
  }

  async #send(url: URL, wantsBody: boolean): Promise<Reply> {
    const record: Assessment['requests'][number] = { path: url.pathname + url.search, status: null };
    this.sent.push(record);
    const signal = AbortSignal.timeout(this.#timeoutMs);
    const headers = { accept: 'application/json', 'accept-encoding': 'identity', 'user-agent': 'retry-audit probe' };
    const request = (url.protocol === 'https:' ? https : http).get(url, { headers, signal, agent: false });
    try {
      const response = await new Promise<http.IncomingMessage>((resolve, reject) => {
        request.on('response', resolve).on('error', reject);
        request.on('close', () => reject(new Error('the connection closed without an answer')));
      });
      const status = response.statusCode as number;
      record.status = status;
      const unread = { body: '', isWhole: false };
      let content: typeof unread = unread;
      if (status === 429 || (!wantsBody && BAD_INPUT.includes(status)))
        content = await readCapped(response).catch(() => unread);
      else if (wantsBody && status < 300) content = await readCapped(response).catch(undecodable);
      return { url, status, headers: headerMap(response.rawHeaders), ...content };
    } catch (error) {
      const cause = signal.aborted ? `no complete answer within ${this.#timeoutMs / 1000} s` : explained(error, url);
      throw new UnreachableError(`cannot reach ${this.#origin}${record.path}: ${cause}`, { cause: error });
    } finally {
      request.destroy();
    }
  }
}
