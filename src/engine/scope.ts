import type { Attempt } from '../model/attempt.js';

/** With neither a parent span nor a declared operation, nothing bounds which requests belong together. */
export function isUnscoped({ parentless, declaration }: Attempt): boolean {
  return parentless && !declaration;
}

/** Names all that one service of one tenant sends to one upstream. Every key in the engine holds it. */
export function channelOf({ tenant = '', service, request }: Attempt): string {
  return channelNamed(tenant, service, request.upstream);
}

export function channelNamed(tenant: string, service: string, upstream: string): string {
  return `${tenant} ${service} ${upstream}`;
}

/** Names the requests to one upstream among which equal ones are taken for one action. */
export function scopeOf(attempt: Attempt): string {
  const within = attempt.declaration?.id ?? (attempt.parentless ? attempt.secretId : attempt.traceId);
  return `${channelOf(attempt)} ${within}`;
}
