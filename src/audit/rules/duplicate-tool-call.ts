import { type Attempt, mayHaveExecuted } from '../../model/attempt.js';
import { CLOCK_ERROR_MS, CLOSING_LAG_MS, compareInvocations, startedAfter } from '../../model/comparison.js';
import { isOnlyAlike } from '../../model/declaration.js';
import { duration } from '../../model/wording.js';
import { extend, traceKey } from '../index-key.js';
import type { Partition } from '../partition.js';
import type { Topic } from '../topics.js';
import { areOneAction, CHANGES_IN_SCOPE, isMeantAgain, NO_CAUSE } from './cause.js';
import { bothCanExecute, describeEnvelope, findPair, keyRelation } from './pairs.js';
import { defineRule } from './rule.js';
import { fate } from './wording.js';

/** A framework, an MCP client and its server can each have a span for one call, and those overlap. */
function areTwoCalls(first: Attempt, second: Attempt): boolean {
  const areSiblings = first.invokedBy !== undefined && first.invokedBy === second.invokedBy;
  if (areSiblings || compareInvocations(first, second) === 'different') return true;
  const isWithin = second.start < first.end && second.end <= first.end + CLOCK_ERROR_MS;
  const isNested = isWithin || first.spanId === second.invokedBy || second.spanId === first.invokedBy;
  return !isNested && startedAfter(second, first);
}

/** A guarded call counts, since its request id is its key. */
const KEYED_IN_TRACE: Topic = {
  holds: ({ protocol, request }) => protocol !== 'tool' && Boolean(request.key),
  keyOf: (attempt) => extend(traceKey(attempt), 'keyed'),
};

/** Whether the guard, or a repeated key, covered what happened inside the tool call. */
function wasProtected(partition: Partition): boolean {
  const { start, end } = partition.attempt;
  return partition
    .between(KEYED_IN_TRACE, start - CLOCK_ERROR_MS, end + CLOSING_LAG_MS)
    .some(({ attempt, attempts }) => {
      const repeatsKey = attempts.length > 1 && attempts.every((other) => keyRelation(other, attempt) === 'shared');
      return (
        attempt.start >= start - CLOCK_ERROR_MS && attempt.start <= end && (attempt.protocol === 'guard' || repeatsKey)
      );
    });
}

/** The calls are in two traces, and no job or operation says that those are runs of one action. */
function mayBeAskedTwice(first: Attempt, second: Attempt): boolean {
  return first.traceId !== second.traceId && (!second.declaration || isOnlyAlike(second));
}

/** A tool of unknown effect that reports an error, as a failing test run does, has given its answer. */
function hasCause(first: Attempt, second: Attempt, calls: readonly Attempt[]): boolean {
  const { outcome, reason } = first.response;
  const wasLost = outcome === 'unknown' && !(reason === 'error' && first.request.effectGuessed);
  // In another trace, one call id can also be a model's cached answer, or a call that went on after its approval.
  return (
    (areOneAction(first, second) && !mayBeAskedTwice(first, second)) ||
    (wasLost && calls[calls.indexOf(first) + 1] === second)
  );
}

/** A polled tool can give one result many times before it gives another, so that is known only at the end. */
function mayBePolled(calls: readonly Attempt[], { settledAt }: Partition): boolean {
  const results = new Set(calls.flatMap(({ response }) => response.result ?? []));
  return results.size > (settledAt === undefined ? 0 : 1);
}

export const duplicateToolCall = defineRule({
  id: 'duplicate-tool-call',
  severity: 'error',
  summary: 'An agent calls a tool again with equal arguments, and the tool is not known to be read-only.',
  needs: ['tool-arguments'],
  runs: ['each-attempt', 'settled'],
  protocols: ['tool'],
  aboutDuplicates: true,
  topics: [KEYED_IN_TRACE, CHANGES_IN_SCOPE],
  check(partition) {
    const { operation, attempt } = partition;
    const isRepeat = (a: Attempt, b: Attempt) =>
      (a === attempt || b === attempt) && areTwoCalls(a, b) && bothCanExecute(a, b);
    const calls = operation.attempts.filter(mayHaveExecuted);
    const proven = findPair(calls, (a, b) => isRepeat(a, b) && hasCause(a, b, calls));
    const pair = proven ?? findPair(calls, isRepeat);
    if (pair && !proven && (isMeantAgain(...pair, partition) || mayBePolled(calls, partition))) return undefined;
    if (!pair || wasProtected(partition)) return undefined;
    const [first, second] = pair;
    const unseen: string[] = [];
    if (second.request.effectGuessed) unseen.push('whether the tool changes anything');
    if (first.response.reason === 'error') unseen.push('whether the first call failed before it took effect');
    if (mayBeAskedTwice(first, second)) unseen.push('whether a user asked for it twice');
    const outcome = first.response.outcome === 'succeeded' ? 'succeeded' : fate(first);
    return {
      attempt,
      related: [attempt === first ? second : first],
      happened: `The tool ${first.request.route.slice(1)} ${outcome}, and was called again with equal arguments ${duration(second.start - first.start)} after the first call began.${describeEnvelope(first, second)}`,
      cost: 'Whatever the tool sends, writes or charges can now exist twice.',
      fix: `Wrap the tool with \`retry-audit/guard\`, under a request id made from the business reference, so that a repeat gets the first result. If it changes nothing, say so: \`{ operation: '${first.request.name}', readOnly: true }\`.`,
      unseen,
      doubt: proven ? undefined : NO_CAUSE,
    };
  },
});
