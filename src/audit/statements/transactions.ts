// Groups the statements of a journal by what was committed together. Spans do not name their connection, so where
// transactions overlap, this errs towards taking a statement for rolled back.

import { type Attempt, failed, mayHaveExecuted, SAVEPOINT, succeeded } from '../../model/attempt.js';
import { CLOCK_ERROR_MS, sameUrl } from '../../model/comparison.js';
import { actionIdOf } from '../../model/declaration.js';
import type { IndexKey } from '../index-key.js';
import { MAX_COMPARED, type Partition } from '../partition.js';
import { statementsKey, stepOf, stepsKey } from './journal.js';

/** Enough for a transaction, its second run and the one before them. */
const RECENT_STEPS = 6;

/** A transaction that was not seen to be rolled back, or one statement outside any. */
export interface Commit {
  statements: Attempt[];
  /** The COMMIT, or the statement itself. Its outcome is that of them all. */
  closer: Attempt;
  hasBegin: boolean;
}

export interface Journal {
  /** Every statement but the steps, in order. */
  statements: Attempt[];
  commits: Commit[];
}

/** Two instrumentations of one driver each give a statement a span, one within the other. */
function isSecondView(attempt: Attempt, previous: Attempt | undefined): boolean {
  if (!previous || previous.parentSpanId !== attempt.parentSpanId) return false;
  const isWithin = attempt.start > previous.start && attempt.end < previous.end;
  return isWithin && previous.request.name === attempt.request.name && sameUrl(previous, attempt);
}

/** Some SDKs cut a span's start to the millisecond. Of those that start together, take the one that can come next. */
function takeNext(waiting: Attempt[], isInTransaction: boolean): Attempt {
  const { start } = waiting[0] as Attempt;
  const order = isInTransaction ? [undefined, 'ROLLBACK TO', 'COMMIT', 'ROLLBACK', 'BEGIN'] : ['BEGIN'];
  const together = waiting[1]?.start === start ? waiting.filter((each) => each.start === start) : [];
  // A processor's stamp has the true order.
  const isUncertain = together.some(({ knownAs, relatives }) => !relatives && !knownAs);
  const preferred = isUncertain
    ? order.flatMap((step) => together.find((each) => stepOf(each) === step) ?? [])[0]
    : undefined;
  return waiting.splice(preferred ? waiting.indexOf(preferred) : 0, 1)[0] as Attempt;
}

/** The transactions that are open together. Spans do not tell whose statement is whose, so they count as one. */
interface Open {
  statements: Attempt[];
  count: number;
  overlapped: boolean;
  /** One of them ended in something other than a successful COMMIT. */
  isSpoilt: boolean;
}

function begun(open: Open | undefined): Open {
  // A transaction that lost its connection is over, although no span may say so.
  const isOver = open?.count === 1 && open.statements.some(({ response }) => response.outcome === 'unknown');
  if (!open || isOver) return { statements: [], count: 1, overlapped: false, isSpoilt: false };
  return { ...open, count: open.count + 1, overlapped: true };
}

/** What a `ROLLBACK TO` leaves. With its savepoint out of sight, that is nothing. */
function beforeSavepoint(statements: Attempt[], { request: { query } }: Attempt): Attempt[] {
  const at = statements.findLastIndex(({ request }) => request.name === SAVEPOINT && request.query === query);
  return statements.slice(0, at + 1);
}

function group(attempts: Attempt[]): Journal {
  const statements: Attempt[] = [];
  const commits: Commit[] = [];
  let open: Open | undefined;
  /** The statements since the last step that are in no transaction, unless its BEGIN had no span. */
  let loose: Attempt[] = [];
  let previous: Attempt | undefined;
  const commitLoose = () => commits.push(...loose.map((closer) => ({ statements: [closer], closer, hasBegin: false })));
  const commit = (members: Attempt[], closer: Attempt) => {
    // PostgreSQL answers the COMMIT of a failed transaction by rolling it back.
    if (stepOf(closer) === 'COMMIT' && !members.some(failed))
      commits.push({ statements: members, closer, hasBegin: open !== undefined });
  };

  while (attempts.length) {
    const attempt = takeNext(attempts, open !== undefined);
    if (isSecondView(attempt, previous)) continue;
    previous = attempt;
    const step = stepOf(attempt);
    if (!step) {
      statements.push(attempt);
      (open?.statements ?? loose).push(attempt);
      continue;
    }
    if (step === 'BEGIN') {
      commitLoose();
      if (succeeded(attempt)) open = begun(open);
    } else if (!open) {
      commit(loose, attempt);
    } else if (step === 'ROLLBACK TO') {
      open.statements = open.overlapped ? [] : beforeSavepoint(open.statements, attempt);
    } else {
      open.isSpoilt ||= open.overlapped && !(step === 'COMMIT' && succeeded(attempt));
      if (open.count === 1 && !open.isSpoilt) commit(open.statements, attempt);
      open = open.count > 1 ? { ...open, count: open.count - 1 } : undefined;
    }
    loose = [];
  }
  commitLoose();
  return { statements, commits: commits.filter(({ closer }) => mayHaveExecuted(closer)) };
}

/** The jobs that one request has queued share its trace, and each has transactions of its own. */
function isOfAnotherRun(statement: Attempt, member: Attempt): boolean {
  const [a, b] = [statement.declaration, member.declaration];
  return actionIdOf(statement) !== undefined && b !== undefined && a?.source === b.source && a?.run !== b.run;
}

/** The journal that a statement is in, up to what began at a time. */
export function journalOf(member: Attempt, until: number, partition: Partition): Journal {
  const { attempt: judged } = partition;
  const stored = (key: IndexKey, to: number) =>
    partition.between(key, Number.NEGATIVE_INFINITY, to + CLOCK_ERROR_MS).map(({ attempt }) => attempt);
  const steps = stored(stepsKey(member), judged.end);
  // A long transaction fills the partition, so those before it are looked up by their own times.
  const ends = [...steps.slice(-RECENT_STEPS).map(({ end }) => end), member.end, judged.end];
  const latest = stored(statementsKey(member), judged.end);
  const all = latest.length < MAX_COMPARED - 1 ? latest : ends.flatMap((end) => stored(statementsKey(member), end));
  const statements = new Map(all.map((statement) => [statement.spanId, statement])).values();
  // Before the oldest step in sight, nothing is known of transactions.
  const from = steps.length >= MAX_COMPARED - 1 ? (steps[0] as Attempt).start : Number.NEGATIVE_INFINITY;
  const own = stepsKey(member) === stepsKey(judged) ? [judged] : [];
  const known = [...steps, ...statements, ...own].filter(
    (each) => each.start >= from && each.start <= until && !isOfAnotherRun(each, member),
  );
  return group(known.sort((a, b) => a.start - b.start || a.end - b.end));
}
