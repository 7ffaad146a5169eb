import { once } from 'node:events';
import { expect, test } from 'vitest';
import { NotExecuted } from '../../../src/guard/index.ts';
import { coded, eventsOf, HOUR, hold, payment, timeOut } from '../support/calls.mjs';

export function deduplication(newStore) {
  test('a settled id replays its result, on any connection and in any key order', async () => {
    const store = await newStore();
    const request = payment();
    const settled = { status: 'settled', result: { id: 'ch_1' }, attempt: 1 };
    expect(await (await store.open()).execute(request)).toMatchObject({ ...settled, replayed: false });
    const again = await (await store.open()).execute({ ...request, payload: { currency: 'EUR', amount: 5 } });
    expect(again).toMatchObject({ ...settled, replayed: true });
    expect(request.run).toHaveBeenCalledOnce();
  });

  test('the claim is committed before run starts, and a second call meanwhile runs nothing', async () => {
    const store = await newStore();
    const [guard, other] = [await store.open(), await store.open()];
    const inner = payment();
    const { result } = await guard.execute(payment({ run: async () => (await other.execute(inner)).status }));
    expect(result).toBe('pending');
    expect(inner.run).not.toHaveBeenCalled();
  });

  test('of 300 calls at once for 100 ids, one runs for each', async () => {
    const guard = await (await newStore()).open();
    const ran = [];
    const run = ({ requestId }) => ran.push(requestId);
    await Promise.all(Array.from({ length: 300 }, (_, n) => guard.execute(payment({ requestId: `${n % 100}`, run }))));
    expect([ran.length, new Set(ran).size]).toEqual([100, 100]);
    expect(await guard.list({ status: 'settled' })).toHaveLength(100);
  });

  test('a throw leaves the id pending with its error, however much time passes', async () => {
    const store = await newStore();
    const guard = await store.open();
    const request = payment({ run: timeOut });
    const first = await guard.execute(request);
    expect(first).toMatchObject({ status: 'pending', replayed: false, message: expect.stringMatching(/^Do not try/) });
    expect(first.error).toBe(request.run.mock.results[0].value);
    await store.age('pay:1', 500 * HOUR);
    const later = await guard.execute(request);
    expect(later).toMatchObject({ status: 'pending', replayed: true });
    expect(later.error).toMatchObject({ message: 'socket hang up', code: 'ECONNRESET' });
    expect(request.run).toHaveBeenCalledOnce();
  });

  test.each([[undefined], [null], ['text\0\ud800'], [Object.create(null)]])('so does throwing %o', async (thrown) => {
    const guard = await (await newStore()).open();
    const receipt = await guard.execute(payment({ run: () => Promise.reject(thrown) }));
    expect(receipt).toMatchObject({ status: 'pending', error: expect.any(Error) });
    expect(await eventsOf(guard)).toEqual(['claimed', 'threw']);
  });

  test('the deadline aborts the signal, and the id stays pending', async () => {
    const guard = await (await newStore()).open({ deadlineMs: 500 });
    const run = async ({ signal }) => {
      if (!signal.aborted) await once(signal, 'abort');
      signal.throwIfAborted();
    };
    const { status, error } = await guard.execute(payment({ run }));
    expect([status, error.name]).toEqual(['pending', 'TimeoutError']);
  });

  test('a deadline is a minute after the claim by default', async () => {
    const { deadline, createdAt } = await (await (await newStore()).open()).execute(payment());
    expect(deadline - createdAt).toBe(60_000);
  });

  test('nothing starts under a claim whose deadline passed while it was being stored', async () => {
    const guard = await (await newStore()).open();
    const request = payment();
    await expect(guard.execute({ ...request, deadlineMs: Number.MIN_VALUE })).rejects.toEqual(coded('STORE_FAILED'));
    expect(request.run).not.toHaveBeenCalled();
    expect((await guard.execute(request)).status).toBe('settled');
  });

  test.each([
    ['settled', () => 1],
    ['pending', timeOut],
    ['released', () => Promise.reject(new NotExecuted())],
  ])('a %s id refuses another action or payload', async (status, run) => {
    const guard = await (await newStore()).open();
    await Promise.allSettled([guard.execute(payment({ run }))]);
    for (const change of [{ action: 'refund' }, { payload: { amount: 6, currency: 'EUR' } }, { payload: undefined }]) {
      const request = payment(change);
      await expect(guard.execute(request)).rejects.toEqual(coded('MISMATCH'));
      expect(request.run).not.toHaveBeenCalled();
    }
    expect((await guard.receipt('pay:1')).status).toBe(status);
  });

  test('ids are compared exactly, and stay text', async () => {
    const guard = await (await newStore()).open();
    const ids = ['a', 'A', 'a ', '1', '01', '\u00e9', 'e\u0301', `'; DROP TABLE x; --$1 "\\{}`, '漢'.repeat(512)];
    for (const requestId of ids) expect((await guard.execute(payment({ requestId }))).replayed).toBe(false);
    expect((await guard.list()).map(({ requestId }) => requestId).sort()).toEqual(ids.sort());
  });

  test('if the store fails, nothing runs', async () => {
    const store = await newStore();
    const guard = await store.open();
    const mend = await store.breakDown();
    const request = payment();
    await expect(guard.execute(request)).rejects.toEqual(coded('STORE_FAILED'));
    expect(request.run).not.toHaveBeenCalled();
    await mend();
    expect(await guard.execute(payment({ requestId: 'pay:2' }))).toMatchObject({ status: 'settled' });
    expect((await (await store.open()).list()).map(({ requestId }) => requestId)).toEqual(['pay:2']);
  });

  test('if it fails after the effect, the caller gets the result and the id stays pending', async () => {
    const store = await newStore();
    const guard = await store.open();
    const holder = await hold(guard);
    const mend = await store.breakDown();
    const receipt = await holder.succeed('paid');
    expect(receipt).toMatchObject({ status: 'pending', result: 'paid', storeError: coded('STORE_FAILED') });
    await mend();
    expect(await guard.execute(payment())).toMatchObject({ status: 'pending', replayed: true });
  });

  test('closing refuses new calls, and loses no receipt of a call in flight', async () => {
    const store = await newStore();
    const guard = await store.open();
    const holder = await hold(guard);
    await guard.close({ waitMs: 0 });
    await expect(guard.execute(payment({ requestId: 'pay:2' }))).rejects.toEqual(coded('CLOSED'));
    holder.succeed('paid');
    await guard.close({ waitMs: HOUR });
    expect(await (await store.open()).receipt('pay:1')).toMatchObject({ status: 'settled', result: 'paid' });
  });
}
