// Applies the machines' steps to the store: read, decide, and write unless someone else has written meanwhile.
import { follow, type GateRecord, OPEN_GATE } from './gate-machine.js';
import { type ReceiptRecord, tombstone } from './receipt-machine.js';
import type { Step } from './step.js';
import { type Kind, type Mark, type Row, type Store, storeFailure, type Write } from './store/store.js';

const PRUNE_BATCH = 100;

type Version = { revision: number };

export interface Snapshot {
  requestId: string;
  record: ReceiptRecord;
  updatedAt: number;
  gate?: GateRecord;
}

export interface Update extends Snapshot {
  revision: number;
  changed: boolean;
  /** The store's time, and a reading of the monotonic clock from no later than that. */
  now: number;
  readAt: number;
}

export type Decide = (
  record: ReceiptRecord | undefined,
  now: number,
  gate?: GateRecord,
) => Step<ReceiptRecord> | undefined;

function parse<State>(row: Row): State {
  try {
    return JSON.parse(row.data) as State;
  } catch (error) {
    throw storeFailure(`the record of ${row.id} is damaged`, error);
  }
}

function markOf(record: ReceiptRecord): Mark {
  if (record.conflict) return 'conflict';
  return record.resultOmitted === 'pruned' ? 'pruned' : '';
}

function toWrite(id: string, before: Version | undefined, step: Step<ReceiptRecord | GateRecord>, now: number): Write {
  const { record, entries } = step;
  const [kind, state, mark]: [Kind, string, Mark] =
    'status' in record ? ['receipt', record.status, markOf(record)] : ['gate', record.state, ''];
  const revision = (before?.revision ?? 0) + entries.length;
  return {
    kind,
    row: { id, revision, state, mark, updatedAt: now, data: JSON.stringify(record) },
    entries: entries.map((entry) => JSON.stringify(entry)),
  };
}

export function snapshotOf(row: Row): Snapshot {
  return { requestId: row.id, record: parse(row), updatedAt: row.updatedAt };
}

export async function readGate(store: Store, id: string) {
  const { now, row } = await store.read('gate', id);
  return { id, now, row, record: row ? parse<GateRecord>(row) : OPEN_GATE };
}

async function readReceipt(store: Store, requestId: string): Promise<{ now: number; found?: Snapshot & Version }> {
  const { now, row } = await store.read('receipt', requestId);
  return { now, found: row && { ...snapshotOf(row), revision: row.revision } };
}

/**
 * `decide` is called again whenever another writer gets in first. It must give a step for an id that is new.
 * @param guess What the store most likely holds, which saves the first read. A wrong guess only loses the write.
 */
export async function updateReceipt(
  store: Store,
  { requestId, gate: givenGate }: { requestId: string; gate?: string },
  decide: Decide,
  guess?: { found?: Update },
): Promise<Update> {
  for (let guessing = guess; ; guessing = undefined) {
    const readAt = performance.now();
    const { now, found } =
      guessing && store.clock ? { now: store.clock(), found: guessing.found } : await readReceipt(store, requestId);
    const gateId = found?.record.gate ?? givenGate;
    const gate = gateId === undefined ? undefined : await readGate(store, gateId);
    const step = decide(found?.record, now, gate?.record);
    if (!step) {
      if (!found) throw storeFailure(requestId, new Error('its receipt has gone'));
      return { ...found, gate: gate?.record, changed: false, now, readAt };
    }
    const write = toWrite(requestId, found, step, now);
    const gateStep = gate && follow(gate.record, requestId, step.record.status);
    if (await store.write(gateStep ? [write, toWrite(gate.id, gate.row, gateStep, now)] : [write])) {
      const { revision } = write.row;
      const gateRecord = (gateStep ?? gate)?.record;
      return { requestId, record: step.record, revision, updatedAt: now, gate: gateRecord, changed: true, now, readAt };
    }
  }
}

export async function updateGate(
  store: Store,
  id: string,
  decide: (record: GateRecord) => Step<GateRecord> | undefined,
): Promise<GateRecord> {
  for (;;) {
    const { now, row, record } = await readGate(store, id);
    const step = decide(record);
    if (!step) return record;
    if (await store.write([toWrite(id, row, step, now)])) return step.record;
  }
}

/** Works in small transactions, between which other writers get their turn. */
export async function pruneReceipts(store: Store, olderThanMs: number, dryRun: boolean): Promise<number> {
  // No id is empty, so this reads only the clock.
  const { now } = await store.read('receipt', '');
  const prunable = { state: 'settled', mark: '', updatedBy: Math.max(0, Math.floor(now - olderThanMs)) } as const;
  let pruned = 0;
  for (let after: string | undefined; ; ) {
    const rows = await store.scan({ ...prunable, after, limit: PRUNE_BATCH });
    if (!rows.length) return pruned;
    const writes = rows.map((row) => ({ ...toWrite(row.id, row, tombstone(parse(row)), now), forgetHistory: true }));
    if (!dryRun && !(await store.write(writes))) continue;
    pruned += rows.length;
    after = rows.at(-1)?.id;
  }
}
