import { failed } from '../../model/attempt.js';
import { CLOCK_ERROR_MS } from '../../model/comparison.js';
import { duration, list, times } from '../../model/wording.js';
import { withAdvice } from './advice.js';
import { findRun, pairsIn, unseenInLink } from './pairs.js';
import { defineRule, WITH_STATUS } from './rule.js';
import { fate, subject } from './wording.js';

export const noBackoff = defineRule({
  id: 'no-backoff',
  severity: 'warning',
  summary: 'A failing request is resent three or more times with almost no pause.',
  needs: ['payload'],
  protocols: WITH_STATUS,
  thresholds: (z) => ({ minResends: z.int().min(1).max(10), minGapMs: z.number().nonnegative() }),
  check({ operation }, { minResends = 3, minGapMs = 50 }) {
    const run = findRun(
      operation,
      minResends,
      (earlier, resend) => failed(earlier) && resend.start - earlier.end < minGapMs - CLOCK_ERROR_MS,
    );
    const [first, last] = [run?.[0], run?.at(-1)];
    if (!run || !first || !last) return undefined;
    const pairs = pairsIn(run);
    const pauses = pairs.map(([earlier, resend]) => duration(resend.start - earlier.end));
    return {
      attempt: last,
      related: run.slice(0, -1),
      happened: `${subject(first)} ${fate(first)} and was sent again at least ${times(minResends)}, after pauses of only ${list(pauses)}.`,
      cost: 'That multiplies the load on a struggling upstream, and spends the retries before it can recover.',
      fix: withAdvice('Pause between attempts, doubling the pause each time and adding jitter.', last, 'backoff'),
      unseen: pairs.flatMap((pair) => unseenInLink(...pair)),
    };
  },
});
