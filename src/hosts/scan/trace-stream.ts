// Tells what a stream of bytes holds, whatever its name, and reads the spans out of it.

import { pipeline } from 'node:stream';
import { DecodeStream } from 'encoding-sniffer';
import { withoutPausing } from '../../model/steps.js';
import { jaegerSpans } from '../../otlp/jaeger-reader.js';
import { isObject, type JsonObject } from '../../otlp/json-values.js';
import { protobufSpans } from '../../otlp/protobuf-reader.js';
import { MalformedError, type SpanEntry } from '../../otlp/spans.js';
import { isZipkinSpan, isZipkinVersion1, ZipkinTraces } from '../../otlp/zipkin-reader.js';
import { MARK_TABLE } from '../exported-spans.js';
import { type Chunks, looksBinary, peek } from './chunks.js';
import { gunzipped, isGzip, isZstd, unzstd, unzstdMessage } from './compression.js';
import { type JsonDocument, JsonSplitter } from './json-documents.js';
import { type Framing, protobufMessages, RESOURCE_SPANS_TAG, startsWithFrame } from './protobuf-messages.js';
import { afterRotation } from './rotation.js';

/** The input holds no traces at all, as opposed to damaged ones. */
export class ForeignError extends MalformedError {}

export interface TraceSink {
  spans(entries: readonly SpanEntry[]): void;
  warn(message: string): void;
}

const MAX_LAYERS = 3;
const OTHER_SIGNALS = /^resource_?(metrics|logs|profiles)$/i;
const OPEN_OBJECT = 0x7b;
const ARCHIVE = /^(PK[^ -~]{2}|.{257}ustar)/s;

async function* asUtf8(chunks: Chunks): Chunks {
  const texts = pipeline(chunks, new DecodeStream({ transportLayerEncodingLabel: 'utf-8' }), () => {});
  for await (const text of texts) yield Buffer.from(text as string);
}

/** `undefined` when the document is about something else. */
function spansOfDocument({ spans, value }: JsonDocument): SpanEntry[] | undefined {
  return spans ?? jaegerSpans(value as JsonObject, MARK_TABLE);
}

function whatItIs(document: JsonObject): string {
  if (isZipkinVersion1(document)) return "this is Zipkin's v1 JSON. Zipkin gives the same trace as v2 under /api/v2";
  if (isObject(document.context) && 'trace_id' in document.context)
    return "this is the output of an SDK's console exporter";
  return 'this JSON has no resourceSpans, and no spans of Jaeger or Zipkin';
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
  const zipkin = new ZipkinTraces(MARK_TABLE, (entries) => sink.spans(entries));
  let heldTraces = false;
  for await (const chunk of chunks) {
    for (const document of splitter.write(chunk)) {
      const { value, line } = document;
      if (isZipkinSpan(value)) {
        heldTraces = true;
        zipkin.add(value, line);
        continue;
      }
      at(`line ${line}`, () => {
        const spans = spansOfDocument(document);
        heldTraces ||= spans !== undefined;
        if (spans) return sink.spans(spans);
        // One file exporter can serve all three signals.
        if (Object.keys(value as JsonObject).every((name) => OTHER_SIGNALS.test(name))) return;
        throw new (heldTraces ? MalformedError : ForeignError)(whatItIs(value as JsonObject));
      });
    }
  }
  const warning = splitter.end();
  if (warning) sink.warn(warning);
  zipkin.end();
  if (!heldTraces) throw new ForeignError('it holds no traces');
}

/** The file exporter frames protobuf, and JSON too once it compresses each message. */
async function readMessages(chunks: Chunks, framing: Framing, sink: TraceSink): Promise<void> {
  for await (const { bytes, offset } of protobufMessages(chunks, framing, (text) => sink.warn(text))) {
    at(`the message at byte ${offset}`, () => {
      const message = isZstd(bytes) ? unzstdMessage(bytes) : bytes;
      if (message[0] !== OPEN_OBJECT) return sink.spans(withoutPausing(protobufSpans(message, MARK_TABLE)));
      const splitter = new JsonSplitter();
      for (const document of splitter.write(message)) sink.spans(spansOfDocument(document) ?? []);
      splitter.end();
    });
  }
}

/** @throws MalformedError naming the place and the cause. */
export async function readTraces(input: Chunks, sink: TraceSink, layers = 0): Promise<void> {
  const [head, chunks] = await peek(input);
  const warn = (text: string) => sink.warn(text);
  if (!head.length) throw new ForeignError('it is empty');
  if (startsWithFrame(head)) return readMessages(chunks, 'framed', sink);
  if (layers < MAX_LAYERS) {
    if (isGzip(head)) return readTraces(gunzipped(chunks), sink, layers + 1);
    if (isZstd(head)) return readTraces(unzstd(chunks, warn), sink, layers + 1);
    if (head[0] === 0) return readTraces(afterRotation(chunks, warn), sink, layers + 1);
  }
  if (head[0] === RESOURCE_SPANS_TAG && looksBinary(head)) return readMessages(chunks, 'bare', sink);
  if (ARCHIVE.test(head.toString('latin1'))) throw new ForeignError('it is an archive: unpack it, and scan the folder');

  const [start, text] = await peek(asUtf8(chunks));
  if (looksBinary(start))
    throw new ForeignError('byte 0: not a trace file. JSON must be UTF-8, or UTF-16 with a byte-order mark');
  if (!/^\s*(\{|(\[\s*){1,2}([{\]]|$)|$)/.test(start.toString())) throw new ForeignError('byte 0: not a trace file');
  return readJson(text, sink);
}
