import * as http from 'node:http';
import * as https from 'node:https';
import { CONTENT_TYPES, SIGNALS } from './export.js';
import { afterWaiting } from './patience.js';
import { gunzipBounded, readBounded } from './request-body.js';
import {
  type Answer,
  MAX_RESPONSE_BYTES,
  type Outbound,
  type Sender,
  type SenderOptions,
  unreachable,
} from './sender.js';
import { grpcCodeOf, isAccepted } from './status-codes.js';
import { decodeStatus } from './status-message.js';

/** Below the five seconds after which many servers close an idle connection. */
const IDLE_SOCKET_MS = 4000;
/** The Collector refuses an oversized body with 400 and says so. */
const SPEAKS_OF_SIZE = /too (large|big|long)|larger than|exceeds?\b/i;

async function answerOf(response: http.IncomingMessage): Promise<Answer> {
  const { headers, statusCode: httpStatus = 502 } = response;
  const received = await readBounded(response, MAX_RESPONSE_BYTES);
  const bytes = headers['content-encoding'] === 'gzip' ? await gunzipBounded(received, MAX_RESPONSE_BYTES) : received;
  const contentType = headers['content-type'];
  const answer: Answer = {
    httpStatus,
    grpcCode: grpcCodeOf(httpStatus),
    retryAfter: headers['retry-after'],
    body: contentType && bytes.length ? { bytes, contentType } : undefined,
  };
  if (isAccepted(httpStatus)) return answer;
  const stated = contentType?.startsWith(CONTENT_TYPES.protobuf)
    ? decodeStatus(bytes).message
    : bytes.toString('utf8', 0, 500);
  const message = stated || `the collector answered ${httpStatus}`;
  return {
    ...answer,
    message,
    maybeTooLarge: httpStatus === 413 || (httpStatus === 400 && SPEAKS_OF_SIZE.test(message)),
  };
}

export class HttpSender implements Sender {
  readonly #options: SenderOptions;
  readonly #client: typeof http | typeof https;
  readonly #agent: http.Agent;

  constructor(options: SenderOptions) {
    this.#options = options;
    this.#client = options.url.protocol === 'https:' ? https : http;
    this.#agent = new this.#client.Agent({ keepAlive: true, timeout: IDLE_SOCKET_MS, ...options.tls });
  }

  send({ signal, encoding, headers, body, isGzipped }: Outbound): Promise<Answer> {
    const url = new URL(this.#options.url);
    url.pathname = url.pathname.replace(/\/+$/, '') + SIGNALS[signal].http;
    const own = {
      'content-type': CONTENT_TYPES[encoding],
      'content-length': body.length,
      ...(isGzipped && { 'content-encoding': 'gzip' }),
    };

    return new Promise<Answer>((resolve, reject) => {
      const request = this.#client.request(url, {
        method: 'POST',
        agent: this.#agent,
        headers: { ...headers, ...own },
      });
      const stopWaiting = afterWaiting(this.#options.timeoutMs, () => request.destroy(new Error('timed out')));
      let [written, answered] = [false, false];
      request.once('close', stopWaiting);
      request.once('response', (response) => {
        answered = true;
        answerOf(response).then(resolve, (error) => {
          request.destroy();
          reject(error);
        });
      });
      request.on('error', (error: NodeJS.ErrnoException) => {
        // A server that refuses a body for its size may hang up while it is still being written.
        const hungUpOn = !written && (error.code === 'EPIPE' || error.code === 'ECONNRESET');
        if (!answered) resolve({ ...unreachable(error, url), maybeTooLarge: hungUpOn });
      });
      request.write(body, (error) => {
        written = !error;
      });
      request.end();
    }).catch((error) => unreachable(error, this.#options.url));
  }

  close(): void {
    this.#agent.destroy();
  }
}
