import { readFileSync } from 'node:fs';
import pg from 'pg';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { openGuard } from '../../src/guard/index.ts';
import { openPostgres } from '../../src/guard/store/postgres.ts';
import { contract } from '../guard/contract/index.mjs';
import { coded, hold, payment, receiptsCommand } from '../guard/support/calls.mjs';
import { expectFormat1 } from '../guard/support/format-1.mjs';
import { overHttp } from '../guard/support/remote.mjs';
import { scanTests } from '../guard/support/scan.mjs';
import { testStore } from '../guard/support/stores.mjs';
import { startPostgres } from './components/postgres.mjs';
import { stopAll } from './components/processes.mjs';

let server;
let schemas = 0;

beforeAll(async () => {
  server = await startPostgres();
});

afterAll(async () => {
  // A fast shutdown, which also ends the server's own children.
  await server?.stop('SIGINT');
  await stopAll();
});

function newPool(connectionString, options) {
  const pool = new pg.Pool({ connectionString, ...options }).on('error', () => {});
  onTestFinished(() => pool.end());
  return pool;
}

/** @param settings For every session, as a user's pool may have them. */
async function postgresStore(settings = '') {
  const schema = `store_${schemas++}`;
  const address = `${server.url}?options=${encodeURIComponent(`-c search_path=${schema} ${settings}`)}`;
  const direct = newPool(address);
  const sql = async (text, ...values) => (await direct.query(text, values)).rows;
  await sql(`CREATE SCHEMA ${schema}`);
  const setFormat = (format) => sql('UPDATE retry_audit_meta SET format = $1', format);
  return { ...testStore({ address, connect: () => ({ pool: newPool(address) }), sql, setFormat }), schema };
}

describe('PostgreSQL', () => contract(postgresStore));
scanTests(async () => {
  const schema = `store_${schemas++}`;
  const pool = newPool(server.url, { options: `-c search_path=${schema}` });
  await pool.query(`CREATE SCHEMA ${schema}`);
  return openPostgres(pool, { create: true });
});

describe('PostgreSQL through HTTP, with a server for each caller', () => contract(overHttp(postgresStore)));

test('a store of format 1 opens whole', async () => {
  const store = await postgresStore();
  await store.sql(readFileSync(new URL('../fixtures/guard/format-1.postgres.sql', import.meta.url), 'utf8'));
  await expectFormat1(await store.open());
});

test("a pool's isolation level and type parsers change nothing", async () => {
  const store = await postgresStore('-c default_transaction_isolation=serializable');
  const types = { getTypeParser: (oid) => (oid === pg.types.builtins.TEXT ? String : () => 'not what pg gives') };
  const guards = await Promise.all([1, 2, 3].map(() => openGuard({ pool: newPool(store.address, { types }) })));
  const request = payment();
  await Promise.all(
    Array.from({ length: 60 }, (_, n) => guards[n % 3].execute({ ...request, requestId: `${Math.floor(n / 6)}` })),
  );
  expect(request.run).toHaveBeenCalledTimes(10);
  expect(await guards[0].list({ status: 'settled' })).toHaveLength(10);
});

test('a claim survives a crash of the server, even from a pool with synchronous_commit off', async () => {
  const store = await postgresStore('-c synchronous_commit=off');
  const guard = await store.open();
  await store.sql(`
    CREATE TABLE commits (setting text);
    CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS
      'BEGIN INSERT INTO commits VALUES (current_setting(''synchronous_commit'')); RETURN NULL; END';
    CREATE CONSTRAINT TRIGGER at_commit AFTER INSERT OR UPDATE ON retry_audit_records
      INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION note()`);
  const holder = await hold(guard);
  await server.stop('SIGQUIT');
  const request = payment({ requestId: 'pay:2' });
  await expect(guard.execute(request)).rejects.toEqual(coded('STORE_FAILED'));
  expect(request.run).not.toHaveBeenCalled();

  await server.start();
  expect(await guard.execute(payment())).toMatchObject({ status: 'pending', replayed: true });
  expect((await holder.succeed('paid')).status).toBe('settled');
  expect(await store.sql('SELECT setting FROM commits')).toEqual([{ setting: 'on' }, { setting: 'on' }]);
});

test('a commit whose answer is lost runs nothing as a claim, and is no conflict as a receipt', async () => {
  const store = await postgresStore();
  const pool = newPool(store.address);
  let loseAnswer = false;
  const query = async (text, values) => {
    const answer = await pool.query(text, values);
    if (!loseAnswer || !text.includes('INSERT')) return answer;
    loseAnswer = false;
    throw new Error('Connection terminated unexpectedly');
  };
  const guard = await openGuard({ pool: { query, connect: () => pool.connect() } });
  const holder = await hold(guard);
  loseAnswer = true;
  const receipt = await holder.succeed({ id: 'ch_1' });
  expect([receipt.status, receipt.conflict, receipt.storeError]).toEqual(['settled', undefined, undefined]);

  loseAnswer = true;
  const request = payment({ requestId: 'pay:2' });
  await expect(guard.execute(request)).rejects.toEqual(coded('STORE_FAILED'));
  expect((await guard.execute(request)).status).toBe('pending');
  expect(request.run).not.toHaveBeenCalled();
});

test('once the tables exist, one connection with the documented grants is enough, and stays open', async () => {
  const store = await postgresStore();
  await store.open();
  await store.sql(`
    CREATE ROLE app;
    GRANT USAGE ON SCHEMA ${store.schema} TO app;
    GRANT SELECT ON retry_audit_meta TO app;
    GRANT SELECT, INSERT, UPDATE ON retry_audit_records TO app;
    GRANT SELECT, INSERT ON retry_audit_history TO app`);
  const pool = newPool(`${store.address}${encodeURIComponent(' -c role=app')}`, { max: 1 });
  const guard = await openGuard({ pool });
  await guard.decide('g', { outcome: 1 });
  expect((await guard.execute(payment({ gate: 'g', run: () => pool.query('SELECT 1') }))).status).toBe('settled');
  await expect(guard.prune({ olderThanMs: 0 })).rejects.toThrow('permission denied');
  await guard.close();
  expect((await pool.query('SELECT current_user')).rows).toEqual([{ current_user: 'app' }]);
});

test('a single Client is refused', async () => {
  await expect(openGuard({ pool: new pg.Client(server.url) })).rejects.toEqual(coded('INVALID_INPUT'));
});

test('the command creates no store, and prints no password', async () => {
  const store = await postgresStore();
  expect((await receiptsCommand(store.address, 'list')).stderr).toContain('GUARD_NOT_A_STORE');
  const { code, stderr } = await receiptsCommand(store.address.replace(/guard:\w+/, 'guard:wrong-secret'), 'list');
  expect([code, stderr]).toEqual([2, expect.stringContaining('authentication failed')]);
  expect(stderr).not.toContain('wrong-secret');
});
