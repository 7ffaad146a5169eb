import * as http2 from 'node:http2';
import { CONTENT_TYPES, GRPC_CODE, refusal, SIGNALS } from './export.js';
import { frameHeader, unframe } from './grpc-framing.js';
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
import { grpcCodeOf, httpStatusOf, isAccepted } from './status-codes.js';
import { decodeStatus } from './status-message.js';

function percentDecoded(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

/** @param metadata The response's headers and trailers together. */
async function answerOf(metadata: http2.IncomingHttpHeaders, body: Buffer): Promise<Answer> {
  const stated = metadata['grpc-status'];
  if (stated === undefined) {
    // Only a proxy answers without a gRPC status.
    const httpStatus = Number(metadata[':status'] ?? 200);
    if (isAccepted(httpStatus)) throw new Error('the stream ended without a status');
    return {
      httpStatus,
      grpcCode: grpcCodeOf(httpStatus),
      message: `the collector answered ${httpStatus}`,
      maybeTooLarge: httpStatus === 413,
    };
  }

  const grpcCode = /^\d{1,2}$/.test(String(stated)) ? Number(stated) : GRPC_CODE.unknown;
  if (grpcCode === GRPC_CODE.ok) {
    const message = unframe(body);
    const bytes = message?.compressed ? await gunzipBounded(message.bytes, MAX_RESPONSE_BYTES) : message?.bytes;
    return { httpStatus: 200, grpcCode, body: bytes && { bytes, contentType: CONTENT_TYPES.protobuf } };
  }
  const { retryAfterMs } = decodeStatus(Buffer.from(String(metadata['grpc-status-details-bin'] ?? ''), 'base64'));
  const httpStatus = httpStatusOf(grpcCode, retryAfterMs !== undefined);
  return {
    httpStatus,
    grpcCode,
    message: percentDecoded(String(metadata['grpc-message'] ?? `the collector answered with code ${grpcCode}`)),
    retryAfter: retryAfterMs === undefined ? undefined : String(Math.ceil(retryAfterMs / 1000)),
    retryAfterMs,
    maybeTooLarge: httpStatus === 413,
  };
}

export class GrpcSender implements Sender {
  readonly #options: SenderOptions;
  #session: http2.ClientHttp2Session | undefined;

  constructor(options: SenderOptions) {
    this.#options = options;
  }

  async send(outbound: Outbound): Promise<Answer> {
    if (outbound.encoding === 'json') return refusal.unsupported('JSON cannot be forwarded over gRPC; send protobuf');
    return this.#call(outbound).catch((error) => unreachable(error, this.#options.url));
  }

  close(): void {
    this.#session?.destroy();
  }

  #connected(): http2.ClientHttp2Session {
    if (!this.#session || this.#session.closed || this.#session.destroyed) {
      const session = http2.connect(this.#options.url.origin, { ...this.#options.tls, maxSessionMemory: 1024 });
      // Each stream reports the error for itself.
      this.#session = session.on('error', () => session.destroy());
    }
    return this.#session;
  }

  async #call({ signal, headers, body, isGzipped }: Outbound): Promise<Answer> {
    const { timeoutMs } = this.#options;
    const session = this.#connected();
    const stream = session.request({
      ...headers,
      ':method': 'POST',
      ':path': SIGNALS[signal].grpc,
      'content-type': 'application/grpc',
      te: 'trailers',
      'grpc-timeout': `${Math.ceil(timeoutMs)}m`,
      ...(isGzipped && { 'grpc-encoding': 'gzip' }),
    });
    const metadata: http2.IncomingHttpHeaders = {};
    for (const event of ['response', 'trailers'])
      stream.once(event, (received: object) => Object.assign(metadata, received));
    const stopWaiting = afterWaiting(timeoutMs, () => {
      stream.destroy(new Error('timed out'));
      // The connection may be dead without having said so. Its other streams still finish.
      session.close();
    });

    try {
      const received = readBounded(stream, MAX_RESPONSE_BYTES);
      stream.write(frameHeader({ compressed: isGzipped, bytes: body }));
      stream.end(body);
      // A server that has sent its refusal may reset the stream to stop the upload.
      return await answerOf(
        metadata,
        await received.catch((error) =>
          Number(metadata['grpc-status']) > 0 ? Buffer.alloc(0) : Promise.reject(error),
        ),
      );
    } finally {
      stopWaiting();
      // Servers drop a connection that resets too many streams, so one that has ended both ways is left to close.
      if (!stream.closed && !(stream.readableEnded && stream.writableFinished))
        stream.close(http2.constants.NGHTTP2_CANCEL);
    }
  }
}
