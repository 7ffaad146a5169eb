// Which operation an attempt continues: a pure function of the attempts that ended before it.

import { namesAnAction } from '../../evidence/http/route-template.js';
import { type Attempt, EMPTY_PAYLOAD, isRequest, isWrite, succeeded } from '../../model/attempt.js';
import {
  areReruns,
  compareCallers,
  compareInvocations,
  compareKeys,
  comparePayloads,
  earliestResend,
  haveOneCore,
  lostItsBody,
  namesDiffer,
  requestsDiffer,
  startedAfter,
} from '../../model/comparison.js';
import { isDeclaredByUser } from '../../model/declaration.js';
import type { Operation } from '../entry.js';
import type { Partition } from '../partition.js';
import { isUnscoped } from '../scope.js';
import {
  ALIKE_IN_SCOPE,
  EQUAL_IN_SCOPE,
  invitesResend,
  OPEN_AT_URL,
  SAME_IDEMPOTENCY_KEY,
  SAME_INVOCATION,
  SAME_URL,
} from '../topics.js';
import { continuedAcrossTraces } from './across-traces.js';
import { wasUndone } from './undoing.js';

/** A request that is linked by inference follows its failure within this time, plus any stated wait. */
const RIGHT_AFTER_MS = 60_000;
/** A loop over items moves on to the next within this time. */
export const NEXT_ITEM_MS = 50;
const TRACE_ID_LENGTH = 32;

interface Strategy {
  name: string;
  /** Why what it finds is the same action. */
  reason: string;
  /** It does not apply to tool calls and guarded calls. */
  requestsOnly?: true;
  find(attempt: Attempt, partition: Partition): Operation | undefined;
}

/** Whether the operation's last attempt left something to resend, and this attempt came after it. */
function follows(attempt: Attempt, { latest }: Operation): boolean {
  return invitesResend(latest) && startedAfter(attempt, latest);
}

export function closeUntil({ end, response }: Attempt): number {
  return end + RIGHT_AFTER_MS + (response.limits?.waitMs ?? 0);
}

function followsClosely(attempt: Attempt, operation: Operation): boolean {
  return follows(attempt, operation) && attempt.start <= closeUntil(operation.latest);
}

function succeededAtOnce({ attemptCount, latest }: Operation): boolean {
  return attemptCount === 1 && succeeded(latest);
}

/** A caller whose credentials were not valid comes back with new ones. */
function mayBeSameCaller(attempt: Attempt, { latest }: Operation): boolean {
  return compareCallers(attempt, latest) !== 'different' || latest.response.reason === 'unauthenticated';
}

/** Of several operations that a resend could continue, it is credited to one whose wait is over. */
function resumedBy(attempt: Attempt, operations: readonly Operation[], isResend = follows): Operation | undefined {
  const candidates = operations.filter((operation) => isResend(attempt, operation));
  return candidates.find(({ latest }) => attempt.start >= (earliestResend(latest) ?? 0)) ?? candidates[0];
}

function isRerunOf(attempt: Attempt, { attempts }: Operation): boolean {
  return attempts.every((other) => areReruns(other, attempt));
}

/** Whether the attempt follows a write that succeeded for the same inbound request. */
function isServedAgain(write: Attempt, attempt: Attempt): boolean {
  const source = attempt.declaration?.source;
  // A handler goes on after its caller has left, so its write can overlap the next one's.
  const isAfter =
    source === 'hang-up' ? attempt.start > write.start : source === 'delivery' && startedAfter(attempt, write);
  return isAfter && succeeded(write);
}

/** Whether its inbound request repeats one that had no id, whose writes were therefore not filed as a run's. */
export function repeatsUndeclared({ declaration, request }: Attempt): boolean {
  return declaration?.source !== undefined && declaration.id.length === TRACE_ID_LENGTH && isWrite(request);
}

/** The operations at the attempt's URL that nothing is known to tell from it, where equality could not be seen. */
function lookAlikes(attempt: Attempt, partition: Partition): Operation[] {
  return partition
    .earlier(OPEN_AT_URL)
    .filter(
      (operation) =>
        mayBeSameCaller(attempt, operation) &&
        !operation.attempts.some((other) => requestsDiffer(other, attempt)) &&
        (comparePayloads(operation.latest, attempt) !== 'same' || compareCallers(operation.latest, attempt) !== 'same'),
    );
}

/** Many messages can leave within the one millisecond to which a span's start is cut. */
function cameBefore(a: Attempt, b: Attempt): boolean {
  return a.start < b.start || (a.start === b.start && a.protocol !== 'http');
}

/** Whether a fan-out has sent its next item since the failure, and so has left it behind. */
function hasMovedOn({ latest: failure }: Operation, partition: Partition): boolean {
  return (
    failure.protocol !== 'http' &&
    partition.earlier(OPEN_AT_URL).some(({ latest }) => latest !== failure && startedAfter(latest, failure))
  );
}

export function isActionOnOneResource(attempt: Attempt): boolean {
  return isWrite(attempt.request) && !isUnscoped(attempt) && namesAnAction(attempt.request.route);
}

/** Strongest evidence first. The first strategy that finds an operation decides. */
export const STRATEGIES: readonly Strategy[] = [
  {
    name: 'idempotency key',
    reason: 'The same request carries the same key, in any trace.',
    find: (attempt, partition) =>
      partition
        .earlier(SAME_IDEMPOTENCY_KEY)
        .findLast(
          (operation) =>
            (!requestsDiffer(operation.latest, attempt) || haveOneCore(operation.latest, attempt)) &&
            (isWrite(attempt.request) || follows(attempt, operation)),
        ),
  },
  {
    name: 'invocation id',
    reason: 'An SDK gives one id to a call and all its retries.',
    requestsOnly: true,
    find: (_, partition) => partition.earlier(SAME_INVOCATION).findLast(({ latest }) => invitesResend(latest)),
  },
  {
    name: 'tool call id',
    reason: "A model's call of a tool keeps its id when a framework runs it again, in any trace.",
    find: (attempt, partition) =>
      attempt.protocol === 'tool'
        ? partition.earlier(SAME_INVOCATION).findLast(({ latest }) => comparePayloads(latest, attempt) === 'same')
        : undefined,
  },
  {
    name: 'equal request',
    reason: 'Method, URL, payload and caller are equal in one scope, and nothing undid the first.',
    find(attempt, partition) {
      const { request } = attempt;
      const equals = partition.earlier(EQUAL_IN_SCOPE);
      // An equal write that simply succeeded earlier shows that the write recurs, as a heartbeat does.
      if (isUnscoped(attempt))
        return equals.some(succeededAtOnce) ? undefined : resumedBy(attempt, equals, followsClosely);
      const resumed = resumedBy(attempt, equals);
      if (!isWrite(request)) return resumed;
      // Equal orders under different references are different orders, unless the first failed or its job ran again.
      if (request.key?.kind === 'reference' || request.key?.kind === 'uncertain')
        return resumed ?? equals.find((operation) => isRerunOf(attempt, operation));
      const newest = equals.at(-1);
      return newest && !wasUndone(newest, partition) ? newest : undefined;
    },
  },
  {
    name: 'fresh envelope',
    reason: 'After a failure or in a rerun, a write differs only in its timestamps, nonces, signatures or request ids.',
    find(attempt, partition) {
      const alike = partition.earlier(ALIKE_IN_SCOPE);
      // One that simply succeeded in this run shows a series, such as readings that happen to be equal.
      if (alike.some((operation) => succeededAtOnce(operation) && !areReruns(operation.latest, attempt)))
        return undefined;
      const resumed = resumedBy(attempt, alike, isUnscoped(attempt) ? followsClosely : follows);
      return resumed ?? alike.find((operation) => isRerunOf(attempt, operation));
    },
  },
  {
    name: 'declared operation',
    reason: 'Another run of the same declared operation made exactly one write to this URL.',
    requestsOnly: true,
    find(attempt, partition) {
      if (!attempt.declaration || !isWrite(attempt.request)) return undefined;
      const atUrl = partition.earlier(repeatsUndeclared(attempt) ? SAME_URL : OPEN_AT_URL);
      const { id } = attempt.declaration;
      const [only, ...others] = atUrl.filter(
        ({ latest }) => !namesDiffer(latest, attempt) && (latest.declaration?.id ?? id) === id,
      );
      if (!only || others.length) return undefined;
      if (!isRerunOf(attempt, only)) return undefined;
      if (isDeclaredByUser(attempt)) return only;
      // Two tenants can choose one id, and a job's rerun may go on with the next item.
      const isNextItem = requestsDiffer(only.latest, attempt) && !isServedAgain(only.latest, attempt);
      return isNextItem || !mayBeSameCaller(attempt, only) ? undefined : only;
    },
  },
  {
    name: 'retry counter',
    reason: "An SDK's count of resends is one higher than on a request that has just failed.",
    requestsOnly: true,
    find(attempt, partition) {
      const { resendCount } = attempt.request;
      if (!resendCount) return undefined;
      const candidates = partition.earlier(OPEN_AT_URL).filter((operation) => {
        const { latest } = operation;
        const counted = latest.request.resendCount;
        const inStep = counted === undefined ? !requestsDiffer(latest, attempt) : counted === resendCount - 1;
        return inStep && compareInvocations(latest, attempt) !== 'different' && followsClosely(attempt, operation);
      });
      return candidates.find(({ latest }) => !requestsDiffer(latest, attempt)) ?? candidates[0];
    },
  },
  {
    name: 'lost body',
    reason: 'A request with no body follows a failure that had one.',
    requestsOnly: true,
    find(attempt, partition) {
      if (attempt.request.payload !== EMPTY_PAYLOAD) return undefined;
      return partition
        .earlier(OPEN_AT_URL)
        .findLast(
          (operation) =>
            lostItsBody(operation.latest, attempt) &&
            mayBeSameCaller(attempt, operation) &&
            followsClosely(attempt, operation),
        );
    },
  },
  {
    name: 'right after a failure',
    reason: 'The same URL is asked for right after a failure, and nothing is known to differ.',
    requestsOnly: true,
    find(attempt, partition) {
      const resumed = resumedBy(attempt, lookAlikes(attempt, partition), followsClosely);
      if (!resumed || attempt.request.payload === EMPTY_PAYLOAD || isActionOnOneResource(attempt)) return resumed;
      if (hasMovedOn(resumed, partition)) return undefined;
      // Where other items have gone to this URL, a request with no pause before it is as likely the next item.
      const inLoop = partition
        .earlier(OPEN_AT_URL)
        .some((other) => succeededAtOnce(other) && cameBefore(other.latest, resumed.latest));
      const noPause = attempt.start - resumed.latest.end < NEXT_ITEM_MS;
      return inLoop && (noPause || isUnscoped(attempt)) ? undefined : resumed;
    },
  },
  {
    name: 'repeated action',
    reason: 'The URL names one resource and an action on it, such as `/invoices/inv_1/send`.',
    requestsOnly: true,
    find(attempt, partition) {
      if (!isActionOnOneResource(attempt)) return undefined;
      const repeated = lookAlikes(attempt, partition).findLast(
        ({ latest }) => compareKeys(latest, attempt) !== 'different',
      );
      return repeated && !wasUndone(repeated, partition) ? repeated : undefined;
    },
  },
  {
    name: 'another trace',
    reason: 'An equal request of the same caller is in doubt, in flight or told to wait in another trace.',
    find: (_, partition) => continuedAcrossTraces(partition),
  },
];

export function operationContinuedBy(partition: Partition): Operation | undefined {
  const { attempt } = partition;
  for (const { requestsOnly, find } of STRATEGIES) {
    const operation = requestsOnly && !isRequest(attempt) ? undefined : find(attempt, partition);
    if (operation) return operation;
  }
  return undefined;
}
