import type { TrackedOperation } from './tracked-operation.js';

/** Keeps each look-up constant, however many operations share a key. */
const MAX_PER_KEY = 32;
const NONE: readonly TrackedOperation[] = [];

interface Displacement {
  key: string;
  operation: TrackedOperation;
}

/** Finds the most recent operations filed under a key. */
export class OperationIndex {
  /** Most keys hold one operation, which needs no list. */
  readonly #buckets = new Map<string, TrackedOperation | TrackedOperation[]>();

  /** Oldest first. */
  get(key: string | undefined): readonly TrackedOperation[] {
    const bucket = key === undefined ? undefined : this.#buckets.get(key);
    if (!bucket) return NONE;
    return Array.isArray(bucket) ? bucket : [bucket];
  }

  /** Files an operation under these keys and no others. Returns what it pushed out. */
  file(operation: TrackedOperation, keys: readonly string[]): Displacement[] {
    for (const key of operation.indexKeys) this.#remove(key, operation);
    operation.indexKeys = keys;
    const displaced: Displacement[] = [];
    for (const key of keys) {
      const bucket = this.#buckets.get(key);
      if (!bucket) this.#buckets.set(key, operation);
      else if (!Array.isArray(bucket)) this.#buckets.set(key, [bucket, operation]);
      else if (bucket.push(operation) > MAX_PER_KEY)
        displaced.push({ key, operation: bucket.shift() as TrackedOperation });
    }
    return displaced;
  }

  /** Files an operation under another key in place of one that it was pushed out of. */
  move({ operation, key: from }: Displacement, to: string): void {
    operation.indexKeys = operation.indexKeys.map((key) => (key === from ? to : key));
    this.#buckets.set(to, [...this.get(to).slice(1 - MAX_PER_KEY), operation]);
  }

  #remove(key: string, operation: TrackedOperation): void {
    const others = this.get(key).filter((other) => other !== operation);
    if (others.length) this.#buckets.set(key, others);
    else this.#buckets.delete(key);
  }
}
