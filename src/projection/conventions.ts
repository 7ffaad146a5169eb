// Reads the attributes of an HTTP client span, in the stable and the old semantic conventions.
import type { Attributes, HeaderMap, SpanView } from '../model/span-view.js';
import { addHeader } from './headers.js';
import { awsOperation, graphqlOperation, type NamedOperation, rpcOperation } from './named-operation.js';
import { type ParsedUrl, parseTarget, parseUrl, upstreamOf } from './url.js';

const MAX_ERROR_TEXT = 600;

export function attributeText(attributes: Attributes | undefined, ...names: string[]): string | undefined {
  for (const name of names) {
    const value = attributes?.[name];
    if ((typeof value === 'string' && value) || typeof value === 'number') return String(value);
  }
  return undefined;
}

export function wholeNumber(value: string | undefined): number | undefined {
  return value !== undefined && /^\d{1,15}$/.test(value) ? Number(value) : undefined;
}

/** `undefined` when the span is not about HTTP. */
export function methodOf(attributes: Attributes): string | undefined {
  const stated = attributeText(attributes, 'http.request.method', 'http.method');
  const method = stated === '_OTHER' ? (attributeText(attributes, 'http.request.method_original') ?? stated) : stated;
  if (method === undefined) return undefined;
  return /^[a-z-]{1,20}$/i.test(method) ? method.toUpperCase() : '_OTHER';
}

export function statusOf(attributes: Attributes): number | undefined {
  const status = wholeNumber(attributeText(attributes, 'http.response.status_code', 'http.status_code'));
  return status !== undefined && status >= 100 && status <= 999 ? status : undefined;
}

/** `undefined` when the span names no path, so that its requests cannot be told apart. */
export function urlOf(attributes: Attributes): ParsedUrl | undefined {
  const full = attributeText(attributes, 'url.full', 'http.url');
  const parsed = full === undefined ? undefined : parseUrl(full);
  if (parsed) return parsed;

  const query = attributeText(attributes, 'url.query')?.replace(/^\?/, '');
  const path = attributeText(attributes, 'url.path');
  const target = attributeText(attributes, 'http.target') ?? (path && query ? `${path}?${query}` : path) ?? full;
  return target === undefined ? undefined : parseTarget(peerOf(attributes), target);
}

export function peerOf(attributes: Attributes): string {
  const scheme = attributeText(attributes, 'url.scheme', 'http.scheme');
  const host = attributeText(attributes, 'server.address', 'net.peer.name');
  if (host) return upstreamOf(host, attributeText(attributes, 'server.port', 'net.peer.port'), scheme);
  const authority = attributeText(attributes, 'http.host') ?? 'unknown';
  return parseUrl(`${scheme ?? 'https'}://${authority}`)?.upstream ?? upstreamOf('unknown', undefined, scheme);
}

export function headersOf(attributes: Attributes, side: 'request' | 'response'): HeaderMap {
  const prefix = `http.${side}.header.`;
  const headers = new Map<string, string>();
  for (const name in attributes) {
    if (!name.startsWith(prefix)) continue;
    const header = name.slice(prefix.length).replaceAll('_', '-').toLowerCase();
    // An instrumentation that is moving between conventions records both spellings.
    if (!headers.has(header)) addHeader(headers, header, attributes[name]);
  }
  const userAgent = side === 'request' && attributeText(attributes, 'user_agent.original', 'http.user_agent');
  if (userAgent) headers.set('user-agent', userAgent);
  return headers;
}

export function requestSizeOf(attributes: Attributes, headers: HeaderMap): number | undefined {
  const stated = attributeText(attributes, 'http.request.body.size', 'http.request_content_length');
  return wholeNumber(headers.get('content-length') ?? stated);
}

export function resendCountOf(attributes: Attributes): number | undefined {
  return wholeNumber(attributeText(attributes, 'http.request.resend_count', 'http.resend_count'));
}

export function operationOf(attributes: Attributes): NamedOperation | undefined {
  const method = attributeText(attributes, 'rpc.method');
  const system = attributeText(attributes, 'rpc.system', 'rpc.system.name');
  if (method && system === 'aws-api') return awsOperation(method);
  if (method) return rpcOperation(method, undefined);
  const type = attributeText(attributes, 'graphql.operation.type');
  return type
    ? graphqlOperation(`${type} ${attributeText(attributes, 'graphql.operation.name') ?? ''}`, undefined)
    : undefined;
}

/** A database client's own span, which borrows HTTP attributes but records no HTTP answer. */
export function isDatabaseSpan(attributes: Attributes): boolean {
  return attributeText(attributes, 'db.system', 'db.system.name') !== undefined && statusOf(attributes) === undefined;
}

/** Everything that the span says about its error. */
export function errorTextOf({ attributes, events, statusMessage, isError }: SpanView): string {
  if (!isError && !events.length && attributes['error.type'] === undefined) return '';
  const exception = events.findLast((event) => event.name === 'exception')?.attributes;
  const parts = [
    attributeText(attributes, 'error.type', 'http.error_name'),
    attributeText(exception, 'exception.type'),
    attributeText(exception, 'exception.message') ?? statusMessage,
  ];
  const joined = parts.flatMap((part) => part?.slice(0, MAX_ERROR_TEXT) || []).join(' ');
  return joined || (isError ? 'error' : '');
}
