import type { Attempt } from '../../model/attempt.js';
import { earliestResend, startedAfter } from '../../model/comparison.js';
import { duration } from '../../model/wording.js';
import { extend } from '../index-key.js';
import type { Partition } from '../partition.js';
import { isUnscoped, scopeKey } from '../scope.js';
import type { Topic } from '../topics.js';
import { withAdvice } from './advice.js';
import { findPair, unseenInLink } from './pairs.js';
import { defineRule, type Verdict } from './rule.js';
import { later, subject } from './wording.js';

/** The refusal at which a caller is plainly keeping no pause. It is reported there, and so once for each wait. */
const REPORTED_AT = 4;
/** Two statements of one deadline differ by their rounding. */
const AGREEMENT_MS = 2000;

const COST =
  'Early resends add load to an upstream that asked for less, and some providers answer them with a longer ban.';

/** Only the code of one trace or job is sure to have seen a refusal. One that says that no quota remains is left to `quota-ignored`. */
const TOLD_TO_WAIT: Topic = {
  holds(attempt) {
    const { reason, limits } = attempt.response;
    return reason === 'throttled' && limits?.waitMs !== undefined && limits.remaining !== 0 && !isUnscoped(attempt);
  },
  keyOf: (attempt) =>
    extend(extend(extend(scopeKey(attempt), 'told to wait'), attempt.request.route), attempt.request.caller),
};

/** A loop goes on with its next items, and each is told to wait until the same time. */
function ignoredByLoop(partition: Partition, toleranceMs: number): Verdict | undefined {
  const { attempt } = partition;
  if (!TOLD_TO_WAIT.holds(attempt)) return undefined;
  const deadlineOf = (refused: Attempt) => earliestResend(refused) ?? 0;
  const refusals = partition
    .between(TOLD_TO_WAIT, Number.NEGATIVE_INFINITY, attempt.end)
    .filter((other) => Math.abs(deadlineOf(other.attempt) - deadlineOf(attempt)) <= AGREEMENT_MS);
  const first = refusals[0]?.attempt;
  if (!first || refusals.some(({ attemptCount }) => attemptCount > 1)) return undefined;
  const isEarly = (each: Attempt) => startedAfter(each, first) && each.start < deadlineOf(first) - toleranceMs;
  const early = refusals.slice(1).filter((other) => isEarly(other.attempt));
  if (!isEarly(attempt) || early.length + 2 !== REPORTED_AT) return undefined;
  return {
    attempt,
    related: [first],
    happened: `${subject(first)} got ${first.response.status} and was asked to wait ${duration(first.response.limits?.waitMs ?? 0)}. The same trace or job sent ${REPORTED_AT - 1} other requests to that route within the wait, and each was refused until the same time.`,
    cost: COST,
    fix: 'Keep the time that Retry-After names (`parseLimitHeaders` reads every form of it), and hold all calls to this route until then.',
    unseen: ['whether the wait is meant for every request to this route'],
  };
}

export const retryAfterIgnored = defineRule({
  id: 'retry-after-ignored',
  severity: 'warning',
  summary: 'A request is resent before the wait that the upstream asked for has passed.',
  needs: ['limit-headers'],
  thresholds: (z) => ({ toleranceMs: z.number().nonnegative() }),
  topics: [TOLD_TO_WAIT],
  check(partition, { toleranceMs = 0 }) {
    const pair = findPair(partition.operation.attempts, (refused, resend) => {
      const earliest = earliestResend(refused);
      if (earliest === undefined || resend.response.outcome === 'pending') return false;
      return startedAfter(resend, refused) && resend.start < earliest - toleranceMs;
    });
    if (!pair) return ignoredByLoop(partition, toleranceMs);
    const [refused, resend] = pair;
    return {
      attempt: resend,
      related: [refused],
      happened: `${subject(refused)} got ${refused.response.status} and was asked to wait ${duration(refused.response.limits?.waitMs ?? 0)}. It was sent again ${later(...pair)}.`,
      cost: COST,
      fix: withAdvice(
        'Wait at least as long as Retry-After says (`parseLimitHeaders` reads every form of it), or give up if that is too long.',
        resend,
        'wait',
      ),
      unseen: unseenInLink(...pair),
    };
  },
});
