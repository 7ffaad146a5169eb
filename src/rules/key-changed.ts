import { withAdvice } from './advice.js';
import { findBlindResend, unseenInDuplicate, unseenIntent } from './pairs.js';
import type { Rule } from './rule.js';
import { costOfRepeating, fate, later, subject } from './wording.js';

export const keyChanged: Rule<'key-changed'> = {
  id: 'key-changed',
  severity: 'error',
  summary: 'A write is resent after an unknown outcome under a different key.',
  needs: ['payload', 'key'],
  runs: 'each-attempt',
  aboutDuplicates: true,
  check({ operation }) {
    const pair = findBlindResend(operation, ['changed']);
    if (!pair) return undefined;
    const [doubtful, resend] = pair;
    // Equal orders under new client order ids can be the slices of one large order.
    const intent = resend.request.key?.kind === 'reference' ? unseenIntent(...pair) : [];
    return {
      attempt: resend,
      related: [doubtful],
      happened: `${subject(doubtful)} ${fate(doubtful)}, so it may have executed. It was sent again ${later(...pair)} under a different idempotency key, which the upstream takes for a new request.`,
      cost: costOfRepeating(resend),
      fix: withAdvice(
        'Create the key once, outside every retry loop, or derive it from a business id such as the order number.',
        resend,
        'key',
      ),
      unseen: [...unseenInDuplicate(...pair), ...intent],
    };
  },
};
