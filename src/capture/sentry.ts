/** Where every copy of Sentry's SDK keeps its state. */
export const SENTRY_GLOBAL = '__SENTRY__';

export function hasSentry(): boolean {
  return Reflect.get(globalThis, SENTRY_GLOBAL) !== undefined;
}

/** Sentry 11 sends its own reports without telling OpenTelemetry's context that they are not the application's. */
export function isToSentry(target: string): boolean {
  return hasSentry() && target.includes('sentry_key=');
}
