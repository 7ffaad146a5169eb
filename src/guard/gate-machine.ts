// Every transition of a gate, free of I/O and clocks. Outcomes are canonical JSON text, so `===` compares them.
import { GuardError, invalid } from './errors.js';
import { LIMITS } from './limits.js';
import type { Step } from './step.js';
import type { FinalityPolicy, GateState, Status } from './types.js';
import type { Json } from './values.js';

type Policy = Required<FinalityPolicy>;
type Vote = { source: string; outcome: string };

/** A stored format. */
export interface GateRecord {
  state: GateState;
  votes: Vote[];
  outcome?: string;
  policy?: Policy;
  /** The requests that are pending or settled behind the gate. It takes a conflict to make them two. */
  holders: string[];
}

export const OPEN_GATE: GateRecord = { state: 'OPEN', votes: [], holders: [] };

const NEXT_STATES: Record<GateState, readonly GateState[]> = {
  OPEN: ['RESOLVED', 'FINAL'],
  RESOLVED: ['IN_RECONCILIATION', 'FINAL'],
  IN_RECONCILIATION: ['FINAL'],
  FINAL: ['SETTLED'],
  SETTLED: [],
};

const parsed = (outcome: string | undefined) => (outcome === undefined ? undefined : (JSON.parse(outcome) as Json));
const isDecided = ({ state }: GateRecord) => state === 'FINAL' || state === 'SETTLED';

function moveTo({ record, entries }: Step<GateRecord>, state: GateState, outcome?: string): Step<GateRecord> {
  if (!NEXT_STATES[record.state].includes(state)) {
    throw new GuardError(
      'GUARD_ILLEGAL_TRANSITION',
      `The gate is ${record.state} with the outcome ${record.outcome}, and cannot become ${state} with ${outcome}.`,
    );
  }
  return {
    record: { ...record, state, outcome },
    entries: [...entries, { event: 'moved', from: record.state, to: state, outcome: parsed(outcome) }],
  };
}

/** The outcome that meets the policy. A tie never does. */
function winnerOf(votes: Vote[], policy: Policy | undefined): string | undefined {
  if (!policy || votes.length < policy.quorum) return undefined;
  const counts = new Map<string, number>();
  for (const { outcome } of votes) counts.set(outcome, (counts.get(outcome) ?? 0) + 1);
  const [first, second] = [...counts].sort(([, a], [, b]) => b - a);
  return first && first[1] !== second?.[1] && first[1] / votes.length >= policy.share ? first[0] : undefined;
}

export function signal(
  gate: GateRecord,
  vote: Vote,
  { evidence, policy, defaultPolicy }: { evidence?: Json; policy?: Policy; defaultPolicy?: Policy },
): Step<GateRecord> {
  const entry = { event: 'signal', source: vote.source, outcome: parsed(vote.outcome), evidence };
  if (isDecided(gate)) return { record: gate, entries: [{ ...entry, late: true }] };
  if (policy && gate.policy && (policy.quorum !== gate.policy.quorum || policy.share !== gate.policy.share)) {
    throw new GuardError('GUARD_MISMATCH', `The gate already has the policy ${JSON.stringify(gate.policy)}.`);
  }
  const votes = [...gate.votes.filter(({ source }) => source !== vote.source), vote];
  if (votes.length > LIMITS.sourcesPerGate) throw invalid(`A gate takes at most ${LIMITS.sourcesPerGate} sources.`);

  let next: Step<GateRecord> = {
    record: { ...gate, votes, policy: gate.policy ?? policy ?? defaultPolicy },
    entries: [entry],
  };
  if (gate.state === 'OPEN') next = moveTo(next, 'RESOLVED', vote.outcome);
  else if (gate.state === 'RESOLVED' && gate.outcome !== vote.outcome) next = moveTo(next, 'IN_RECONCILIATION');
  const winner = winnerOf(votes, next.record.policy);
  return winner === undefined ? next : moveTo(next, 'FINAL', winner);
}

export function decide(gate: GateRecord, outcome: string, evidence?: Json): Step<GateRecord> | undefined {
  // A decision may be delivered twice, like anything else.
  if (isDecided(gate) && gate.outcome === outcome) return undefined;
  const entries = [{ event: 'decision', outcome: parsed(outcome), evidence }];
  return moveTo({ record: gate, entries }, 'FINAL', outcome);
}

/**
 * Whether the request may be claimed. If it holds the gate already, its receipt was read before that claim,
 * and letting it through makes its write lose and read again.
 */
export function passes(gate: GateRecord, requestId: string): boolean {
  return gate.holders.includes(requestId) || (gate.state === 'FINAL' && !gate.holders.length);
}

/** Keeps a gate in step with a request behind it. Both are written in one transaction. */
export function follow(gate: GateRecord, requestId: string, status: Status): Step<GateRecord> | undefined {
  const holds = status === 'pending' || status === 'settled';
  let next: Step<GateRecord> = { record: gate, entries: [] };
  if (holds !== gate.holders.includes(requestId)) {
    const holders = holds ? [...gate.holders, requestId] : gate.holders.filter((holder) => holder !== requestId);
    next = { record: { ...gate, holders }, entries: [{ event: holds ? 'claimed' : 'released', requestId }] };
  }
  if (status === 'settled' && gate.state === 'FINAL') next = moveTo(next, 'SETTLED', gate.outcome);
  return next.entries.length ? next : undefined;
}
