import { type Attempt, succeeded } from '../../model/attempt.js';
import {
  compareCallers,
  compareKeys,
  comparePayloads,
  haveOneCore,
  lostItsBody,
  requestsDiffer,
  sameUrl,
} from '../../model/comparison.js';
import { duration } from '../../model/wording.js';
import type { Operation } from '../entry.js';
import type { Partition } from '../partition.js';
import { SAME_IDEMPOTENCY_KEY } from '../topics.js';
import { withAdvice } from './advice.js';
import { describeEnvelope, findPair, wasSent } from './pairs.js';
import { defineRule } from './rule.js';
import { endpoint, subject } from './wording.js';

function conflicts(holder: Attempt, attempt: Attempt): boolean {
  const isSameKey = compareKeys(holder, attempt) === 'same' && compareCallers(holder, attempt) !== 'different';
  if (attempt.start - holder.end > (holder.request.key?.lifetimeMs ?? Number.POSITIVE_INFINITY)) return false;
  // A request that only sets a state cites a reference, and may do so any number of times.
  if (attempt.request.key?.kind === 'reference' && attempt.request.effect === 'idempotent') return false;
  // A reference is looked up by itself, while an idempotency key is often checked against the whole body.
  if (haveOneCore(holder, attempt) && attempt.request.key?.kind !== 'chosen') return false;
  return (
    isSameKey && wasSent(holder) && wasSent(attempt) && requestsDiffer(holder, attempt) && !lostItsBody(holder, attempt)
  );
}

/** A redirect carries the key to a second path, rightly. */
function wasRedirected({ attempts }: Operation): boolean {
  return attempts.some(({ response }) => response.outcome === 'redirected');
}

/** An earlier, different request with this attempt's key, unless the key had been reused before. */
function firstConflict(partition: Partition): Attempt | undefined {
  const sharers = wasRedirected(partition.operation) ? [] : partition.earlier(SAME_IDEMPOTENCY_KEY);
  const attempts = sharers.flatMap((sharer) => (wasRedirected(sharer) ? [] : sharer.attempts));
  const holder = attempts.findLast((other) => conflicts(other, partition.attempt));
  return holder && !findPair(attempts, conflicts) ? holder : undefined;
}

export const keyReused = defineRule({
  id: 'key-reused',
  severity: 'error',
  summary: 'One key is sent with two different payloads or paths.',
  needs: ['payload', 'key'],
  check(partition) {
    const { attempt } = partition;
    const keyHolder = firstConflict(partition);
    if (!keyHolder || attempt.request.takesNoKey) return undefined;
    const oneUrl = sameUrl(keyHolder, attempt);
    let other = 'a different payload';
    if (endpoint(keyHolder) !== endpoint(attempt)) other = endpoint(keyHolder);
    else if (!oneUrl && comparePayloads(keyHolder, attempt) !== 'different') other = 'a different URL';
    const bySizeAlone = oneUrl && (keyHolder.request.payload === undefined || attempt.request.payload === undefined);
    const answer = attempt.response.replayed ? ' The upstream answered with its reply to the first.' : '';
    return {
      attempt,
      related: [keyHolder],
      happened: `${subject(attempt)} carried an idempotency key that had been sent ${duration(attempt.start - keyHolder.start)} earlier with ${other}.${describeEnvelope(keyHolder, attempt)}${answer}`,
      cost: 'An upstream refuses such a request or replays the old answer, so it can look successful and never execute.',
      fix: withAdvice(
        'Use one key for one request: derive it from the action as well as the business id, and keep the payload unchanged between resends.',
        attempt,
        'reuse',
      ),
      unseen: bySizeAlone ? ['the payloads, of which only the sizes were compared'] : [],
      doubt:
        haveOneCore(keyHolder, attempt) && succeeded(attempt)
          ? 'whether this upstream compares the payloads under one key'
          : undefined,
    };
  },
});
