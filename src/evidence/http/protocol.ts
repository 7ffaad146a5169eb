import { isWrite, OPAQUE_ROUTE, type RequestFacts } from '../../model/attempt.js';
import { SPAN_KIND, type SpanView } from '../../model/span-view.js';
import type { StampedEvidence } from '../../model/stamp.js';
import type { Projector } from '../projector.js';
import type { CallReader, Protocol } from '../protocol.js';
import * as conventions from './conventions.js';
import { COUNTED_UNDER } from './dialects.js';
import { hookEvidenceOf } from './hook-attributes.js';
import { describeRequest } from './request.js';
import { describeResponse, type ObservedResponse } from './response.js';
import { parseTarget } from './url.js';

const WRITE_METHODS = ['POST', 'PATCH'];

/** A request that equals no other, so that only the rules about its upstream's limits apply to it. */
function withoutIdentity(facts: RequestFacts, unique: string): RequestFacts {
  const unseen = { key: undefined, invocation: undefined, resendCount: undefined, core: undefined };
  return { ...facts, ...unseen, route: OPAQUE_ROUTE, resource: OPAQUE_ROUTE, query: unique, effect: 'harmless' };
}

function describe(span: SpanView, { hasher, policies }: Projector, isOpen: boolean): StampedEvidence | undefined {
  const { attributes } = span;
  const method = conventions.methodOf(attributes);
  const countedUnder = attributes[COUNTED_UNDER];
  const isOpaque = typeof countedUnder === 'string';
  const url = isOpaque ? parseTarget(countedUnder, '/') : conventions.urlOf(attributes);
  if (!method || !url || conventions.isDatabaseSpan(attributes)) return undefined;
  const { request: headers, response: responseHeaders } = conventions.headersOf(attributes);
  const { facts, outcomes } = describeRequest(
    {
      method,
      url,
      headers,
      headersComplete: false,
      body: undefined,
      sentAt: span.start,
      size: conventions.requestSizeOf(attributes, headers),
      operation: conventions.operationOf(attributes),
      resendCount: conventions.resendCountOf(attributes),
      hook: hookEvidenceOf(attributes),
    },
    policies.forUrl(method, url),
    hasher,
  );
  const response: ObservedResponse = {
    status: conventions.statusOf(attributes),
    headers: responseHeaders,
    headersComplete: false,
    receivedAt: span.end,
    open: isOpen,
    sent: undefined,
    cut: undefined,
    errorText: conventions.errorTextOf(span),
    body: undefined,
  };
  return {
    start: span.start,
    end: span.end,
    precise: false,
    secretId: hasher.secretId,
    request: isOpaque ? withoutIdentity(facts, hasher.hash('query', span.spanId)) : facts,
    response: describeResponse(response, outcomes),
  };
}

const calls: CallReader = { id: 'http', methodOf: conventions.methodOf, describe };

/** A client span is an attempt, and the server span of a write is a delivery. */
export const http: Protocol = {
  marks: ['http.request.method', 'http.method'].flatMap((name) => [
    { name, kinds: [SPAN_KIND.client] },
    { name, kinds: [SPAN_KIND.server], values: WRITE_METHODS },
  ]),
  calls,
  factOf(span, kind, projector) {
    if (kind === SPAN_KIND.client) return projector.read(span, calls);
    const isServedWrite = kind === SPAN_KIND.server && WRITE_METHODS.includes(calls.methodOf(span.attributes) ?? '');
    const served = isServedWrite && span.parentSpanId ? projector.read(span, calls) : undefined;
    return served && isWrite(served.request) ? { ...served, kind: 'delivery' } : undefined;
  },
};
