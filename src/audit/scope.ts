import type { Attempt } from '../model/attempt.js';
import { actionIdOf } from '../model/declaration.js';
import { extend, type IndexKey, SEED } from './index-key.js';

/** With neither a parent span nor a declared operation, nothing bounds which requests belong together. */
export function isUnscoped({ parentSpanId, detached, declaration }: Attempt): boolean {
  return (!parentSpanId || detached) && !declaration;
}

/** Names the requests among which equal ones are taken for one action: a declared operation, a job or a trace. */
export function scopeOf(attempt: Attempt): string {
  return actionIdOf(attempt) ?? (isUnscoped(attempt) ? attempt.secretId : attempt.traceId);
}

/** A channel is all that one service of one tenant sends to one upstream. */
export function channelNamed(tenant: string | undefined, service: string, upstream: string): IndexKey {
  return extend(extend(extend(SEED, tenant ?? ''), service), upstream);
}

/** An attempt's keys are asked for many times in a row, so those of the last attempt are kept. */
const last = { attempt: undefined as Attempt | undefined, channel: 0, scope: 0, url: 0 };

/** `url` stands for the method and the URL, without the channel. */
function keysOf(attempt: Attempt): Readonly<Record<'channel' | 'scope' | 'url', IndexKey>> {
  if (attempt === last.attempt) return last;
  const { tenant, service, request } = attempt;
  const before = last.attempt;
  if (before?.request.upstream !== request.upstream || before.service !== service || before.tenant !== tenant)
    last.channel = channelNamed(tenant, service, request.upstream);
  last.attempt = attempt;
  last.scope = extend(last.channel, scopeOf(attempt));
  last.url = extend(extend(extend(SEED, request.method), request.resource), request.query);
  return last;
}

export const channelKey = (attempt: Attempt) => keysOf(attempt).channel;
export const urlKey = (attempt: Attempt) => keysOf(attempt).url;
export const scopeKey = (attempt: Attempt) => keysOf(attempt).scope;
