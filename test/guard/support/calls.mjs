import { expect, vi } from 'vitest';
import { runNode } from '../../support/processes.mjs';

export const HOUR = 3_600_000;

export const coded = (code) => expect.objectContaining({ code: `GUARD_${code}` });

/** A request whose `run` counts its calls. */
export function payment({ run = () => ({ id: 'ch_1' }), ...fields } = {}) {
  return { requestId: 'pay:1', action: 'pay', payload: { amount: 5, currency: 'EUR' }, run: vi.fn(run), ...fields };
}

export function timeOut() {
  throw Object.assign(new Error('socket hang up'), { code: 'ECONNRESET' });
}

/** A promise with its own `resolve` and `reject`. */
export function deferred() {
  let settlers;
  const promise = new Promise((resolve, reject) => {
    settlers = { resolve, reject };
  });
  return Object.assign(promise, settlers);
}

/** Starts a call and waits until it is inside `run`, or has ended without running. */
export async function hold(guard, fields) {
  const [entered, ending] = [deferred(), deferred()];
  const run = (context) => {
    entered.resolve(context);
    return ending;
  };
  const call = guard.execute(payment({ ...fields, run }));
  const context = await Promise.race([entered, call.then(() => undefined)]);
  const end = (settle) => (value) => {
    settle(value);
    return call;
  };
  return { context, call, succeed: end(ending.resolve), fail: end(ending.reject) };
}

export async function eventsOf(guard, requestId = 'pay:1') {
  return (await guard.receipt(requestId)).history.map(({ event }) => event);
}

export function receiptsCommand(store, ...args) {
  return runNode(['--no-warnings', 'dist/cli/main.js', 'receipts', ...args, '--store', store]);
}
