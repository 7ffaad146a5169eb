import { propagation, ROOT_CONTEXT, type SpanContext, type TextMapGetter, trace } from '@opentelemetry/api';
import type { HeaderMap } from '../model/span-view.js';
import { hasSentry } from './sentry.js';

const TRACEPARENT = /-([\da-f]{16})-([\da-f]{2})$/;
const SENTRY_TRACE = /-([\da-f]{16})(?:-([01]))?$/;

export type InjectedSpan = Pick<SpanContext, 'spanId' | 'traceFlags'>;

/** An application that forwards its caller's trace header sends two, and the instrumentation's comes last. */
const LAST_VALUE: TextMapGetter<HeaderMap> = {
  keys: (headers) => [...headers.keys()],
  get: (headers, name) => headers.get(name.toLowerCase())?.split(', ').at(-1),
};

/** The span that a request's trace header names, which is the surest tie between the two. */
export function injectedSpan(headers: HeaderMap): InjectedSpan | undefined {
  const [, spanId, flags = ''] = TRACEPARENT.exec(headers.get('traceparent') ?? '') ?? [];
  if (spanId && propagation.fields().includes('traceparent')) return { spanId, traceFlags: Number.parseInt(flags, 16) };
  // Sentry sends its header with or without a propagator, and the one that it has builds a scope for each extraction.
  const [, sentrySpanId, sampled = '1'] = SENTRY_TRACE.exec(headers.get('sentry-trace') ?? '') ?? [];
  if (sentrySpanId && hasSentry()) return { spanId: sentrySpanId, traceFlags: Number(sampled) };
  return trace.getSpanContext(propagation.extract(ROOT_CONTEXT, headers, LAST_VALUE));
}

export function hasPropagator(): boolean {
  return propagation.fields().some((field) => field !== 'baggage');
}
