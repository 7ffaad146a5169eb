// Reruns that no id names: a script that starts again after it failed, a polling loop whose message comes again,
// a batch that holds a message of an earlier one, and a job whose first run left no span of its own.

import { TAKES_BACK } from '../../evidence/providers/effects.js';
import { type Attempt, isWrite, succeeded } from '../../model/attempt.js';
import { headersDiffer } from '../../model/comparison.js';
import { actionIdOf } from '../../model/declaration.js';
import { isDistinctive, isOnceOnly } from '../linking/across-traces.js';
import type { Partition } from '../partition.js';
import { isUnscoped } from '../scope.js';
import { UNPLACED } from '../surroundings.js';
import { ALIKE_ANYWHERE, EQUAL_ANYWHERE } from '../topics.js';
import { changesKeyOf } from './cause.js';
import { bothCanExecute, tookEffect } from './pairs.js';

/** With this many equal writes before it, a write is routine or has been reported. */
const COMPARED = 4;

export interface UnnamedRerun {
  first: Attempt;
  /** The cause, as a sentence. */
  because: string;
  fix: string;
  unseen: string;
  doubt: string | undefined;
}

/** Without an id, only a write that nobody repeats on purpose is surely a fault. A job may post one status each run. */
function doubtAboutRoutine(write: Attempt): string | undefined {
  return isOnceOnly(write) ? undefined : 'whether each run is meant to make this write';
}

function wasTakenBack(first: Attempt, second: Attempt, partition: Partition): boolean {
  return partition.between(changesKeyOf(first), first.end, second.start).some(({ attempt: { spanId, request } }) => {
    const takesBack = request.method === 'DELETE' || TAKES_BACK.test(`${request.route} ${request.name ?? ''}`);
    return takesBack && spanId !== first.spanId && request.route !== first.request.route;
  });
}

function afterFailedRun(earlier: Attempt[], second: Attempt, partition: Partition): UnnamedRerun | undefined {
  const first = earlier.at(-1) as Attempt;
  if (first.traceId === second.traceId || isUnscoped(first)) return undefined;
  // A write that a run without a failure has made too is routine.
  if (!earlier.every((write) => partition.rootFailed(write, second.start))) return undefined;
  const doubt = doubtAboutRoutine(second);
  // Requests fail all day, and the next one is seldom their rerun.
  if (doubt && partition.servesInbound(first)) return undefined;
  return {
    first,
    because: 'That run then failed, and the second was made by a later one.',
    fix: 'A run that starts again from the top repeats the steps that had succeeded.',
    unseen: 'an id that names the two runs as one action',
    doubt,
  };
}

function afterRedelivery(earlier: Attempt[], second: Attempt, partition: Partition): UnnamedRerun | undefined {
  const first = earlier[0] as Attempt;
  const redelivery = earlier.length === 1 ? partition.receipts?.redeliveryBehind(first, second) : undefined;
  if (!redelivery) return undefined;
  const isSameId = redelivery === 'same-id';
  return {
    first,
    because: isSameId
      ? 'Each followed a receipt of the same queue message.'
      : 'Each followed a receipt from a queue, and no message was deleted between the two receipts.',
    fix: 'A queue delivers a message again unless it is deleted within its visibility timeout.',
    unseen: isSameId ? 'a span that ties the writes to that message' : "the messages' ids",
    doubt: isSameId ? undefined : doubtAboutRoutine(second),
  };
}

function inBatchAgain([first, ...others]: Attempt[], second: Attempt, partition: Partition): UnnamedRerun | undefined {
  if (!first || others.length || !partition.receipts?.areOfOverlappingBatches(first, second)) return undefined;
  return {
    first,
    because: 'Each was made for a batch of messages, and the second batch held a message of the first.',
    fix: 'A batch that fails comes back with the messages that had succeeded. Report only the failed ones to the queue.',
    unseen: 'a span that ties the writes to one message',
    doubt: doubtAboutRoutine(second),
  };
}

/** A worker that is killed exports its finished calls, and never the span of its job. */
function afterKilledRun([first, ...others]: Attempt[], second: Attempt): UnnamedRerun | undefined {
  if (!first || others.length || first.traceId !== second.traceId) return undefined;
  if (first.declaration || second.declaration?.source !== 'job' || !UNPLACED.holds(first)) return undefined;
  return {
    first,
    because: 'The second was made for a message or job, and the first in its trace under no span that names one.',
    fix: 'A job is delivered again when its worker dies.',
    unseen: "the span of the job's first run",
    doubt: 'whether the first was made for the same job',
  };
}

/** The id of a batch, or of the invocation that handles it, says nothing about the messages in it. */
const mayRunBatch = (write: Attempt) =>
  !actionIdOf(write) || ['job', 'delivery'].includes(write.declaration?.source ?? '');

/** The earlier write that the judged one repeats, with what shows that both were one action. */
export function unnamedRerunIn(partition: Partition): UnnamedRerun | undefined {
  const { attempt: second } = partition;
  const { request } = second;
  if (!mayRunBatch(second) || !isWrite(request) || !tookEffect(second)) return undefined;
  if (!isDistinctive(second) || request.key?.kind === 'reference') return undefined;
  const topic = request.core === undefined ? EQUAL_ANYWHERE : ALIKE_ANYWHERE;
  const earlier = partition
    .between(topic, Number.NEGATIVE_INFINITY, second.end, COMPARED + 1)
    .map(({ attempt }) => attempt)
    .filter(succeeded);
  if (!earlier.length || earlier.length >= COMPARED) return undefined;
  let rerun = inBatchAgain(earlier, second, partition) ?? afterKilledRun(earlier, second);
  if (![...earlier, second].some(actionIdOf))
    rerun ??= afterRedelivery(earlier, second, partition) ?? afterFailedRun(earlier, second, partition);
  if (!rerun) return undefined;
  const { first } = rerun;
  const isRepeat = tookEffect(first) && bothCanExecute(first, second) && !headersDiffer(first, second);
  return isRepeat && !wasTakenBack(first, second, partition) ? rerun : undefined;
}
