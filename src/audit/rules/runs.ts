// Whether two runs that share a message or a job did one piece of work twice.

import { type Attempt, isStatement, succeeded } from '../../model/attempt.js';
import { areReruns, areSeenEqual } from '../../model/comparison.js';
import { isKnownByPublisher, type RunCaveat } from '../../model/declaration.js';
import { isOnceOnly } from '../linking/across-traces.js';
import type { Partition } from '../partition.js';

/** One span can publish many messages, so two that have no id are taken for one only if the first one's consumer failed. */
export function wasRequeued(first: Attempt, second: Attempt, partition: Partition): boolean {
  if (!isKnownByPublisher(second) || !areReruns(first, second)) return false;
  return partition.rootFailed(first, second.start) || partition.receipts?.wasReturnedBetween(first, second) === true;
}

/** Whether nothing but the span that published their messages says that the two are alike. */
export function mayBeSiblings(first: Attempt, second: Attempt, partition: Partition): boolean {
  const haveOnePublisher = isKnownByPublisher(second) && areReruns(first, second);
  return (
    haveOnePublisher && !wasRequeued(first, second, partition) && (isStatement(second) || !areSeenEqual(first, second))
  );
}

const RUN_DOUBTS: Record<RunCaveat, string> = {
  subscriber: 'the consumer group or queue of each run, so these may be two subscribers to one message',
  continued: 'whether the job, which had not failed, went on with its next step',
  reusable: 'whether the job, which had not failed, went on with its next step or was queued anew',
  activity: 'whether the activity is retried in order to poll, or goes on from its last heartbeat',
};

/** Whether the evidence rules out what a caveat leaves open. */
function overcomes(caveat: RunCaveat, first: Attempt, second: Attempt, partition: Partition): boolean {
  const isEqual = areSeenEqual(first, second);
  if (caveat === 'activity') return !succeeded(first) || (isEqual && isOnceOnly(second));
  // The runs of one job carry the trace in which it was queued.
  const mayBeQueuedAnew = caveat === 'reusable' && first.traceId !== second.traceId;
  return (isEqual && !mayBeQueuedAnew) || partition.rootFailed(first, second.start);
}

/** Why two runs that were joined by their message or job may be two pieces of work. */
export function doubtAboutRuns(first: Attempt, second: Attempt, partition: Partition): string | undefined {
  if (!areReruns(first, second)) return undefined;
  if (isKnownByPublisher(second) && !areSeenEqual(first, second))
    return 'a message id, without which the second may be for another message from the same sender';
  const caveat = first.declaration?.caveat;
  return caveat && !overcomes(caveat, first, second, partition) ? RUN_DOUBTS[caveat] : undefined;
}
