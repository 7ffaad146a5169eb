import { type Attempt, failed, type Reason } from '../../model/attempt.js';
import { areReruns, CLOSING_LAG_MS, compareInvocations, compareKeys } from '../../model/comparison.js';
import { duration, list } from '../../model/wording.js';
import { extend, traceKey } from '../index-key.js';
import type { Topic } from '../topics.js';
import { cascadeAround, type RetryLayer } from './cascades.js';
import { areUnrelated, pairsIn, unseenInLink } from './pairs.js';
import { defineRule, type Verdict } from './rule.js';
import { subject } from './wording.js';

/** Asking again after these is how one waits for something. */
const NOT_YET = new Set<Reason | undefined>(['not-found', 'conflict', 'not-ready']);
/** Unrelated traces that call this far apart are a poller during an outage. */
const POLLING_GAP_MS = 1000;
const COST = 'Retries in layers multiply the load just when the upstream can least take it.';
const FIX =
  'Retry in one layer only and turn the others off, or give them one shared budget. Cap the attempts of that layer.';

function invitedRetry(attempt: Attempt): boolean {
  const { reason, transient } = attempt.response;
  return (
    failed(attempt) &&
    !NOT_YET.has(reason) &&
    !(transient && reason === 'invalid' && attempt.request.effect === 'harmless')
  );
}

/** The outer loop that lies between two attempts, if the inner one started afresh. */
function outerLoopBetween(earlier: Attempt, later: Attempt): string | undefined {
  if (areReruns(earlier, later)) return 'reruns of the job';
  if (earlier.invokedBy && later.invokedBy && earlier.invokedBy !== later.invokedBy) return "its own caller's retries";
  const [before = 0, after = 0] = [earlier.request.resendCount, later.request.resendCount];
  const hasNewKey = later.request.key?.kind === 'generated' && compareKeys(earlier, later) === 'different';
  const restarted = (before > 0 && after === 0) || hasNewKey || compareInvocations(earlier, later) === 'different';
  return restarted ? 'a loop around the SDK' : undefined;
}

/** Describes the layers, if an outer loop ran an inner one that had retries of its own. */
function layersWithin(attempts: readonly Attempt[], total: number): { text: string; restart: Attempt } | undefined {
  const restarts = pairsIn(attempts).flatMap(([earlier, later], at) => {
    const loop = outerLoopBetween(earlier, later);
    return loop ? { loop, later, at: at + 1 } : [];
  });
  const [first] = restarts;
  if (!first || first.at < 2) return undefined;
  const rounds = attempts.length < total ? Math.ceil(total / first.at) : restarts.length + 1;
  const loops = list([...new Set(restarts.map(({ loop }) => loop))]);
  return {
    restart: first.later,
    text: `Two layers retry: ${loops} made ${rounds} rounds, and the client ${first.at} attempts in a round (${rounds} × ${first.at}, a factor of ${rounds * first.at}).`,
  };
}

const FAILED_IN_TRACE: Topic = { holds: failed, keyOf: (attempt) => extend(traceKey(attempt), 'failed') };

/** It is reported on the innermost loop, whichever of the services comes to light last. */
function acrossServices(layers: readonly RetryLayer[]): Verdict {
  const each = layers.map(({ first, attempts }) => `${first.service} tries ${subject(first)} ${attempts} times`);
  const counts = layers.map(({ attempts }) => attempts);
  const { operation } = layers.at(-1) as RetryLayer;
  return {
    attempt: operation.attempts[1] as Attempt,
    operation,
    related: layers.map(({ first }) => first),
    happened: `${layers.length} services retry, one inside the other: ${list(each)} (${counts.join(' × ')}, a factor of ${counts.reduce((a, b) => a * b)}).`,
    cost: COST,
    fix: FIX,
    unseen: ['that the calls are nested, which is inferred from their times'],
  };
}

export const retryStorm = defineRule({
  id: 'retry-storm',
  severity: 'warning',
  summary: 'One operation takes more than ten attempts, or retry loops multiply each other.',
  needs: ['payload'],
  // Layers are judged at the end, when their factor is known.
  runs: ['each-attempt', 'settled'],
  thresholds: (z) => ({ maxAttempts: z.int().min(2) }),
  topics: [FAILED_IN_TRACE],
  check(partition, { maxAttempts = 10 }) {
    const { attempt, operation, settledAt } = partition;
    const { attempts, attemptCount } = operation;
    const isSettled = settledAt !== undefined;
    if (attemptCount < 2) return undefined;
    const cascade = isSettled
      ? cascadeAround(attempt, partition.operationsAt(FAILED_IN_TRACE, settledAt + CLOSING_LAG_MS))
      : undefined;
    if (cascade) return acrossServices(cascade);
    const isTooMany = attemptCount > maxAttempts && attempt.response.outcome !== 'pending';
    if (!(isTooMany || isSettled) || !attempts.slice(0, -1).every(invitedRetry)) return undefined;
    if (pairsIn(attempts).every(([a, b]) => areUnrelated(a, b) && b.start - a.end >= POLLING_GAP_MS)) return undefined;
    const layers = layersWithin(attempts, attemptCount);
    const revealing = isTooMany ? attempt : layers?.restart;
    if (!revealing) return undefined;
    const first = attempts[0] as Attempt;
    return {
      attempt: revealing,
      related: attempts.filter((other) => other.start < revealing.start),
      happened: `${subject(first)} had been tried ${attemptCount} times after ${duration(attempt.end - first.start)}, and may have gone on.${layers ? ` ${layers.text}` : ''}`,
      cost: layers ? COST : 'So many attempts keep a failing upstream down, and hold up the caller.',
      fix: layers ? FIX : 'Cap the attempts at a handful, then fail or queue the work for later.',
      unseen: pairsIn(attempts).flatMap((pair) => unseenInLink(...pair)),
    };
  },
});
