import type { Receipt } from './types.js';

export type GuardErrorCode =
  | 'GUARD_INVALID_INPUT'
  | 'GUARD_MISMATCH'
  | 'GUARD_PENDING'
  | 'GUARD_BLOCKED'
  | 'GUARD_NOT_EXECUTED'
  | 'GUARD_RESULT_UNAVAILABLE'
  | 'GUARD_UNKNOWN_REQUEST'
  | 'GUARD_CLAIM_ACTIVE'
  | 'GUARD_STALE_EVIDENCE'
  | 'GUARD_ILLEGAL_TRANSITION'
  | 'GUARD_STORE_FAILED'
  | 'GUARD_STORE_TOO_NEW'
  | 'GUARD_NOT_A_STORE'
  | 'GUARD_DRIVER_MISSING'
  | 'GUARD_CLOSED';

// Registered symbols, so that `instanceof` holds between two installed copies of the package.
const IS_GUARD_ERROR = Symbol.for('retry-audit.guard.error');

export class GuardError extends Error {
  override name = 'GuardError';
  readonly code: GuardErrorCode;
  /** The receipt that the error is about, where there is one. */
  declare readonly receipt?: Receipt;

  constructor(code: GuardErrorCode, message: string, options: { cause?: unknown; receipt?: Receipt } = {}) {
    super(message, options.cause === undefined ? undefined : { cause: options.cause });
    this.code = code;
    // Not enumerable: loggers print an error's properties, and a receipt can hold a payload.
    Object.defineProperties(this, { receipt: { value: options.receipt }, [IS_GUARD_ERROR]: { value: true } });
  }

  // biome-ignore-start lint/complexity/noThisInStatic: subclasses inherit this method
  static override [Symbol.hasInstance](value: unknown): boolean {
    const isOurs = typeof value === 'object' && value !== null && IS_GUARD_ERROR in value;
    if (this === GuardError) return isOurs;
    if (this === NotExecuted) return isOurs && 'code' in value && value.code === 'GUARD_NOT_EXECUTED';
    return Function.prototype[Symbol.hasInstance].call(this, value);
  }
  // biome-ignore-end lint/complexity/noThisInStatic: as above
}

/**
 * Thrown by `run` when it knows that nothing happened, such as after a refused connection or a declined card.
 * It releases the id, and its message is the evidence. A timeout or a 5xx is never such knowledge.
 */
export class NotExecuted extends GuardError {
  override name = 'NotExecuted';

  constructor(evidence = 'The action did not execute.', options?: { cause?: unknown; receipt?: Receipt }) {
    super('GUARD_NOT_EXECUTED', evidence, options);
  }
}

export function invalid(message: string): GuardError {
  return new GuardError('GUARD_INVALID_INPUT', message);
}
