// Reads the JSON that Jaeger's UI downloads, in which OpenTelemetry's fields have become tags.
import { isObject, type JsonObject, numberOf, objectsIn, textOf } from './json-values.js';
import { AUDIT_PREFIX, checkedSpan, marksOfName, SPAN_KIND, type SpanEntry, serviceNameOf } from './spans.js';

export function isJaegerTrace(value: unknown): value is JsonObject & { traceID: unknown } {
  return isObject(value) && 'traceID' in value && Array.isArray(value.spans);
}

/** Jaeger leaves out leading zeros. */
function idOf(value: unknown, length: number): string {
  return /^[\da-f]+$/i.test(textOf(value) ?? '') ? String(value).toLowerCase().padStart(length, '0') : '';
}

/** A list is stored as its JSON text. */
function tagValue(value: unknown): unknown {
  if (typeof value !== 'string' || !/^\[.*\]$/s.test(value)) return value;
  try {
    const list = JSON.parse(value) as unknown[];
    return list.every((element) => typeof element !== 'object') ? list : value;
  } catch {
    return value;
  }
}

function readTags(tags: unknown, place: () => string): Record<string, unknown> {
  return Object.fromEntries(objectsIn(tags, place).map(({ key, value }) => [textOf(key), tagValue(value)]));
}

function entryOf(span: JsonObject, processes: unknown, place: () => string): SpanEntry {
  const tags = readTags(span.tags, () => `${place()}.tags`);
  const kind = Object.entries(SPAN_KIND).find(([name]) => name === tags['span.kind'])?.[1] ?? SPAN_KIND.internal;
  return {
    kind,
    marks: Object.keys(tags).reduce((marks, name) => marks | marksOfName(name), 0),
    mentionsAudit: Object.keys(tags).some((key) => key.startsWith(AUDIT_PREFIX)),
    decode() {
      const process = span.process ?? (isObject(processes) ? processes[textOf(span.processID) ?? ''] : undefined);
      const references = objectsIn(span.references, () => `${place()}.references`);
      const parent = references.find(({ refType }) => refType === 'CHILD_OF')?.spanID ?? span.parentSpanID;
      const startMicroseconds = numberOf(span.startTime);
      return checkedSpan(
        {
          traceId: idOf(span.traceID, 32),
          spanId: idOf(span.spanID, 16),
          parentSpanId: idOf(parent, 16),
          name: textOf(span.operationName) ?? '',
          service: serviceNameOf(isObject(process) && process.serviceName),
          start: startMicroseconds / 1000,
          end: (startMicroseconds + numberOf(span.duration ?? 0)) / 1000,
          attributes: tags,
          events: objectsIn(span.logs, () => `${place()}.logs`).map(({ fields }) => {
            const attributes = readTags(fields, () => `${place()}.logs`);
            return { name: textOf(attributes.event ?? attributes.message) ?? '', attributes };
          }),
          isError: tags.error === true || tags.error === 'true' || tags['otel.status_code'] === 'ERROR',
          statusMessage: textOf(tags['otel.status_description']),
        },
        place,
      );
    },
  };
}

export function jaegerSpans(trace: JsonObject): SpanEntry[] {
  const place = `trace ${idOf(trace.traceID, 32).slice(0, 32)}, spans`;
  return objectsIn(trace.spans, () => place).map((span, at) => entryOf(span, trace.processes, () => `${place}[${at}]`));
}
