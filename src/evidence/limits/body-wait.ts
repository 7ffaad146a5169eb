import type { Limits } from '../../model/attempt.js';
import { fieldsOf } from '../http/body-fields.js';
import { BODY_WAITS } from '../providers/answers.js';
import { parseDuration, parseNumber } from './header-times.js';
import { readLimits } from './limit-headers.js';
import { EPOCH_SECONDS_FROM } from './quota-headers.js';

/** Where a name is used for seconds and for milliseconds, a multiple of this may well be the latter. */
const ROUND_MILLISECONDS = 500;

function waitIn(name: string, value: string): number | undefined {
  const known = BODY_WAITS.find((wait) => wait.name.test(name));
  if (!known) return undefined;
  const number = parseNumber(value);
  if (number === undefined) return parseDuration(value);
  if (!known.unitMs || number >= EPOCH_SECONDS_FROM) return undefined;
  return known.unitVaries && number % ROUND_MILLISECONDS === 0 ? undefined : number * known.unitMs;
}

/** The longest wait that an error's JSON body states, in milliseconds. */
export function readBodyWait(text: string): number | undefined {
  if (!/retry/i.test(text)) return undefined;
  const waits = fieldsOf(text).flatMap(({ path, value }) => waitIn(path.slice(path.lastIndexOf('.') + 1), value) ?? []);
  const longest = Math.round(Math.max(0, ...waits));
  return longest || undefined;
}

/** A spent quota whose headers an error's JSON body quotes, as a gateway does with those of the provider behind it. */
export function readBodyQuota(text: string, receivedAt: number): Limits | undefined {
  if (!/ratelimit/i.test(text)) return undefined;
  const quoted = new Map<string, string>();
  for (const { path, value } of fieldsOf(text)) {
    const name = /(?:^|\.)headers\.([\w-]+)$/.exec(path)?.[1];
    if (name) quoted.set(name.toLowerCase(), value);
  }
  // Only the quota is taken: how well they are written says nothing about this upstream's own headers.
  const { remaining, resetMs } = readLimits(quoted, receivedAt) ?? {};
  return remaining === 0 && resetMs ? { remaining, resetMs } : undefined;
}
