import { compareCreated } from '../../evidence/http/created-resource.js';
import type { Attempt } from '../../model/attempt.js';
import {
  areSeenEqual,
  compareCallers,
  compareKeys,
  haveOneCore,
  headersDiffer,
  requestsDiffer,
  startedDuring,
} from '../../model/comparison.js';
import { duration } from '../../model/wording.js';
import { wasUndone } from '../linking/undoing.js';
import type { Partition } from '../partition.js';
import { areUnrelated, describePair, executesAgain, findPair, keyRelation, tookEffect, wasSent } from './pairs.js';
import { defineRule } from './rule.js';
import { subject } from './wording.js';

/** Providers that state a lifetime for a key in a header keep it at least this long. */
const USUAL_LIFETIME_MS = 5 * 60_000;

const FIXES = {
  ignored:
    'Check that this endpoint takes a key, and under which name, and that no proxy strips it. If it takes none, set `keyProtects: false` for the route, and read the resource before resending or run the write under `retry-audit/guard`.',
  raced:
    'The upstream may store a key only once a request has finished. Wait for the first answer before resending, or run the write under `retry-audit/guard`. If the upstream is yours, claim the key before doing the work.',
};

function createdTwice(first: Attempt, second: Attempt): boolean {
  return (
    compareCreated(first.response.result, second.response.result) === 'different' &&
    keyRelation(first, second) === 'shared' &&
    compareCallers(first, second) !== 'different' &&
    (!requestsDiffer(first, second) || haveOneCore(first, second))
  );
}

/** A key's lifetime runs from its first use, which may have been an attempt with no answer. */
function ageOfKey({ operation }: Partition, resend: Attempt): number {
  const firstUse = operation.attempts.find((other) => wasSent(other) && compareKeys(other, resend) === 'same');
  return resend.end - (firstUse ?? resend).start;
}

/** Why two ids may be no fault of the upstream's. */
function doubtAbout(first: Attempt, second: Attempt, ageMs: number): string | undefined {
  const { key, resendCount } = second.request;
  const statuses = [first.response.status, second.response.status];
  if (key?.kind === 'uncertain') return 'whether this upstream takes a request id for a key';
  if (key?.lifetimeMs === undefined && ageMs > USUAL_LIFETIME_MS) return 'how long this upstream keeps a key';
  if (statuses.includes(202)) return 'whether the upstream drops the repeat after accepting it';
  if (statuses[0] !== statuses[1]) return 'whether the other status marks a replay';
  if (headersDiffer(first, second) && !resendCount)
    return 'whether a request header that differs names another account';
  const isKeyAlone = compareCallers(first, second) === 'unknown' && !areSeenEqual(first, second);
  return isKeyAlone && areUnrelated(first, second) ? 'whether two callers chose the same key' : undefined;
}

export const keyIgnored = defineRule({
  id: 'key-ignored',
  severity: 'error',
  summary: 'One key is answered twice with different created resources.',
  needs: ['key'],
  aboutDuplicates: true,
  check(partition) {
    const { operation, attempt } = partition;
    if (attempt.response.result === undefined || !executesAgain(attempt)) return undefined;
    const executions = operation.attempts.filter((each) => tookEffect(each) && !each.response.replayed);
    const pair = findPair(executions, (a, b) => (a === attempt || b === attempt) && createdTwice(a, b));
    if (!pair) return undefined;
    const [first, second] = pair;
    const ageMs = ageOfKey(partition, second);
    if (ageMs > (second.request.key?.lifetimeMs ?? Number.POSITIVE_INFINITY)) return undefined;
    // Some upstreams keep a key with the resource, and forget both together.
    if (wasUndone({ attempt: first, attempts: [first], attemptCount: 1, latest: first }, partition)) return undefined;

    const raced = startedDuring(second, first);
    const unseen: string[] = [];
    if (!areSeenEqual(first, second)) unseen.push('the payloads, which may differ');
    if (compareCallers(first, second) === 'unknown') unseen.push('the credentials, which may differ');
    return {
      attempt,
      related: [attempt === first ? second : first],
      happened: `${subject(first)} was sent twice under one idempotency key, ${duration(second.start - first.start)} apart${raced ? ' and in flight together' : ''}, and the answers (${first.response.status}, then ${second.response.status}) name different resources.${describePair(...pair)}`,
      cost:
        second.request.effect === 'metered'
          ? 'The upstream did not honour the key, so each call was billed.'
          : 'The upstream did not honour the key: the effect now exists twice, and any resend to this route can repeat it.',
      fix: raced ? FIXES.raced : FIXES.ignored,
      unseen,
      doubt: doubtAbout(first, second, ageMs),
    };
  },
});
