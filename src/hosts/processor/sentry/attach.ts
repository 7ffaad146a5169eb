// Sentry 11 has no span processors, and 10 has none by default. Every version tells its client of each span.
import { context, trace } from '@opentelemetry/api';
import { findActiveSpanWith } from '../../../capture/creation.js';
import { guarded } from '../../../capture/hub.js';
import { slotsOf } from '../../../capture/slot.js';
import { parseOptions, type RetryAuditOptions } from '../options.js';
import { RetryAuditProcessor } from '../processor.js';
import { parentIdOf, type SdkSpan } from '../sdk-span.js';
import { AdaptedSpan } from './adapted-span.js';
import { activeSentrySpan, isNative, type SentryClient, type SentrySpan } from './internals.js';
import { sendAsIssue } from './issues.js';

export const INTEGRATION_NAME = 'RetryAudit';
export const SENTRY_IS_NOT_TRACING = "Sentry's tracing is off. Set `tracesSampleRate` in `Sentry.init`.";

function feedSpans(client: SentryClient, processor: RetryAuditProcessor): void {
  const resource = { attributes: { 'service.name': process.env.OTEL_SERVICE_NAME } };
  /** The slot on Sentry's span for the span that the processor knows. */
  const known = Symbol('retry-audit span');
  /** The slot on a root for the open spans of its trace, by id. */
  const below = Symbol('retry-audit open spans');
  const rootOf = (span: SentrySpan) => span._sentryRootSpan ?? span;

  function started(original: SentrySpan): void {
    if (!original.isRecording()) return;
    const span = (isNative(original) ? new AdaptedSpan(original, resource) : original) as unknown as SdkSpan;
    const root = rootOf(original);
    const slots = slotsOf<Map<string | undefined, SdkSpan>>(root);
    slots[below] ??= new Map();
    const parent = slots[below].get(parentIdOf(span)) ?? slotsOf<SdkSpan>(root)[known];
    slots[below].set(span.spanContext().spanId, span);
    slotsOf<SdkSpan>(original)[known] = span;
    processor.onStart(span, parent ? trace.setSpan(context.active(), parent) : trace.deleteSpan(context.active()));
  }

  function ended(original: SentrySpan): void {
    const span = slotsOf<SdkSpan>(original)[known];
    if (!span || !slotsOf<Map<string, SdkSpan>>(rootOf(original))[below]?.delete(span.spanContext().spanId)) return;
    if (isNative(original)) span.end();
    processor.onEnd(span);
  }

  client.on('spanStart', (span) => guarded(() => started(span)));
  client.on('spanEnd', (span) => guarded(() => ended(span)));
}

/** Audits the spans of a Sentry client, and sends it the findings. */
export function attachToSentry(client: SentryClient, options: RetryAuditOptions): RetryAuditProcessor {
  const { onFinding } = parseOptions(options);
  const processor = new RetryAuditProcessor({
    ...options,
    onFinding(finding) {
      guarded(() => sendAsIssue(client, finding));
      return onFinding?.(finding);
    },
  });
  findActiveSpanWith(activeSentrySpan);
  feedSpans(client, processor);
  client.on('flush', () => void processor.forceFlush());
  client.on('close', () => void processor.shutdown());
  return processor;
}
