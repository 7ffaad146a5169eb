/** Where every copy of Sentry's SDK keeps its state. */
export const SENTRY_GLOBAL = '__SENTRY__';

export function hasSentry(): boolean {
  return Reflect.get(globalThis, SENTRY_GLOBAL) !== undefined;
}
