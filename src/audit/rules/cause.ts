// Why two equal calls are one action that ran twice, or two that were both meant.

import {
  type Attempt,
  changesState,
  failed,
  isRemote,
  isRequest,
  isStatement,
  succeeded,
} from '../../model/attempt.js';
import { areReruns, CLOCK_ERROR_MS, headersDiffer, requestsDiffer, startedDuring } from '../../model/comparison.js';
import { isDeclaredByUser, isOnlyAlike } from '../../model/declaration.js';
import { extend, traceKey } from '../index-key.js';
import type { Partition } from '../partition.js';
import { isSameSubject } from '../resources.js';
import { scopeKey } from '../scope.js';
import type { Topic } from '../topics.js';
import { isMarkedAsResend } from './pairs.js';

/** A second call that starts later than this, while the first still runs, was not launched together with it. */
const GAVE_UP_AFTER_MS = 50;

/** A daily job may send one key each day, and count on its being forgotten. An hour is left for its drift. */
const KEY_LIFETIME_MS = 23 * 3_600_000;

export function doubtAboutAge(first: Attempt, second: Attempt): string | undefined {
  return second.declaration?.source === 'delivery' && second.start - first.start > KEY_LIFETIME_MS
    ? 'whether the id still named the same action after so long'
    : undefined;
}

export const NO_CAUSE = 'a cause for the repeat, such as a failure or a redelivery, so both may be meant';

/** A refusal such as 404 or 409 is an answer that programs expect, and go on from. */
function brokeOff({ response: { outcome, reason } }: Attempt): boolean {
  return outcome === 'unknown' || outcome === 'not_sent' || reason === 'unavailable' || reason === 'throttled';
}

export const FAILED_STEPS: Topic = {
  // A transaction that could not be serialised is run again from its start, with any request made in it.
  holds: (attempt) => isRemote(attempt) && (brokeOff(attempt) || (isStatement(attempt) && attempt.response.transient)),
  keyOf: (attempt) => extend(extend(traceKey(attempt), 'failed'), attempt.service),
};

export const changesKeyOf = (attempt: Attempt) => extend(scopeKey(attempt), 'changes');

export const CHANGES_IN_SCOPE: Topic = {
  holds: (attempt) => changesState(attempt.request) && succeeded(attempt),
  keyOf: changesKeyOf,
};

/** Whether the attempts themselves show that they are one action. */
export function areOneAction(first: Attempt, second: Attempt): boolean {
  const isDeclared = isDeclaredByUser(second) && second.declaration?.id === first.declaration?.id;
  const wasGivenUpOn = startedDuring(second, first) && second.start - first.start >= GAVE_UP_AFTER_MS;
  const isRerun = areReruns(first, second) && !isOnlyAlike(second);
  return isDeclared || wasGivenUpOn || isRerun || isMarkedAsResend(first, second);
}

/** A later step that failed and was not retried by itself, so that the steps before it ran again. */
export function failedStepBetween(first: Attempt, second: Attempt, partition: Partition): Attempt | undefined {
  if (!isRemote(second) || first.traceId !== second.traceId) return undefined;
  return partition
    .operationsAt(FAILED_STEPS, second.start + CLOCK_ERROR_MS)
    .map(({ latest }) => latest)
    .findLast(
      (step) => failed(step) && step.start > first.start && step.start < second.start && requestsDiffer(step, first),
    );
}

/** `update_ticket` and `close_ticket` are about one thing. A tool of unknown effect may depend on any other. */
function bearsOn(change: Attempt, call: Attempt): boolean {
  const [changed, called] = [change.request, call.request];
  if (isRequest(call)) return isRequest(change) && isSameSubject(called.resource, changed.resource);
  const lastWord = (route: string) => /[A-Z]?[a-z]+$/.exec(route)?.[0].toLowerCase();
  return called.effectGuessed || lastWord(called.route) === lastWord(changed.route);
}

/** Whether the second call says something new: a header differs, or what the first one set has been changed since. */
export function isMeantAgain(first: Attempt, second: Attempt, partition: Partition): boolean {
  const isChange = ({ attempt: other }: { attempt: Attempt }) =>
    other.start > first.start &&
    other.start < second.start &&
    (requestsDiffer(other, second) || headersDiffer(other, second)) &&
    bearsOn(other, second);
  return headersDiffer(first, second) || partition.between(CHANGES_IN_SCOPE, first.start, second.end).some(isChange);
}
