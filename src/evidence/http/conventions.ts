// Reads the attributes of an HTTP client span, in the stable and the old semantic conventions.

import { addHeader, NO_HEADERS } from '../../model/headers.js';
import { Memo } from '../../model/memo.js';
import type { Attributes, HeaderMap, SpanView } from '../../model/span-view.js';
import { awsOperation, graphqlOperation, type NamedOperation, rpcOperation } from '../payload/named-operation.js';
import { type ParsedUrl, parseTarget, parseUrl, splitAuthority, upstreamNamed, upstreamOf } from './url.js';

const MAX_ERROR_TEXT = 600;

/** Where Zipkin's tracers, OpenCensus, Finagle and Yelp's clients put the path. */
export const OTHER_TARGETS = ['http.path', 'http.uri', 'http.uri.client'];
const HOSTS = ['server.address', 'net.peer.name', 'http.host'];
/** Names come before addresses, which change from one instance of a service to the next. */
const OTHER_PEERS = [
  'peer.hostname',
  'peer.host',
  'net.sock.peer.name',
  'peer.service',
  'network.peer.address',
  'net.sock.peer.addr',
  'net.peer.ip',
  'peer.address',
  'peer.ipv4',
  'peer.ipv6',
];
const PORTS = ['server.port', 'net.peer.port', 'peer.port', 'network.peer.port', 'net.sock.peer.port'];

interface CapturedHeader {
  isRequest: boolean;
  name: string;
}
const capturedHeaders = new Memo<CapturedHeader | null>(2000);

function asText(value: unknown): string | undefined {
  if (typeof value === 'string') return value || undefined;
  return typeof value === 'number' ? String(value) : undefined;
}

/** The first of these that has a value. What is read of every span is spelled out instead, which is far quicker. */
export function attributeText(attributes: Attributes | undefined, ...names: string[]): string | undefined {
  for (const name of names) {
    const text = asText(attributes?.[name]);
    if (text !== undefined) return text;
  }
  return undefined;
}

export function wholeNumber(value: string | undefined): number | undefined {
  return value !== undefined && /^\d{1,15}$/.test(value) ? Number(value) : undefined;
}

/** `undefined` when the span is not about HTTP. */
export function methodOf(attributes: Attributes): string | undefined {
  const stated = asText(attributes['http.request.method'] ?? attributes['http.method']);
  if (stated === 'GET' || stated === 'POST') return stated;
  const method = stated === '_OTHER' ? (attributeText(attributes, 'http.request.method_original') ?? stated) : stated;
  if (method === undefined) return undefined;
  return /^[a-z-]{1,20}$/i.test(method) ? method.toUpperCase() : '_OTHER';
}

export function statusOf(attributes: Attributes): number | undefined {
  const stated = attributes['http.response.status_code'] ?? attributes['http.status_code'];
  const status = Number.isInteger(stated) ? (stated as number) : wholeNumber(asText(stated));
  return status !== undefined && status >= 100 && status <= 999 ? status : undefined;
}

/** `undefined` when the span names no path, so that its requests cannot be told apart. */
export function urlOf(attributes: Attributes): ParsedUrl | undefined {
  const full = asText(attributes['url.full'] ?? attributes['http.url']);
  const parsed = full === undefined ? undefined : parseUrl(full);
  if (parsed) return parsed;

  const query = attributeText(attributes, 'url.query')?.replace(/^\?/, '');
  const path = attributeText(attributes, 'url.path');
  const target =
    attributeText(attributes, 'http.target') ??
    (path && query ? `${path}?${query}` : path) ??
    ((full && (splitAuthority(full)?.target ?? full)) || attributeText(attributes, ...OTHER_TARGETS));
  return target === undefined ? undefined : (parseUrl(target) ?? parseTarget(peerOf(attributes), target));
}

/** Host and port. A peer that is named outside OpenTelemetry's conventions has a port only if the span gives one. */
export function peerOf(attributes: Attributes): string {
  const scheme = attributeText(attributes, 'url.scheme', 'http.scheme');
  const port = attributeText(attributes, ...PORTS);
  const inUrl = splitAuthority(attributeText(attributes, 'url.full', 'http.url') ?? '')?.authority;
  const addresses = [...HOSTS.map((name) => attributes[name]), inUrl, ...OTHER_PEERS.map((name) => attributes[name])];
  for (const [at, address] of addresses.entries()) {
    const isPortImplied = at <= HOSTS.length || scheme !== undefined;
    const upstream = typeof address === 'string' && upstreamNamed(address, port, isPortImplied && (scheme ?? 'https'));
    if (upstream) return upstream;
  }
  return upstreamOf('unknown', undefined, scheme);
}

/** `null` for an attribute that is no captured header. */
function headerIn(attribute: string): CapturedHeader | null {
  const known = capturedHeaders.get(attribute);
  if (known !== undefined) return known;
  const [, side, name] = /^http\.(request|response)\.header\.(.*)/s.exec(attribute) ?? [];
  return capturedHeaders.set(
    attribute,
    name ? { isRequest: side === 'request', name: name.replaceAll('_', '-').toLowerCase() } : null,
  );
}

function isByteOfText(value: unknown): boolean {
  return Number.isInteger(value) && (value as number) >= 0x20 && (value as number) <= 0xff;
}

/** Python records a header that botocore holds as bytes as a list of their numbers. One number is just a number. */
function headerValue(value: unknown): unknown {
  const isBytes = Array.isArray(value) && value.length > 1 && value.every(isByteOfText);
  return isBytes ? Buffer.from(value).toString() : value;
}

export function headersOf(attributes: Attributes): { request: HeaderMap; response: HeaderMap } {
  const request = new Map<string, string>();
  let response: Map<string, string> | undefined;
  for (const attribute in attributes) {
    const header = headerIn(attribute);
    if (!header) continue;
    if (!header.isRequest) response ??= new Map();
    const headers = header.isRequest ? request : response;
    // An instrumentation that is moving between conventions records both spellings.
    if (headers && !headers.has(header.name)) addHeader(headers, header.name, headerValue(attributes[attribute]));
  }
  const userAgent = asText(attributes['user_agent.original'] ?? attributes['http.user_agent']);
  if (userAgent) request.set('user-agent', userAgent);
  return { request, response: response ?? NO_HEADERS };
}

export function requestSizeOf(attributes: Attributes, headers: HeaderMap): number | undefined {
  const stated = asText(attributes['http.request.body.size'] ?? attributes['http.request_content_length']);
  return wholeNumber(headers.get('content-length') ?? stated);
}

export function resendCountOf(attributes: Attributes): number | undefined {
  return wholeNumber(asText(attributes['http.request.resend_count'] ?? attributes['http.resend_count']));
}

export function operationOf(attributes: Attributes): NamedOperation | undefined {
  const method = asText(attributes['rpc.method']);
  const system = method && attributeText(attributes, 'rpc.system', 'rpc.system.name');
  if (method && system === 'aws-api') return awsOperation(method);
  if (method) return rpcOperation(method, undefined);
  const type = asText(attributes['graphql.operation.type']);
  return type
    ? graphqlOperation(`${type} ${attributeText(attributes, 'graphql.operation.name') ?? ''}`, undefined)
    : undefined;
}

/** A database client's own span, which borrows HTTP attributes but records no HTTP answer. */
export function isDatabaseSpan(attributes: Attributes): boolean {
  return (
    asText(attributes['db.system'] ?? attributes['db.system.name']) !== undefined && statusOf(attributes) === undefined
  );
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
