import { expect, test, vi } from 'vitest';
import { GuardError } from '../../src/guard/index.ts';
import { coded, timeOut } from './support/calls.mjs';
import { sqliteStore } from './support/stores.mjs';

const byOrder = { action: 'pay', requestId: (order) => `pay:${order}` };

test('with no options, the action is the name and the id is in the first argument', async () => {
  const guard = await sqliteStore().open();
  const account = {
    paid: 0,
    pay: guard.wrap(function pay({ amount }) {
      this.paid += amount;
      return this.paid;
    }),
  };
  expect(await account.pay({ requestId: 'a', amount: 5 })).toBe(5);
  expect(await account.pay({ amount: 5, requestId: 'a' }, undefined)).toBe(5);
  expect(await account.pay({ requestId: 'b', amount: 5 })).toBe(10);
  await expect(account.pay({ amount: 5 })).rejects.toEqual(coded('INVALID_INPUT'));
  expect([account.pay.name, account.pay.length, (await guard.receipt('a')).action]).toEqual(['pay', 1, 'pay']);
  expect(() => guard.wrap(() => {})).toThrow(/wrap: action/);
});

test('every argument is payload, unless a function picks it', async () => {
  const guard = await sqliteStore().open();
  const pay = guard.wrap((_order, amount) => amount, byOrder);
  await pay(1, 5);
  await expect(pay(1, 6)).rejects.toEqual(coded('MISMATCH'));
  const tool = guard.wrap((order) => order, { ...byOrder, payload: (order) => order });
  expect([await tool(2, new AbortController()), await tool(2, { callId: 7 })]).toEqual([2, 2]);
});

test('a pending id throws what a model should read, and a look-up gets the arguments', async () => {
  const guard = await sqliteStore().open();
  const fn = vi.fn(timeOut);
  const pay = guard.wrap(fn, { ...byOrder, lookup: (_context, order) => ({ executed: true, result: order }) });
  const error = await pay(7).catch((thrown) => thrown);
  expect(error).toBeInstanceOf(GuardError);
  expect([error.code, error.cause.code, error.receipt.requestId]).toEqual(['GUARD_PENDING', 'ECONNRESET', 'pay:7']);
  expect(error.message).toMatch(/^Do not try again/);
  expect(await pay(7)).toBe(7);
  expect(fn).toHaveBeenCalledOnce();
});

test('a blocked id throws, and so does a gate function that gives nothing', async () => {
  const guard = await sqliteStore().open();
  const fn = vi.fn();
  const pay = guard.wrap(fn, { ...byOrder, gate: (_order, gate) => gate });
  await expect(pay(1, 'g')).rejects.toEqual(coded('BLOCKED'));
  await expect(pay(2)).rejects.toEqual(coded('INVALID_INPUT'));
  expect(fn).not.toHaveBeenCalled();
  await guard.decide('g', { outcome: 1 });
  expect([await pay(1, 'g'), await pay(1, 'g')]).toEqual([undefined, undefined]);
  expect(fn).toHaveBeenCalledOnce();
});

test('a replay never passes off a missing result as undefined', async () => {
  const guard = await sqliteStore().open();
  const pay = guard.wrap((order) => (order === 1 ? new Response() : timeOut()), byOrder);
  expect(await pay(1)).toBeInstanceOf(Response);
  await expect(pay(2)).rejects.toEqual(coded('PENDING'));
  await guard.reconcile('pay:2', { executed: true, evidence: 'seen' });
  for (const order of [1, 2]) await expect(pay(order)).rejects.toEqual(coded('RESULT_UNAVAILABLE'));
});

test('concurrent calls each see their own context', async () => {
  const guard = await sqliteStore().open();
  const pay = guard.wrap(() => new Promise(setImmediate).then(() => guard.context().requestId), byOrder);
  expect(await Promise.all([pay(1), pay(2)])).toEqual(['pay:1', 'pay:2']);
  expect(() => guard.context()).toThrow(coded('INVALID_INPUT'));
});
