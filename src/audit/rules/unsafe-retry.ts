import { type Attempt, isStatement, mayHaveExecuted, succeeded } from '../../model/attempt.js';
import { comparePayloads, startedAfter } from '../../model/comparison.js';
import { duration, times } from '../../model/wording.js';
import type { Partition } from '../partition.js';
import { deliveriesKey } from '../topics.js';
import { withAdvice } from './advice.js';
import { mayBeTwoItems, wentOnAsLoop } from './first-of-loop.js';
import {
  bothCanExecute,
  describeKeys,
  describePair,
  doubtAboutCall,
  doubtAboutResend,
  executesAgain,
  findBlindResend,
  findPair,
  findWorstResend,
  keyRelation,
  unseenInDuplicate,
  unseenInLink,
} from './pairs.js';
import { wordsFor } from './protocol-words.js';
import { statementRunAfterLoss } from './repeated-statement.js';
import { defineRule, REMOTE, type Verdict, WITH_STATUS } from './rule.js';
import { costOfRepeating, fate, later, subject } from './wording.js';

/** Two instrumentations of one server start their spans this close together. */
const SAME_ARRIVAL_MS = 5;

const NEXT_ITEM = 'whether the second was the next item of a loop, since more such calls followed it';

const FIXES = {
  unkeyed:
    'Create one idempotency key before the first attempt and send it with every resend. If the upstream takes no key, read the resource to learn what happened before sending again. If a repeat does no harm, mark the route `readOnly` or `deduplicated`.',
  ineffective: 'The key does not cover this case. Read the resource to learn what happened before sending again.',
  keyless:
    'This upstream takes no idempotency key. Read the resource to learn what happened before sending again, or run the write under `retry-audit/guard`.',
  metered: 'If the second charge matters, raise the timeout or turn retries off for this call.',
};

function resentToken(partition: Partition): Verdict | undefined {
  // A token that has worked before is not rotated.
  const workedBefore = (doubtful: Attempt) =>
    partition.operation.attempts.some((other) => succeeded(other) && other.start < doubtful.start);
  const pair = findBlindResend(partition, (a, b) => comparePayloads(a, b) === 'same' && !workedBefore(a));
  if (!pair) return undefined;
  const [doubtful, resend] = pair;
  return {
    attempt: resend,
    related: [doubtful],
    happened: `${subject(doubtful)} ${fate(doubtful)}, so its token may have been redeemed. The same token was sent again ${later(...pair)}.${describePair(...pair)}`,
    cost: 'A provider that rotates refresh tokens takes that for theft, and can revoke the whole session.',
    fix: 'Resend a token request only if it never left, or within a reuse interval that the provider documents. Otherwise sign in again. If the provider does not rotate tokens, mark the route `deduplicated`.',
    unseen: unseenInLink(...pair),
  };
}

/** Whether two server spans with one parent are two arrivals, and not two views of one or a redirect. */
function arrivedTwice(first: Attempt, second: Attempt): boolean {
  const [a, b] = [first.request, second.request];
  if (!mayHaveExecuted(first) || a.method !== b.method || a.resource !== b.resource || second.start <= first.start)
    return false;
  // A mesh proxy's span, or a gateway's, is still open while the server's runs.
  const isStillRunning = first.service === second.service && second.start - first.start >= SAME_ARRIVAL_MS;
  return isStillRunning || (second.end > first.end && startedAfter(second, first));
}

function resentByProxy(partition: Partition): Verdict | undefined {
  const { attempt } = partition;
  const served = partition.between(deliveriesKey(attempt), Number.NEGATIVE_INFINITY, Number.POSITIVE_INFINITY);
  const arrivals = served.map((each) => each.attempt).sort((a, b) => a.start - b.start);
  const pair = findPair(arrivals, arrivedTwice);
  if (!pair) return undefined;
  const [first, second] = pair;
  const key = attempt.request.key ?? first.request.key ?? attempt.request.key;
  if (!executesAgain(attempt) || (key && key.protects !== 'never')) return undefined;
  const servers = first.service === second.service ? first.service : `${first.service} and ${second.service}`;
  const unseen = key === undefined ? ['whether a key travels in a header or the body'] : [];
  if (attempt.request.effectGuessed) unseen.push('whether this call is a write, since the endpoint serves reads too');
  return {
    attempt,
    related: [first, second],
    happened: `${subject(attempt)} left ${attempt.service} once and arrived at ${servers} twice, ${duration(second.start - first.start)} apart. The hop between them resent it: a proxy or load balancer at ${attempt.request.upstream}, or a client that retries below its instrumentation. The first ${fate(first)}, so it may have executed.`,
    cost: costOfRepeating(attempt),
    fix: "Turn off that hop's retries of writes (in nginx, take `non_idempotent` out of `proxy_next_upstream`; in Envoy, narrow `retry_on`), or send an idempotency key that the server honours.",
    unseen,
  };
}

function resentInsideSpan({ attempt }: Partition): Verdict | undefined {
  const { resentInside, key, caveat } = attempt.request;
  if (!resentInside || !executesAgain(attempt) || (key && key.protects !== 'never')) return undefined;
  const isCauseUnseen = caveat === 'resend-cause';
  return {
    attempt,
    happened: `${subject(attempt)} was sent again ${times(resentInside)} by its client, inside one span and ${describeKeys(attempt, attempt)}.${isCauseUnseen ? '' : ' The try before had left and got no clear answer, so it may have executed.'}`,
    cost: costOfRepeating(attempt),
    fix: wordsFor(attempt).inside ?? FIXES.unkeyed,
    unseen: unseenInDuplicate(attempt, attempt).filter(() => !isCauseUnseen),
    doubt: isCauseUnseen
      ? 'how the earlier tries ended, which may have been throttled or never sent'
      : doubtAboutCall(attempt),
  };
}

export const unsafeRetry = defineRule({
  id: 'unsafe-retry',
  severity: 'error',
  summary: 'A write is resent after an unknown outcome with no idempotency key.',
  needs: ['payload', 'key'],
  protocols: REMOTE,
  runs: ['each-attempt', 'settled'],
  aboutDuplicates: true,
  check(partition) {
    const { attempt } = partition;
    if (isStatement(attempt)) return statementRunAfterLoss(partition);
    if (attempt.request.effect === 'single-use') return resentToken(partition);
    const pair = findWorstResend(partition, (a, b) => bothCanExecute(a, b) && keyRelation(a, b) !== 'changed');
    if (!pair) return resentByProxy(partition) ?? resentInsideSpan(partition);
    const [doubtful, resend] = pair;
    const waits = mayBeTwoItems(...pair);
    if (waits && partition.settledAt === undefined) return undefined;
    const isLoop = waits && wentOnAsLoop(doubtful, resend, resend, partition);
    // A request that is left in doubt earns a warning either way.
    if (isLoop && !WITH_STATUS.includes(resend.protocol)) return undefined;
    let fix = keyRelation(...pair) === 'ineffective' ? FIXES.ineffective : FIXES.unkeyed;
    if (resend.request.takesNoKey) fix = FIXES.keyless;
    fix = wordsFor(resend).resend ?? fix;
    return {
      attempt: resend,
      related: [doubtful],
      happened: `${subject(doubtful)} ${fate(doubtful)}, so it may have executed. It was sent again ${later(...pair)} ${describeKeys(...pair)}.${describePair(...pair)}`,
      cost: costOfRepeating(resend),
      fix: withAdvice(resend.request.effect === 'metered' ? FIXES.metered : fix, resend, 'resend'),
      unseen: unseenInDuplicate(...pair),
      doubt: isLoop ? NEXT_ITEM : doubtAboutResend(...pair, partition),
    };
  },
});
