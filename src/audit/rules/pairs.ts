// What rules ask about two attempts of one operation.

import { type Attempt, BY_REFERENCE, EMPTY_PAYLOAD, isPartial, TIME_IN_TEXT } from '../../model/attempt.js';
import {
  areDeclaredReruns,
  areReruns,
  areSeenEqual,
  compareInvocations,
  compareKeys,
  haveOneCore,
  haveOwnIds,
  headersDiffer,
  lostItsBody,
  requestsDiffer,
  startedAfter,
} from '../../model/comparison.js';
import { isKnownByPublisher, servesCopy, wasAskedAgain } from '../../model/declaration.js';
import { UNKNOWN_IN_SCOPE } from '../doubt.js';
import type { Operation } from '../entry.js';
import type { Partition } from '../partition.js';
import { isUnscoped } from '../scope.js';
import { wordsFor } from './protocol-words.js';

export type Pair = [earlier: Attempt, later: Attempt];
type PairTest = (...pair: Pair) => boolean;

/**
 * - `shared`: one key that the upstream honours
 * - `changed`: each carries a key of its own
 * - `ineffective`: one key that does not protect here
 * - `missing`: at least one was seen to carry none
 * - `unseen`: no key was seen on either, and one may have been there
 * - `blind`: one carries a key and the other's could not be compared with it
 */
export type KeyRelation = 'shared' | 'changed' | 'ineffective' | 'missing' | 'unseen' | 'blind';

function isServerFault({ response: { reason, status } }: Attempt): boolean {
  // A reset that comes with a status was reported by a proxy of the upstream's own.
  return reason === 'server-error' || reason === 'unavailable' || (reason === 'reset' && status !== undefined);
}

/** Whether it left and is over. One that is pending may yet be answered as a replay. */
export function wasSent({ response: { outcome } }: Attempt): boolean {
  return outcome !== 'not_sent' && outcome !== 'pending';
}

export function tookEffect({ response }: Attempt): boolean {
  return response.outcome === 'succeeded' && !response.declined;
}

/** Whether a key, or an SDK's id or count, says that the later is a resend. */
export function isMarkedAsResend(earlier: Attempt, later: Attempt): boolean {
  const isCounted = (later.request.resendCount ?? 0) > (earlier.request.resendCount ?? 0);
  return isCounted || compareKeys(earlier, later) === 'same' || compareInvocations(earlier, later) === 'same';
}

export function keyRelation(earlier: Attempt, later: Attempt): KeyRelation {
  const [first, second] = [earlier.request.key, later.request.key];
  if (first === null || second === null) return 'missing';
  if (!first && !second) return 'unseen';
  const comparison = compareKeys(earlier, later);
  if (comparison === 'unknown') return 'blind';
  if (comparison === 'different') {
    if (second?.protects === 'never') return 'ineffective';
    return second?.kind === 'uncertain' ? 'missing' : 'changed';
  }
  const forgotten = first?.protects === 'unless-5xx' && isServerFault(earlier);
  return first?.protects === 'never' || forgotten ? 'ineffective' : 'shared';
}

export function describeKeys(earlier: Attempt, later: Attempt): string {
  const relation = keyRelation(earlier, later);
  const { key } = wordsFor(later);
  if (key && relation !== 'changed') return relation === 'unseen' ? `with no ${key} in sight` : `with no ${key}`;
  if (relation === 'changed') return 'under a different idempotency key';
  if (relation === 'ineffective') return 'under a key that this upstream does not honour here';
  if (relation === 'unseen') return 'with no idempotency key in sight';
  if (later.request.key?.kind === 'uncertain') return 'with a new request id and no idempotency key';
  return earlier.request.key || later.request.key ? 'with a key on only one of the two' : 'with no idempotency key';
}

/** The envelope fields in which a resend differs, as far as the two attempts list them. */
function freshFields(earlier: Attempt, later: Attempt): string[] {
  if (earlier.secretId !== later.secretId) return [];
  const before = earlier.request.envelope?.split(',') ?? [];
  const fresh = later.request.envelope?.split(',').filter((field) => !before.includes(field)) ?? [];
  return [...new Set(fresh.map((field) => field.split(':')[0] || 'another field that holds the time'))];
}

export function differIn(field: string, earlier: Attempt, later: Attempt): boolean {
  return freshFields(earlier, later).includes(field);
}

/** Says how a resend differs. Empty if it is equal. */
export function describeEnvelope(earlier: Attempt, later: Attempt): string {
  const differ = requestsDiffer(earlier, later);
  if (differ && !haveOneCore(earlier, later)) return '';
  if (differ && later.request.envelope === BY_REFERENCE)
    return ' The two bodies differ, but have one business reference and one amount.';
  const names = freshFields(earlier, later);
  if (names.length) return ` The two differ only in their envelope (${names.join(', ')}).`;
  return differ ? ' The two differ only in their envelope.' : '';
}

/** Says how two attempts differ, and that they came from separate runs or traces. Empty if they do neither. */
export function describePair(earlier: Attempt, later: Attempt): string {
  return describeEnvelope(earlier, later) + describeRuns(earlier, later);
}

const RERUN_OF_A_JOB = 'The second came from a rerun of the same message or job.';
const RERUNS = {
  declared: 'The two came from separate runs of one declared operation.',
  job: RERUN_OF_A_JOB,
  publish: 'The second was made for a message that the same span had published.',
  conversation: RERUN_OF_A_JOB,
  guard: RERUN_OF_A_JOB,
  delivery: 'The second was made for an inbound request or event that was delivered again.',
  'hang-up': 'The second was made for an inbound request that its caller sent again, after hanging up on the first.',
  'server-error': 'The second was made for an inbound request that its caller sent again, after a server error.',
  copy: 'The second was made for an inbound request that equals an earlier one, as after a double click.',
};

function describeRuns(earlier: Attempt, later: Attempt): string {
  if (areReruns(earlier, later)) return ` ${RERUNS[later.declaration?.source ?? 'declared']}`;
  return earlier.traceId === later.traceId ? '' : ` The first is in trace ${earlier.traceId}.`;
}

/** Whether repeating the attempt takes effect again unless a key prevents it. */
export function executesAgain({ request: { effect } }: Attempt): boolean {
  return effect === 'write' || effect === 'metered';
}

/** Whether both attempts could execute, as far as keys and replay markers tell. */
export function bothCanExecute(earlier: Attempt, later: Attempt): boolean {
  const relation = keyRelation(earlier, later);
  const replayed = earlier.response.replayed || later.response.replayed;
  return (
    executesAgain(later) && relation !== 'shared' && relation !== 'blind' && !replayed && !lostItsBody(earlier, later)
  );
}

/** Neither a trace nor a declaration holds them together. */
export function areUnrelated(a: Attempt, b: Attempt): boolean {
  return a.traceId !== b.traceId && !areReruns(a, b) && !(a.declaration && a.declaration.id === b.declaration?.id);
}

/** What was inferred in taking two attempts for the same request. */
export function unseenInLink(earlier: Attempt, later: Attempt): string[] {
  if (areDeclaredReruns(earlier, later) || isMarkedAsResend(earlier, later)) return [];
  const unseen: string[] = [];
  if (!areSeenEqual(earlier, later))
    unseen.push(
      requestsDiffer(earlier, later) ? 'what differs between the payloads' : 'the payloads, which may differ',
    );
  else if (isPartial(later.request.payload))
    unseen.push('the middle of the payloads, which are too large to hash whole');
  if (!areReruns(earlier, later) && freshFields(earlier, later).some((name) => /^event[-_]?id$/i.test(name)))
    unseen.push('whether the event id is made for each attempt, or names another event');
  if (wasAskedAgain(later) && areReruns(earlier, later))
    unseen.push('whether the caller meant the same action, since its requests carry no key');
  if (isKnownByPublisher(later) && areReruns(earlier, later) && areSeenEqual(earlier, later))
    unseen.push('a message id');
  if (areUnrelated(earlier, later)) unseen.push('a common trace, so these may be separate actions');
  return unseen;
}

/** What was inferred in taking two attempts for one write that executes twice. */
export function unseenInDuplicate(earlier: Attempt, later: Attempt): string[] {
  const unseen = unseenInLink(earlier, later);
  if (keyRelation(earlier, later) === 'unseen') {
    const hasBody = later.request.payload !== EMPTY_PAYLOAD;
    const where = hasBody ? 'whether a key travels in a header or the body' : 'whether a key travels in a header';
    unseen.push(wordsFor(later).unseenKey ?? where);
  }
  if (later.request.method === 'PATCH' && later.declaration?.source && areReruns(earlier, later))
    unseen.push('whether the PATCH only sets a state');
  if (later.request.effectGuessed && later.protocol === 'http')
    unseen.push('whether this call is a write, since the endpoint serves reads too');
  return unseen;
}

/** Keys that the application chose may differ because it means two actions. */
export function unseenIntent(earlier: Attempt, later: Attempt): string[] {
  const chosen = keyRelation(earlier, later) === 'changed' && later.request.key?.kind !== 'generated';
  const declaredSame = areReruns(earlier, later) && !servesCopy(later) && areSeenEqual(earlier, later);
  return chosen && !declaredSame ? ['whether the two keys stand for two intended actions'] : [];
}

/** The first pair, in start order, that passes the test. */
export function findPair(attempts: readonly Attempt[], test: PairTest): Pair | undefined {
  for (let second = 1; second < attempts.length; second++) {
    for (let first = second - 1; first >= 0; first--) {
      const pair = [attempts[first], attempts[second]] as Pair;
      if (test(...pair)) return pair;
    }
  }
  return undefined;
}

/** A write that was sent again while it was in doubt. */
export function findBlindResend(partition: Partition, isAtFault: PairTest): Pair | undefined {
  const { operation } = partition;
  return findPair(operation.attempts, (doubtful, resend) => {
    if (doubtful.response.outcome !== 'unknown' || !startedAfter(resend, doubtful) || !wasSent(resend)) return false;
    return isAtFault(doubtful, resend) && partition.inDoubt(operation, resend).includes(doubtful);
  });
}

export const MAY_BE_ABORTED = 'whether the first was in a transaction that was aborted';

/** Why a repeat of a call that is not HTTP may be no fault, whatever caused it. */
export function doubtAboutCall({ protocol, request }: Attempt): string | undefined {
  if (protocol === 'http') return undefined;
  if (request.effectGuessed) return 'whether a repeat of this call takes effect again, which its name does not tell';
  if (request.caveat === 'named-transaction') return MAY_BE_ABORTED;
  return request.caveat === 'token'
    ? 'whether the random token in the message is a key that the server honours'
    : undefined;
}

/** An error that does not say how far the call got. An HTTP client's nearly always does. */
function doubtAboutError({ protocol, response: { reason } }: Attempt): string | undefined {
  const isVague = protocol !== 'http' && (reason === 'unavailable' || reason === 'error');
  return isVague ? 'whether the first reached the upstream, which its error does not tell' : undefined;
}

/**
 * With no trace and no payload, only their order links two requests. That tells nothing in an outage in which other
 * writes of the service fail meanwhile, since the service then has several callers, or one that moves on.
 */
function doubtAboutCallers(write: Attempt, resend: Attempt, partition: Partition): string | undefined {
  if (!isUnscoped(resend) || areSeenEqual(write, resend) || isMarkedAsResend(write, resend)) return undefined;
  const { attempts } = partition.operation;
  const lost = partition.between(UNKNOWN_IN_SCOPE, (attempts[0] ?? write).start, resend.end);
  return lost.some(({ attempt }) => !attempts.some(({ spanId }) => spanId === attempt.spanId))
    ? 'whether one caller sent both, since other writes of this service failed meanwhile'
    : undefined;
}

/** Why a resend of a write in doubt may be no fault. */
export function doubtAboutResend(write: Attempt, resend: Attempt, partition: Partition): string | undefined {
  const aboutCall = doubtAboutCall(resend) ?? doubtAboutError(write) ?? doubtAboutCallers(write, resend, partition);
  if (aboutCall) return aboutCall;
  if (resend.response.reason === 'conflict')
    return 'whether the upstream, which refused the second as a conflict, always does';
  if (differIn(TIME_IN_TEXT, write, resend) && !areReruns(write, resend) && !isMarkedAsResend(write, resend))
    return 'whether the second, whose text names a later time, is the next message';
  if (haveOwnIds(write, resend) && !isMarkedAsResend(write, resend))
    return 'whether their two messages or inbound requests, whose ids differ, asked for one action';
  const read = partition.readBeside(write, resend);
  if (read)
    return `whether the read of the sibling path ${read.request.route} in between showed that the first had not executed`;
  const isCounted = compareInvocations(write, resend) === 'same' || Boolean(resend.request.resendCount);
  return headersDiffer(write, resend) && !isCounted && !areReruns(write, resend)
    ? 'whether a request header that differs makes the second another action'
    : undefined;
}

/** The first blind resend that is certainly one, or else the first that may be. */
export function findWorstResend(partition: Partition, isAtFault: PairTest): Pair | undefined {
  const first = findBlindResend(partition, isAtFault);
  if (!first || !doubtAboutResend(...first, partition)) return first;
  return findBlindResend(partition, (a, b) => isAtFault(a, b) && !doubtAboutResend(a, b, partition)) ?? first;
}

/** The first run of so many consecutive resends, each of which passes the test, with the attempt before them. */
export function findRun({ attempts }: Operation, resends: number, test: PairTest): Attempt[] | undefined {
  let length = 0;
  for (let at = 1; at < attempts.length; at++) {
    const [earlier, resend] = [attempts[at - 1], attempts[at]] as Pair;
    const counts = resend.response.outcome !== 'pending' && startedAfter(resend, earlier) && test(earlier, resend);
    length = counts ? length + 1 : 0;
    if (length === resends) return attempts.slice(at - resends, at + 1);
  }
  return undefined;
}

export function pairsIn(run: readonly Attempt[]): Pair[] {
  return run.slice(1).map((attempt, index) => [run[index] as Attempt, attempt]);
}

/** False where it is known that an idempotency key does nothing for this request. */
export function keyCanProtect({ request }: Attempt): boolean {
  return !request.takesNoKey && request.key?.protects !== 'never';
}
