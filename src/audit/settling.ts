// When no more attempts of an operation are expected, so that what is still missing can be reported.

import { type Attempt, isRequest } from '../model/attempt.js';
import { CLOCK_ERROR_MS, CLOSING_LAG_MS } from '../model/comparison.js';
import { actionIdOf, isGuarded } from '../model/declaration.js';
import type { Entry } from './entry.js';
import { type AuditOptions, settingsOf } from './options.js';
import type { Surroundings } from './surroundings.js';

/** A span that closes this soon after its root was given up on together with it. */
export const GIVEN_UP_WITH_ROOT_MS = 100;

/** How long a write waits for its resend or its check, where the end of a root span does not settle it. */
export function graceOf({ rules }: AuditOptions, defaultMs = 60_000): number {
  return settingsOf(rules, 'unresolved-outcome').graceMs ?? defaultMs;
}

export interface Settlement {
  /** In span time. */
  at: number;
  /** How long after its root, or after its own end, that is. */
  waitMs: number;
}

/** Whether the action is known to be one that runs again, so that the end of one run is not its end. */
function expectsRerun(attempt: Attempt): boolean {
  return actionIdOf(attempt) !== undefined && !isGuarded(attempt);
}

/** A lasting key is there for a later run, which a queue, a caller or a sweeper can put off for minutes. */
function isKeyedForRerun(attempt: Attempt): boolean {
  const { key } = attempt.request;
  if (!key || key.kind === 'generated' || key.protects === 'never' || !isRequest(attempt)) return false;
  return !isGuarded(attempt);
}

/** How long a write waits when no root settles it. */
export function rootlessWaitOf(attempt: Attempt, options: AuditOptions): number {
  return graceOf(options, isKeyedForRerun(attempt) ? options.window.maxAgeMs : undefined);
}

/** `undefined` while the attempt's root has not ended. */
export function settlementOf(
  attempt: Attempt,
  surroundings: Surroundings,
  options: AuditOptions,
): Settlement | undefined {
  const isRootless = !attempt.parentSpanId || attempt.detached || (attempt.relatives && !attempt.relatives.root);
  const rootEnd = isRootless ? Number.NEGATIVE_INFINITY : surroundings.rootEndOf(attempt);
  if (rootEnd === undefined) return undefined;
  const isUnderRoot = attempt.start <= rootEnd + CLOCK_ERROR_MS && attempt.end <= rootEnd + GIVEN_UP_WITH_ROOT_MS;
  let waitMs = isUnderRoot && !expectsRerun(attempt) ? 0 : graceOf(options);
  if (isKeyedForRerun(attempt)) waitMs = graceOf(options, options.window.maxAgeMs);
  return { at: Math.max(attempt.end, rootEnd) + waitMs, waitMs };
}

/** Whether an operation went on before it was settled. Clocks cannot order the close spans of two traces. */
export function wasContinued({ attempt, next }: Entry, settledAt: number): boolean {
  const margin = next?.attempt.traceId === attempt.traceId ? CLOCK_ERROR_MS : -CLOSING_LAG_MS;
  return next !== undefined && next.attempt.start < settledAt + margin;
}
