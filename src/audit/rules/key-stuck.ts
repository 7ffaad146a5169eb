import type { Attempt } from '../../model/attempt.js';
import { compareKeys } from '../../model/comparison.js';
import { duration } from '../../model/wording.js';
import { defineRule } from './rule.js';
import { subject } from './wording.js';

export const keyStuck = defineRule({
  id: 'key-stuck',
  severity: 'warning',
  summary: 'One key gets 409 five times or more and never settles.',
  needs: ['key'],
  // gRPC's ALREADY_EXISTS under a key is a final answer.
  protocols: ['http'],
  runs: ['settled'],
  thresholds: (z) => ({ minConflicts: z.int().min(2).max(10) }),
  check({ operation: { attempts } }, { minConflicts = 5 }) {
    const last = attempts.at(-1) as Attempt;
    const underKey = attempts.filter((attempt) => compareKeys(attempt, last) === 'same');
    const conflicts = underKey.filter(({ response }) => response.reason === 'conflict');
    const [first, revealing] = [conflicts[0], conflicts[minConflicts - 1]];
    const hasSettled =
      underKey.some(({ response }) => response.outcome === 'succeeded') || last.response.reason !== 'conflict';
    if (!first || !revealing || hasSettled) return undefined;
    return {
      attempt: revealing,
      related: conflicts.slice(0, minConflicts - 1),
      happened: `${subject(first)} got ${first.response.status} under one idempotency key at least ${conflicts.length} times in ${duration(last.end - first.start)}, and never a final answer.`,
      cost: 'The upstream holds the key as in progress, so the action may have run, and no resend will tell.',
      fix: 'Stop resending and read the resource, or ask the provider. Take a new key only once you know that the first request did not execute.',
      unseen: ['any later attempt that settles it'],
    };
  },
});
