import { GuardError } from '../errors.js';

export type Parameter = string | number | null;

interface Statement {
  run(...parameters: Parameter[]): { changes: number | bigint };
  all(...parameters: Parameter[]): unknown[];
}

/** What node:sqlite and libsql have in common. */
interface Database {
  exec(sql: string): void;
  prepare(sql: string): Statement;
  close(): void;
}

type Driver = new (path: string) => Database;

const SQLITE_BUSY = 5;

export function loadDriver(): Driver {
  const builtIn = process.getBuiltinModule?.('node:sqlite') as { DatabaseSync: Driver } | undefined;
  if (builtIn) return builtIn.DatabaseSync;
  try {
    return require('libsql') as Driver;
  } catch (cause) {
    throw new GuardError(
      'GUARD_DRIVER_MISSING',
      `Node ${process.versions.node} has no node:sqlite, and libsql could not be loaded. ` +
        'Run `npm install libsql`, or use Node 22.13 or later. ' +
        'A bundle cannot hold libsql: build it with `--external:libsql`, and install libsql beside it.',
      { cause },
    );
  }
}

/** Rolls a transaction back, to be tried again as if the lock had been taken. */
export class TryAgain extends Error {}

export function isBusy(error: unknown): boolean {
  if (error instanceof TryAgain) return true;
  const { errcode, rawCode } = error as { errcode?: number; rawCode?: number };
  return ((errcode ?? rawCode ?? 0) & 0xff) === SQLITE_BUSY;
}

/**
 * One connection. libsql does not reset a statement that failed: its next `get` keeps the old parameters, and
 * until then other writes report success without committing. So nothing here uses `get`, a failed statement is
 * never used again, and every write is inside a transaction whose lock and commit go through `exec`.
 */
export class Connection {
  readonly #database: Database;
  readonly #statements = new Map<string, Statement>();
  #holdsLock = false;

  constructor(path: string) {
    this.#database = new (loadDriver())(path);
  }

  get holdsLock(): boolean {
    return this.#holdsLock;
  }

  exec(sql: string): void {
    this.#database.exec(sql);
  }

  rows<Result>(sql: string, ...parameters: Parameter[]): Result[] {
    return this.#using(sql, (statement) => statement.all(...parameters) as Result[]);
  }

  /** Returns the number of rows changed. */
  change(sql: string, ...parameters: Parameter[]): number {
    return this.#using(sql, (statement) => Number(statement.run(...parameters).changes));
  }

  transaction<Result>(work: () => Result): Result {
    this.exec('BEGIN IMMEDIATE');
    this.#holdsLock = true;
    try {
      const result = work();
      this.exec('COMMIT');
      return result;
    } catch (error) {
      try {
        this.exec('ROLLBACK');
      } catch {
        // After some errors, such as a full disk, SQLite has already rolled back.
      }
      throw error;
    } finally {
      this.#holdsLock = false;
    }
  }

  /** Makes the next statement read the files, and not SQLite's cache of them. */
  forgetPages(): void {
    this.exec('PRAGMA shrink_memory');
  }

  close(): void {
    this.#statements.clear();
    this.#database.close();
  }

  #using<Result>(sql: string, use: (statement: Statement) => Result): Result {
    let statement = this.#statements.get(sql);
    if (!statement) {
      statement = this.#database.prepare(sql);
      this.#statements.set(sql, statement);
    }
    try {
      return use(statement);
    } catch (error) {
      this.#statements.delete(sql);
      throw error;
    }
  }
}
