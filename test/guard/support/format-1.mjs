import { expect } from 'vitest';
import { coded, eventsOf, payment } from './calls.mjs';

/** Checks a guard on one of the stores in fixtures/guard, which hold the same records. They must never be remade. */
export async function expectFormat1(guard) {
  const kept = { wei: 10n ** 20n, at: new Date(0), raw: Buffer.from('hi'), tags: new Set(['a']), $type: 'mine' };
  expect(await guard.list()).toMatchObject([
    { requestId: 'blocked', status: 'blocked', gate: 'disputed', attempt: 0 },
    { requestId: 'conflict', status: 'settled', result: 'second', attempt: 2, conflict: true },
    { requestId: 'crashed', status: 'pending', deadline: expect.any(Date) },
    { requestId: 'gated', status: 'settled', gate: 'paid', resultOmitted: 'unserialisable' },
    { requestId: 'pruned', status: 'settled', resultOmitted: 'pruned' },
    { requestId: 'released', status: 'released' },
    { requestId: 'settled', status: 'settled', result: kept, payload: { amount: 5 }, settledBy: 'run' },
    { requestId: 'threw', status: 'pending', error: expect.objectContaining({ code: 'ECONNRESET' }) },
  ]);
  expect(await eventsOf(guard, 'conflict')).toEqual(['claimed', 'released', 'claimed', 'settled', 'conflict']);
  expect(await guard.gate('paid')).toMatchObject({ state: 'SETTLED', outcome: { home: 1 }, history: { length: 4 } });
  await expect(guard.execute(payment({ requestId: 'pruned', payload: 1 }))).rejects.toEqual(coded('MISMATCH'));

  const gate = await guard.signal('disputed', { source: 'c', outcome: 'away' });
  expect(gate).toMatchObject({ state: 'FINAL', outcome: 'away', policy: { quorum: 3, share: 0.6 } });
  const request = payment();
  for (const { requestId } of await guard.list()) await guard.execute({ ...request, requestId });
  expect(request.run.mock.calls.map(([{ requestId }]) => requestId)).toEqual(['blocked', 'released']);
}
