import { type Attempt, EMPTY_PAYLOAD, failed, type Interval } from './attempt.js';
import { actionIdOf, isDeclaredByUser } from './declaration.js';

export type Comparison = 'same' | 'different' | 'unknown';

/** Span starts are cut to the millisecond, and timers can fire a millisecond early. */
export const CLOCK_ERROR_MS = 2;
/** A client can act on an answer, or on its own abort, this long before the span closes. */
export const CLOSING_LAG_MS = 25;
/** The `Date` header has no fractions. */
const DATE_RESOLUTION_MS = 1000;

function compareHashes(a: Attempt, b: Attempt, left: string | undefined, right: string | undefined): Comparison {
  if (left === undefined || right === undefined) return 'unknown';
  if (left === right) return 'same';
  const oneIsBlank = left === '' || right === '' || left === EMPTY_PAYLOAD || right === EMPTY_PAYLOAD;
  return oneIsBlank || a.secretId === b.secretId ? 'different' : 'unknown';
}

/** Falls back on sizes, which can show a difference but never equality. */
export function comparePayloads(a: Attempt, b: Attempt): Comparison {
  const byHash = compareHashes(a, b, a.request.payload, b.request.payload);
  if (byHash !== 'unknown') return byHash;
  const [left, right] = [a.request.size, b.request.size];
  return left !== undefined && right !== undefined && left !== right ? 'different' : 'unknown';
}

export function compareCallers(a: Attempt, b: Attempt): Comparison {
  return compareHashes(a, b, a.request.caller, b.request.caller);
}

/** `unknown` unless both attempts carry a key. */
export function compareKeys(a: Attempt, b: Attempt): Comparison {
  return compareHashes(a, b, a.request.key?.hash, b.request.key?.hash);
}

export function compareInvocations(a: Attempt, b: Attempt): Comparison {
  return compareHashes(a, b, a.request.invocation, b.request.invocation);
}

export function sameUrl({ request: a }: Attempt, { request: b }: Attempt): boolean {
  return a.method === b.method && a.upstream === b.upstream && a.resource === b.resource && a.query === b.query;
}

export function namesDiffer({ request: a }: Attempt, { request: b }: Attempt): boolean {
  return a.name !== undefined && b.name !== undefined && a.name !== b.name;
}

/** Whether anything that was seen tells two requests apart. */
export function requestsDiffer(a: Attempt, b: Attempt): boolean {
  return !sameUrl(a, b) || namesDiffer(a, b) || comparePayloads(a, b) === 'different';
}

/** Separate runs of one declared operation. */
export function areReruns(first: Attempt, second: Attempt): boolean {
  const [a, b] = [first.declaration, second.declaration];
  if (a && b) return a.id === b.id && a.run !== b.run;
  return a ? a.id === second.traceId : b?.id === first.traceId;
}

/** Separate runs under one `withOperation` id. */
export function areDeclaredReruns(first: Attempt, second: Attempt): boolean {
  return isDeclaredByUser(second) && areReruns(first, second);
}

/** Each was made for a message, an invocation or an operation with an id of its own. */
export function haveOwnIds(first: Attempt, second: Attempt): boolean {
  const [a, b] = [actionIdOf(first), actionIdOf(second)];
  return a !== undefined && b !== undefined && a !== b;
}

/** Whether a request that had a body came back without one. */
export function lostItsBody(first: Attempt, resend: Attempt): boolean {
  const { payload = EMPTY_PAYLOAD, size = 0 } = first.request;
  const hadBody = payload !== EMPTY_PAYLOAD || (first.request.payload === undefined && size > 0);
  return hadBody && resend.request.payload === EMPTY_PAYLOAD && failed(first) && sameUrl(first, resend);
}

/** The allowance shrinks with the request, so that short requests launched together still count as concurrent. */
function startsAsItCloses(later: Interval, { start, end }: Interval): boolean {
  return later.start >= end - Math.min(CLOSING_LAG_MS, Math.max(1, (end - start) / 2));
}

/** Whether `later` began once `earlier` was over. It may begin a little sooner, unless it also finished first. */
export function startedAfter(later: Attempt, earlier: Attempt): boolean {
  const precise = later.precise && earlier.precise;
  if (later.start >= earlier.end) return true;
  if (later.start < earlier.start || (precise && earlier.response.status !== undefined)) return false;
  return startsAsItCloses(later, earlier) && later.end >= earlier.end - (precise ? 0 : 1);
}

/** A request that is still pending has outlasted one that is over. */
export function startedDuring(later: Attempt, earlier: Attempt): boolean {
  return earlier.response.outcome === 'pending' || !startedAfter(later, earlier);
}

/** Whether a client span is an SDK's own around its child, rather than a request whose retry inherited its context. */
export function encloses(parent: Interval, child: Interval): boolean {
  return child.end <= parent.end + CLOCK_ERROR_MS || !startsAsItCloses(child, parent);
}

/** The least time that certainly lies within a wait or reset stated by an upstream. */
export function certainPart(statedMs: number, coarse: boolean | undefined): number {
  return statedMs - CLOSING_LAG_MS - (coarse ? DATE_RESOLUTION_MS : 0);
}

/** A resend before this time ignores the attempt's wait. A wait on a plain success is ignored, as some servers always send one. */
export function earliestResend(attempt: Attempt): number | undefined {
  const { limits, reason } = attempt.response;
  if (limits?.waitMs === undefined || !(failed(attempt) || reason === 'accepted')) return undefined;
  return attempt.end + certainPart(limits.waitMs, limits.coarseWait);
}

/** Whether two writes ask for the same thing once their timestamps, nonces, signatures and request ids are set aside. */
export function haveOneCore({ request: a }: Attempt, { request: b }: Attempt): boolean {
  return a.core !== undefined && a.core === b.core && a.method === b.method && a.resource === b.resource;
}

/** Whether two payloads were seen to be equal, at least without their envelopes. */
export function areSeenEqual(a: Attempt, b: Attempt): boolean {
  return comparePayloads(a, b) === 'same' || haveOneCore(a, b);
}

/** Whether a header that is no part of the envelope was seen to differ. */
export function headersDiffer(a: Attempt, b: Attempt): boolean {
  const wereSeen = a.precise && b.precise && a.request.payload !== undefined && b.request.payload !== undefined;
  return wereSeen && a.secretId === b.secretId && a.request.headers !== b.request.headers;
}
