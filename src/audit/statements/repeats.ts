// Finds a write that was committed again: after its outcome was lost, by another run of its action, or after a later
// step had failed.

import { type Attempt, failed, succeeded } from '../../model/attempt.js';
import { areReruns, compareCallers, comparePayloads, sameUrl, startedAfter } from '../../model/comparison.js';
import { isKnownByPublisher } from '../../model/declaration.js';
import type { IndexKey } from '../index-key.js';
import { closeUntil, repeatsUndeclared } from '../linking/strategies.js';
import type { Partition } from '../partition.js';
import { failedStepBetween } from '../rules/cause.js';
import { mayBeSiblings } from '../rules/runs.js';
import { scopeOf } from '../scope.js';
import { isKnownRow, runsKey, statementsKey, stepOf } from './journal.js';
import { type Commit, type Journal, journalOf } from './transactions.js';

/** Outside a transaction, more rows than the two of a double entry are a batch, which a rerun may resume. */
const MAX_LOOSE_ROWS = 2;

/** Room for a few turns of a loop with several statements. */
const LOOP_SPAN = 12;

export interface Committed {
  write: Attempt;
  commit: Commit;
}

export interface Repeat {
  first: Committed;
  second: Committed;
  /** The other statements that ran between the two, rolled back or not. */
  between: Attempt[];
  /** The step whose failure made a run start again. */
  failedStep?: Attempt;
  /** The first run committed this statement more than once, as a loop does. */
  isOneOfSeveral?: boolean;
}

function isSameStatement(a: Attempt, b: Attempt): boolean {
  return (
    sameUrl(a, b) &&
    a.request.name === b.request.name &&
    compareCallers(a, b) !== 'different' &&
    scopeOf(a) === scopeOf(b)
  );
}

function committedLike(write: Attempt, commits: readonly Commit[]): Committed[] {
  return commits.flatMap((commit) =>
    commit.statements.flatMap((other) => (isSameStatement(other, write) ? { write: other, commit } : [])),
  );
}

function committedByRun(run: string | undefined, write: Attempt, { commits }: Journal): Committed[] {
  return committedLike(write, commits).filter((other) => other.write.declaration?.run === run);
}

/** Any earlier commit of the same statement shows a loop, whose next row this may be, or has been reported already. */
function lostInThisRun({ write, commit }: Committed, { commits }: Journal): Committed | undefined {
  const earlier = committedLike(write, commits).filter(
    (other) =>
      other.commit !== commit && !areReruns(other.write, write) && comparePayloads(other.write, write) !== 'different',
  );
  const [first] = earlier;
  const closer = first?.commit.closer;
  if (closer?.response.outcome !== 'unknown' || earlier.some((other) => other.commit !== first?.commit))
    return undefined;
  const isClose = comparePayloads((first as Committed).write, write) === 'same' || write.start <= closeUntil(closer);
  return isClose && startedAfter(write, closer) ? first : undefined;
}

/** A row that has been inserted twice before is routine, and a failure nearby is chance. */
function afterFailedStep(second: Committed, own: Journal, partition: Partition): Repeat | undefined {
  const { write, commit } = second;
  const [first, ...others] = (isKnownRow(write) ? committedLike(write, own.commits) : []).filter(
    (other) => other.commit !== commit && comparePayloads(other.write, write) === 'same',
  );
  if (!first || others.length || !succeeded(first.commit.closer)) return undefined;
  const failedStep = failedStepBetween(first.write, write, partition);
  return failedStep && { first, second, failedStep, between: statementsBetween(first, second, own) };
}

/** The journal of the last run before this one that ran the same statement. `run` is missing if that run had no id. */
function journalOfEarlierRun(
  write: Attempt,
  partition: Partition,
): { journal: Journal; run: string | undefined } | undefined {
  if (!write.declaration) return undefined;
  const lastAt = (key: IndexKey) =>
    partition
      .between(key, Number.NEGATIVE_INFINITY, write.end)
      .findLast(({ attempt }) => areReruns(attempt, write) && attempt.start < write.start)?.attempt;
  const last =
    lastAt(runsKey(write) as IndexKey) ??
    (repeatsUndeclared(write) ? lastAt(statementsKey({ ...write, traceId: write.declaration.id })) : undefined);
  // Two runs at once overlap, so the other may commit between this write and its own COMMIT.
  return last && { journal: journalOf(last, partition.attempt.start, partition), run: last.declaration?.run };
}

function madeByEarlierRun(
  { write, commit }: Committed,
  own: Journal,
  earlier: Journal,
  run: string | undefined,
): Committed | undefined {
  const theirs = committedByRun(run, write, earlier);
  const ours = committedByRun(write.declaration?.run, write, own);
  const equal = theirs.find((other) => comparePayloads(other.write, write) === 'same');
  if (equal) return ours[0]?.commit === commit ? equal : undefined;

  const [first] = theirs;
  // Unlike a declared operation, a job's rerun may go on with the next item.
  const isJob = write.declaration?.source === 'job' || isKnownByPublisher(write);
  if (!first || (isJob && comparePayloads(first.write, write) === 'different')) return undefined;
  const stoppedHalfway = earlier.statements.some(
    (other) =>
      failed(other) &&
      other.declaration?.run === run &&
      other.start > first.write.start &&
      isSameStatement(other, write),
  );
  const isWhole = ours.every((other) => other.commit === commit) || ours.length <= MAX_LOOSE_ROWS;
  return ours.length === theirs.length && isWhole && !stoppedHalfway ? first : undefined;
}

function isOneOfSeveral({ write, commit }: Committed, journal: Journal): boolean {
  return committedByRun(write.declaration?.run, write, journal).some((other) => other.commit !== commit);
}

function statementsBetween(first: Committed, second: Committed, ...journals: Journal[]): Attempt[] {
  const ran = journals.flatMap(({ statements }) => statements);
  return [...new Set([...ran, ...second.commit.statements])].filter(
    (other) =>
      succeeded(other) &&
      !isSameStatement(other, second.write) &&
      !first.commit.statements.some(({ spanId }) => spanId === other.spanId) &&
      other.start >= first.commit.closer.start,
  );
}

/** Whether a statement with unseen values has just run too often to be found a repeat, which spares reading its journal. */
function isDeepInLoop(partition: Partition): boolean {
  const { attempt } = partition;
  if (attempt.request.payload !== undefined) return false;
  const turns = partition
    .between(statementsKey(attempt), Number.NEGATIVE_INFINITY, attempt.end, LOOP_SPAN)
    .filter(({ attempt: other }) => succeeded(other) && isSameStatement(other, attempt) && !areReruns(other, attempt));
  return turns.length > MAX_LOOSE_ROWS;
}

const found = new WeakMap<Partition, Repeat[]>();

/** The writes that the judged statement commits, if they were committed before. Two rules ask, so it is kept. */
export function repeatsIn(partition: Partition): Repeat[] {
  const repeats = found.get(partition) ?? findRepeats(partition);
  found.set(partition, repeats);
  return repeats;
}

/** JDBC begins a transaction without a call, so only its end has a span. */
function lacksOnlyBegin({ closer, hasBegin }: Commit): boolean {
  return !hasBegin && stepOf(closer) === 'COMMIT';
}

function findRepeats(partition: Partition): Repeat[] {
  const { attempt } = partition;
  const isCommit = stepOf(attempt) === 'COMMIT';
  if (!isCommit && (attempt.request.effect !== 'write' || isDeepInLoop(partition))) return [];
  const own = journalOf(attempt, attempt.start, partition);
  const commit = own.commits.find(({ closer }) => closer === attempt);
  if (!commit) return [];

  const writes = commit.statements.filter(
    (write, at, all) =>
      write.request.effect === 'write' && all.findIndex((other) => isSameStatement(other, write)) === at,
  );
  const repeats = writes.flatMap((write): Repeat | [] => {
    const second = { write, commit };
    const lost = lostInThisRun(second, own);
    if (lost) return { first: lost, second, between: statementsBetween(lost, second, own) };
    const earlier = journalOfEarlierRun(write, partition);
    const first = earlier && madeByEarlierRun(second, own, earlier.journal, earlier.run);
    return first && !mayBeSiblings(first.write, write, partition)
      ? {
          first,
          second,
          isOneOfSeveral: isOneOfSeveral(first, earlier.journal),
          between: statementsBetween(first, second, earlier.journal, own),
        }
      : (afterFailedStep(second, own, partition) ?? []);
  });
  // With no BEGIN a write is judged as it runs, unless its first run shows that a COMMIT will follow.
  return repeats.filter(({ first }) => commit.hasBegin || lacksOnlyBegin(first.commit) === isCommit);
}
