import { Recent } from '../../../audit/recent.js';
import { slotsOf } from '../../../capture/slot.js';
import { ATTRIBUTE } from '../../../model/attribute-names.js';
import type { Finding } from '../../../model/finding.js';
import { type SentryClient, sentryState } from './internals.js';

/** An outage can repeat one finding thousands of times, and Sentry charges for each event. */
const QUIET_MS = 60_000;
const REMEMBERED_PLACES = 1024;
/** Shared by every copy of this package. */
const SENT_AT = Symbol.for('retry-audit.sentry.sent.v1');

/** Sends a finding as an event in its trace. Sentry groups those of one place into one issue. */
export function sendAsIssue(client: SentryClient, finding: Finding): void {
  const { rule, severity, confidence, message, fix, fingerprint, method, upstream, route, code } = finding;
  const slots = slotsOf<Recent<number>>(client);
  slots[SENT_AT] ??= new Recent(REMEMBERED_PLACES);
  const now = performance.now();
  if (now - (slots[SENT_AT].get(fingerprint) ?? Number.NEGATIVE_INFINITY) < QUIET_MS) return;
  slots[SENT_AT].set(fingerprint, now);

  // The active scopes may belong to another request, whose user and URL must not be put on this event.
  const { defaultCurrentScope, defaultIsolationScope } = sentryState() ?? {};
  const event = {
    message,
    level: severity,
    logger: 'retry-audit',
    fingerprint: ['retry-audit', fingerprint],
    tags: { [ATTRIBUTE.rule]: rule, [ATTRIBUTE.confidence]: confidence },
    contexts: {
      trace: { trace_id: finding.traceId, span_id: finding.spanId },
      retry_audit: { id: finding.id, fix, method, upstream, route, code: code && `${code.file}:${code.line}` },
    },
    sdkProcessingMetadata: {
      capturedSpanScope: defaultCurrentScope,
      capturedSpanIsolationScope: defaultIsolationScope,
    },
  };
  client.captureEvent(event, {}, defaultCurrentScope);
}
