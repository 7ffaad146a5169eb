import type { Attempt } from '../model/attempt.js';

/** With neither a parent span nor a declared operation, nothing bounds which requests belong together. */
export function isUnscoped({ parentless, declaration }: Attempt): boolean {
  return parentless && !declaration;
}

/** Names the requests to one upstream among which equal ones are taken for one action. */
export function scopeOf(attempt: Attempt): string {
  const within = attempt.declaration?.id ?? (attempt.parentless ? attempt.secretId : attempt.traceId);
  return `${attempt.service} ${within} ${attempt.request.upstream}`;
}
