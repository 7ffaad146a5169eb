// Findings as an OTLP logs request.
import { findingEvent } from '../model/finding-attributes.js';
import { findingSpanFields, SCOPE_NAME, type TimedFinding } from './amendment.js';
import type { Encoding } from './export.js';
import { keyValues } from './json-writer.js';
import { FIELD } from './protobuf-fields.js';
import { attributeFields, idField, nanosecondsField } from './protobuf-writer.js';
import { type ByteString, bytesField, utf8, varintField } from './wire.js';

/** The field numbers of opentelemetry/proto/logs/v1. Above the record, they are those of a traces request. */
const RECORD = {
  time: 1,
  severity: 2,
  severityText: 3,
  body: 5,
  attribute: 6,
  traceId: 9,
  spanId: 10,
  observed: 11,
  name: 12,
};

function recordOf(timed: TimedFinding) {
  const { traceId, spanId } = timed.finding;
  const [time, observed] = [findingSpanFields(timed).nanoseconds, BigInt(Date.now()) * 1_000_000n];
  return { ...findingEvent(timed.finding), traceId, spanId, time, observed };
}

const resourceOf = ({ finding }: TimedFinding) => ({ 'service.name': finding.service });

function asJson(timed: TimedFinding) {
  const { time, observed, body, attributes, ...fields } = recordOf(timed);
  const record = {
    ...fields,
    timeUnixNano: String(time),
    observedTimeUnixNano: String(observed),
    body: { stringValue: body },
    attributes: keyValues(attributes),
  };
  return {
    resource: { attributes: keyValues(resourceOf(timed)) },
    scopeLogs: [{ scope: { name: SCOPE_NAME }, logRecords: [record] }],
  };
}

function asProtobuf(timed: TimedFinding): ByteString {
  const record = recordOf(timed);
  const fields = [
    nanosecondsField(RECORD.time, record.time),
    varintField(RECORD.severity, record.severityNumber),
    bytesField(RECORD.severityText, record.severityText),
    bytesField(RECORD.body, bytesField(FIELD.value.string, utf8(record.body))),
    attributeFields(RECORD.attribute, record.attributes),
    idField(RECORD.traceId, record.traceId),
    idField(RECORD.spanId, record.spanId),
    nanosecondsField(RECORD.observed, record.observed),
    bytesField(RECORD.name, record.eventName),
  ];
  const scope = bytesField(FIELD.scopeSpans.scope, bytesField(FIELD.scope.name, SCOPE_NAME));
  return bytesField(
    FIELD.request.resourceSpans,
    bytesField(FIELD.resourceSpans.resource, attributeFields(FIELD.resource.attribute, resourceOf(timed))) +
      bytesField(FIELD.resourceSpans.scopeSpans, scope + bytesField(FIELD.scopeSpans.span, fields.join(''))),
  );
}

export function encodeLogEvents(findings: readonly TimedFinding[], encoding: Encoding): Buffer {
  if (encoding === 'json') return Buffer.from(JSON.stringify({ resourceLogs: findings.map(asJson) }));
  return Buffer.from(findings.map(asProtobuf).join(''), 'latin1');
}
