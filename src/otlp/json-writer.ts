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
  type TimedFinding,
} from './amendment.js';
import type { JsonPath, JsonSpan } from './json-reader.js';
import type { JsonText, Range } from './json-text.js';
import { isObject } from './json-values.js';
import { utf8 } from './wire.js';

function keyValues(attributes: PlainAttributes) {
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

function edit({ start, end }: Range, text: string): Edit {
  return { start, end, bytes: utf8(text) };
}

class JsonSplicer {
  readonly edits: Edit[] = [];
  readonly #text: JsonText;
  readonly #root: Range;
  readonly #children = new Map<number, Map<string | number, Range>>();

  constructor(text: JsonText, root: Range) {
    this.#text = text;
    this.#root = root;
  }

  amend(span: JsonSpan, { attributes, events, findingSpans }: Amendment): void {
    const { path } = span;
    const members = this.#childrenOf(this.#at(path));
    const listed = Array.isArray(span.value.attributes) ? (span.value.attributes as unknown[]) : [];
    const added: string[] = [];
    for (const keyValue of keyValues(attributes)) {
      const index = span.mentionsAudit ? listed.findIndex((each) => isObject(each) && each.key === keyValue.key) : -1;
      if (index >= 0) this.edits.push(edit(this.#at([...path, 'attributes', index]), JSON.stringify(keyValue)));
      else added.push(JSON.stringify(keyValue));
    }
    this.#append(path, 'attributes', added);

    // The end time is copied as text, to keep all its digits.
    const endTime = members.get('endTimeUnixNano') ?? members.get('end_time_unix_nano');
    const time = endTime ? this.#text.text(endTime) : '0';
    const eventTexts = events.map(
      ({ finding }) =>
        `{"timeUnixNano":${time},"name":"${FINDING_NAME}","attributes":${JSON.stringify(keyValues(findingAttributes(finding)))}}`,
    );
    this.#append(path, 'events', eventTexts);
    if (findingSpans.length)
      this.#append(path.slice(0, 2), String(path[2]), [JSON.stringify(findingScope(findingSpans))]);
  }

  /** Adds elements to a list in an object that has members, making the list if it is missing or null. */
  #append(holderPath: JsonPath, name: string, elements: string[]): void {
    if (!elements.length) return;
    const holder = this.#at(holderPath);
    const list = this.#childrenOf(holder).get(name);
    const beforeClose = ({ end }: Range) => ({ start: end - 1, end: end - 1 });
    if (!list) this.edits.push(edit(beforeClose(holder), `,"${name}":[${elements}]`));
    else if (this.#text.isArray(list) && this.#childrenOf(list).size)
      this.edits.push(edit(beforeClose(list), `,${elements}`));
    else this.edits.push(edit(list, `[${elements}]`));
  }

  #at(path: JsonPath): Range {
    return path.reduce((container, step) => this.#childrenOf(container).get(step) as Range, this.#root);
  }

  #childrenOf(container: Range): Map<string | number, Range> {
    const children = this.#children.get(container.start) ?? this.#text.children(container);
    this.#children.set(container.start, children);
    return children;
  }
}

export function amendJson(
  bytes: Buffer,
  text: JsonText,
  root: Range,
  amendments: ReadonlyMap<JsonSpan, Amendment>,
): Buffer {
  const splicer = new JsonSplicer(text, root);
  for (const [span, amendment] of amendments) splicer.amend(span, amendment);
  return applyEdits(bytes, splicer.edits);
}

/** A request that holds only finding spans. */
export function findingsAsJson(findings: readonly TimedFinding[]): Buffer {
  const resourceSpans = findings.map((timed) => ({
    resource: { attributes: keyValues({ 'service.name': timed.finding.service }) },
    scopeSpans: [findingScope([timed])],
  }));
  return Buffer.from(JSON.stringify({ resourceSpans }));
}
