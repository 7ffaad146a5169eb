import type { Attempt } from '../model/attempt.js';
import { CLOCK_ERROR_MS } from '../model/comparison.js';
import { readBeside, unansweredWrites, wasShown } from './doubt.js';
import { compareEntries, type Entry, type Operation } from './entry.js';
import { countWhile } from './entry-index.js';
import type { IndexKey } from './index-key.js';
import type { Receipts } from './receipts.js';
import type { Surroundings } from './surroundings.js';
import type { Topic } from './topics.js';
import type { Window } from './window.js';

/** The bound of a partition: how many attempts under one key are compared with another. */
export const MAX_COMPARED = 64;

/** What linking and the rules can ask about the facts around one attempt. No answer depends on the order of arrival. */
export class Partition {
  readonly attempt: Attempt;
  readonly operation: Entry;
  /** For a rule that judges an operation once no more attempts are expected: the time at which that was so. */
  readonly settledAt: number | undefined;
  readonly #window: Window;
  readonly #surroundings: Surroundings | undefined;
  #past: readonly Entry[] | undefined;

  constructor(entry: Entry, window: Window, settledAt?: number, surroundings?: Surroundings) {
    this.#surroundings = surroundings;
    this.attempt = entry.attempt;
    this.settledAt = settledAt;
    this.operation = entry;
    this.#window = window;
  }

  /** The operations with an attempt in the same partition, as they stood when this attempt ended. Oldest first. */
  earlier(topic: Topic): Operation[] {
    return this.#operations(topic, (other) => compareEntries(other, this.operation) < 0);
  }

  /** The same as they stood at a later time, this attempt's own operation included. */
  operationsAt(topic: Topic, time: number): Operation[] {
    return this.#operations(topic, ({ order }) => order <= time);
  }

  /** The last attempts of a partition that ended between two times, each with its operation as it stood then. */
  between(topic: Topic | IndexKey, from: number, to: number, limit = MAX_COMPARED): Operation[] {
    const key = typeof topic === 'number' ? topic : topic.keyOf(this.attempt);
    if (key === undefined) return [];
    const past = this.#pastUnder(key).filter(({ order }) => order >= from && order <= to);
    const found = [...past, ...this.#window.peek(key, Math.max(from, this.#windowStart), to, limit)];
    return found.filter((other) => other !== this.operation);
  }

  /** The writes of an operation that were in doubt when an attempt was sent, or at a time. */
  inDoubt(operation: Operation, when: Attempt | number): Attempt[] {
    const [time, resend] = typeof when === 'number' ? [when] : [when.start, when];
    const until = time + CLOCK_ERROR_MS;
    const others = operation.attempts.filter((attempt) => attempt !== resend);
    return unansweredWrites(others, until).filter((write) => !wasShown(this.#window, write, until, resend));
  }

  /** Only a rule can ask, since a root can end after the attempts below it have been linked. */
  rootFailed(attempt: Attempt, by?: number): boolean {
    return this.#surroundings?.rootFailed(attempt, by) ?? false;
  }

  servesInbound(attempt: Attempt): boolean {
    return this.#surroundings?.servesInbound(attempt) ?? false;
  }

  get receipts(): Omit<Receipts, 'add' | 'note'> | undefined {
    return this.#surroundings?.receipts;
  }

  /** Whether it is known only from the long memory. */
  isBeforeWindow({ end }: Attempt): boolean {
    return end < this.#windowStart;
  }

  readBeside(write: Attempt, resend: Attempt): Attempt | undefined {
    return readBeside(this.#window, write, resend);
  }

  /** The window is measured in span time too, so that traces that are replayed quickly give the same findings. */
  get #windowStart(): number {
    return this.operation.order - this.#window.limits.maxAgeMs;
  }

  #operations(topic: Topic, counts: (entry: Entry) => boolean): Entry[] {
    const key = topic.keyOf(this.attempt);
    if (key === undefined) return [];
    const list = this.#window.get(key);
    const count = countWhile(list, counts);
    const operations = new Set<Entry>();
    for (let last of list.slice(Math.max(0, count - MAX_COMPARED), count)) {
      // The operation's next attempt is in this list too, and will stand for it.
      if (last.next && counts(last.next) && last.next.keys.includes(key) && last.next.isInWindow) continue;
      for (let steps = 0; last.next && counts(last.next) && steps < MAX_COMPARED; steps++) last = last.next;
      if (last.isInWindow && last.order >= this.#windowStart && !(last.next && counts(last.next))) operations.add(last);
    }
    return [...this.#pastUnder(key), ...operations].sort(compareEntries);
  }

  #pastUnder(key: IndexKey): Entry[] {
    this.#past ??= this.#window.past?.before(this.attempt) ?? [];
    return this.#past.filter(({ keys }) => keys.includes(key));
  }
}
