// What the audit misses of a client or producer span.

import { type Attempt, hidesTransaction, OPAQUE_ROUTE } from '../model/attempt.js';
import type { Gap } from '../model/gaps.js';
import type { SpanView } from '../model/span-view.js';
import * as conventions from './http/conventions.js';
import type { Projector } from './projector.js';
import { readerOf } from './protocols.js';
import { CONNECTION_SPAN, RETRIES_INSIDE_SPAN } from './providers/instrumentations.js';

/** The kind of a span that gave no attempt, unless it has nothing to audit or a route option ignores it. */
export function gapOf(span: SpanView, projector: Projector): Gap | undefined {
  const { attributes, name = '' } = span;
  if (CONNECTION_SPAN.test(name)) return undefined;
  const reader = readerOf(attributes);
  if (!reader) return (attributes['rpc.system'] ?? attributes['rpc.system.name']) === undefined ? 'other' : 'rpc';
  if (reader.id !== 'http') return reader.gapOf?.(span, projector);
  if (conventions.isDatabaseSpan(attributes)) return 'database';
  return conventions.urlOf(attributes) ? undefined : 'http';
}

/** Whether a request is only counted, or is a write with no key that comes from a client that can resend it inside its span. */
export function gapAround({ protocol, request, response, precise }: Attempt, span: SpanView): Gap | undefined {
  if (request.route === OPAQUE_ROUTE) return 'http';
  if (precise || request.effect !== 'write' || request.key || response.outcome === 'not_sent') return undefined;
  // With a count of 0 nothing was resent, and any other count is a finding unless the effect is a guess.
  if (protocol === 'aws') return request.resendCount === 0 || request.resentInside ? undefined : 'retries-in-aws-sdk';
  if (protocol === 'database' && hidesTransaction(request)) return 'retries-in-transaction';
  return RETRIES_INSIDE_SPAN.find(({ scope }) => scope.test(span.scope ?? ''))?.gap;
}
