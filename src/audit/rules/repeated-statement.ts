// The verdicts of `unsafe-retry` and `duplicate-execution` on a database's statements.

import { type Attempt, hidesTransaction, READS_WATCHED_MS, succeeded } from '../../model/attempt.js';
import { areDeclaredReruns, CLOCK_ERROR_MS, CLOSING_LAG_MS, comparePayloads } from '../../model/comparison.js';
import { servesCopy } from '../../model/declaration.js';
import { duration } from '../../model/wording.js';
import type { Partition } from '../partition.js';
import { statementsKey } from '../statements/journal.js';
import { type Repeat, repeatsIn } from '../statements/repeats.js';
import type { Commit } from '../statements/transactions.js';
import { doubtAboutAge, NO_CAUSE } from './cause.js';
import { mayBeTwoItems, wentOnAsLoop } from './first-of-loop.js';
import { describePair } from './pairs.js';
import type { Verdict } from './rule.js';
import { doubtAboutRuns } from './runs.js';
import { fate, later, subject } from './wording.js';

const isInsert = ({ request }: Attempt) => request.name === 'INSERT' && request.caveat !== 'upsert';

function touchesTable({ between, second }: Repeat, test: (other: Attempt) => boolean): boolean {
  return between.some((other) => other.request.resource === second.write.request.resource && test(other));
}

/** Deleting a job's rows before it inserts them is how it is made safe to run again. */
function wasReplaced(repeat: Repeat): boolean {
  return touchesTable(repeat, ({ request }) => request.name === 'DELETE' || request.name === 'TRUNCATE');
}

/** Whether a transaction has a statement by which it can tell that it has run before. */
function claimsItsWork({ statements }: Commit): boolean {
  return statements.some(({ request }) => request.key || request.caveat === 'conditional');
}

/** Whether the program had a way to learn that the lost write had not been committed. */
function wasChecked({ first, second, between }: Repeat): boolean {
  const hasSameId = second.write.request.caveat === 'own-id' && comparePayloads(first.write, second.write) === 'same';
  // Any row that was added or set shows the whole transaction. A balance does not show one increment.
  const showing = second.commit.statements.filter((other) => isInsert(other) || other.request.effect === 'idempotent');
  const wasRead = between.some(
    ({ request }) => request.effect === 'read' && showing.some((other) => other.request.resource === request.resource),
  );
  return hasSameId || claimsItsWork(second.commit) || wasRead;
}

function mayBeNextRow({ first, second }: Repeat, partition: Partition): boolean {
  if (!mayBeTwoItems(first.write, second.write)) return false;
  return partition.settledAt === undefined || wentOnAsLoop(first.write, second.write, second.commit.closer, partition);
}

function mayBeRolledBack({ first: { write, commit } }: Repeat): boolean {
  return hidesTransaction(write.request) && commit.closer === write;
}

function doubtAboutStatement(repeat: Repeat): string | undefined {
  const { request } = repeat.second.write;
  if (request.effectGuessed) return 'whether running it again does any harm';
  if (request.caveat === 'failure') return "whether both succeeded, which the database driver's own spans would show";
  if (mayBeRolledBack(repeat)) return 'whether the first was rolled back, since its transaction may have had no spans';
  return undefined;
}

/** A driver's batch is one transaction without steps, which an error in any of its statements undoes. */
function doubtAboutBatch({ second: { write, commit } }: Repeat, partition: Partition): string | undefined {
  const next =
    commit.closer === write ? partition.between(statementsKey(write), write.start, write.end + CLOSING_LAG_MS) : [];
  return next.some(
    ({ attempt }) => attempt.parentSpanId === write.parentSpanId && attempt.response.outcome === 'refused',
  )
    ? 'whether the statement that was refused right after the second undid it'
    : undefined;
}

function doubtAboutLoss({ first, second, between }: Repeat): string | undefined {
  if (second.commit.statements.some(({ request }) => request.caveat === 'own-id' && request.payload === undefined))
    return 'whether both rows had one id, so that the second would have been refused';
  const read = between.find(({ request }) => request.effect === 'read' && request.effectGuessed);
  if (read)
    return `whether the read of ${read.request.route.slice(1)} and other tables in between showed that the first had not been committed`;
  const { closer } = first.commit;
  if (closer.response.reason === 'error')
    return 'whether the first reached the database, which its error does not tell';
  if (Math.max(closer.unreadAt ?? 0, second.write.unreadAt ?? 0) >= closer.end - CLOCK_ERROR_MS)
    return 'a read in between, which may have arrived before the lost statement did and was passed over';
  return second.write.start - closer.end > READS_WATCHED_MS ? 'any read made so long after the first' : undefined;
}

/** Only `withOperation` says that two rows with different values are one. */
function differInValues({ first, second: { write } }: Repeat): boolean {
  return write.declaration?.source !== undefined && comparePayloads(first.write, write) === 'different';
}

function doubtAboutRerun(repeat: Repeat): string | undefined {
  const { first, second } = repeat;
  if (comparePayloads(first.write, second.write) !== 'same' && second.write.request.key)
    return 'whether the two rows have different keys, and are both meant';
  if (servesCopy(second.write)) return NO_CAUSE;
  if (differInValues(repeat)) return 'whether the second, whose values differ, does the same thing';
  const mayGoOn = repeat.isOneOfSeveral || claimsItsWork(second.commit);
  if (mayGoOn && comparePayloads(first.write, second.write) !== 'same')
    return 'whether the second run skipped what was done, and went on with the next rows';
  const mayBeUndone = !isInsert(second.write) && touchesTable(repeat, ({ request }) => request.effect === 'write');
  return mayBeUndone ? 'whether another statement in between took the first back' : undefined;
}

function verdictOn({ first, second }: Repeat, happened: string, doubt: string | undefined): Verdict {
  const { write } = second;
  const isSameRow = areDeclaredReruns(first.write, write) || comparePayloads(first.write, write) === 'same';
  const unseen = isSameRow ? [] : ['the values, which may differ'];
  if (isInsert(write) && !succeeded(first.commit.closer))
    unseen.push('whether a unique constraint would have refused a second row');
  return {
    attempt: write,
    related: [...new Set([first.write, first.commit.closer])],
    happened: happened + describePair(first.write, write),
    cost: isInsert(write) ? 'The row can now exist twice.' : 'The change can now have been applied twice.',
    fix: isInsert(write)
      ? "Give the row a unique key that is made before the first try, such as the action's id, and insert it with `ON CONFLICT DO NOTHING` or its equivalent."
      : "Insert the action's id under a unique constraint in the same transaction, and make the change only if that row is new.",
    unseen,
    doubt,
  };
}

/** Of a transaction's writes, the one that is most surely at fault. */
function firmest(verdicts: Verdict[]): Verdict | undefined {
  return verdicts.find(({ doubt }) => !doubt) ?? verdicts[0];
}

export function statementRunAfterLoss(partition: Partition): Verdict | undefined {
  const repeats = repeatsIn(partition).filter(
    (repeat) =>
      !succeeded(repeat.first.commit.closer) &&
      !differInValues(repeat) &&
      !wasReplaced(repeat) &&
      !wasChecked(repeat) &&
      !mayBeNextRow(repeat, partition),
  );
  return firmest(
    repeats.map((repeat) => {
      const { write, commit } = repeat.first;
      const lost = commit.closer === write ? subject(write) : `${subject(write)} ran in a transaction whose COMMIT`;
      const happened = `${lost} ${fate(commit.closer)}, so it may have been committed. It was run again ${later(commit.closer, repeat.second.write)}.`;
      return verdictOn(
        repeat,
        happened,
        doubtAboutStatement(repeat) ??
          doubtAboutLoss(repeat) ??
          doubtAboutBatch(repeat, partition) ??
          doubtAboutRuns(write, repeat.second.write, partition),
      );
    }),
  );
}

export function statementRunByRerun(partition: Partition): Verdict | undefined {
  const repeats = repeatsIn(partition).filter(
    (repeat) =>
      succeeded(repeat.first.commit.closer) &&
      succeeded(partition.attempt) &&
      // A counter that each run steps is as likely meant as not.
      !repeat.second.write.request.effectGuessed &&
      !wasReplaced(repeat) &&
      // A framework rolls back the transaction of a run that fails, and the next run may go on with the next row.
      !((mayBeRolledBack(repeat) || differInValues(repeat)) && partition.rootFailed(repeat.first.write)),
  );
  return firmest(
    repeats.map((repeat) => {
      const { first, second, failedStep } = repeat;
      const cause = failedStep ? ` In between, ${subject(failedStep)} ${fate(failedStep)}.` : '';
      const happened = `${subject(first.write)} ran twice, ${duration(second.write.start - first.write.start)} apart, and neither was seen to be rolled back.${cause}`;
      return verdictOn(
        repeat,
        happened,
        doubtAboutStatement(repeat) ??
          doubtAboutRerun(repeat) ??
          doubtAboutRuns(first.write, second.write, partition) ??
          doubtAboutAge(first.write, second.write),
      );
    }),
  );
}
