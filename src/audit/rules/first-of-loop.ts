// With its payload unseen, the call after a lost one is a resend or the next item of a loop. Only what follows can tell.

import { type Attempt, isStatement, succeeded } from '../../model/attempt.js';
import { areReruns, areSeenEqual, requestsDiffer } from '../../model/comparison.js';
import { closeUntil, isActionOnOneResource, NEXT_ITEM_MS } from '../linking/strategies.js';
import type { Partition } from '../partition.js';
import { statementsKey } from '../statements/journal.js';
import { SAME_URL } from '../topics.js';
import { isMarkedAsResend } from './pairs.js';

/** Whether nothing but their order says that the two are one call. Such a pair is judged once it is settled. */
export function mayBeTwoItems(lost: Attempt, next: Attempt): boolean {
  if (areSeenEqual(lost, next) || areReruns(lost, next) || isMarkedAsResend(lost, next)) return false;
  return next.protocol !== 'http' || (next.start - lost.end < NEXT_ITEM_MS && !isActionOnOneResource(next));
}

/**
 * Whether the same call went on after a success, which no retry does.
 * @param closer What gave `next` its outcome: itself, or its transaction's COMMIT.
 */
export function wentOnAsLoop(lost: Attempt, next: Attempt, closer: Attempt, partition: Partition): boolean {
  const until = Math.min(partition.settledAt ?? 0, closeUntil(closer));
  const followers = partition
    .between(isStatement(next) ? statementsKey(next) : SAME_URL, closer.end, until)
    .map(({ attempt }) => attempt)
    .filter((other) => other.spanId !== closer.spanId && other.start >= closer.start && !areReruns(other, next))
    .filter((other) => !requestsDiffer(other, next));
  if (![closer, ...followers].slice(0, -1).some(succeeded)) return false;
  // A backoff stands out from a loop's own pace. A database client also pauses to connect again.
  const pace = (followers[0] as Attempt).start - closer.end;
  return isStatement(next) || next.start - lost.end < Math.max(NEXT_ITEM_MS, 2 * pace);
}
