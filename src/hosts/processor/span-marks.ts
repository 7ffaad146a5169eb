import type { TimeInput } from '@opentelemetry/api';
import { hasSentry } from '../../capture/sentry.js';
import { slotsOf } from '../../capture/slot.js';
import { isWrite, type ResponseFacts } from '../../model/attempt.js';
import { ATTRIBUTE, FINDING_NAME } from '../../model/attribute-names.js';
import type { Finding } from '../../model/finding.js';
import { findingAttributes, MAX_FINDINGS_PER_SPAN, summaryAttributes } from '../../model/finding-attributes.js';
import { encodeUnended } from '../../model/unended.js';
import type { ClientCall } from './client-call.js';
import { preciseNow } from './clock.js';
import { type SdkSpan, toMilliseconds } from './sdk-span.js';

const MAX_UNENDED = 16;
/** At its default limit the SDK drops the oldest event for each new one, and those are the application's. */
const SDK_EVENT_LIMIT = 128;

/** Puts on a local root the evidence of requests whose own spans may never be exported. */
export function stampUnended(root: SdkSpan, calls: Iterable<ClientCall>): void {
  const listed: string[] = [];
  for (const { span, entry, captured } of calls) {
    if (listed.length === MAX_UNENDED) break;
    if (entry?.attempt.protocol !== 'http') continue;
    const { attempt, operationId } = entry;
    if (attempt.response.outcome === 'pending' && !(captured?.wasSent && isWrite(attempt.request))) continue;
    // Should its span never be exported, that is all that will be known of a request in flight.
    const unanswered: ResponseFacts = { ...attempt.response, outcome: 'unknown', reason: 'unanswered' };
    const lastSeen =
      attempt.response.outcome === 'pending' ? { ...attempt, end: preciseNow(), response: unanswered } : attempt;
    listed.push(encodeUnended(lastSeen, toMilliseconds(span.startTime), operationId));
  }
  if (listed.length) root.setAttribute(ATTRIBUTE.unended, listed);
}

/** Findings that any processor has put on a span, in a slot that every copy of this package shares. */
const ATTACHED = Symbol.for('retry-audit.findings.v1');

export function attachFindings(span: SdkSpan, findings: readonly Finding[], endTime: TimeInput | undefined): void {
  if (!findings.length) return;
  const earlier = slotsOf<Finding[]>(span)[ATTACHED] ?? [];
  const fresh = findings.filter(({ id }) => !earlier.some((other) => other.id === id));
  const all = [...earlier, ...fresh];
  slotsOf<Finding[]>(span)[ATTACHED] = all;
  const summary = summaryAttributes(all);
  span.setAttributes(summary);
  // Sentry drops a span's events.
  const worst = hasSentry() && all.find(({ severity }) => severity === summary[ATTRIBUTE.severity]);
  if (worst) span.setAttributes({ [ATTRIBUTE.message]: worst.message, [ATTRIBUTE.fix]: worst.fix });
  const room = Math.min(MAX_FINDINGS_PER_SPAN - earlier.length, SDK_EVENT_LIMIT - span.events.length);
  for (const finding of fresh.slice(0, Math.max(0, room)))
    span.addEvent(FINDING_NAME, findingAttributes(finding), endTime);
}
