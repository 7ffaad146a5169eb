// Random interleavings of every operation, against a model that is written from the documentation.
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { NotExecuted } from '../../../src/guard/index.ts';
import { HOUR, hold } from '../support/calls.mjs';

const POLICY = { quorum: 3, share: 0.6 };
const NAMES = ['free', 'left', 'right'];

class Model {
  gate = { state: 'OPEN', outcome: undefined };
  votes = new Map();
  requests = Object.fromEntries(NAMES.map((name) => [name, { name, status: undefined, attempt: 0, conflict: false }]));

  get decided() {
    return ['FINAL', 'SETTLED'].includes(this.gate.state);
  }

  signal(source, outcome) {
    if (this.decided) return;
    this.votes.set(source, outcome);
    if (this.gate.state === 'OPEN') this.gate = { state: 'RESOLVED', outcome };
    if (this.gate.outcome !== outcome) this.gate = { state: 'IN_RECONCILIATION', outcome: undefined };
    const cast = [...this.votes.values()];
    const winner = cast.find((vote) => cast.filter((other) => other === vote).length >= POLICY.share * cast.length);
    if (winner && cast.length >= POLICY.quorum) this.gate = { state: 'FINAL', outcome: winner };
  }

  decide(outcome) {
    if (!this.decided) this.gate = { state: 'FINAL', outcome };
    return this.gate.outcome === outcome ? 'ok' : 'GUARD_ILLEGAL_TRANSITION';
  }

  settle(request, result, by) {
    Object.assign(request, { status: 'settled', result, by });
    if (request.name !== 'free') this.gate.state = 'SETTLED';
  }

  /** Whether `run` is called. */
  execute(request, answer, result) {
    if (request.status === 'pending' && answer === 'found') this.settle(request, result, 'lookup');
    if (request.status === 'pending' && answer === 'absent' && request.old && !request.conflict) {
      request.status = 'released';
    }
    if (['pending', 'settled'].includes(request.status)) return false;
    const taken = [this.requests.left, this.requests.right].some(({ status }) => status === 'pending');
    const runs = request.name === 'free' || (this.gate.state === 'FINAL' && !taken);
    if (runs) Object.assign(request, { attempt: request.attempt + 1, ended: false, old: false });
    request.status = runs ? 'pending' : 'blocked';
    return runs;
  }

  end(request, attempt, how, result) {
    const isLatest = attempt === request.attempt;
    if (isLatest && request.status === 'pending') {
      Object.assign(request, { ended: true, old: false });
      if (how === 'succeed') this.settle(request, result, 'run');
      if (how === 'decline' && !request.conflict) request.status = 'released';
    } else if (how === 'decline') {
      request.conflict ||= isLatest && request.status === 'settled';
    } else if (how === 'succeed' && !(isLatest && request.status === 'settled' && request.by === 'lookup')) {
      request.conflict = true;
      if (['released', 'blocked'].includes(request.status)) {
        Object.assign(request, { status: 'pending', ended: true, old: false });
      }
    }
  }

  reconcile(request, executed, result) {
    if (!request.status) return 'GUARD_UNKNOWN_REQUEST';
    if (!request.attempt || (request.status === 'settled' && !executed)) return 'GUARD_ILLEGAL_TRANSITION';
    if (request.status === 'pending' && !executed) {
      if (!request.ended && !request.old) return 'GUARD_CLAIM_ACTIVE';
      request.status = 'released';
    }
    if (executed && request.status !== 'settled') this.settle(request, result, 'reconcile');
    request.conflict = false;
    return 'ok';
  }

  prune() {
    for (const request of Object.values(this.requests)) {
      if (request.status === 'settled' && !request.conflict)
        Object.assign(request, { result: undefined, by: undefined });
    }
  }
}

const verdict = (promise) =>
  promise.then(
    () => 'ok',
    ({ code }) => code,
  );

/** Each operation acts on the model and on the guard. `result` is different in every step. */
const OPERATIONS = {
  async execute({ model, guard, holders, request, requestId, gate, result }, { answer }) {
    const lookup = answer && (() => ({ executed: answer === 'found', result }));
    const holder = await hold(guard, { requestId, gate: request.name === 'free' ? undefined : gate, lookup });
    expect(Boolean(holder.context)).toBe(model.execute(request, answer, result));
    if (holder.context) holders.push({ ...holder, request });
    else expect((await holder.call).status).toBe(request.status);
  },
  async end({ model, holders, result }, { how, newest }) {
    const holder = newest ? holders.pop() : holders.shift();
    if (!holder) return;
    model.end(holder.request, holder.context.attempt, how, result);
    const call =
      how === 'succeed' ? holder.succeed(result) : holder.fail(new (how === 'throw' ? Error : NotExecuted)());
    const mayRunAgain = ['released', 'blocked'].includes(holder.request.status);
    expect(await verdict(call)).toBe(mayRunAgain ? 'GUARD_NOT_EXECUTED' : 'ok');
  },
  async reconcile({ model, guard, request, requestId, result }, { executed }) {
    const call = guard.reconcile(requestId, { executed, result, evidence: 'seen' });
    expect(await verdict(call)).toBe(model.reconcile(request, executed, result));
  },
  async wait({ store, request, requestId }) {
    if (request.status) await store.age(requestId, 3 * HOUR);
    request.old = true;
  },
  async signal({ model, guard, gate }, { source, outcome }) {
    model.signal(source, outcome);
    await guard.signal(gate, { source, outcome });
  },
  async decide({ model, guard, gate }, { outcome }) {
    expect(await verdict(guard.decide(gate, { outcome }))).toBe(model.decide(outcome));
  },
  async prune({ model, guard }) {
    model.prune();
    await guard.prune({ olderThanMs: 0 });
  },
};

const WEIGHTS = { execute: 7, end: 3, reconcile: 4, wait: 4, signal: 4, decide: 1, prune: 1 };

const steps = fc.array(
  fc.record({
    operation: fc.constantFrom(...Object.entries(WEIGHTS).flatMap(([name, weight]) => Array(weight).fill(name))),
    name: fc.constantFrom(...NAMES),
    connection: fc.nat(1),
    answer: fc.constantFrom(undefined, 'absent', 'absent', 'absent', 'absent', 'found'),
    how: fc.constantFrom('succeed', 'throw', 'decline'),
    newest: fc.boolean(),
    executed: fc.constantFrom(false, false, false, false, true),
    source: fc.constantFrom('a', 'b', 'c', 'd'),
    outcome: fc.constantFrom('home', 'away'),
  }),
  { maxLength: 90, size: 'max' },
);

export function model(newStore) {
  test('receipts and gates follow the model', { timeout: 300_000 }, async () => {
    const store = await newStore();
    const options = { policy: POLICY, deadlineMs: HOUR, settlingMs: HOUR };
    const guards = [await store.open(options), await store.open(options)];
    const reached = new Set();
    let runs = 0;

    const agrees = async (sequence) => {
      const [gate, expected, holders] = [`run-${runs++}`, new Model(), []];
      for (const [result, step] of sequence.entries()) {
        const guard = guards[step.connection];
        const target = { request: expected.requests[step.name], requestId: `${gate}:${step.name}` };
        await OPERATIONS[step.operation]({ model: expected, store, guard, holders, gate, result, ...target }, step);

        const { state, outcome } = await guard.gate(gate);
        expect({ state, outcome }).toEqual(expected.gate);
        reached.add(state);
        const stored = await guard.list({ after: `${gate}:`, limit: NAMES.length });
        for (const { name, status, attempt, conflict, result } of Object.values(expected.requests)) {
          const found = stored.find(({ requestId }) => requestId === `${gate}:${name}`);
          const actual = [found?.status, found?.attempt ?? 0, found?.conflict ?? false, found?.result];
          expect(actual, name).toEqual([status, attempt, conflict, result]);
          if (status) reached.add(conflict ? `${status} in conflict` : status);
        }
      }
    };
    await fc.assert(fc.asyncProperty(steps, agrees), { seed: 20_261_225, numRuns: 80 });

    const receiptStates = ['blocked', 'pending', 'pending in conflict', 'released', 'settled', 'settled in conflict'];
    expect(reached).toEqual(new Set(['OPEN', 'RESOLVED', 'IN_RECONCILIATION', 'FINAL', 'SETTLED', ...receiptStates]));
  });
}
