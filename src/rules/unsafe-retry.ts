import { withAdvice } from './advice.js';
import { describeKeys, findBlindResend, keyRelation, unseenInDuplicate } from './pairs.js';
import type { Rule } from './rule.js';
import { costOfRepeating, fate, later, subject } from './wording.js';

const FIXES = {
  unkeyed:
    'Create one idempotency key before the first attempt and send it with every resend. If the upstream takes no key, read the resource to learn what happened before sending again.',
  ineffective: 'The key does not cover this case. Read the resource to learn what happened before sending again.',
  metered: 'If the second charge matters, raise the timeout or turn retries off for this call.',
};

export const unsafeRetry: Rule<'unsafe-retry'> = {
  id: 'unsafe-retry',
  severity: 'error',
  summary: 'A write is resent after an unknown outcome with no idempotency key.',
  needs: ['payload', 'key'],
  runs: 'each-attempt',
  aboutDuplicates: true,
  check({ operation }) {
    const pair = findBlindResend(operation, ['missing', 'unseen', 'ineffective']);
    if (!pair) return undefined;
    const [doubtful, resend] = pair;
    const fix = keyRelation(...pair) === 'ineffective' ? FIXES.ineffective : FIXES.unkeyed;
    return {
      attempt: resend,
      related: [doubtful],
      happened: `${subject(doubtful)} ${fate(doubtful)}, so it may have executed. It was sent again ${later(...pair)} ${describeKeys(...pair)}.`,
      cost: costOfRepeating(resend),
      fix: withAdvice(resend.request.effect === 'metered' ? FIXES.metered : fix, resend, 'resend'),
      unseen: unseenInDuplicate(...pair),
    };
  },
};
