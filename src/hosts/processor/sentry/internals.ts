// Everything that is assumed about Sentry's SDK. It holds for versions 8 to 11, none of which is imported.
import type { Attributes, Span, SpanContext } from '@opentelemetry/api';
import { SENTRY_GLOBAL } from '../../../capture/sentry.js';

/** Up to version 9 a span is an OpenTelemetry SDK's. From 10 it may be Sentry's own, which has `getSpanJSON`. */
export interface SentrySpan {
  spanContext(): SpanContext;
  isRecording(): boolean;
  setAttributes(attributes: Attributes): unknown;
  _sentryRootSpan?: SentrySpan;
}

export interface NativeSpan extends SentrySpan {
  /** Version 10 sets it on spans from OpenTelemetry's API, just after their start. */
  kind?: number;
  getSpanJSON(): {
    start_timestamp: number;
    parent_span_id?: string;
    status?: string;
    /** Version 10. */
    description?: string;
    data?: Attributes;
    /** Version 11. */
    name?: string;
    attributes?: Attributes;
  };
}

export interface SentryClient {
  init(): void;
  on(hook: 'spanStart' | 'spanEnd', listener: (span: SentrySpan) => void): unknown;
  on(hook: 'flush' | 'close', listener: () => void): unknown;
  getOptions(): { tracesSampleRate?: unknown; tracesSampler?: unknown; enableTracing?: unknown };
  getIntegrationByName(name: string): unknown;
  captureEvent(event: object, hint?: object, scope?: object): unknown;
  flush(timeoutMs: number): PromiseLike<unknown>;
}

export interface SentryScope {
  getClient(): SentryClient | undefined;
  refs?: { span?: WeakRef<Span> };
}

export interface SentryState {
  defaultCurrentScope?: SentryScope;
  defaultIsolationScope?: SentryScope;
  acs?: { getCurrentScope(): SentryScope };
}

/** The state of each loaded version is kept under its number, and `version` names the first. */
export type SentryCarrier = { version?: string } & Record<string, SentryState | undefined>;

export function sentryState(): SentryState | undefined {
  const carrier = Reflect.get(globalThis, SENTRY_GLOBAL) as SentryCarrier | undefined;
  return carrier?.[carrier.version ?? ''];
}

/** For version 11, which by default keeps nothing in OpenTelemetry's context. */
export function activeSentrySpan(): Span | undefined {
  return sentryState()?.acs?.getCurrentScope().refs?.span?.deref();
}

export function isNative(span: SentrySpan): span is NativeSpan {
  return 'getSpanJSON' in span;
}

export function isTracing(client: SentryClient): boolean {
  const { tracesSampleRate, tracesSampler, enableTracing } = client.getOptions();
  return (tracesSampleRate ?? tracesSampler ?? (enableTracing || undefined)) !== undefined;
}
