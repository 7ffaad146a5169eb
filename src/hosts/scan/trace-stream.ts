// Tells what a stream of bytes holds, whatever its name, and reads the spans out of it.

import { pipeline } from 'node:stream';
import { createGunzip } from 'node:zlib';
import { DecodeStream } from 'encoding-sniffer';
import { withoutPausing } from '../../model/steps.js';
import { isJaegerTrace, jaegerSpans } from '../../otlp/jaeger-reader.js';
import type { JsonObject } from '../../otlp/json-values.js';
import { protobufSpans } from '../../otlp/protobuf-reader.js';
import { MalformedError, type SpanEntry } from '../../otlp/spans.js';
import { MARK_TABLE } from '../exported-spans.js';
import { JsonSplitter } from './json-documents.js';
import { type Framing, protobufMessages, RESOURCE_SPANS_TAG } from './protobuf-messages.js';

/** The input holds no traces at all, as opposed to damaged ones. */
export class ForeignError extends MalformedError {}

export interface TraceSink {
  spans(entries: readonly SpanEntry[]): void;
  warn(message: string): void;
}

type Chunks = AsyncIterable<Buffer>;

const HEAD_BYTES = 512;
const MAX_GZIP_LAYERS = 2;
const GZIP_MAGIC = Buffer.from([0x1f, 0x8b]);
const ZSTD_MAGIC = Buffer.from([0x28, 0xb5, 0x2f, 0xfd]);
const OTHER_SIGNALS = /^resource_?(metrics|logs|profiles)$/i;
const EXPECTED = 'expected OTLP traces as JSON or protobuf, or JSON from Jaeger';

async function peek(chunks: Chunks): Promise<[head: Buffer, whole: Chunks]> {
  const iterator = chunks[Symbol.asyncIterator]();
  let head = Buffer.alloc(0);
  while (head.length < HEAD_BYTES) {
    const next = await iterator.next();
    if (next.done) break;
    head = Buffer.concat([head, next.value]);
  }
  async function* whole() {
    yield head;
    yield* { [Symbol.asyncIterator]: () => iterator };
  }
  return [head.subarray(0, HEAD_BYTES), whole()];
}

async function* gunzipped(chunks: Chunks): Chunks {
  const gunzip = createGunzip({ chunkSize: 256 * 1024 });
  try {
    // An error reaches the reader through the stream itself.
    yield* pipeline(chunks, gunzip, () => {});
  } catch (error) {
    const { code, message } = error as NodeJS.ErrnoException;
    if (!code?.startsWith('Z_')) throw error;
    const cause = code === 'Z_BUF_ERROR' ? 'the gzip file is cut off' : `not valid gzip (${message})`;
    throw new MalformedError(`byte ${gunzip.bytesWritten}: ${cause}`);
  }
}

async function* asUtf8(chunks: Chunks): Chunks {
  const texts = pipeline(chunks, new DecodeStream({ transportLayerEncodingLabel: 'utf-8' }), () => {});
  for await (const text of texts) yield Buffer.from(text as string);
}

/** `undefined` when the document is about something else. */
function spansOfDocument(document: JsonObject): SpanEntry[] | undefined {
  if (isJaegerTrace(document)) return jaegerSpans(document, MARK_TABLE);
  const { data } = document;
  if (Array.isArray(data) && data.every(isJaegerTrace)) return data.flatMap((trace) => jaegerSpans(trace, MARK_TABLE));
  return undefined;
}

function at<T>(place: string, read: () => T): T {
  try {
    return read();
  } catch (error) {
    if (error instanceof MalformedError) error.message = `${place}: ${error.message}`;
    throw error;
  }
}

async function readJson(chunks: Chunks, sink: TraceSink): Promise<void> {
  const splitter = new JsonSplitter();
  let heldTraces = false;
  for await (const chunk of chunks) {
    for (const { spans: ofRequest, value, line } of splitter.write(chunk)) {
      at(`line ${line}`, () => {
        const spans = ofRequest ?? spansOfDocument(value as JsonObject);
        heldTraces ||= spans !== undefined;
        if (spans) return sink.spans(spans);
        // One file exporter can serve all three signals.
        if (Object.keys(value as JsonObject).every((name) => OTHER_SIGNALS.test(name))) return;
        throw new (heldTraces ? MalformedError : ForeignError)(`this JSON has no resourceSpans; ${EXPECTED}`);
      });
    }
  }
  const warning = splitter.end();
  if (warning) sink.warn(warning);
  if (!heldTraces) throw new ForeignError(`it holds no traces; ${EXPECTED}`);
}

async function readProtobuf(chunks: Chunks, framing: Framing, sink: TraceSink): Promise<void> {
  for await (const { bytes, offset } of protobufMessages(chunks, framing, (text) => sink.warn(text)))
    at(`the message at byte ${offset}`, () => sink.spans(withoutPausing(protobufSpans(bytes, MARK_TABLE))));
}

/** A bare request starts with the byte that is also a line feed, but text has no other control bytes. */
function looksBinary(head: Buffer): boolean {
  return head.some((byte) => byte < 0x20 && byte !== 0x09 && byte !== 0x0a && byte !== 0x0d);
}

/** @throws MalformedError naming the place and the cause. */
export async function readTraces(input: Chunks, sink: TraceSink, gzipLayers = 0): Promise<void> {
  const [head, chunks] = await peek(input);
  if (!head.length) throw new ForeignError('it is empty');
  if (head.indexOf(GZIP_MAGIC) === 0 && gzipLayers < MAX_GZIP_LAYERS)
    return readTraces(gunzipped(chunks), sink, gzipLayers + 1);
  if ([0, 4].includes(head.indexOf(ZSTD_MAGIC))) {
    throw new MalformedError(
      "byte 0: it is compressed with zstd, which is not read; turn off the file exporter's `compression`",
    );
  }
  if (head.length > 4 && (head[0] as number) < 9 && head[4] === RESOURCE_SPANS_TAG)
    return readProtobuf(chunks, 'framed', sink);
  if (head[0] === RESOURCE_SPANS_TAG && looksBinary(head)) return readProtobuf(chunks, 'bare', sink);

  const [start, text] = await peek(asUtf8(chunks));
  if (looksBinary(start) || !/^\s*(\{|\[\s*([{\]]|$)|$)/.test(start.toString()))
    throw new ForeignError(
      `byte 0: not a trace file; ${EXPECTED}. JSON must be UTF-8, or UTF-16 with a byte-order mark`,
    );
  return readJson(text, sink);
}
