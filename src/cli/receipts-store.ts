import type { Guard } from '../guard/guard.js';
import type { PostgresPool } from '../guard/store/postgres.js';
import { InputError } from '../model/input-error.js';

type Pool = PostgresPool & { end(): Promise<void>; on(event: 'error', listener: () => void): unknown };

const CONNECT_TIMEOUT_MS = 10_000;

function openPool(connectionString: string): Pool {
  let pg: { Pool: new (options: object) => Pool };
  try {
    pg = require('pg');
  } catch {
    throw new InputError('a PostgreSQL store needs the pg package. Run `npm install pg`.');
  }
  const pool = new pg.Pool({ connectionString, max: 1, connectionTimeoutMillis: CONNECT_TIMEOUT_MS });
  // An idle connection may drop, and the next query then makes another or reports why it cannot.
  pool.on('error', () => {});
  return pool;
}

/** Opens the store at a path or a PostgreSQL URL, never creating one. Other commands do not load the guard. */
export async function withGuard(store: string, use: (guard: Guard) => Promise<void>): Promise<void> {
  const { openExistingGuard } = await import('../guard/open.js');
  const { GuardError } = await import('../guard/errors.js');
  const pool = /^postgres(ql)?:\/\//i.test(store) ? openPool(store) : undefined;
  // Said without repeating it, since a URL can hold a password.
  if (!pool && store.includes('://')) throw new InputError('--store takes a path or a postgres:// URL');
  try {
    const guard = await openExistingGuard(pool ? { pool } : { path: store });
    await use(guard).finally(() => guard.close());
  } catch (error) {
    throw error instanceof GuardError ? new InputError(`${error.message} (${error.code})`) : error;
  } finally {
    await pool?.end();
  }
}
