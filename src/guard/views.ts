// Stored records as callers see them.
import type { GateRecord } from './gate-machine.js';
import { idempotencyKeyOf } from './identity.js';
import type { Snapshot } from './records.js';
import { fromStoredError } from './thrown.js';
import type { Gate, HistoryEntry, Receipt } from './types.js';
import { decode, type Json } from './values.js';

/** A model reads this as a tool's answer, so it says what to do, and leaves out errors that invite a retry. */
function messageOf({ record, gate }: Snapshot): string {
  const action = `The action "${record.action}"`;
  switch (record.status) {
    case 'settled':
      return `${action} has executed. Do not try again.`;
    case 'pending':
      return (
        `Do not try again. ${action} was started and may have executed, but its outcome is not confirmed. ` +
        'Do not repeat it with other arguments, another id or another tool. Report that it awaits confirmation.'
      );
    case 'released':
      return `${action} did not execute. It may be tried again.`;
    case 'blocked':
      if (gate?.holders.length) return `${action} has not run: another request has taken its gate. Do not try again.`;
      return `${action} has not run: it waits for a final outcome. Do not try again until the outcome is final.`;
  }
}

export function receiptOf(snapshot: Snapshot, idempotencyKey?: string): Receipt {
  const { requestId, record } = snapshot;
  const { action, status, attempt, payloadHash } = record;
  const receipt: Receipt = {
    requestId,
    action,
    status,
    message: messageOf(snapshot),
    attempt,
    idempotencyKey: idempotencyKey ?? idempotencyKeyOf(requestId, action),
    payloadHash,
    createdAt: new Date(record.createdAt),
    updatedAt: new Date(snapshot.updatedAt),
  };
  if (record.deadline !== undefined) receipt.deadline = new Date(record.deadline);
  if (record.endedAt !== undefined) receipt.endedAt = new Date(record.endedAt);
  if (record.gate) receipt.gate = record.gate;
  if (record.payload !== undefined) receipt.payload = decode(record.payload);
  if (record.result !== undefined) receipt.result = decode(record.result);
  if (record.resultOmitted) receipt.resultOmitted = record.resultOmitted;
  if (record.settledBy) receipt.settledBy = record.settledBy;
  if (record.error) receipt.error = fromStoredError(record.error);
  if (record.conflict) receipt.conflict = true;
  return receipt;
}

export function outcomeOf(text: string): unknown {
  return decode(JSON.parse(text) as Json);
}

export function gateOf(id: string, record: GateRecord): Gate {
  const votes = record.votes.map(({ source, outcome }) => ({ source, outcome: outcomeOf(outcome) }));
  const gate: Gate = { id, state: record.state, votes };
  if (record.outcome !== undefined) gate.outcome = outcomeOf(record.outcome);
  if (record.policy) gate.policy = { ...record.policy };
  return gate;
}

export function historyOf(rows: { at: number; entry: string }[]): HistoryEntry[] {
  return rows.map(({ at, entry }) => ({
    at: new Date(at),
    ...(decode(JSON.parse(entry) as Json) as { event: string }),
  }));
}
