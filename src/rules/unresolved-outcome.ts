import { isWrite } from '../model/attempt.js';
import type { RuleOptions } from '../model/options.js';
import type { Rule } from './rule.js';
import { fate, subject } from './wording.js';

/** How long a write with no open root span may wait for its resend or its check. */
export function graceMsOf({ 'unresolved-outcome': setting }: RuleOptions): number {
  return (typeof setting === 'object' ? setting.graceMs : undefined) ?? 60_000;
}

export const unresolvedOutcome: Rule<'unresolved-outcome'> = {
  id: 'unresolved-outcome',
  severity: 'warning',
  summary: 'A write ends with an unknown outcome, and no successful read of that resource follows.',
  needs: ['payload'],
  runs: 'settled',
  check({ operation }) {
    const sent = operation.attempts.filter((attempt) => attempt.response.outcome !== 'not_sent');
    const last = sent.at(-1);
    if (last?.response.outcome !== 'unknown' || !isWrite(last.request)) return undefined;
    if (operation.checkedAt(last) !== undefined || operation.mayHaveBeenResent) return undefined;
    const which = operation.attemptCount > 1 ? ` on the last of ${operation.attemptCount} attempts` : '';
    const metered = last.request.effect === 'metered';
    return {
      attempt: last,
      related: sent.slice(0, -1),
      happened: `${subject(last)} ${fate(last)}${which}, and neither an identical request nor a read of that resource followed.`,
      cost: metered
        ? 'The model call may have been billed although its answer was lost.'
        : 'It may have executed while your records say that it failed.',
      fix: metered
        ? 'Nothing needs reconciling. If it happens often, raise the timeout or stream the answer.'
        : `Record it as unknown, not as failed. Then read the resource, or resend under ${last.request.key ? 'the same' : 'a lasting'} idempotency key, until the outcome is known.`,
      unseen: ['any check made later or elsewhere, such as a webhook or a reconciliation job'],
    };
  },
};
