// A new, empty store for each test, with a way in that bypasses the guard.
import { createRequire } from 'node:module';
import { onTestFinished } from 'vitest';
import { openGuard } from '../../../src/guard/index.ts';
import { scratch } from '../../support/processes.mjs';

export const Database =
  process.getBuiltinModule('node:sqlite')?.DatabaseSync ?? createRequire(import.meta.url)('libsql');

/** @param sql Runs one statement, with `$1` and so on in order, and gives its rows. */
export function testStore({ address, connect, sql, setFormat }) {
  return {
    address,
    sql,
    setFormat,
    /** A guard with a connection of its own, as another process would have. */
    async open(options) {
      const guard = await openGuard({ ...connect(), ...options });
      onTestFinished(() => guard.close({ waitMs: 0 }));
      return guard;
    },
    /** Moves a receipt's times into the past, so that no test waits for a clock. */
    async age(requestId, ms) {
      const [{ data }] = await sql(
        "SELECT data FROM retry_audit_records WHERE kind = 'receipt' AND id = $1",
        requestId,
      );
      const record = JSON.parse(data);
      for (const time of ['deadline', 'endedAt']) if (record[time]) record[time] -= ms;
      await sql(
        "UPDATE retry_audit_records SET data = $1, updated_at = updated_at - $2 WHERE kind = 'receipt' AND id = $3",
        JSON.stringify(record),
        ms,
        requestId,
      );
    },
    /** Makes every read and write fail until the returned function is called. */
    async breakDown() {
      await sql('ALTER TABLE retry_audit_records RENAME TO away');
      return () => sql('ALTER TABLE away RENAME TO retry_audit_records');
    },
  };
}

export function sqliteStore() {
  const path = scratch()('guard.db');
  let database;
  onTestFinished(() => database?.close());
  const direct = () => {
    database ??= new Database(path);
    return database;
  };
  const sql = async (text, ...values) =>
    direct()
      .prepare(text.replace(/\$\d/g, '?'))
      .all(...values);
  const setFormat = (format) => sql(`PRAGMA user_version = ${format}`);
  return { ...testStore({ address: path, connect: () => ({ path }), sql, setFormat }), direct };
}
