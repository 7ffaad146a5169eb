import { type Attempt, mayHaveExecuted } from '../../model/attempt.js';
import { areDeclaredReruns, compareKeys, startedAfter } from '../../model/comparison.js';
import { withKeyAdvice } from './advice.js';
import {
  bothCanExecute,
  describePair,
  doubtAboutResend,
  findPair,
  findWorstResend,
  keyRelation,
  type Pair,
  tookEffect,
  unseenInDuplicate,
  unseenIntent,
  wasSent,
} from './pairs.js';
import { defineRule } from './rule.js';
import { costOfRepeating, fate, later, subject } from './wording.js';

function hasNewKey(first: Attempt, resend: Attempt): boolean {
  return keyRelation(first, resend) === 'changed' && bothCanExecute(first, resend);
}

/** A rerun does not know how the run before it ended, so even after a success it needs the same key. */
function isRerunWithNewKey(first: Attempt, resend: Attempt): boolean {
  return areDeclaredReruns(first, resend) && tookEffect(first) && wasSent(resend) && hasNewKey(first, resend);
}

/** A conflict says that a request under this key is running. A new key gets round the very thing that stopped a second. */
function findNewKeyAfterConflict(attempts: readonly Attempt[]): Pair | undefined {
  const metConflict = (running: Attempt, resend: Attempt) =>
    attempts.some(
      (other) =>
        other.response.reason === 'conflict' && compareKeys(other, running) === 'same' && startedAfter(resend, other),
    );
  return findPair(attempts, (a, b) => mayHaveExecuted(a) && wasSent(b) && hasNewKey(a, b) && metConflict(a, b));
}

export const keyChanged = defineRule({
  id: 'key-changed',
  severity: 'error',
  summary: 'A write is resent after an unknown outcome under a different key.',
  needs: ['payload', 'key'],
  aboutDuplicates: true,
  check(partition) {
    const { attempts } = partition.operation;
    const pair =
      findWorstResend(partition, hasNewKey) ??
      findPair(attempts, isRerunWithNewKey) ??
      findNewKeyAfterConflict(attempts);
    if (!pair) return undefined;
    const [doubtful, resend] = pair;
    // Equal orders under new client order ids can be the slices of one large order.
    const intent = resend.request.key?.kind === 'reference' ? unseenIntent(...pair) : [];
    return {
      attempt: resend,
      related: [doubtful],
      happened: `${subject(doubtful)} ${fate(doubtful)}, so it ${doubtful.response.outcome === 'succeeded' ? 'has' : 'may have'} executed. It was sent again ${later(...pair)} under a different idempotency key, which the upstream takes for a new request.${describePair(...pair)}`,
      cost: costOfRepeating(resend),
      fix: withKeyAdvice(
        'Create the key once, outside every retry loop, or derive it from a business id such as the order number.',
        resend,
      ),
      unseen: [...unseenInDuplicate(...pair), ...intent],
      doubt: doubtful.response.outcome === 'unknown' ? doubtAboutResend(...pair, partition) : undefined,
    };
  },
});
