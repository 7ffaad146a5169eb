// Splices additions into a protobuf request. Nothing that was there is decoded or written again.
import { FINDING_NAME } from '../model/attribute-names.js';
import { findingAttributes } from '../model/finding-attributes.js';
import {
  type Amendment,
  applyEdits,
  type Edit,
  findingSpanFields,
  growthOf,
  type PlainAttributes,
  SCOPE_NAME,
  type Splicer,
  type TimedFinding,
} from './amendment.js';
import { FIELD } from './protobuf-fields.js';
import type { Located, ProtobufSpan } from './protobuf-reader.js';
import {
  type ByteString,
  bytesField,
  FieldCursor,
  fieldHeader,
  flattened,
  tagOf,
  utf8,
  varint,
  varintField,
  WIRE,
} from './wire.js';

/** All of an attribute that comes before its text, by key and length. Only this package's own few keys are written. */
const textHeads = new Map<string, ByteString[]>();
const MAX_REMEMBERED_LENGTH = 512;

function keyValue(key: string, value: ByteString): ByteString {
  return bytesField(FIELD.keyValue.key, key) + bytesField(FIELD.keyValue.value, value);
}

function textKeyValue(key: string, text: ByteString): ByteString {
  const known = textHeads.get(key)?.[text.length];
  if (known) return known + text;
  const whole = keyValue(key, bytesField(FIELD.value.string, text));
  const heads = textHeads.get(key) ?? Array<ByteString>(MAX_REMEMBERED_LENGTH).fill('');
  if (text.length < heads.length)
    heads[text.length] = Buffer.from(whole, 'latin1').toString('latin1', 0, whole.length - text.length);
  textHeads.set(key, heads);
  return whole;
}

export function attributeFields(field: number, attributes: PlainAttributes): ByteString {
  let fields = '';
  for (const key in attributes) {
    const value = attributes[key] as string | number;
    fields += bytesField(
      field,
      typeof value === 'number'
        ? keyValue(key, varintField(FIELD.value.integer, value))
        : textKeyValue(key, utf8(value)),
    );
  }
  return fields;
}

function timeField(field: number, eightBytes: ByteString): ByteString {
  return varint(tagOf(field, WIRE.fixed64)) + eightBytes;
}

export function nanosecondsField(field: number, nanoseconds: bigint): ByteString {
  const time = Buffer.alloc(8);
  time.writeBigUInt64LE(BigInt.asUintN(64, nanoseconds));
  return timeField(field, time.toString('latin1'));
}

export function idField(field: number, hex: string): ByteString {
  return bytesField(field, Buffer.from(hex, 'hex').toString('latin1'));
}

function findingScope(findings: readonly TimedFinding[]): ByteString {
  const spans = findings.map(findingSpanFields).map((span) => {
    const ids = (['traceId', 'spanId', 'parentSpanId'] as const).map((id) => idField(FIELD.span[id], span[id]));
    const fields = [
      ...ids,
      bytesField(FIELD.span.name, span.name),
      varintField(FIELD.span.kind, span.kind),
      nanosecondsField(FIELD.span.start, span.nanoseconds),
      nanosecondsField(FIELD.span.end, span.nanoseconds),
      attributeFields(FIELD.span.attribute, span.attributes),
    ];
    return bytesField(FIELD.scopeSpans.span, fields.join(''));
  });
  const scope = bytesField(FIELD.scopeSpans.scope, bytesField(FIELD.scope.name, SCOPE_NAME));
  return bytesField(FIELD.resourceSpans.scopeSpans, scope + spans.join(''));
}

function keyOf(keyValue: FieldCursor): string {
  while (keyValue.next()) if (keyValue.tag === tagOf(FIELD.keyValue.key, WIRE.bytes)) return keyValue.text();
  return '';
}

function spanEdits(span: ProtobufSpan, { attributes, events }: Amendment): Edit[] {
  const edits: Edit[] = [];
  let endTime = '\0'.repeat(8);
  const cursor = new FieldCursor(span.bytes, span.start, span.end);
  while ((span.mentionsAudit || events.length) && cursor.next()) {
    if (cursor.tag === tagOf(FIELD.span.end, WIRE.fixed64))
      endTime = span.bytes.toString('latin1', cursor.start, cursor.end);
    const isReplaced =
      cursor.tag === tagOf(FIELD.span.attribute, WIRE.bytes) && Object.hasOwn(attributes, keyOf(cursor.enter()));
    if (isReplaced) edits.push({ start: cursor.fieldStart, end: cursor.end, bytes: '' });
  }
  let added = attributeFields(FIELD.span.attribute, attributes);
  for (const { finding } of events) {
    const head = timeField(FIELD.event.time, endTime) + bytesField(FIELD.event.name, FINDING_NAME);
    added += bytesField(FIELD.span.event, head + attributeFields(FIELD.event.attribute, findingAttributes(finding)));
  }
  edits.push({ start: span.end, end: span.end, bytes: flattened(added) });
  return edits;
}

/** The edit that corrects a message's length once it has grown. */
function resizing(message: Located, field: number, growth: number): Edit {
  return {
    start: message.fieldStart,
    end: message.start,
    bytes: fieldHeader(field, message.end - message.start + growth),
  };
}

export class ProtobufSplicer implements Splicer<ProtobufSpan> {
  readonly #bytes: Buffer;
  readonly #edits: Edit[] = [];
  readonly #scopes = new Map<Located, { resource: Located; growth: number }>();
  readonly #resources = new Map<Located, { findingSpans: TimedFinding[]; growth: number }>();

  constructor(bytes: Buffer) {
    this.#bytes = bytes;
  }

  amend(span: ProtobufSpan, amendment: Amendment): void {
    const inside = spanEdits(span, amendment);
    const header = resizing(span, FIELD.scopeSpans.span, growthOf(inside));
    this.#edits.push(header, ...inside);
    const scope = this.#scopes.get(span.scope) ?? { resource: span.resource, growth: 0 };
    const resource = this.#resources.get(span.resource) ?? { findingSpans: [], growth: 0 };
    scope.growth += growthOf(inside) + growthOf([header]);
    for (const finding of amendment.findingSpans) resource.findingSpans.push(finding);
    this.#scopes.set(span.scope, scope);
    this.#resources.set(span.resource, resource);
  }

  finish(): Buffer | undefined {
    const edits = this.#edits;
    if (!edits.length) return undefined;
    for (const [scope, { resource, growth }] of this.#scopes) {
      const header = resizing(scope, FIELD.resourceSpans.scopeSpans, growth);
      edits.push(header);
      (this.#resources.get(resource) as { growth: number }).growth += growth + growthOf([header]);
    }
    for (const [resource, { findingSpans, growth }] of this.#resources) {
      const added = findingSpans.length ? findingScope(findingSpans) : '';
      edits.push(resizing(resource, FIELD.request.resourceSpans, growth + added.length), {
        start: resource.end,
        end: resource.end,
        bytes: added,
      });
    }
    return applyEdits(this.#bytes, edits);
  }
}

/** A request that holds only finding spans. */
export function findingsAsProtobuf(findings: readonly TimedFinding[]): Buffer {
  const resources = findings.map((timed) => {
    const name = attributeFields(FIELD.resource.attribute, { 'service.name': timed.finding.service });
    return bytesField(
      FIELD.request.resourceSpans,
      bytesField(FIELD.resourceSpans.resource, name) + findingScope([timed]),
    );
  });
  return Buffer.from(resources.join(''), 'latin1');
}
