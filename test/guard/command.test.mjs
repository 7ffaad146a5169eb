import { existsSync } from 'node:fs';
import { expect, test } from 'vitest';
import { hold, payment, receiptsCommand, timeOut } from './support/calls.mjs';
import { sqliteStore } from './support/stores.mjs';

async function filledStore() {
  const store = sqliteStore();
  const guard = await store.open();
  await guard.execute(payment({ requestId: 'done', run: () => ({ wei: 5n }) }));
  await guard.execute(payment({ requestId: 'lost', run: timeOut }));
  await hold(guard, { requestId: 'running' });
  return { guard, command: (...args) => receiptsCommand(store.address, ...args) };
}

test('an operator finds a pending id, reads its history and releases it', async () => {
  const { guard, command } = await filledStore();
  expect((await command('list', '--status=pending', '--limit=1')).stdout).toMatch(
    /^UPDATED.*\n.*pending +1 +pay +lost\n$/,
  );
  expect((await command('show', 'lost')).stdout).toMatch(/status +pending.*history.*claimed.*threw.*socket hang up/s);
  expect(await command('reconcile', 'lost', '--not-executed', '--evidence=ticket 7')).toMatchObject({ code: 0 });
  expect((await guard.receipt('lost')).history.at(-1)).toMatchObject({ event: 'released', evidence: 'ticket 7' });
});

test('it shows results and gates, and counts what it would prune', async () => {
  const { guard, command } = await filledStore();
  await guard.signal('g', { source: 'a', outcome: 'home' });
  expect((await command('show', '--gate', 'g')).stdout).toMatch(/state +RESOLVED.*signal +source="a"/s);
  expect((await command('prune', '--older-than=0s', '--dry-run')).stdout).toBe('Would prune 1 settled receipt.\n');
  expect(JSON.parse((await command('show', 'done', '--format=json')).stdout).result).toEqual({ wei: '5' });
  expect((await command('list', '--conflict', '--format=json')).stdout).toBe('[]\n');
});

test('stored text cannot control the terminal', async () => {
  const { guard, command } = await filledStore();
  const text = 'x\x1b[2J\x9b\u202e';
  await guard.execute(payment({ requestId: text, action: text, run: () => Promise.reject(new Error(text)) }));
  const outputs = await Promise.all([command('list'), command('show', text), command('show', text, '--format=json')]);
  for (const { stdout } of outputs) expect(stdout).toMatch(/^[\n -~]+$/);
  expect(JSON.parse(outputs[2].stdout)).toMatchObject({ requestId: text, error: { message: text } });
});

test.each([
  ['show nothing', 'no such receipt'],
  ['reconcile lost --evidence=x', '--executed or --not-executed'],
  ['reconcile lost --executed', '--evidence'],
  ['reconcile lost --executed --not-executed --evidence=x', 'cannot be used with'],
  ['reconcile lost --executed --evidence=x --result={', 'takes JSON'],
  ['reconcile lost --not-executed --evidence=x --attempt=2', 'GUARD_STALE_EVIDENCE'],
  ['reconcile running --not-executed --evidence=x', 'GUARD_CLAIM_ACTIVE'],
  ['prune --older-than=90', 'such as 90d'],
])('`%s` exits with 2 and changes nothing', async (args, reason) => {
  const { guard, command } = await filledStore();
  const before = await guard.list();
  expect(await command(...args.split(' '))).toMatchObject({
    code: 2,
    stdout: '',
    stderr: expect.stringContaining(reason),
  });
  expect(await guard.list()).toEqual(before);
});

test('a mistyped path is an error, not an empty store', async () => {
  const { address } = sqliteStore();
  expect(await receiptsCommand(address, 'list')).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('no such file'),
  });
  expect(existsSync(address)).toBe(false);
});
