import { type Attempt, CARD_TOKEN } from '../../model/attempt.js';
import { headersDiffer, startedDuring } from '../../model/comparison.js';
import { servesCopy } from '../../model/declaration.js';
import { duration } from '../../model/wording.js';
import { areOneAction, NO_CAUSE } from './cause.js';
import {
  areUnrelated,
  bothCanExecute,
  describeKeys,
  describePair,
  differIn,
  doubtAboutCall,
  findPair,
  isMarkedAsResend,
  keyCanProtect,
  unseenInDuplicate,
  unseenIntent,
} from './pairs.js';
import { defineRule } from './rule.js';
import { doubtAboutRuns, mayBeSiblings } from './runs.js';
import { costOfRepeating, subject } from './wording.js';

function reachedItsEndpoint({ response: { outcome } }: Attempt): boolean {
  return outcome !== 'not_sent' && outcome !== 'redirected';
}

/** Only within one action does a later start show that the first was given up on. Two visitors overlap by chance. */
function mayBeTwoCallers(first: Attempt, second: Attempt): boolean {
  const meansAnother = unseenIntent(first, second).length > 0 || differIn(CARD_TOKEN, first, second);
  return areUnrelated(first, second) ? !isMarkedAsResend(first, second) : servesCopy(second) && meansAnother;
}

const QUICK_MS = 100;
const TOGETHER_MS = 1;

/** Two quick requests that merely crossed. Nobody gave up on the first, and the second did not overtake it. */
function metByChance(first: Attempt, second: Attempt): boolean {
  const { outcome } = first.response;
  const wasOvertaken = (outcome === 'pending' || first.end > second.end) && second.start - first.start >= TOGETHER_MS;
  return outcome !== 'unknown' && first.end - first.start < QUICK_MS && !wasOvertaken;
}

/** An upstream that checks the resource's state lets one of the two through, however they are timed. */
function doubtAboutConflict(pair: readonly Attempt[]): string | undefined {
  return pair.some(({ response }) => response.reason === 'conflict' || response.status === 412)
    ? 'whether the upstream, which refused one of the two as a conflict, always does'
    : undefined;
}

export const concurrentDuplicate = defineRule({
  id: 'concurrent-duplicate',
  severity: 'error',
  summary: 'The same write is in flight twice at once with no shared key.',
  needs: ['payload', 'key'],
  aboutDuplicates: true,
  check(partition) {
    const pair = findPair(partition.operation.attempts, (first, second) => {
      if (second.response.outcome === 'pending' || !reachedItsEndpoint(first) || !reachedItsEndpoint(second))
        return false;
      return (
        startedDuring(second, first) &&
        bothCanExecute(first, second) &&
        !mayBeSiblings(first, second, partition) &&
        !(areUnrelated(first, second) && metByChance(first, second))
      );
    });
    if (!pair) return undefined;
    const [first, second] = pair;
    const hasCause =
      (areOneAction(first, second) && !mayBeTwoCallers(first, second)) || first.response.outcome === 'unknown';
    // How a pending request ends can still give the cause.
    if (!hasCause && (first.response.outcome === 'pending' || headersDiffer(first, second) || doubtAboutCall(second)))
      return undefined;
    return {
      attempt: second,
      related: [first],
      happened: `${subject(first)} had been in flight for ${duration(second.start - first.start)} when it was sent a second time, ${describeKeys(...pair)}.${describePair(...pair)}`,
      cost: costOfRepeating(second),
      fix: `${keyCanProtect(second) ? 'Send one idempotency key with both, or let' : 'Let'} the second caller wait for the first. A timeout made with Promise.race leaves its request running, and even an abort cannot recall it.`,
      unseen: [...unseenInDuplicate(...pair), ...unseenIntent(...pair)],
      doubt: hasCause
        ? (doubtAboutCall(second) ?? doubtAboutConflict(pair) ?? doubtAboutRuns(first, second, partition))
        : NO_CAUSE,
    };
  },
});
