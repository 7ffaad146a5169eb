// Reads an ExportTraceServiceRequest no deeper than it is asked to.

import type { Attributes } from '../model/span-view.js';
import { UNKNOWN_SERVICE } from '../model/span-view.js';
import { AUDIT_PREFIX, checkedSpan, type DecodedSpan, nanosecondsToMs, type SpanEntry, STATUS_ERROR } from './spans.js';
import { FieldCursor, tagOf, WIRE } from './wire.js';

const message = (field: number) => tagOf(field, WIRE.bytes);

const RESOURCE_SPANS = message(1);
const RESOURCE = message(1);
const SCOPE_SPANS = message(2);
const SPANS = message(2);
const RESOURCE_ATTRIBUTE = message(1);
const SPAN = {
  traceId: message(1),
  spanId: message(2),
  parentSpanId: message(4),
  name: message(5),
  kind: tagOf(6, WIRE.varint),
  start: tagOf(7, WIRE.fixed64),
  end: tagOf(8, WIRE.fixed64),
  attribute: message(9),
  event: message(11),
  status: message(15),
};
const EVENT = { name: message(2), attribute: message(3) };
const STATUS = { message: message(2), code: tagOf(3, WIRE.varint) };
const KEY_VALUE = { key: message(1), value: message(2) };
const VALUE = {
  string: message(1),
  boolean: tagOf(2, WIRE.varint),
  integer: tagOf(3, WIRE.varint),
  double: tagOf(4, WIRE.fixed64),
  array: message(5),
};
const ARRAY_ELEMENT = message(1);

/** No attribute that the audit reads nests further than a list of plain values. */
function readValue(cursor: FieldCursor, inArray: boolean): unknown {
  let value: unknown;
  while (cursor.next()) {
    if (cursor.tag === VALUE.string) value = cursor.text();
    else if (cursor.tag === VALUE.boolean) value = cursor.integer() !== 0;
    else if (cursor.tag === VALUE.integer) value = cursor.integer();
    else if (cursor.tag === VALUE.double) value = cursor.bytes.readDoubleLE(cursor.start);
    else if (cursor.tag === VALUE.array && !inArray) value = readArray(cursor.enter());
  }
  return value;
}

function readArray(cursor: FieldCursor): unknown[] {
  const values: unknown[] = [];
  while (cursor.next()) if (cursor.tag === ARRAY_ELEMENT) values.push(readValue(cursor.enter(), true));
  return values;
}

function readAttribute(cursor: FieldCursor, into: Record<string, unknown>): void {
  let key = '';
  let value: unknown;
  while (cursor.next()) {
    if (cursor.tag === KEY_VALUE.key) key = cursor.text();
    else if (cursor.tag === KEY_VALUE.value) value = readValue(cursor.enter(), false);
  }
  if (key !== '__proto__') into[key] = value;
}

function readEvent(cursor: FieldCursor): { name: string; attributes: Attributes } {
  const event = { name: '', attributes: {} };
  while (cursor.next()) {
    if (cursor.tag === EVENT.name) event.name = cursor.text();
    else if (cursor.tag === EVENT.attribute) readAttribute(cursor.enter(), event.attributes);
  }
  return event;
}

function readStatus(cursor: FieldCursor, span: DecodedSpan): void {
  while (cursor.next()) {
    if (cursor.tag === STATUS.message) span.statusMessage = cursor.text() || undefined;
    else if (cursor.tag === STATUS.code) span.isError = cursor.integer() === STATUS_ERROR;
  }
}

/** A length-delimited field, by its place in the request's bytes. */
export class Located {
  readonly fieldStart: number;
  readonly start: number;
  readonly end: number;

  constructor({ fieldStart, start, end }: FieldCursor) {
    this.fieldStart = fieldStart;
    this.start = start;
    this.end = end;
  }
}

export class ProtobufResource extends Located {
  service = UNKNOWN_SERVICE;
}

export class ProtobufSpan extends Located implements SpanEntry {
  kind = 0;
  mentionsAudit = false;
  readonly bytes: Buffer;
  readonly resource: ProtobufResource;
  readonly scope: Located;

  constructor(field: FieldCursor, resource: ProtobufResource, scope: Located) {
    super(field);
    this.bytes = field.bytes;
    this.resource = resource;
    this.scope = scope;
    for (const cursor = field.enter(); cursor.next(); ) if (cursor.tag === SPAN.kind) this.kind = cursor.integer();
  }

  decode(): DecodedSpan {
    const attributes: Record<string, unknown> = {};
    const events: { name: string; attributes: Attributes }[] = [];
    const span: DecodedSpan = {
      traceId: '',
      spanId: '',
      parentSpanId: undefined,
      name: '',
      service: this.resource.service,
      start: 0,
      end: 0,
      attributes,
      events,
      isError: false,
      statusMessage: undefined,
    };
    for (const cursor = new FieldCursor(this.bytes, this.start, this.end); cursor.next(); ) {
      const { tag } = cursor;
      if (tag === SPAN.attribute) readAttribute(cursor.enter(), attributes);
      else if (tag === SPAN.traceId) span.traceId = cursor.hex();
      else if (tag === SPAN.spanId) span.spanId = cursor.hex();
      else if (tag === SPAN.parentSpanId) span.parentSpanId = cursor.hex();
      else if (tag === SPAN.name) span.name = cursor.text();
      else if (tag === SPAN.start) span.start = nanosecondsToMs(cursor.fixed64());
      else if (tag === SPAN.end) span.end = nanosecondsToMs(cursor.fixed64());
      else if (tag === SPAN.event) events.push(readEvent(cursor.enter()));
      else if (tag === SPAN.status) readStatus(cursor.enter(), span);
    }
    return checkedSpan(span, () => `the span ${this.fieldStart} bytes in`);
  }
}

function readService(cursor: FieldCursor): string | undefined {
  const attributes: Record<string, unknown> = {};
  while (cursor.next()) if (cursor.tag === RESOURCE_ATTRIBUTE) readAttribute(cursor.enter(), attributes);
  const name = attributes['service.name'];
  return typeof name === 'string' && name ? name : undefined;
}

/** @throws MalformedError when the bytes are not protobuf, down to the fields of each span. */
export function protobufSpans(bytes: Buffer): ProtobufSpan[] {
  const spans: ProtobufSpan[] = [];
  for (const request = new FieldCursor(bytes); request.next(); ) {
    if (request.tag !== RESOURCE_SPANS) continue;
    const resource = new ProtobufResource(request);
    for (const inResource = request.enter(); inResource.next(); ) {
      if (inResource.tag === RESOURCE) resource.service = readService(inResource.enter()) ?? resource.service;
      if (inResource.tag !== SCOPE_SPANS) continue;
      const scope = new Located(inResource);
      for (const inScope = inResource.enter(); inScope.next(); ) {
        if (inScope.tag === SPANS) spans.push(new ProtobufSpan(inScope, resource, scope));
      }
    }
  }

  // One search through the bytes is far cheaper than reading every attribute's key.
  let mention = bytes.indexOf(AUDIT_PREFIX);
  for (const span of spans) {
    if (mention >= 0 && mention < span.start) mention = bytes.indexOf(AUDIT_PREFIX, span.start);
    span.mentionsAudit = mention >= span.start && mention < span.end;
  }
  return spans;
}
