// The one definition of a write that is in doubt: its outcome was unknown, and nothing since has told what happened.
import { type Attempt, isWrite, type Reason, succeeded } from '../model/attempt.js';
import { CLOCK_ERROR_MS, CLOSING_LAG_MS, startedAfter } from '../model/comparison.js';
import { extend, type IndexKey } from './index-key.js';
import { nearAncestorsOf, parentOf, subjectOfMethod } from './resources.js';
import { keyRelation } from './rules/pairs.js';
import { channelKey, scopeKey, scopeOf } from './scope.js';
import type { Topic } from './topics.js';
import type { Window } from './window.js';

/** An upstream gives its other refusals before it looks a key up, or while the key's first request still runs. */
const FINAL_REASONS = new Set<Reason | undefined>(['invalid', 'rejected', 'not-found']);
/** How many of the latest reads, or of the latest writes, are compared in one partition. */
const COMPARED = 16;
/** Another member of a collection, or a path that is about the service itself. */
const SHOWS_NO_WRITE =
  /(\}|\/|\/_?(health\w*|status|ping|(server)?time|version|ready\w*|live\w*|me|config|v\d+|api))$/i;

export const UNKNOWN_IN_SCOPE: Topic<IndexKey> = {
  holds: ({ request, response }) => isWrite(request) && response.outcome === 'unknown',
  keyOf: (attempt) => extend(scopeKey(attempt), 'unknown'),
};

/** A success, or a final refusal under the same key, is the upstream's last word on a write. */
function answers(attempt: Attempt, write: Attempt): boolean {
  const { outcome, reason } = attempt.response;
  const isFinalRefusal = outcome === 'refused' && FINAL_REASONS.has(reason) && keyRelation(write, attempt) === 'shared';
  return succeeded(attempt) || isFinalRefusal;
}

/** The writes of unknown outcome that no later one of these attempts had answered by this time. */
export function unansweredWrites(attempts: readonly Attempt[], until = Number.POSITIVE_INFINITY): Attempt[] {
  return attempts.filter(
    (write, at) =>
      UNKNOWN_IN_SCOPE.holds(write) &&
      !attempts.some((other, place) => place > at && other.end <= until && answers(other, write)),
  );
}

function callerKey(attempt: Attempt): IndexKey {
  return extend(extend(channelKey(attempt), 'caller'), attempt.request.caller);
}

const readsAt = (reader: IndexKey, path: string) => extend(extend(reader, 'at'), path);
const readsBelow = (reader: IndexKey, path: string) => extend(extend(reader, 'below'), path);
const readsBeside = (reader: IndexKey, resource: string) => extend(extend(reader, 'beside'), parentOf(resource));

/** An RPC or an AWS action has a method where HTTP has a resource. */
const hasMethod = ({ protocol }: Attempt) => protocol === 'rpc' || protocol === 'aws';

/** The keys by which a write in doubt finds a successful read: of its scope, and of its caller in any scope. */
export function keysOfRead(read: Attempt): IndexKey[] {
  const { resource, caller, effect } = read.request;
  if (effect !== 'read' || !succeeded(read)) return [];
  if (hasMethod(read))
    return [readsAt(scopeKey(read), subjectOfMethod(resource)), readsBeside(scopeKey(read), resource)];
  const keys = [readsAt(scopeKey(read), resource)];
  if (!SHOWS_NO_WRITE.test(resource)) keys.push(readsBeside(scopeKey(read), resource));
  if (caller !== undefined) keys.push(readsAt(callerKey(read), resource));
  for (const path of nearAncestorsOf(resource)) {
    keys.push(readsBelow(scopeKey(read), path));
    // A busy caller reads members of a collection all the time, and that shows nothing of one write to it.
    if (caller !== undefined && resource[path.length + 1] !== '{') keys.push(readsBelow(callerKey(read), path));
  }
  return keys;
}

/** Notes which writes of its scope an attempt has shown, or for a write, whether a stored read has shown it. */
export function noteReads(window: Window, attempt: Attempt): void {
  const isRead = attempt.request.effect === 'read' && succeeded(attempt);
  if (!isRead && !UNKNOWN_IN_SCOPE.holds(attempt)) return;
  const writes = isRead ? window.entries(UNKNOWN_IN_SCOPE.keyOf(attempt)).slice(-COMPARED) : [{ attempt }];
  for (const { attempt: write } of writes)
    if (mayShow(attempt, write)) wasShown(window, write, Number.POSITIVE_INFINITY);
}

function mayShow({ request: { resource: path } }: Attempt, write: Attempt): boolean {
  return path.startsWith(write.request.resource) || write.request.resource.startsWith(path) || hasMethod(write);
}

/** Whether a read lies on the path of one of the latest of these attempts that is a write of unknown outcome. */
export function mayShowAny(read: Attempt, others: readonly { attempt: Attempt }[]): boolean {
  return others.slice(-COMPARED).some(({ attempt }) => UNKNOWN_IN_SCOPE.holds(attempt) && mayShow(read, attempt));
}

/** @param resend If it is in another scope, the reads of that scope and of its caller count too. */
export function wasShown(window: Window, write: Attempt, until: number, resend?: Attempt): boolean {
  const known = window.readAt.get(write);
  if (known !== undefined && known <= until) return true;
  const own = endsOfReads(window, scopeKey(write), write, until);
  if (own.length) window.readAt.set(write, Math.min(...own));
  const others = resend && scopeOf(resend) !== scopeOf(write) ? [scopeKey(resend), callerKey(resend)] : [];
  return own.length > 0 || others.some((reader) => endsOfReads(window, reader, write, until).length);
}

/** A read between the two, of a path beside the write's, which may or may not show it: `/openOrders` for `/order`. */
export function readBeside(window: Window, write: Attempt, resend: Attempt): Attempt | undefined {
  const key = readsBeside(scopeKey(resend), write.request.resource);
  return readsAfter(window, key, write, resend.start + CLOCK_ERROR_MS).at(-1);
}

/** When the reads ended that could have shown whether a write took effect. */
function endsOfReads(window: Window, reader: IndexKey, write: Attempt, until: number): number[] {
  const { resource } = write.request;
  const atOrAbove = (hasMethod(write) ? [subjectOfMethod(resource)] : [resource, ...nearAncestorsOf(resource)]).map(
    (path) => readsAt(reader, path),
  );
  return [readsBelow(reader, resource), ...atOrAbove]
    .flatMap((key) => readsAfter(window, key, write, until))
    .map(({ end }) => end);
}

function readsAfter(window: Window, key: IndexKey, write: Attempt, until: number): Attempt[] {
  const reads = window.peek(key, write.end - CLOSING_LAG_MS, until, COMPARED);
  return reads.flatMap(({ attempt: read }) => (startedAfter(read, write) ? read : []));
}
