// What user code throws, on its way into the store and out again.
import { inspect, types } from 'node:util';
import { LIMITS } from './limits.js';

export type StoredError = { name: string; message: string; code?: string };

export function asError(thrown: unknown): Error {
  if (thrown instanceof Error || types.isNativeError(thrown)) return thrown;
  const message = typeof thrown === 'string' ? thrown : (thrown as Partial<Error> | undefined)?.message;
  // An object's other properties may be a whole request, with its credentials.
  return new Error(typeof message === 'string' ? message : inspect(thrown, { depth: -1 }), { cause: thrown });
}

export function toStoredError(error: Error & { code?: unknown }): StoredError {
  const cut = (text: unknown) => (typeof text === 'string' ? text.slice(0, LIMITS.errorLength) : '');
  return { name: cut(error.name), message: cut(error.message), code: cut(error.code) || undefined };
}

export function fromStoredError(stored: StoredError): Error {
  const error = Object.assign(new Error(), stored);
  // The stack would be that of the reader, not of the failure.
  error.stack = `${stored.name}: ${stored.message}`;
  return error;
}
