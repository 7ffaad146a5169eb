import { expect, test, vi } from 'vitest';
import { NotExecuted } from '../../../src/guard/index.ts';
import { coded, eventsOf, HOUR, hold, payment, timeOut } from '../support/calls.mjs';

const ABSENT = { executed: false, evidence: 'not on the statement' };
const FOUND = { executed: true, result: 'ch_9', evidence: { ticket: 7 } };

export function reconciliation(newStore) {
  async function withPending(options) {
    const store = await newStore();
    const guard = await store.open(options);
    return { store, guard, first: await guard.execute(payment({ run: timeOut })) };
  }

  async function withLostClaim(options) {
    const store = await newStore();
    const guard = await store.open(options);
    const holder = await hold(guard);
    await store.age('pay:1', HOUR);
    await guard.reconcile('pay:1', ABSENT);
    return { store, guard, holder };
  }

  test('evidence settles a pending id for good', async () => {
    const { guard } = await withPending();
    await guard.reconcile('pay:1', FOUND);
    await guard.reconcile('pay:1', { ...FOUND, result: 'another' });
    await expect(guard.reconcile('pay:1', ABSENT)).rejects.toEqual(coded('ILLEGAL_TRANSITION'));
    const replay = await guard.execute(payment());
    expect(replay).toMatchObject({ status: 'settled', result: 'ch_9', replayed: true, settledBy: 'reconcile' });
    expect(replay.error).toBeUndefined();
    expect((await guard.receipt('pay:1')).history.slice(2)).toMatchObject([{ evidence: { ticket: 7 } }]);
  });

  test('evidence releases it for one more run, under the same idempotency key', async () => {
    const { guard, first } = await withPending();
    expect((await guard.reconcile('pay:1', ABSENT)).status).toBe('released');
    const request = payment({ run: timeOut });
    await Promise.all([guard.execute(request), guard.execute(request)]);
    expect(request.run.mock.calls).toMatchObject([[{ attempt: 2, idempotencyKey: first.idempotencyKey }]]);
    await expect(guard.reconcile('pay:1', { ...ABSENT, attempt: 1 })).rejects.toEqual(coded('STALE_EVIDENCE'));
  });

  test('it takes evidence and a known id', async () => {
    const { guard } = await withPending();
    for (const evidence of [undefined, null, '', ' ', 'x'.repeat(20_000)]) {
      await expect(guard.reconcile('pay:1', { executed: false, evidence })).rejects.toEqual(coded('INVALID_INPUT'));
    }
    await expect(guard.reconcile('pay:2', FOUND)).rejects.toEqual(coded('UNKNOWN_REQUEST'));
    expect((await guard.list()).map(({ status }) => status)).toEqual(['pending']);
  });

  test("a release is refused until the deadline, by the store's clock and not the caller's", async () => {
    const store = await newStore();
    const guard = await store.open({ deadlineMs: HOUR });
    await hold(guard);
    const skewed = vi.spyOn(Date, 'now').mockReturnValue(Date.now() + 2 * HOUR);
    const refusal = guard.reconcile('pay:1', ABSENT).finally(() => skewed.mockRestore());
    await expect(refusal).rejects.toEqual(coded('CLAIM_ACTIVE'));
    await store.age('pay:1', HOUR);
    expect((await guard.reconcile('pay:1', ABSENT)).status).toBe('released');
  });

  test('NotExecuted releases the id and reaches the caller', async () => {
    const guard = await (await newStore()).open();
    const declined = guard.execute(payment({ run: () => Promise.reject(new NotExecuted('card declined')) }));
    await expect(declined).rejects.toBeInstanceOf(NotExecuted);
    expect((await guard.receipt('pay:1')).history[1]).toMatchObject({ event: 'released', evidence: 'card declined' });
    expect(await guard.execute(payment())).toMatchObject({ status: 'settled', replayed: false, attempt: 2 });
  });

  test("an inner call's NotExecuted does not release the outer one", async () => {
    const guard = await (await newStore()).open();
    const inner = payment({ requestId: 'fee:1', run: () => Promise.reject(new NotExecuted()) });
    expect((await guard.execute(payment({ run: () => guard.execute(inner) }))).status).toBe('pending');
  });

  test('a look-up is asked only about an id found pending, and settles it', async () => {
    const guard = await (await newStore()).open();
    const request = payment({ run: timeOut, lookup: vi.fn(() => FOUND) });
    const { status, idempotencyKey } = await guard.execute(request);
    expect(status).toBe('pending');
    expect(await guard.execute(request)).toMatchObject({ status: 'settled', result: 'ch_9', replayed: true });
    await guard.execute(request);
    expect(request.lookup.mock.calls).toMatchObject([[{ idempotencyKey }]]);
    expect(request.run).toHaveBeenCalledOnce();
  });

  test('"absent" releases only after the settling time, and polling does not grow the history', async () => {
    const { store, guard } = await withPending({ settlingMs: HOUR });
    const request = payment({ lookup: () => ABSENT });
    for (let poll = 0; poll < 3; poll++) expect((await guard.execute(request)).status).toBe('pending');
    await store.age('pay:1', HOUR);
    expect(await guard.execute(request)).toMatchObject({ status: 'settled', replayed: false });
    expect(await eventsOf(guard)).toEqual(['claimed', 'threw', 'absent', 'released', 'claimed', 'settled']);
  });

  test('with run still in flight, the settling time counts from the deadline', async () => {
    const store = await newStore();
    const guard = await store.open({ deadlineMs: HOUR, settlingMs: HOUR });
    await hold(guard);
    const request = payment({ lookup: () => ABSENT });
    await store.age('pay:1', 1.5 * HOUR);
    expect((await guard.execute(request)).status).toBe('pending');
    await store.age('pay:1', 0.5 * HOUR);
    expect((await guard.execute(request)).status).toBe('settled');
  });

  test('"absent" about one attempt does not release the next', async () => {
    const { store, guard } = await withPending({ settlingMs: 0 });
    const lookup = async () => {
      await guard.reconcile('pay:1', ABSENT);
      await guard.execute(payment({ run: timeOut }));
      await store.age('pay:1', HOUR);
      return ABSENT;
    };
    expect(await guard.execute(payment({ lookup }))).toMatchObject({ status: 'pending', attempt: 2, replayed: true });
  });

  test('"absent" asked for while run was in flight releases nothing, even if run has ended since', async () => {
    const guard = await (await newStore()).open({ settlingMs: 1 });
    const holder = await hold(guard);
    const lookup = () => holder.fail(new Error('timeout')).then(() => new Promise((r) => setTimeout(r, 20, ABSENT)));
    expect(await guard.execute(payment({ lookup }))).toMatchObject({ status: 'pending', replayed: true });
  });

  test.each([
    ['nothing', () => undefined, undefined],
    ['an error', timeOut, expect.objectContaining({ code: 'ECONNRESET' })],
    ['a bare false', () => false, coded('INVALID_INPUT')],
    ['no verdict', () => ({ executed: 0 }), coded('INVALID_INPUT')],
  ])('a look-up that gives %s changes nothing', async (_, lookup, lookupError) => {
    const { guard } = await withPending({ settlingMs: 0 });
    const receipt = await guard.execute(payment({ lookup }));
    expect([receipt.status, receipt.lookupError]).toEqual(['pending', lookupError]);
    expect(await eventsOf(guard)).toEqual(['claimed', 'threw']);
  });

  test('a holder past its deadline still settles a claim that nobody took', async () => {
    const store = await newStore();
    const holder = await hold(await store.open());
    await store.age('pay:1', HOUR);
    expect(await holder.succeed('late')).toMatchObject({ status: 'settled', result: 'late' });
  });

  test('a look-up that overtakes the holder is no conflict', async () => {
    const guard = await (await newStore()).open();
    const holder = await hold(guard);
    await guard.execute(payment({ lookup: () => FOUND }));
    expect(await holder.succeed('own')).not.toHaveProperty('conflict');
    expect(await eventsOf(guard)).toEqual(['claimed', 'settled', 'confirmed']);
  });

  test('a holder that lost its claim cannot overwrite the receipt: its success is a conflict', async () => {
    const onConflict = vi.fn();
    const { guard, holder } = await withLostClaim({ onConflict });
    await guard.execute(payment({ run: () => 'second' }));
    expect(await holder.succeed('first')).toMatchObject({ status: 'settled', result: 'second', conflict: true });
    const { result, history } = await guard.receipt('pay:1');
    expect([result, history.at(-1)]).toMatchObject(['second', { event: 'conflict', attempt: 1, result: 'first' }]);
    expect(onConflict.mock.calls).toMatchObject([[{ requestId: 'pay:1', conflict: true }]]);

    expect(await guard.prune({ olderThanMs: 0 })).toBe(0);
    expect(await guard.list({ conflict: true })).toHaveLength(1);
    await guard.reconcile('pay:1', { executed: true, evidence: 'refunded the first charge' });
    expect(await guard.list({ conflict: true })).toEqual([]);
  });

  test('a late success stops a released id from running, whatever a look-up says', async () => {
    const { store, guard, holder } = await withLostClaim();
    expect(await holder.succeed('first')).toMatchObject({ status: 'pending', conflict: true });
    await store.age('pay:1', HOUR);
    expect(await guard.execute(payment({ lookup: () => ABSENT }))).toMatchObject({ status: 'pending', replayed: true });
  });

  test("a late NotExecuted does not release the next attempt's claim", async () => {
    const { guard, holder } = await withLostClaim();
    await hold(guard);
    expect(await holder.fail(new NotExecuted())).toMatchObject({ status: 'pending', attempt: 2 });
    await expect(guard.reconcile('pay:1', ABSENT)).rejects.toEqual(coded('CLAIM_ACTIVE'));
  });
}
