import { mayHaveExecuted } from '../../model/attempt.js';
import { compareKeys } from '../../model/comparison.js';
import { duration } from '../../model/wording.js';
import { defineRule } from './rule.js';
import { costOfRepeating, subject } from './wording.js';

export const keyExpired = defineRule({
  id: 'key-expired',
  severity: 'warning',
  summary: 'A key is resent after its provider has forgotten it.',
  needs: ['key', 'long-window'],
  aboutDuplicates: true,
  check(partition) {
    const { operation, attempt } = partition;
    const lifetimeMs = attempt.request.key?.lifetimeMs;
    if (lifetimeMs === undefined || !mayHaveExecuted(attempt) || attempt.response.replayed) return undefined;
    const first = operation.attempts.find((other) => mayHaveExecuted(other) && compareKeys(other, attempt) === 'same');
    if (!first || attempt.start - first.end <= lifetimeMs) return undefined;
    return {
      attempt,
      related: [first],
      happened: `${subject(attempt)} carried an idempotency key that was first sent ${duration(attempt.start - first.start)} earlier. This upstream keeps a key for ${duration(lifetimeMs)}, so it may take the request for a new one.`,
      cost: costOfRepeating(attempt),
      fix: "Stop resending within the key's lifetime. After that, read the resource first, or keep your own receipt with `retry-audit/guard`.",
      unseen: partition.isBeforeWindow(first)
        ? ['any check in between that showed that the first had not executed']
        : [],
    };
  },
});
