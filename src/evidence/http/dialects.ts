// Exported spans also come from tracers that keep conventions of their own: Zipkin's Brave, Micrometer, Envoy.

import { ATTRIBUTE } from '../../model/attribute-names.js';
import { type Attributes, type SpanView, ZIPKIN_SCOPE } from '../../model/span-view.js';
import { attributeText, methodOf, OTHER_TARGETS, peerOf, statusOf, urlOf } from './conventions.js';

/**
 * Set here, and never exported: the upstream of a request whose method, path or end is missing. Such a request is
 * counted, but a resend of it cannot be told from another request.
 */
export const COUNTED_UNDER = 'retry-audit counted under';

const HTTP_SIGNS = [
  'url.full',
  'http.url',
  'http.target',
  'http.response.status_code',
  'http.status_code',
  ...OTHER_TARGETS,
];
const OTHER_PROTOCOLS = /^(db|rpc|messaging|gen_ai|mcp|aws)\./;
const METHOD_IN_NAME = /^(?:http[ :]?)?(GET|HEAD|POST|PUT|PATCH|DELETE|OPTIONS)(?: |$)/i;

/** Micrometer, and so Spring Boot, names its tags as it does those of its metrics. */
function fromMicrometer(attributes: Attributes): Attributes | undefined {
  const { method, status, outcome, exception, uri } = attributes;
  if (method === undefined || uri === undefined || (status ?? outcome) === undefined) return undefined;
  const host = attributes['client.name'];
  return {
    'http.method': method,
    'http.status_code': status,
    ...(host !== 'none' && { 'peer.hostname': host }),
    ...(exception !== undefined && !/^none$/i.test(String(exception)) && { 'error.type': exception }),
    ...attributes,
  };
}

function hasHttpTag(attributes: Attributes): boolean {
  return Object.keys(attributes).some((key) => key.startsWith('http.'));
}

/** `undefined` when the span is not about an HTTP request. */
function withMethod({ attributes, name = '' }: SpanView): Attributes | undefined {
  if (methodOf(attributes)) return attributes;
  if (Object.keys(attributes).some((key) => OTHER_PROTOCOLS.test(key))) return undefined;
  const named = METHOD_IN_NAME.exec(name)?.[1];
  const isHttp =
    attributeText(attributes, ...HTTP_SIGNS) !== undefined || (named !== undefined && hasHttpTag(attributes));
  return fromMicrometer(attributes) ?? (isHttp ? { ...attributes, 'http.method': named ?? '_OTHER' } : undefined);
}

/** The attributes of a client span, with what they imply spelled out as OpenTelemetry would have it. */
export function inConventions(span: SpanView): Attributes {
  const attributes = span.attributes[ATTRIBUTE.evidence] === undefined ? withMethod(span) : undefined;
  if (!attributes) return span.attributes;
  const url = urlOf(attributes);
  const isZipkin = span.scope === ZIPKIN_SCOPE || attributes['http.path'] !== undefined;
  const isSilent = isZipkin && !span.isError && statusOf(attributes) === undefined && !attributes['error.type'];
  const neverEnded = isSilent && span.end === span.start;
  const isOpaque = !url || neverEnded || (attributes !== span.attributes && methodOf(attributes) === '_OTHER');
  if (!isSilent && !isOpaque) return attributes;
  return {
    ...attributes,
    // Zipkin's tracers record a status only when it is not a success.
    ...(isSilent && !neverEnded && { 'http.response.status_code': 200 }),
    ...(isOpaque && { [COUNTED_UNDER]: url?.upstream ?? peerOf(attributes) }),
  };
}
