// Reads a parsed OTLP/JSON request, in the standard spelling and in those that protobuf libraries write.
import { isObject, type JsonObject, numberOf, objectsIn, textOf } from './json-values.js';
import {
  type BatchSpan,
  checkedSpan,
  type DecodedSpan,
  MARK,
  marksOfName,
  mayBeLocalRoot,
  nanosecondsToMs,
  SPAN_KIND,
  STATUS_ERROR,
  serviceNameOf,
} from './spans.js';

/** `batches` is Tempo's name. */
export const RESOURCE_LIST_NAMES = ['resourceSpans', 'resource_spans', 'batches'];
const SCOPE_LIST_NAMES = ['scopeSpans', 'scope_spans', 'instrumentationLibrarySpans'];

/** The member names and list indexes that lead from the request to a value. */
export type JsonPath = readonly (string | number)[];

function describePath(path: JsonPath): string {
  return path.map((step, at) => (typeof step === 'number' ? `[${step}]` : `${at ? '.' : ''}${step}`)).join('');
}

/** Hex in either case, or base64 as protobuf's own JSON mapping writes it. Anything else comes back unusable. */
function idOf(value: unknown, bytes: number): string {
  const text = textOf(value) ?? '';
  if (text.length === bytes * 2) return /^[\da-f]+$/i.test(text) ? text.toLowerCase() : '';
  return /^[\w+/-]+={0,2}$/.test(text) && text.length < bytes * 2 - 3
    ? Buffer.from(text, 'base64').toString('hex')
    : '';
}

function kindOf(value: unknown): number {
  if (typeof value !== 'string') return typeof value === 'number' ? value : 0;
  const name = value.toLowerCase().replace('span_kind_', '');
  return Object.hasOwn(SPAN_KIND, name) ? SPAN_KIND[name as keyof typeof SPAN_KIND] : Number(value) || 0;
}

function readValue(value: unknown, inArray: boolean): unknown {
  if (!isObject(value)) return undefined;
  const plain = value.stringValue ?? value.string_value ?? value.boolValue ?? value.bool_value;
  if (plain !== undefined) return typeof plain === 'object' ? undefined : plain;
  const number = value.intValue ?? value.int_value ?? value.doubleValue ?? value.double_value;
  if (number !== undefined) return numberOf(number);
  const array = value.arrayValue ?? value.array_value;
  if (inArray || !isObject(array)) return undefined;
  return Array.isArray(array.values) ? array.values.map((element) => readValue(element, true)) : [];
}

function readAttributes(holder: unknown, place: () => string): Record<string, unknown> {
  const attributes: Record<string, unknown> = {};
  for (const { key, value } of objectsIn(
    isObject(holder) ? holder.attributes : undefined,
    () => `${place()}.attributes`,
  )) {
    if (typeof key === 'string' && key !== '__proto__') attributes[key] = readValue(value, false);
  }
  return attributes;
}

function marksIn({ attributes }: JsonObject): number {
  let marks = 0;
  if (Array.isArray(attributes))
    for (const each of attributes) if (isObject(each)) marks |= marksOfName(textOf(each.key) ?? '');
  return marks;
}

const mentionsAudit = (holder: JsonObject) => (marksIn(holder) & MARK.audit) !== 0;

export class JsonSpan implements BatchSpan {
  readonly kind: number;
  readonly marks: number;
  readonly mentionsAudit: boolean;
  readonly value: JsonObject;
  readonly #service: string;
  readonly #scopePath: JsonPath;
  readonly #index: number;

  constructor(value: JsonObject, service: string, scopePath: JsonPath, index: number) {
    this.kind = kindOf(value.kind);
    const { events } = value;
    this.marks = marksIn(value);
    this.mentionsAudit =
      (this.marks & MARK.audit) !== 0 || (Array.isArray(events) && events.filter(isObject).some(mentionsAudit));
    this.value = value;
    this.#service = service;
    this.#scopePath = scopePath;
    this.#index = index;
  }

  get mayBeLocalRoot(): boolean {
    return mayBeLocalRoot(this.kind, Boolean(this.value.parentSpanId ?? this.value.parent_span_id));
  }

  traceId(): string {
    return idOf(this.value.traceId ?? this.value.trace_id, 16);
  }

  get path(): JsonPath {
    return [...this.#scopePath, 'spans', this.#index];
  }

  decode(): DecodedSpan {
    const span = this.value;
    const place = () => describePath(this.path);
    const status = isObject(span.status) ? span.status : {};
    const decoded: DecodedSpan = {
      traceId: this.traceId(),
      spanId: idOf(span.spanId ?? span.span_id, 8),
      parentSpanId: idOf(span.parentSpanId ?? span.parent_span_id, 8),
      name: textOf(span.name) ?? '',
      service: this.#service,
      start: nanosecondsToMs(numberOf(span.startTimeUnixNano ?? span.start_time_unix_nano)),
      end: nanosecondsToMs(numberOf(span.endTimeUnixNano ?? span.end_time_unix_nano ?? 0)),
      attributes: readAttributes(span, place),
      events: objectsIn(span.events, () => `${place()}.events`).map((event, at) => ({
        name: textOf(event.name) ?? '',
        attributes: readAttributes(event, () => `${place()}.events[${at}]`),
      })),
      isError: numberOf(status.code) === STATUS_ERROR || /^(status_code_)?error$/i.test(textOf(status.code) ?? ''),
      statusMessage: textOf(status.message),
    };
    return checkedSpan(decoded, place);
  }
}

function listIn(holder: JsonObject, names: string[], path: JsonPath): [JsonObject, JsonPath][] {
  const name = names.find((candidate) => candidate in holder);
  if (!name) return [];
  return objectsIn(holder[name], () => describePath([...path, name])).map((each, at) => [each, [...path, name, at]]);
}

/** @throws MalformedError when the request does not have OTLP's shape. */
export function jsonSpans(request: JsonObject): JsonSpan[] {
  const spans: JsonSpan[] = [];
  for (const [resource, resourcePath] of listIn(request, RESOURCE_LIST_NAMES, [])) {
    const attributes = readAttributes(resource.resource, () => `${describePath(resourcePath)}.resource`);
    const service = serviceNameOf(attributes['service.name']);
    for (const [scope, scopePath] of listIn(resource, SCOPE_LIST_NAMES, resourcePath)) {
      const values = objectsIn(scope.spans, () => `${describePath(scopePath)}.spans`);
      for (const [index, value] of values.entries()) spans.push(new JsonSpan(value, service, scopePath, index));
    }
  }
  return spans;
}
