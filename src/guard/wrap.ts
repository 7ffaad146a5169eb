import { AsyncLocalStorage } from 'node:async_hooks';
import { GuardError, invalid } from './errors.js';
import { checked, wrapOptions } from './input.js';
import type { Execution, GuardRequest, RunContext, WrapOptions } from './types.js';

/** A wrapped function keeps its parameters, so its context has to reach it another way. */
const wrappedCall = new AsyncLocalStorage<RunContext>();

export function currentContext(): RunContext {
  const context = wrappedCall.getStore();
  if (!context) throw invalid('guard.context() can be called only inside a function that guard.wrap() is running');
  return context;
}

function requestIdProperty(...[first]: unknown[]): string {
  const { requestId } = Object(first) as { requestId?: unknown };
  if (typeof requestId === 'string') return requestId;
  throw invalid(
    'The call has no request id, so it ran nothing. Give its first argument a requestId, or give wrap() ' +
      'a requestId function. An id is never made from the arguments alone: two equal calls can both be meant.',
  );
}

/** `pay(order)` and `pay(order, undefined)` are one call. */
function allArguments(...args: unknown[]): unknown[] {
  return args.slice(0, args.findLastIndex((value) => value !== undefined) + 1);
}

function resultOf<Result>(receipt: Execution<Result>): Result {
  const { status, message, resultOmitted } = receipt;
  if (status !== 'settled') {
    const cause = receipt.storeError ?? receipt.lookupError ?? receipt.error;
    throw new GuardError(status === 'pending' ? 'GUARD_PENDING' : 'GUARD_BLOCKED', message, { cause, receipt });
  }
  if (resultOmitted && !('result' in receipt)) {
    throw new GuardError('GUARD_RESULT_UNAVAILABLE', `${message} Its result was not kept (${resultOmitted}).`, {
      receipt,
    });
  }
  return receipt.result as Result;
}

export function wrap<This, Args extends unknown[], Result>(
  execute: (request: GuardRequest<Result>) => Promise<Execution<Result>>,
  fn: (this: This, ...args: Args) => Result | PromiseLike<Result>,
  options: WrapOptions<Args, Result>,
): (this: This, ...args: Args) => Promise<Result> {
  if (typeof fn !== 'function') throw invalid('wrap: the first argument must be a function');
  const { action } = checked('wrap', wrapOptions, { ...options, action: options.action ?? (fn.name || undefined) });
  const { requestId = requestIdProperty, payload = allArguments, gate, lookup, ...settings } = options;

  async function guarded(this: This, ...args: Args): Promise<Result> {
    const receipt = await execute({
      ...settings,
      action,
      requestId: requestId(...args),
      payload: payload(...args),
      // A gate function that finds nothing is an error, not leave to run ungated.
      gate: typeof gate === 'function' ? (gate(...args) ?? '') : gate,
      run: (context) => wrappedCall.run(context, () => fn.apply(this, args)),
      lookup: lookup && ((context) => lookup(context, ...args)),
    });
    return resultOf(receipt);
  }
  // Frameworks name a tool after its function, and some count its parameters.
  return Object.defineProperties(guarded, { name: { value: fn.name }, length: { value: fn.length } });
}
