import { EMPTY_PAYLOAD, type Hash, type Outcome, type RequestFacts } from '../model/attempt.js';
import type { HeaderMap } from '../model/span-view.js';
import { credentialsIn } from './credentials.js';
import { effectOfEndpoint } from './effect.js';
import type { Hasher } from './hasher.js';
import { type FoundKey, headerKey, resolveKey, strongerKey } from './keys.js';
import { awsOperation, type NamedOperation, rpcOperation } from './named-operation.js';
import { readParameters } from './parameters.js';
import {
  CLIENTS,
  COUNTER_HEADERS,
  ENDPOINT_QUIRKS,
  type EndpointQuirk,
  INVOCATION_HEADERS,
  MULTIPLEXED_PATH,
  PAYLOAD_HEADERS,
} from './providers.js';
import type { RoutePolicy } from './route-policy.js';
import { templateOf } from './route-template.js';
import type { BodyDigest } from './small-body.js';
import type { ParsedUrl } from './url.js';

export interface ObservedRequest {
  method: string;
  url: ParsedUrl;
  headers: HeaderMap;
  /** `headers` is everything that was sent, so what is missing from it was absent. */
  headersComplete: boolean;
  body: BodyDigest | undefined;
  size: number | undefined;
  /** What the span itself says. */
  operation?: NamedOperation | undefined;
  resendCount?: number | undefined;
}

export interface DescribedRequest {
  facts: RequestFacts;
  /** Statuses that mean something else at this provider. */
  outcomes: Readonly<Record<string, Outcome>> | undefined;
}

const BODILESS_METHODS = new Set(['GET', 'HEAD', 'OPTIONS', 'DELETE']);

function operationInHeaders(headers: HeaderMap): NamedOperation | undefined {
  const target = headers.get('x-amz-target');
  if (target) return awsOperation(target);
  const method = headers.get('mcp-method');
  return method ? rpcOperation(method, headers.get('mcp-name')) : undefined;
}

function readSdkHeaders(headers: HeaderMap, hasher: Hasher) {
  let invocation: Hash | undefined;
  let resendCount: number | undefined;
  let qualifiers = '';
  for (const [name, value] of headers) {
    if (INVOCATION_HEADERS.has(name)) invocation = hasher.hash('invocation', value);
    if (PAYLOAD_HEADERS.has(name)) qualifiers += `\n${name}:${value}`;
    const first = COUNTER_HEADERS.get(name);
    const count = first === undefined ? undefined : /(?:^|attempt=)(\d{1,6})\b/.exec(value)?.[1];
    if (count) resendCount = Math.max(0, Number(count) - (first ?? 0));
  }
  return { invocation, resendCount, qualifiers };
}

function quirksOf({ url, headers }: ObservedRequest, name = '') {
  return ENDPOINT_QUIRKS.find(
    ({ host, header, path, operation }) =>
      (!host || host.test(url.upstream)) &&
      (!header || headers.has(header)) &&
      (!path || path.test(url.path)) &&
      (!operation || operation.test(name)),
  );
}

function withQuirks(key: FoundKey | undefined, quirks: EndpointQuirk | undefined): FoundKey | undefined {
  if (!key || !quirks) return key;
  return { ...key, protects: quirks.keyProtects ?? key.protects, lifetimeMs: quirks.keyLifetimeMs ?? key.lifetimeMs };
}

/** Reduces a request to facts in which nothing private is readable. */
export function describeRequest(request: ObservedRequest, policy: RoutePolicy, hasher: Hasher): DescribedRequest {
  const { method, url, headers, headersComplete, body, size } = request;
  const { route, resource } = templateOf(url.path, hasher, policy.maskedPositions);
  const parameters = url.query ? readParameters(url.query, policy.key?.query, hasher) : undefined;
  const sdk = readSdkHeaders(headers, hasher);
  const queryText = (parameters?.canonical ?? '') + sdk.qualifiers;
  const query = queryText && hasher.hash('query', queryText);
  const userAgent = headers.get('user-agent');
  const client = userAgent ? CLIENTS.find((known) => known.userAgent.test(userAgent))?.id : undefined;

  const operation = operationInHeaders(headers) ?? body?.operation ?? request.operation;
  const quirks = quirksOf(request, operation?.name);
  let effect = effectOfEndpoint(method, url.upstream, url.path, headers, client);
  if (method === 'POST' && operation?.effect) effect = operation.effect;
  if (effect === 'write' && body?.deduplicated) effect = 'deduplicated';
  const multiplexed = operation !== undefined || (!body && MULTIPLEXED_PATH.test(url.path));

  const knownEmpty = size === 0 || (size === undefined && BODILESS_METHODS.has(method));
  const payload = body?.payload ?? (knownEmpty ? EMPTY_PAYLOAD : undefined);
  const outsideBody = strongerKey(headerKey(headers, policy.key?.header, hasher), parameters?.key);
  const found = withQuirks(strongerKey(outsideBody, body?.key ?? undefined), quirks);
  const endpoint = `${method} ${resource} ${operation?.name}`;
  const seenAbsent = headersComplete && body?.key === null;

  const credentials = credentialsIn(headers) + (parameters?.credentials ?? '') + url.userInfo;
  const nobody = headersComplete ? '' : undefined;
  return {
    outcomes: quirks?.outcomes,
    facts: {
      method,
      upstream: url.upstream,
      route,
      resource,
      query,
      name: operation?.name,
      effect,
      effectGuessed: effect === 'write' && multiplexed && !operation?.effect,
      payload,
      size,
      key: found ? resolveKey(found, endpoint, `${query} ${payload}`, hasher) : seenAbsent ? null : undefined,
      caller: credentials ? hasher.hash('caller', credentials) : nobody,
      invocation: sdk.invocation,
      resendCount: sdk.resendCount ?? request.resendCount,
      client,
    },
  };
}
