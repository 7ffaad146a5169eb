export type { GuardErrorCode } from './errors.js';
export { GuardError, NotExecuted } from './errors.js';
export type { Guard } from './guard.js';
export { deriveRequestId } from './identity.js';
export { openGuard } from './open.js';
export type { Execution, Gate, GuardOptions, GuardRequest, LookupAnswer, Receipt, RunContext } from './types.js';
