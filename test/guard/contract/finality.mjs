import { expect, test } from 'vitest';
import { NotExecuted } from '../../../src/guard/index.ts';
import { coded, eventsOf, payment, timeOut } from '../support/calls.mjs';

export function finality(newStore) {
  const open = async (options) => (await newStore()).open(options);

  test('a gate passes through every state, and its action runs only from FINAL', async () => {
    const guard = await open();
    const request = payment({ gate: 'match' });
    const states = [];
    const attempt = async () => states.push([(await guard.gate('match')).state, (await guard.execute(request)).status]);
    await attempt();
    await guard.signal('match', { source: 'a', outcome: 'home' });
    await attempt();
    await guard.signal({ gate: 'match', source: 'b', outcome: 'away' });
    await attempt();
    await guard.decide('match', { outcome: 'away', evidence: 'the referee' });
    await attempt();
    await attempt();
    expect(states).toEqual([
      ['OPEN', 'blocked'],
      ['RESOLVED', 'blocked'],
      ['IN_RECONCILIATION', 'blocked'],
      ['FINAL', 'settled'],
      ['SETTLED', 'settled'],
    ]);
    expect(request.run.mock.calls).toMatchObject([[{ outcome: 'away' }]]);
    expect(await eventsOf(guard)).toEqual(['blocked', 'claimed', 'settled']);
    const moves = (await guard.gate('match')).history.flatMap(({ to }) => to ?? []);
    expect(moves).toEqual(['RESOLVED', 'IN_RECONCILIATION', 'FINAL', 'SETTLED']);
  });

  test.each([
    [{ quorum: 1 }, 'a=x', 'FINAL', 'x'],
    [{ quorum: 2 }, 'a=x a=x a=x', 'RESOLVED', 'x'],
    [{ quorum: 2 }, 'a=x a=y', 'IN_RECONCILIATION', undefined],
    [{ quorum: 2 }, 'a=x b=y c=x', 'IN_RECONCILIATION', undefined],
    [{ quorum: 2 }, 'a=x b=y a=y', 'FINAL', 'y'],
    [{ quorum: 3, share: 2 / 3 }, 'a=x b=y c=y', 'FINAL', 'y'],
    [{ quorum: 3, share: 0.67 }, 'a=x b=y c=y', 'IN_RECONCILIATION', undefined],
    [{ quorum: 2, share: 0.5 }, 'a=x b=y', 'IN_RECONCILIATION', undefined],
    [undefined, 'a=x b=x c=x', 'RESOLVED', 'x'],
  ])('under %o, the votes %s give %s', async (policy, votes, state, outcome) => {
    const guard = await open({ policy });
    for (const vote of votes.split(' ')) await guard.signal('g', { source: vote[0], outcome: vote[2] });
    const gate = await guard.gate('g');
    expect([gate.state, gate.outcome]).toEqual([state, outcome]);
  });

  test('a gate keeps its first policy, whatever another host is set to', async () => {
    const store = await newStore();
    const [strict, lax] = [await store.open(), await store.open({ policy: { quorum: 1 } })];
    await strict.signal('g', { source: 'a', outcome: { home: 1, away: 0 }, policy: { quorum: 3 } });
    expect((await lax.signal('g', { source: 'b', outcome: { away: 0, home: 1 } })).state).toBe('RESOLVED');
    await expect(lax.signal('g', { source: 'c', outcome: 1, policy: { quorum: 2 } })).rejects.toEqual(
      coded('MISMATCH'),
    );
  });

  test('once FINAL, signals are only recorded, and another decision is illegal', async () => {
    const guard = await open({ policy: { quorum: 1 } });
    const final = await guard.signal('g', { source: 'a', outcome: false });
    expect(await guard.signal('g', { source: 'a', outcome: true })).toEqual(final);
    expect((await guard.gate('g')).history.at(-1)).toMatchObject({ event: 'signal', outcome: true, late: true });
    expect(await guard.decide({ gate: 'g', outcome: false })).toEqual(final);
    await expect(guard.decide('g', { outcome: true })).rejects.toEqual(coded('ILLEGAL_TRANSITION'));
  });

  test('no vote is lost among concurrent signals', async () => {
    const store = await newStore();
    const guards = await Promise.all([1, 2, 3].map(() => store.open({ policy: { quorum: 12 } })));
    await Promise.all(Array.from({ length: 12 }, (_, n) => guards[n % 3].signal('g', { source: `${n}`, outcome: 1 })));
    expect(await guards[0].gate('g')).toMatchObject({ state: 'FINAL', votes: { length: 12 } });
  });

  test('a blocked id cannot get round its gate', async () => {
    const guard = await open();
    await guard.decide('other', { outcome: 1 });
    await guard.execute(payment({ gate: 'g' }));
    expect((await guard.execute(payment())).status).toBe('blocked');
    await expect(guard.execute(payment({ gate: 'other' }))).rejects.toEqual(coded('MISMATCH'));
    const reconciling = guard.reconcile('pay:1', { executed: true, evidence: 'none' });
    await expect(reconciling).rejects.toEqual(coded('ILLEGAL_TRANSITION'));
  });

  test('one request holds a gate at a time, and reconciling it settles the gate', async () => {
    const guard = await open();
    await guard.decide('g', { outcome: 1 });
    const declined = payment({ requestId: 'first', gate: 'g', run: () => Promise.reject(new NotExecuted()) });
    await expect(guard.execute(declined)).rejects.toEqual(coded('NOT_EXECUTED'));
    const rivals = await Promise.all(
      ['a', 'b', 'c'].map((requestId) => guard.execute(payment({ requestId, gate: 'g', run: timeOut }))),
    );
    expect(rivals.map(({ status }) => status).sort()).toEqual(['blocked', 'blocked', 'pending']);
    expect((await guard.gate('g')).state).toBe('FINAL');
    await guard.reconcile(rivals.find(({ replayed }) => !replayed).requestId, { executed: true, evidence: 'seen' });
    expect((await guard.gate('g')).state).toBe('SETTLED');
    expect((await guard.execute(declined)).status).toBe('blocked');
  });
}
