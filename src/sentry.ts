import type { RuleId } from './audit/rules/index.js';
import { warnNotAttached } from './hosts/processor/not-attached.js';
import type { RetryAuditOptions } from './hosts/processor/options.js';
import { isDisabled, type RetryAuditProcessor } from './hosts/processor/processor.js';
import { attachToSentry, INTEGRATION_NAME, SENTRY_IS_NOT_TRACING } from './hosts/processor/sentry/attach.js';
import { isTracing, type SentryClient } from './hosts/processor/sentry/internals.js';
import type { BlindSpot } from './model/blind-spot.js';

export interface RetryAuditIntegration {
  name: string;
  setup(client: object): void;
  /** What the audit could not see so far, each with the setting that cures it. */
  blindSpots(): BlindSpot<RuleId>[];
}

/**
 * Audits the requests that Sentry traces, and reports each finding as a Sentry issue. It takes the processor's options.
 *
 * @example
 * Sentry.init({ dsn, tracesSampleRate: 1, integrations: [retryAuditIntegration()] });
 */
export function retryAuditIntegration(options: RetryAuditOptions = {}): RetryAuditIntegration {
  let processor: RetryAuditProcessor | undefined;
  return {
    name: INTEGRATION_NAME,
    setup(client: SentryClient) {
      if (isDisabled()) return;
      if (isTracing(client)) processor = attachToSentry(client, options);
      else warnNotAttached(SENTRY_IS_NOT_TRACING);
    },
    blindSpots: () => processor?.blindSpots() ?? [],
  };
}
