import type { Attempt } from '../model/attempt.js';
import { startedAfter } from '../model/comparison.js';
import { bothCanExecute, describeKeys, describeRuns, findPair, unseenInDuplicate, unseenIntent } from './pairs.js';
import type { Rule } from './rule.js';
import { costOfRepeating, duration, subject } from './wording.js';

function reachedItsEndpoint({ response: { outcome } }: Attempt): boolean {
  return outcome !== 'not_sent' && outcome !== 'redirected';
}

export const concurrentDuplicate: Rule<'concurrent-duplicate'> = {
  id: 'concurrent-duplicate',
  severity: 'error',
  summary: 'The same write is in flight twice at once with no shared key.',
  needs: ['payload', 'key'],
  runs: ['each-attempt'],
  aboutDuplicates: true,
  check({ operation }) {
    const pair = findPair(operation, (first, second) => {
      if (second.response.outcome === 'pending' || !reachedItsEndpoint(first) || !reachedItsEndpoint(second))
        return false;
      // A request that is still pending has outlasted one that is over.
      const overlap = first.response.outcome === 'pending' || !startedAfter(second, first);
      return overlap && bothCanExecute(first, second);
    });
    if (!pair) return undefined;
    const [first, second] = pair;
    return {
      attempt: second,
      related: [first],
      happened: `${subject(first)} had been in flight for ${duration(second.start - first.start)} when it was sent a second time, ${describeKeys(...pair)}.${describeRuns(...pair)}`,
      cost: costOfRepeating(second),
      fix: 'Send one idempotency key with both, or let the second caller wait for the first. A timeout made with Promise.race leaves its request running, and even an abort cannot recall it.',
      unseen: [...unseenInDuplicate(...pair), ...unseenIntent(...pair)],
    };
  },
};
