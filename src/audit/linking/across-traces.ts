// When an equal request in another trace continues an operation. Most do not, so each condition is narrow.
import { ONCE_ONLY_ROUTE } from '../../evidence/providers/effects.js';
import { type Attempt, BY_REFERENCE, EMPTY_PAYLOAD, isRequest, isWrite, succeeded } from '../../model/attempt.js';
import {
  earliestResend,
  haveOneCore,
  haveOwnIds,
  requestsDiffer,
  startedAfter,
  startedDuring,
} from '../../model/comparison.js';
import { isDeclaredByUser, isGuarded } from '../../model/declaration.js';
import type { Operation } from '../entry.js';
import type { Partition } from '../partition.js';
import { isUnscoped, scopeOf } from '../scope.js';
import { ALIKE_ANYWHERE, EQUAL_ANYWHERE } from '../topics.js';

/** A request that this many traces have sent is routine, so an equal one says nothing about a resend. */
const ROUTINE_FROM = 8;

/**
 * Two messages or two declared operations are two actions, however alike their requests are. Only a payment or the like
 * may have been queued or submitted again under a new id.
 */
function areDeclaredApart(a: Attempt, b: Attempt): boolean {
  if (isGuarded(a) || isGuarded(b)) return true;
  if (!haveOwnIds(a, b)) return false;
  return [a, b].some((each) => isDeclaredByUser(each) || each.declaration?.source === 'conversation') || !isOnceOnly(b);
}

/** A request with no body, query or id, such as a bare `POST /sessions`, looks the same whoever makes it. */
export function isDistinctive({ request: { payload, resource, query } }: Attempt): boolean {
  return payload !== EMPTY_PAYLOAD || query !== '' || resource.includes('{');
}

function overlap(a: Attempt, b: Attempt): boolean {
  return a.start <= b.start ? startedDuring(b, a) : startedDuring(a, b);
}

/** Events that differ only in their time are sent side by side all day. Two payments that differ so little are not. */
function collide(a: Attempt, b: Attempt): boolean {
  const isEqual = !requestsDiffer(a, b);
  // Equal writes under keys of their own are two, unless they pay one order in one way.
  const hasOwnKey = (b.request.key?.kind ?? 'generated') !== 'generated';
  if (hasOwnKey && !(isEqual && b.request.envelope === BY_REFERENCE)) return false;
  const areAlike = isEqual || (haveOneCore(a, b) && isOnceOnly(b));
  return areAlike && overlap(a, b) && !haveOwnIds(a, b);
}

export function isOnceOnly({ request }: Attempt): boolean {
  return ONCE_ONLY_ROUTE.test(`${request.route} ${request.name ?? ''}`);
}

/** An equal write that simply succeeded earlier shows that the write recurs, as a heartbeat does. */
function wentThroughBefore({ attempts }: Operation, attempt: Attempt): boolean {
  return attempts.every(succeeded) && attempts.some((other) => !overlap(other, attempt));
}

/** A refusal that also said that no quota remains is left to `quota-ignored`. */
function defiesWait(attempt: Attempt, refused: Attempt): boolean {
  const { reason, limits } = refused.response;
  if (reason !== 'throttled' || attempt.response.reason !== 'throttled' || limits?.remaining === 0) return false;
  return startedAfter(attempt, refused) && attempt.start < (earliestResend(refused) ?? 0);
}

export function continuedAcrossTraces(partition: Partition): Operation | undefined {
  const { attempt } = partition;
  const { request } = attempt;
  if (request.caller === undefined) return undefined;
  // An earlier strategy has judged those in the attempt's own scope.
  const ownScope = isUnscoped(attempt) ? undefined : scopeOf(attempt);
  const alike = new Set([...partition.earlier(ALIKE_ANYWHERE), ...partition.earlier(EQUAL_ANYWHERE)]);
  const equals = [...alike].filter(({ latest }) => scopeOf(latest) !== ownScope);
  const candidates = equals.filter(({ latest }) => !areDeclaredApart(latest, attempt));
  const defied = candidates.findLast(({ latest }) => !haveOwnIds(latest, attempt) && defiesWait(attempt, latest));
  if (defied || !isWrite(request) || !isDistinctive(attempt)) return defied;

  if (equals.length >= ROUTINE_FROM || equals.some((operation) => wentThroughBefore(operation, attempt)))
    return undefined;
  // Many users can ask a model or a tool the same thing at once.
  const canCollide = request.effect === 'write' && isRequest(attempt);
  return candidates.findLast(
    (operation) =>
      partition.inDoubt(operation, attempt).some((write) => startedAfter(attempt, write)) ||
      (canCollide && collide(operation.latest, attempt)),
  );
}
