// How statements are filed. They form no operations: the rules read the journal of a trace, and only if it is suspect.

import { type Attempt, isStatement, TRANSACTION_STEPS, type TransactionStep } from '../../model/attempt.js';
import { areReruns, CLOCK_ERROR_MS } from '../../model/comparison.js';
import { oneOf } from '../../model/stamp.js';
import type { Entry } from '../entry.js';
import { extend, type IndexKey, join, traceKey } from '../index-key.js';
import { repeatsUndeclared } from '../linking/strategies.js';
import { MAX_COMPARED } from '../partition.js';
import { Recent } from '../recent.js';
import { FAILED_STEPS } from '../rules/cause.js';
import { channelKey, isUnscoped, urlKey } from '../scope.js';
import { EQUAL_IN_SCOPE } from '../topics.js';
import type { Window } from '../window.js';

const REMEMBERED_SUSPECTS = 4096;
const [EVER_SINCE, FOR_EVER] = [Number.NEGATIVE_INFINITY, Number.POSITIVE_INFINITY];

export function stepOf({ request: { effect, name } }: Attempt): TransactionStep | undefined {
  return effect === 'harmless' ? oneOf(TRANSACTION_STEPS, name) : undefined;
}

/** All that one trace asks of one database. With no parent span, a declared run stands in for the trace. */
function journalKey(attempt: Attempt): IndexKey {
  const channel = channelKey(attempt);
  return attempt.parentSpanId ? join(channel, traceKey(attempt)) : extend(channel, attempt.declaration?.run);
}

/** Steps are filed apart, so that a thousand rows do not push their BEGIN out of sight. */
export const stepsKey = (attempt: Attempt) => extend(journalKey(attempt), 'steps');
export const statementsKey = (attempt: Attempt) => extend(journalKey(attempt), 'statements');

/** One write, in all the runs of its action. */
export function runsKey(attempt: Attempt): IndexKey | undefined {
  const { declaration, request } = attempt;
  return declaration && request.effect === 'write'
    ? join(extend(channelKey(attempt), declaration.id), urlKey(attempt))
    : undefined;
}

/** Only with its values can a row be told for one that a retry of the whole workflow inserted again. */
export function isKnownRow({ request }: Attempt): boolean {
  return request.effect === 'write' && request.name === 'INSERT' && request.payload !== undefined;
}

const knownRowsKey = (attempt: Attempt) => extend(extend(traceKey(attempt), 'rows'), attempt.service);

export function keysOfStatement(attempt: Attempt): IndexKey[] {
  if (isUnscoped(attempt)) return [];
  const keys = [stepOf(attempt) ? stepsKey(attempt) : statementsKey(attempt)];
  const inRuns = runsKey(attempt);
  if (inRuns !== undefined) keys.push(inRuns);
  if (isKnownRow(attempt)) keys.push(EQUAL_IN_SCOPE.keyOf(attempt) as IndexKey, knownRowsKey(attempt));
  return keys;
}

export function mayCommit(attempt: Attempt): boolean {
  return attempt.request.effect === 'write' || stepOf(attempt) === 'COMMIT';
}

function wasLost(attempt: Attempt): boolean {
  return attempt.response.outcome === 'unknown' && mayCommit(attempt);
}

/** The journals in which a write was lost, was made by another run too, or came again after a failure. The others are never read. */
export class SuspectJournals {
  /** By journal: the time from which its statements are judged. */
  readonly #since = new Recent<number, IndexKey>(REMEMBERED_SUSPECTS);
  readonly #window: Window;
  readonly #onSuspect: (entry: Entry) => void;
  #isEmpty = true;

  /** @param onSuspect Hears of each stored statement that has to be judged after all. */
  constructor(window: Window, onSuspect: (entry: Entry) => void) {
    this.#window = window;
    this.#onSuspect = onSuspect;
  }

  /** Takes note of a new statement, and returns whether it has to be judged. */
  admits(attempt: Attempt): boolean {
    if (!isStatement(attempt) || isUnscoped(attempt)) return false;
    if (wasLost(attempt) || repeatsUndeclared(attempt)) this.#suspect(attempt);
    if (isKnownRow(attempt) && this.#window.entries(FAILED_STEPS.keyOf(attempt) as IndexKey).length)
      this.#suspectEquals(attempt, 1);
    const key = runsKey(attempt);
    const [last] = key === undefined ? [] : this.#window.peek(key, EVER_SINCE, FOR_EVER, 1);
    if (key !== undefined && last && areReruns(last.attempt, attempt)) {
      this.#suspect(attempt);
      // A late first run makes the later one suspect.
      if (last.attempt.end > attempt.end) for (const other of [...this.#window.get(key)]) this.#suspect(other.attempt);
    }
    return !this.#isEmpty && this.#since.get(journalKey(attempt)) !== undefined;
  }

  /** Takes note of any new attempt, since a failed step can arrive after the row that followed it. */
  noteFailure(step: Attempt): void {
    if (!FAILED_STEPS.holds(step)) return;
    for (const { attempt } of this.#window.peek(knownRowsKey(step), step.start, FOR_EVER, MAX_COMPARED))
      this.#suspectEquals(attempt, 2);
  }

  /** @param least How many stored rows like it make a repeat. */
  #suspectEquals(row: Attempt, least: number): void {
    const equals = this.#window.peek(EQUAL_IN_SCOPE.keyOf(row) as IndexKey, EVER_SINCE, FOR_EVER, least);
    if (equals.length === least) this.#suspect(row);
  }

  #suspect(attempt: Attempt): void {
    const key = journalKey(attempt);
    const [from, known = FOR_EVER] = [attempt.start - CLOCK_ERROR_MS, this.#since.get(key)];
    if (from >= known) return;
    this.#since.set(key, from);
    this.#isEmpty = false;
    const stored = [...this.#window.get(stepsKey(attempt)), ...this.#window.get(statementsKey(attempt))];
    for (const entry of stored) if (entry.attempt.end >= from && entry.attempt.end < known) this.#onSuspect(entry);
  }
}
