// Splices additions into the text of an OTLP/JSON request.

import { FINDING_NAME } from '../model/attribute-names.js';
import { findingAttributes } from '../model/finding-attributes.js';
import {
  type Amendment,
  applyEdits,
  type Edit,
  findingSpanFields,
  type PlainAttributes,
  SCOPE_NAME,
  type Splicer,
  type TimedFinding,
} from './amendment.js';
import type { MemberName } from './json-names.js';
import type { JsonSpan } from './json-reader.js';
import type { JsonText, Range } from './json-text.js';
import { flattened, utf8 } from './wire.js';

/** Anything but ASCII that stands for itself in a JSON string. */
const NOT_PLAIN = /[^ !#-[\]-~]/;

export function keyValues(attributes: PlainAttributes) {
  return Object.entries(attributes).map(([key, value]) => ({
    key,
    value: typeof value === 'number' ? { intValue: String(value) } : { stringValue: value },
  }));
}

function findingScope(findings: readonly TimedFinding[]) {
  const spans = findings.map(findingSpanFields).map(({ nanoseconds, attributes, ...fields }) => ({
    ...fields,
    startTimeUnixNano: String(nanoseconds),
    endTimeUnixNano: String(nanoseconds),
    attributes: keyValues(attributes),
  }));
  return { scope: { name: SCOPE_NAME }, spans };
}

/** As a byte string. The key is one of this package's own, which need no escape. */
function keyValueText(key: string, value: string | number): string {
  if (typeof value === 'number') return `{"key":"${key}","value":{"intValue":"${value}"}}`;
  const text = NOT_PLAIN.test(value) ? utf8(JSON.stringify(value)) : `"${value}"`;
  return `{"key":"${key}","value":{"stringValue":${text}}}`;
}

function attributesText(attributes: PlainAttributes, leftOut?: ReadonlySet<string>): string {
  let text = '';
  for (const key in attributes)
    if (!leftOut?.has(key)) text += (text && ',') + keyValueText(key, attributes[key] as string | number);
  return text;
}

export class JsonSplicer implements Splicer<JsonSpan> {
  readonly #edits: Edit[] = [];
  readonly #text: JsonText;

  constructor(text: JsonText) {
    this.#text = text;
  }

  amend(span: JsonSpan, { attributes, events, findingSpans }: Amendment): void {
    const listed = span.attributesStart < 0 ? undefined : { start: span.attributesStart, end: span.attributesEnd };
    const replaced = listed && span.mentionsAudit ? this.#replace(listed, attributes) : undefined;
    this.#append(span, 'attributes', listed, attributesText(attributes, replaced));
    if (events.length) {
      // The end time is copied as text, to keep all its digits.
      const endTime = this.#member(span, 'endTimeUnixNano');
      const time = endTime ? this.#text.bytes.toString('latin1', endTime.start, endTime.end) : '0';
      const texts = events.map(
        ({ finding }) =>
          `{"timeUnixNano":${time},"name":"${FINDING_NAME}","attributes":[${attributesText(findingAttributes(finding))}]}`,
      );
      this.#append(span, 'events', this.#member(span, 'events'), texts.join());
    }
    if (findingSpans.length)
      this.#insert(span.resource.scopesEnd - 1, `,${utf8(JSON.stringify(findingScope(findingSpans)))}`);
  }

  finish(): Buffer | undefined {
    return this.#edits.length ? applyEdits(this.#text.bytes, this.#edits) : undefined;
  }

  /** Writes attributes over those of the same name, and returns the names that it met. */
  #replace(list: Range, attributes: PlainAttributes): Set<string> {
    const met = new Set<string>();
    const text = this.#text.moveTo(list.start);
    for (let more = text.firstElement(); more; more = text.nextElement()) {
      const start = text.at;
      let key = '';
      for (let name = text.firstMember(); name; name = text.nextMember()) {
        if (name === 'key') key = text.string() ?? '';
        else text.skip();
      }
      if (!Object.hasOwn(attributes, key)) continue;
      met.add(key);
      this.#edits.push({ start, end: text.at, bytes: keyValueText(key, attributes[key] as string | number) });
    }
    return met;
  }

  /** Adds elements to a list of a span, making the list if it is missing or null. */
  #append(span: JsonSpan, name: string, list: Range | undefined, elements: string): void {
    if (!elements) return;
    if (!list) this.#insert(span.end - 1, `,"${name}":[${elements}]`);
    else if (this.#text.moveTo(list.start).firstElement()) this.#insert(list.end - 1, `,${elements}`);
    else this.#edits.push({ ...list, bytes: flattened(`[${elements}]`) });
  }

  #insert(at: number, bytes: string): void {
    this.#edits.push({ start: at, end: at, bytes: flattened(bytes) });
  }

  /** Of equal names, the last. */
  #member(span: JsonSpan, wanted: MemberName): Range | undefined {
    const text = this.#text.moveTo(span.start);
    let found: Range | undefined;
    for (let name = text.firstMember(); name; name = text.nextMember()) {
      const start = text.at;
      text.skip();
      if (name === wanted) found = { start, end: text.at };
    }
    return found;
  }
}

/** A request that holds only finding spans. */
export function findingsAsJson(findings: readonly TimedFinding[]): Buffer {
  const resourceSpans = findings.map((timed) => ({
    resource: { attributes: keyValues({ 'service.name': timed.finding.service }) },
    scopeSpans: [findingScope([timed])],
  }));
  return Buffer.from(JSON.stringify({ resourceSpans }));
}
