import { createSecretKey, type KeyObject } from 'node:crypto';
import { resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { CommitQueue } from './commit-queue.js';
import { Connection, isBusy } from './sqlite-driver.js';
import { createIfAbsent, makePrivate, watchIdentity } from './sqlite-file.js';
import { createStore, holdsStore } from './sqlite-schema.js';
import { type Kind, type Row, type Scan, type Store, storeFailure, type Write } from './store.js';

const IN_MEMORY = ':memory:';
const LOCK_PATIENCE_MS = 10_000;
const LONGEST_PAUSE_MS = 16;
const ENTRIES_IN_RECORD = 4;

// `fullfsync` is for macOS, whose plain fsync stops at the drive's cache. `secure_delete` wipes what is pruned.
const SETTINGS = `
  PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA secure_delete = ON`;

/** Every process that shares a SQLite file is on one host, so the host's clock is the store's. */
const hostClock = Date.now;

const COLUMNS = 'id, revision, state, mark, updated_at AS updatedAt, data';

const READ = `SELECT ${COLUMNS} FROM retry_audit_records WHERE kind = ? AND id = ?`;

const INSERT = `
  INSERT INTO retry_audit_records (revision, state, mark, updated_at, data, first_history, kind, id)
  VALUES (?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING`;

const UPDATE = `
  UPDATE retry_audit_records
  SET revision = ?, state = ?, mark = ?, updated_at = ?, data = ?, first_history = first_history || ?
  WHERE kind = ? AND id = ? AND revision = ?`;

const APPEND = 'INSERT INTO retry_audit_history VALUES (?, ?, ?, ?, ?)';
const FORGET_FIRST = 'UPDATE retry_audit_records SET first_history = ? WHERE kind = ? AND id = ?';
const FORGET_LATER = 'DELETE FROM retry_audit_history WHERE kind = ? AND id = ?';
const FIRST_HISTORY = 'SELECT first_history AS lines FROM retry_audit_records WHERE kind = ? AND id = ?';
const LATER_HISTORY = `
  SELECT at, entry FROM retry_audit_history WHERE kind = ? AND id = ? AND revision <= ? ORDER BY revision`;

const SCAN = `
  SELECT ${COLUMNS} FROM retry_audit_records
  WHERE kind = 'receipt' AND id > ? AND state = coalesce(?, state) AND mark = coalesce(?, mark)
    AND updated_at <= coalesce(?, updated_at)
  ORDER BY id LIMIT ?`;

/** Waits for a lock here, since SQLite's own busy timeout would hold up the event loop. */
async function patiently<Result>(path: string, work: () => Result): Promise<Result> {
  const started = performance.now();
  for (let pauseMs = 1; ; pauseMs = Math.min(2 * pauseMs, LONGEST_PAUSE_MS)) {
    try {
      return work();
    } catch (error) {
      if (!isBusy(error) || performance.now() - started > LOCK_PATIENCE_MS) throw storeFailure(path, error);
    }
    await sleep(pauseMs * Math.random());
  }
}

class SqliteStore implements Store {
  readonly key: KeyObject;
  readonly clock = hostClock;
  readonly #queue = new CommitQueue((batch) => patiently(this.path, () => this.#commit(batch)));

  constructor(
    readonly connection: Connection,
    readonly path: string,
    readonly checkIdentity: () => void,
  ) {
    const [meta] = connection.rows<{ key: string }>('SELECT hash_key AS key FROM retry_audit_meta');
    if (!meta) throw new Error('its hash key is missing');
    this.key = createSecretKey(meta.key, 'hex');
  }

  read(kind: Kind, id: string) {
    return patiently(this.path, () => ({ now: hostClock(), row: this.connection.rows<Row>(READ, kind, id)[0] }));
  }

  write(writes: Write[]) {
    return this.#queue.add(writes);
  }

  #commit(batch: Write[][]): boolean[] {
    // Before a claim, so that nothing runs on a store that has gone.
    if (batch.some(([first]) => first?.row.state === 'pending')) this.checkIdentity();
    return this.connection.transaction(() => batch.map((writes) => this.#applyAll(writes)));
  }

  #applyAll(writes: Write[]): boolean {
    const applyEach = () => writes.every((write) => this.#apply(write));
    if (writes.length === 1) return applyEach();
    this.connection.exec('SAVEPOINT together');
    const applied = applyEach();
    this.connection.exec(applied ? 'RELEASE together' : 'ROLLBACK TO together; RELEASE together');
    return applied;
  }

  #apply({ kind, row, entries, forgetHistory }: Write): boolean {
    const { connection } = this;
    const { id, revision, state, mark, updatedAt, data } = row;
    const before = revision - entries.length;
    const first = entries.slice(0, forgetHistory ? undefined : Math.max(0, ENTRIES_IN_RECORD - before));
    const lines = first.map((entry) => `${updatedAt} ${entry}\n`).join('');
    const values = [revision, state, mark, updatedAt, data, lines, kind, id];
    if (!(before ? connection.change(UPDATE, ...values, before) : connection.change(INSERT, ...values))) return false;
    if (forgetHistory) {
      connection.change(FORGET_FIRST, lines, kind, id);
      connection.change(FORGET_LATER, kind, id);
    }
    let place = before + first.length;
    for (const entry of entries.slice(first.length)) connection.change(APPEND, kind, id, ++place, updatedAt, entry);
    return true;
  }

  history(kind: Kind, id: string, upToRevision: number) {
    return patiently(this.path, () => {
      const [{ lines = '' } = {}] = this.connection.rows<{ lines: string }>(FIRST_HISTORY, kind, id);
      const first = Array.from(lines.matchAll(/(\d+) ([^\n]+)/g), ([, at, entry = '']) => ({ at: Number(at), entry }));
      const later = this.connection.rows<{ at: number; entry: string }>(LATER_HISTORY, kind, id, upToRevision);
      return [...first.slice(0, upToRevision), ...later];
    });
  }

  scan({ after = '', state, mark, updatedBy, limit }: Scan) {
    return patiently(this.path, () =>
      this.connection.rows<Row>(SCAN, after, state ?? null, mark ?? null, updatedBy ?? null, limit),
    );
  }

  async close() {
    try {
      // libsql keeps the file open until its statements are collected, and so would leave the log unmerged.
      this.connection.exec('PRAGMA wal_checkpoint(TRUNCATE)');
    } catch {
      // The log is as durable as the file, and the next connection reads it.
    }
    this.connection.close();
  }
}

export async function openSqlite(given: string, { create }: { create: boolean }): Promise<Store> {
  const onDisk = given !== IN_MEMORY;
  // Made absolute, since libsql takes some other forms for the address of a server.
  const path = onDisk ? resolve(given) : given;
  let checkIdentity = () => {};
  const prepareFile = () => {
    if (!onDisk) return;
    if (create) createIfAbsent(path);
    checkIdentity = watchIdentity(path);
  };
  const connection = await patiently(path, () => new Connection(path, prepareFile));
  try {
    return await patiently(path, () => {
      const exists = holdsStore(connection, path, create);
      if (onDisk) makePrivate(path);
      connection.exec(SETTINGS);
      if (!exists) createStore(connection, path);
      return new SqliteStore(connection, path, checkIdentity);
    });
  } catch (error) {
    connection.close();
    throw error;
  }
}
