import type { Attempt } from '../model/attempt.js';
import { scopeOf } from './scope.js';
import type { TrackedOperation } from './tracked-operation.js';

/** `/orders/{h}:cancel` gives `/orders` and `/orders/{h}`. */
function ancestorsOf(resource: string): string[] {
  const ancestors: string[] = [];
  for (let at = 1; at < resource.length; at++) {
    if (resource[at] === '/' || resource[at] === ':') ancestors.push(resource.slice(0, at));
  }
  return ancestors;
}

/**
 * The operations with a write of unknown outcome, filed so that a read finds those
 * at its own path, above it or below it without looking at any other.
 */
export class DoubtfulWrites {
  readonly #keysOf = new Map<TrackedOperation, string[]>();
  readonly #byKey = new Map<string, Set<TrackedOperation>>();

  operations(): TrackedOperation[] {
    return [...this.#keysOf.keys()];
  }

  keysOf(operation: TrackedOperation): readonly string[] | undefined {
    return this.#keysOf.get(operation);
  }

  update(operation: TrackedOperation): void {
    this.remove(operation);
    const write = operation.doubtfulAttempts().at(-1);
    if (!write) return;
    const scope = scopeOf(write);
    const { resource } = write.request;
    const keys = [`${scope} at ${resource}`, ...ancestorsOf(resource).map((path) => `${scope} under ${path}`)];
    this.#keysOf.set(operation, keys);
    for (const key of keys) this.#byKey.set(key, (this.#byKey.get(key) ?? new Set()).add(operation));
  }

  remove(operation: TrackedOperation): void {
    for (const key of this.#keysOf.get(operation) ?? []) {
      const operations = this.#byKey.get(key);
      operations?.delete(operation);
      if (!operations?.size) this.#byKey.delete(key);
    }
    this.#keysOf.delete(operation);
  }

  checkWith(read: Attempt): void {
    if (!this.#keysOf.size) return;
    const scope = scopeOf(read);
    const { resource } = read.request;
    const keys = [
      `${scope} under ${resource}`,
      ...[resource, ...ancestorsOf(resource)].map((path) => `${scope} at ${path}`),
    ];
    for (const operation of keys.flatMap((key) => [...(this.#byKey.get(key) ?? [])])) {
      operation.checkWith(read);
      if (!operation.doubtfulAttempts().length) this.remove(operation);
    }
  }
}
