import { Guard } from './guard.js';
import { checked, guardOptions } from './input.js';
import { openPostgres } from './store/postgres.js';
import { openSqlite } from './store/sqlite.js';
import type { GuardOptions } from './types.js';

async function open(options: GuardOptions, mode: { create: boolean }): Promise<Guard> {
  const valid = checked('openGuard', guardOptions, options) as GuardOptions;
  const store = await (valid.pool ? openPostgres(valid.pool, mode) : openSqlite(valid.path, mode));
  return new Guard(store, valid);
}

/**
 * Opens a guard on a SQLite file, or on a `pg` pool for several hosts, and creates the store if it is new.
 *
 * @example
 * const guard = await openGuard({ path: 'receipts.db' });
 */
export function openGuard(options: GuardOptions): Promise<Guard> {
  return open(options, { create: true });
}

/** For the command line, where a mistyped path must not look like a store with nothing pending. */
export function openExistingGuard(options: GuardOptions): Promise<Guard> {
  return open(options, { create: false });
}
