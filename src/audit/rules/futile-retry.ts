import type { Attempt } from '../../model/attempt.js';
import { comparePayloads } from '../../model/comparison.js';
import { duration, times } from '../../model/wording.js';
import { withAdvice } from './advice.js';
import { findRun, type Pair, pairsIn, unseenInLink } from './pairs.js';
import { wordsFor } from './protocol-words.js';
import { defineRule, type Verdict, WITH_STATUS } from './rule.js';
import { answerOf, later, subject } from './wording.js';

/** @param statuses Those that the user takes for lasting, in place of the reasons. */
function isLasting({ response: { reason, status = 0 } }: Attempt, statuses: readonly number[] | undefined): boolean {
  return statuses ? statuses.includes(status) : reason === 'invalid' || reason === 'forbidden';
}

/** GitHub's limits come as 403 and AWS's throttling as 400, and those are worth retrying. */
function invitesRetry({ request, response }: Attempt): boolean {
  const awsSdkChose = request.client === 'aws' && !response.headersSeen;
  const statesWait = response.limits?.waitMs !== undefined || response.limits?.waitFault !== undefined;
  return response.transient || statesWait || response.limits?.remaining === 0 || awsSdkChose;
}

function retriedWithoutCredit([refused, resend]: Pair): Verdict {
  return {
    attempt: resend,
    related: [refused],
    happened: `${subject(refused)} got a 429 whose body says that the account's credit is gone, and was sent again ${later(refused, resend)}.`,
    cost: 'No wait cures that, so the resends only delay the error and hide its cause.',
    fix: "Tell a spent budget from a rate limit by the error's code, such as `insufficient_quota`. Fail at once, and alert whoever pays. An SDK that retries every 429 needs `maxRetries: 0` and a loop of your own.",
    unseen: unseenInLink(refused, resend),
  };
}

export const futileRetry = defineRule({
  id: 'futile-retry',
  severity: 'warning',
  summary: 'An identical request is resent at least twice after a refusal that will not change.',
  needs: ['payload'],
  protocols: WITH_STATUS,
  thresholds: (z) => ({ minResends: z.int().min(1).max(10), statuses: z.array(z.int().min(400).max(599)).min(1) }),
  check({ operation }, { minResends = 2, statuses }) {
    const unpaid = findRun(operation, 1, (refused) => refused.response.outOfCredit === true);
    if (unpaid) return retriedWithoutCredit(unpaid as Pair);
    const run = findRun(
      operation,
      minResends,
      (refused, resend) =>
        isLasting(refused, statuses) && !invitesRetry(refused) && comparePayloads(refused, resend) !== 'different',
    );
    const [first, last] = [run?.[0], run?.at(-1)];
    if (!run || !first || !last) return undefined;
    return {
      attempt: last,
      related: run.slice(0, -1),
      happened: `${subject(first)} was refused with ${answerOf(first)} and sent again unchanged at least ${times(minResends)} within ${duration(last.start - first.end)}.`,
      cost: 'That status faults the request itself, so the resends only delay the error and spend quota.',
      fix: withAdvice(
        wordsFor(last).futile ??
          'Retry only what can pass: network errors, 408, 429 and 5xx. Let other refusals fail at once.',
        last,
        'futile',
      ),
      unseen: pairsIn(run).flatMap((pair) => unseenInLink(...pair)),
    };
  },
});
