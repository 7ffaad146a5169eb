import { type Steps, withoutPausing } from '../model/steps.js';
import type { Splicer, TimedFinding } from './amendment.js';
import type { Encoding } from './export.js';
import { jsonSpans } from './json-reader.js';
import { JsonText } from './json-text.js';
import { findingsAsJson, JsonSplicer } from './json-writer.js';
import type { MarkTable } from './marks.js';
import { protobufSpans } from './protobuf-reader.js';
import { findingsAsProtobuf, ProtobufSplicer } from './protobuf-writer.js';
import type { BatchSpan } from './spans.js';
import { FieldCursor } from './wire.js';

/** The body of a traces request, in either encoding. */
export interface Batch {
  spans: readonly BatchSpan[];
  splicer: Splicer<BatchSpan>;
}

/** Checks the syntax of a body that is only passed on. @throws MalformedError */
export function checkSyntax(body: Buffer, encoding: Encoding): void {
  if (encoding === 'protobuf') for (const cursor = new FieldCursor(body); cursor.next(); );
  else if (body.length) new JsonText(body).checkDocument();
}

/** @throws MalformedError for bad syntax, and its subclass UnreadableError for anything else. */
export function* readBatchInSteps(body: Buffer, encoding: Encoding, marks: MarkTable): Steps<Batch> {
  if (encoding === 'protobuf' || !body.length)
    return { spans: yield* protobufSpans(body, marks), splicer: new ProtobufSplicer(body) };
  const text = new JsonText(body);
  return { spans: (yield* jsonSpans(text, marks)) ?? [], splicer: new JsonSplicer(text) };
}

export function readBatch(body: Buffer, encoding: Encoding, marks: MarkTable): Batch {
  return withoutPausing(readBatchInSteps(body, encoding, marks));
}

export function encodeFindings(findings: readonly TimedFinding[], encoding: Encoding): Buffer {
  return encoding === 'json' ? findingsAsJson(findings) : findingsAsProtobuf(findings);
}
