import type { Attempt } from '../../model/attempt.js';
import { CLOCK_ERROR_MS, compareCallers, requestsDiffer, startedAfter } from '../../model/comparison.js';
import { isGuarded } from '../../model/declaration.js';
import { closeUntil } from '../linking/strategies.js';
import type { Partition } from '../partition.js';
import { SAME_URL } from '../topics.js';
import { keyCanProtect } from './pairs.js';
import { defineRule, type Verdict, WITH_STATUS } from './rule.js';
import { fate, subject } from './wording.js';

/** Whether a later request could have been the resend, although the evidence was too thin to link the two. */
function mayHaveBeenResent(write: Attempt, partition: Partition, until: number): boolean {
  // With no payload and no answer, a request that starts late in this one may be a resend that overtook it.
  const mayOverlap = write.request.payload === undefined && write.response.status === undefined;
  return partition
    .between(SAME_URL, write.start, Math.min(until + CLOCK_ERROR_MS, closeUntil(write)))
    .some(
      ({ attempt, attemptCount }) =>
        attemptCount === 1 &&
        attempt !== write &&
        !requestsDiffer(write, attempt) &&
        compareCallers(write, attempt) !== 'different' &&
        (startedAfter(attempt, write) || (mayOverlap && attempt.start > (write.start + write.end) / 2)),
    );
}

function pendingReceipt(call: Attempt): Verdict {
  return {
    attempt: call,
    happened: `The guarded action ${call.request.route.slice(1)} left its receipt pending.`,
    cost: 'It may have executed, and the guard will not run it again until someone finds out.',
    fix: 'Give the call a `lookup`, or find the receipt with `retry-audit receipts` and reconcile it with evidence.',
    unseen: ['any reconciliation made later or elsewhere'],
  };
}

export const unresolvedOutcome = defineRule({
  id: 'unresolved-outcome',
  severity: 'warning',
  summary: 'A write ends with an unknown outcome, and no successful read of that resource follows.',
  needs: ['payload'],
  runs: ['settled'],
  protocols: [...WITH_STATUS, 'guard'],
  thresholds: (z) => ({ graceMs: z.number().nonnegative() }),
  check(partition) {
    const { operation, settledAt = Number.POSITIVE_INFINITY } = partition;
    const last = partition.inDoubt(operation, settledAt + CLOCK_ERROR_MS).at(-1);
    if (!last || operation.attempts.some(({ response }) => response.outcome === 'pending')) return undefined;
    // It had its turn when it was in the window.
    if (partition.isBeforeWindow(last)) return undefined;
    if (last.protocol === 'guard') return pendingReceipt(last);
    // The guard's own span speaks for the writes below it, and a token leaves nothing to reconcile.
    if (isGuarded(last) || last.request.effect === 'single-use') return undefined;
    // Too many RPCs and actions may or may not be writes to warn of each that fails.
    if (last.protocol !== 'http' && (last.request.effectGuessed || last.response.reason === 'unavailable'))
      return undefined;
    if (mayHaveBeenResent(last, partition, settledAt)) return undefined;
    const others = operation.attempts.filter((other) => other !== last && other.response.outcome !== 'not_sent');
    const wasResent = others.some(({ start }) => start > last.start);
    const which =
      operation.attemptCount > 1 ? ` on ${wasResent ? 'one' : 'the last'} of ${operation.attemptCount} attempts` : '';
    const after = wasResent
      ? 'no later answer told whether it had executed, and no read of that resource followed'
      : 'neither an identical request nor a read of that resource followed';
    const metered = last.request.effect === 'metered';
    const orResend = `, or resend under ${last.request.key && last.request.key.kind !== 'uncertain' ? 'the same' : 'a lasting'} idempotency key,`;
    return {
      attempt: last,
      related: others,
      happened: `${subject(last)} ${fate(last)}${which}, and ${after}.`,
      cost: metered
        ? 'The model call may have been billed although its answer was lost.'
        : 'It may have executed while your records say that it failed.',
      fix: metered
        ? 'Nothing needs reconciling. If it happens often, raise the timeout or stream the answer.'
        : `Record it as unknown, not as failed. Then read the resource${keyCanProtect(last) ? orResend : ''} until the outcome is known.`,
      unseen: ['any check made later or elsewhere, such as a webhook or a reconciliation job'],
    };
  },
});
