// Splices additions into a protobuf request. Nothing that was there is decoded or written again.
import { FINDING_NAME } from '../model/attribute-names.js';
import { findingAttributes } from '../model/finding-attributes.js';
import {
  type Amendment,
  applyEdits,
  type Edit,
  findingSpanFields,
  type PlainAttributes,
  SCOPE_NAME,
  type TimedFinding,
} from './amendment.js';
import { FIELD } from './protobuf-fields.js';
import type { Located, ProtobufSpan } from './protobuf-reader.js';
import { bytesField, FieldCursor, tagOf, varint, varintField, WIRE } from './wire.js';

const NOTHING = Buffer.alloc(0);

function attributeFields(field: number, attributes: PlainAttributes): Buffer[] {
  return Object.entries(attributes).map(([key, value]) => {
    const encoded =
      typeof value === 'number' ? varintField(FIELD.value.integer, value) : bytesField(FIELD.value.string, value);
    return bytesField(field, bytesField(FIELD.keyValue.key, key), bytesField(FIELD.keyValue.value, encoded));
  });
}

function timeField(field: number, eightBytes: Buffer): Buffer {
  return Buffer.concat([varint(tagOf(field, WIRE.fixed64)), eightBytes]);
}

function findingScope(findings: readonly TimedFinding[]): Buffer {
  const spans = findings.map(findingSpanFields).map((span) => {
    const time = Buffer.alloc(8);
    time.writeBigUInt64LE(BigInt.asUintN(64, span.nanoseconds));
    const ids = (['traceId', 'spanId', 'parentSpanId'] as const).map((id) =>
      bytesField(FIELD.span[id], Buffer.from(span[id], 'hex')),
    );
    return bytesField(
      FIELD.scopeSpans.span,
      ...ids,
      bytesField(FIELD.span.name, span.name),
      varintField(FIELD.span.kind, span.kind),
      timeField(FIELD.span.start, time),
      timeField(FIELD.span.end, time),
      ...attributeFields(FIELD.span.attribute, span.attributes),
    );
  });
  const scope = bytesField(FIELD.scopeSpans.scope, bytesField(FIELD.scope.name, SCOPE_NAME));
  return bytesField(FIELD.resourceSpans.scopeSpans, scope, Buffer.concat(spans));
}

function keyOf(keyValue: FieldCursor): string {
  while (keyValue.next()) if (keyValue.tag === tagOf(FIELD.keyValue.key, WIRE.bytes)) return keyValue.text();
  return '';
}

function spanEdits(span: ProtobufSpan, { attributes, events }: Amendment): Edit[] {
  const edits: Edit[] = [];
  let endTime: Buffer = Buffer.alloc(8);
  const cursor = new FieldCursor(span.bytes, span.start, span.end);
  while ((span.mentionsAudit || events.length) && cursor.next()) {
    if (cursor.tag === tagOf(FIELD.span.end, WIRE.fixed64)) endTime = span.bytes.subarray(cursor.start, cursor.end);
    const isReplaced =
      cursor.tag === tagOf(FIELD.span.attribute, WIRE.bytes) && Object.hasOwn(attributes, keyOf(cursor.enter()));
    if (isReplaced) edits.push({ start: cursor.fieldStart, end: cursor.end, bytes: NOTHING });
  }
  const eventFields = events.map(({ finding }) =>
    bytesField(
      FIELD.span.event,
      timeField(FIELD.event.time, endTime),
      bytesField(FIELD.event.name, FINDING_NAME),
      ...attributeFields(FIELD.event.attribute, findingAttributes(finding)),
    ),
  );
  const added = Buffer.concat([...attributeFields(FIELD.span.attribute, attributes), ...eventFields]);
  return [...edits, { start: span.end, end: span.end, bytes: added }];
}

function growthOf(edits: readonly Edit[]): number {
  return edits.reduce((sum, { start, end, bytes }) => sum + bytes.length - (end - start), 0);
}

/** Adds the edit that corrects a message's length for the edits inside it. */
function resized(message: Located, field: number, inside: Edit[]): Edit[] {
  const header = Buffer.concat([
    varint(tagOf(field, WIRE.bytes)),
    varint(message.end - message.start + growthOf(inside)),
  ]);
  return [{ start: message.fieldStart, end: message.start, bytes: header }, ...inside];
}

function grouped<Key, Item>(items: Iterable<Item>, keyOfItem: (item: Item) => Key): [Key, Item[]][] {
  const groups = new Map<Key, Item[]>();
  for (const item of items) {
    const group = groups.get(keyOfItem(item));
    if (group) group.push(item);
    else groups.set(keyOfItem(item), [item]);
  }
  return [...groups];
}

export function amendProtobuf(bytes: Buffer, amendments: ReadonlyMap<ProtobufSpan, Amendment>): Buffer {
  const edits = grouped(amendments, ([span]) => span.resource).flatMap(([resource, inResource]) => {
    const inside = grouped(inResource, ([span]) => span.scope).flatMap(([scope, inScope]) =>
      resized(
        scope,
        FIELD.resourceSpans.scopeSpans,
        inScope.flatMap(([span, amendment]) => resized(span, FIELD.scopeSpans.span, spanEdits(span, amendment))),
      ),
    );
    const findingSpans = inResource.flatMap(([, amendment]) => amendment.findingSpans);
    if (findingSpans.length) inside.push({ start: resource.end, end: resource.end, bytes: findingScope(findingSpans) });
    return resized(resource, FIELD.request.resourceSpans, inside);
  });
  return applyEdits(bytes, edits);
}

/** A request that holds only finding spans. */
export function findingsAsProtobuf(findings: readonly TimedFinding[]): Buffer {
  const resources = findings.map((timed) => {
    const name = attributeFields(FIELD.resource.attribute, { 'service.name': timed.finding.service });
    return bytesField(
      FIELD.request.resourceSpans,
      bytesField(FIELD.resourceSpans.resource, ...name),
      findingScope([timed]),
    );
  });
  return Buffer.concat(resources);
}
