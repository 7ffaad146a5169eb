// How a request is read and its reply written, over OTLP/HTTP and over OTLP/gRPC.

import type { IncomingMessage, ServerResponse } from 'node:http';
import type { Http2ServerRequest, Http2ServerResponse } from 'node:http2';
import {
  CONTENT_TYPES,
  type Encoding,
  type ExportReply,
  type ExportRequest,
  GRPC_CODE,
  Refused,
  refusal,
  retryDelayOf,
  type Signal,
} from './export.js';
import { FRAME_HEADER_BYTES, frameHeader, unframe } from './grpc-framing.js';
import { type Allowance, gunzipBounded, readBounded, readKnown, tooLarge } from './request-body.js';
import { encodeStatus } from './status-message.js';

export type Incoming = IncomingMessage | Http2ServerRequest;
export type Outgoing = ServerResponse | Http2ServerResponse;

const MAX_GRPC_MESSAGE = 1000;

export function isGrpc({ headers, httpVersionMajor }: Incoming): boolean {
  return httpVersionMajor === 2 && /^application\/grpc(\+proto)?($|;)/.test(headers['content-type'] ?? '');
}

function encodingOf({ headers }: Incoming): Encoding | undefined {
  const type = headers['content-type']?.split(';')[0]?.trim().toLowerCase();
  if (type === CONTENT_TYPES.json) return 'json';
  return type === CONTENT_TYPES.protobuf ? 'protobuf' : undefined;
}

function isGzip(compression: string | string[] | undefined): boolean {
  const name = String(compression || 'identity')
    .trim()
    .toLowerCase();
  if (name !== 'gzip' && name !== 'identity')
    throw new Refused(refusal.unsupported('the only compression that is read is gzip'));
  return name === 'gzip';
}

export async function readHttp(
  incoming: Incoming,
  signal: Signal,
  maxBytes: number,
  allowance: Allowance,
): Promise<ExportRequest> {
  const { headers } = incoming;
  const encoding = encodingOf(incoming);
  if (!encoding)
    throw new Refused(refusal.unsupported(`the content type must be ${Object.values(CONTENT_TYPES).join(' or ')}`));
  const compressed = isGzip(headers['content-encoding']);
  const length = Number(headers['content-length']);
  if (length > maxBytes) throw tooLarge(maxBytes);
  const bytes = await (length > 0
    ? readKnown(incoming, length, allowance)
    : readBounded(incoming, maxBytes, allowance));
  const body = compressed ? await gunzipBounded(bytes, maxBytes, allowance) : bytes;
  return {
    signal,
    transport: 'http',
    encoding,
    headers,
    body,
    gzipped: compressed && bytes.length ? bytes : undefined,
  };
}

export async function readGrpc(
  incoming: Incoming,
  signal: Signal,
  maxBytes: number,
  allowance: Allowance,
): Promise<ExportRequest> {
  const { headers } = incoming;
  const message = unframe(await readBounded(incoming, maxBytes + FRAME_HEADER_BYTES, allowance));
  if (!message) throw new Refused(refusal.badData('expected exactly one gRPC message'));
  if (message.compressed && !isGzip(headers['grpc-encoding']))
    throw new Refused(refusal.badData('a compressed message needs grpc-encoding'));
  const body = message.compressed ? await gunzipBounded(message.bytes, maxBytes, allowance) : message.bytes;
  return {
    signal,
    transport: 'grpc',
    encoding: 'protobuf',
    headers,
    body,
    gzipped: message.compressed && body.length ? message.bytes : undefined,
  };
}

export function respond(
  outgoing: Outgoing,
  status: number,
  headers: Record<string, string>,
  body: Buffer | string,
): void {
  // The two classes agree on these methods, though their types do not say so.
  (outgoing as ServerResponse).writeHead(status, { ...headers, 'content-length': Buffer.byteLength(body) }).end(body);
}

function ownBody({ grpcCode, message = '' }: ExportReply, encoding: Encoding): Buffer | string {
  if (grpcCode === GRPC_CODE.ok) return encoding === 'json' ? '{}' : '';
  return encoding === 'json' ? JSON.stringify({ code: grpcCode, message }) : encodeStatus(grpcCode, message);
}

export function replyHttp(incoming: Incoming, outgoing: Outgoing, reply: ExportReply): void {
  const encoding = encodingOf(incoming) ?? 'json';
  const headers: Record<string, string> = { 'content-type': reply.body?.contentType ?? CONTENT_TYPES[encoding] };
  if (reply.retryAfter) headers['retry-after'] = reply.retryAfter;
  respond(outgoing, reply.httpStatus, headers, reply.body?.bytes ?? ownBody(reply, encoding));
}

export function replyGrpc(outgoing: Http2ServerResponse, reply: ExportReply): void {
  const { grpcCode, message = '', body } = reply;
  const relayed = body?.contentType.startsWith(CONTENT_TYPES.protobuf) ? body.bytes : undefined;
  outgoing.writeHead(200, { 'content-type': 'application/grpc', 'grpc-accept-encoding': 'gzip' });
  if (grpcCode === GRPC_CODE.ok) {
    const bytes = relayed ?? Buffer.alloc(0);
    outgoing.addTrailers({ 'grpc-status': grpcCode });
    outgoing.end(Buffer.concat([frameHeader({ compressed: false, bytes }), bytes]));
    return;
  }
  // Clients insist that the details repeat the code and the message of the trailers.
  const text = Buffer.from(message.slice(0, MAX_GRPC_MESSAGE)).toString();
  // A delay would turn a size limit into throttling.
  const delayMs = reply.httpStatus === 413 ? undefined : retryDelayOf(reply);
  const details = encodeStatus(grpcCode, text, delayMs);
  outgoing.addTrailers({
    'grpc-status': grpcCode,
    'grpc-message': encodeURIComponent(text),
    'grpc-status-details-bin': details.toString('base64'),
  });
  outgoing.end();
}
