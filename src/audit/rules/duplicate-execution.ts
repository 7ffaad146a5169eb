import { type Attempt, isStatement } from '../../model/attempt.js';
import {
  areReruns,
  compareKeys,
  haveOneCore,
  headersDiffer,
  requestsDiffer,
  startedDuring,
} from '../../model/comparison.js';
import { servesCopy, wasAskedAgain } from '../../model/declaration.js';
import { duration } from '../../model/wording.js';
import type { Partition } from '../partition.js';
import { withKeyAdvice } from './advice.js';
import {
  areOneAction,
  CHANGES_IN_SCOPE,
  doubtAboutAge,
  FAILED_STEPS,
  failedStepBetween,
  isMeantAgain,
  NO_CAUSE,
} from './cause.js';
import {
  areUnrelated,
  bothCanExecute,
  describeKeys,
  describePair,
  doubtAboutCall,
  findPair,
  isMarkedAsResend,
  keyCanProtect,
  MAY_BE_ABORTED,
  type Pair,
  pairsIn,
  tookEffect,
  unseenInDuplicate,
  unseenIntent,
} from './pairs.js';
import { wordsFor } from './protocol-words.js';
import { statementRunByRerun } from './repeated-statement.js';
import { defineRule, REMOTE } from './rule.js';
import { doubtAboutRuns, mayBeSiblings, wasRequeued } from './runs.js';
import { type UnnamedRerun, unnamedRerunIn } from './unnamed-rerun.js';
import { fate, subject } from './wording.js';

/** Equal writes of unrelated traces that each succeeded can both be meant, unless they share a key. */
function mayBeOneAction(a: Attempt, b: Attempt): boolean {
  // `concurrent-duplicate` speaks for the writes of two equal inbound requests that were in flight together.
  if (servesCopy(b) && areReruns(a, b) && startedDuring(b, a)) return false;
  return !areUnrelated(a, b) || compareKeys(a, b) === 'same';
}

/** Whether the two are joined only by their URL and by the inbound request that both were made for. */
function differInContent(first: Attempt, second: Attempt): boolean {
  const isInferred = second.declaration?.source && areReruns(first, second) && !isMarkedAsResend(first, second);
  return Boolean(isInferred) && requestsDiffer(first, second) && !haveOneCore(first, second);
}

/** A delivery that failed has work left, with which the next one may go on. */
function mayBeNextItem(first: Attempt, second: Attempt, partition: Partition): boolean {
  return differInContent(first, second) && partition.rootFailed(first);
}

/** A new id leaves a payload's size as it was. Other text may be the same thing reworded, or a note of the repeat. */
function doubtAboutContent(first: Attempt, second: Attempt, partition: Partition): string | undefined {
  // So long after it, whether the first delivery failed and left work to do may have been forgotten.
  return differInContent(first, second) &&
    (first.request.size !== second.request.size || partition.isBeforeWindow(first))
    ? 'whether the second, whose content differs, does the same thing'
    : undefined;
}

/** A handler that answers with an error has had the chance to take its write back, as by a refund. */
function doubtAboutUndoing(first: Attempt, second: Attempt, partition: Partition): string | undefined {
  if (second.declaration?.source !== 'server-error') return undefined;
  const later = partition
    .between(CHANGES_IN_SCOPE, first.start, second.start)
    .findLast(({ attempt }) => attempt.traceId === first.traceId && attempt.start > first.start);
  return later && `whether ${subject(later.attempt)} took the first back`;
}

function fixFor(first: Attempt, second: Attempt, rerun: UnnamedRerun | undefined): string {
  const guard = 'run the write under `retry-audit/guard`';
  const takesKey = keyCanProtect(second);
  if (rerun)
    return `${rerun.fix} Make it safe to run again: ${takesKey ? 'send a key derived from a business id' : guard}.`;
  const source = areReruns(first, second) ? second.declaration?.source : undefined;
  if (source === 'delivery')
    return `A sender delivers again when it misses the answer. Record each delivery's id and skip one that you have seen, or ${takesKey ? 'send a key derived from that id' : guard}.`;
  if (source && wasAskedAgain(second))
    return `A caller that gives up, gets an error or clicks twice asks again. Have it send one idempotency key for the action, and ${takesKey ? 'pass that key on' : guard}.`;
  if (areReruns(first, second))
    return takesKey
      ? `A job can run more than once. Send a key derived from its id, or ${guard}.`
      : `A job can run more than once, and no key protects this request: ${guard}.`;
  return `Find the second sender: often a retry around a whole workflow, or two code paths. Retry only the step that failed, or ${takesKey ? 'send a key derived from a business id' : guard}. If the repeat is meant, mark the route \`deduplicated\` or \`readOnly\`.`;
}

export const duplicateExecution = defineRule({
  id: 'duplicate-execution',
  severity: 'error',
  summary: 'The same write succeeded twice with no shared key.',
  needs: ['payload', 'key'],
  protocols: REMOTE,
  aboutDuplicates: true,
  topics: [FAILED_STEPS, CHANGES_IN_SCOPE],
  check(partition) {
    const { operation, attempt } = partition;
    if (isStatement(attempt)) return statementRunByRerun(partition);
    const successes = operation.attempts.filter(tookEffect);
    const isRepeat = (a: Attempt, b: Attempt) =>
      (a === attempt || b === attempt) &&
      bothCanExecute(a, b) &&
      mayBeOneAction(a, b) &&
      !mayBeSiblings(a, b, partition) &&
      !mayBeNextItem(a, b, partition);
    const proven = findPair(
      successes,
      (a, b) => isRepeat(a, b) && (areOneAction(a, b) || wasRequeued(a, b, partition)),
    );
    const rerun = proven ? undefined : unnamedRerunIn(partition);
    const pair: Pair | undefined = rerun
      ? [rerun.first, attempt]
      : (proven ?? pairsIn(successes).find((each) => isRepeat(...each)));
    if (!pair) return undefined;
    const [first, second] = pair;
    // An update that each run makes is as likely a plain SET.
    if (second.protocol !== 'http' && second.request.effectGuessed) return undefined;
    // A write that has recurred before with nothing wrong is routine, and a failure nearby is chance.
    const step = proven || rerun || first !== successes[0] ? undefined : failedStepBetween(first, second, partition);
    const hasCause = Boolean(proven || rerun) || (step !== undefined && !headersDiffer(first, second));
    if (!hasCause && isMeantAgain(first, second, partition)) return undefined;
    const [endedFirst, endedLast] = first.end > second.end ? [second, first] : pair;
    const cause = step ? `In between, ${subject(step)} ${fate(step)}.` : rerun?.because;
    const statuses = second.protocol === 'http' ? ` (${first.response.status}, then ${second.response.status})` : '';
    const mayBeAborted = second.request.caveat === 'transaction' ? MAY_BE_ABORTED : undefined;
    return {
      attempt: endedLast,
      related: [endedFirst],
      happened: `${subject(first)} succeeded at least twice${statuses}. The second was sent ${duration(second.start - first.start)} after the first, ${describeKeys(...pair)}.${describePair(...pair)}${cause ? ` ${cause}` : ''}`,
      cost:
        second.request.effect === 'metered'
          ? 'Repeating a model call creates nothing, but each one was billed.'
          : (wordsFor(second).cost ??
            'Unless the upstream drops repeats by itself, the effect now exists more than once.'),
      fix: wordsFor(second).rerun ?? withKeyAdvice(fixFor(first, second, rerun), second),
      unseen: [...unseenInDuplicate(...pair), ...unseenIntent(...pair), ...(rerun ? [rerun.unseen] : [])],
      doubt: hasCause
        ? (doubtAboutCall(second) ??
          rerun?.doubt ??
          mayBeAborted ??
          doubtAboutRuns(first, second, partition) ??
          doubtAboutContent(first, second, partition) ??
          doubtAboutAge(first, second) ??
          doubtAboutUndoing(first, second, partition))
        : NO_CAUSE,
    };
  },
});
