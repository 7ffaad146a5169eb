// Guarded calls per second, beside two bare synced SQLite commits:  node bench/guard.mjs [FOLDER]
// FOLDER must be on the disk that you want to measure. The default is the current one.
import { randomUUID } from 'node:crypto';
import { mkdtempSync, rmSync } from 'node:fs';
import { cpus } from 'node:os';
import { join } from 'node:path';
import { openGuard } from 'retry-audit/guard';

const ROUNDS = 200;
const WARM_UP_ROUNDS = 50;
const CALLS_PER_ROUND = 48;
const ORDER = { side: 'buy', quantity: 100, symbol: 'ACME' };
const FILL = { id: 'fill-1', quantity: 100, price: '12.50' };

const builtIn = process.getBuiltinModule('node:sqlite');
const Database = builtIn?.DatabaseSync ?? (await import('libsql')).default;
const folder = mkdtempSync(join(process.argv[2] ?? '.', 'guard-bench-'));

// The least that a durable claim and a durable receipt can cost: one row, inserted and then updated.
const database = new Database(join(folder, 'bare.db'));
database.exec(`
  PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON;
  CREATE TABLE receipts (id TEXT PRIMARY KEY, status TEXT, result TEXT)`);
const insert = database.prepare("INSERT INTO receipts VALUES (?, 'pending', NULL)");
const update = database.prepare("UPDATE receipts SET status = 'settled', result = ? WHERE id = ?");

function bareCommits(id) {
  insert.run(id);
  update.run(JSON.stringify(FILL), id);
}

/** Each side has a file of its own, so that all grow alike and none pays for another's checkpoints. */
async function guardedSide(name, callers) {
  const guard = await openGuard({ path: join(folder, `guard-${callers}.db`) });
  async function call(requestId) {
    const { status, replayed } = await guard.execute({ requestId, action: 'buy', payload: ORDER, run: () => FILL });
    if (status !== 'settled' || replayed) throw new Error(`${requestId} did not run`);
  }
  return { name, call, callers, elapsedMs: 0, store: guard };
}

const bare = { name: 'two bare synced commits', call: bareCommits, callers: 1, elapsedMs: 0, store: database };
const sides = [
  bare,
  await guardedSide('guarded, one caller', 1),
  await guardedSide('guarded, two callers', 2),
  await guardedSide('guarded, 16 callers', 16),
];

async function takeTurn({ call, callers }) {
  const started = performance.now();
  const caller = async () => {
    for (let made = 0; made < CALLS_PER_ROUND / callers; made++) await call(randomUUID());
  };
  await Promise.all(Array.from({ length: callers }, caller));
  return performance.now() - started;
}

// The sides take short turns, and swap places, so that a noisy disk or neighbour slows them alike.
try {
  for (let round = -WARM_UP_ROUNDS; round < ROUNDS; round++) {
    for (const side of round % 2 ? sides.toReversed() : sides) {
      const ms = await takeTurn(side);
      if (round >= 0) side.elapsedMs += ms;
    }
  }
} finally {
  for (const { store } of sides) await store.close();
  rmSync(folder, { recursive: true });
}

const perSecond = (ms) => Math.round((1000 * ROUNDS * CALLS_PER_ROUND) / ms).toLocaleString('en-US');
console.log(`Node ${process.versions.node}, ${builtIn ? 'node:sqlite' : 'libsql'}, ${cpus()[0].model}`);
for (const { name, elapsedMs } of sides) {
  const share = Math.round((100 * bare.elapsedMs) / elapsedMs);
  console.log(`${name.padEnd(24)} ${perSecond(elapsedMs).padStart(7)} a second ${String(share).padStart(5)}%`);
}
