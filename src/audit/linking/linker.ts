import { Heap } from 'heap-js';
import { type Attempt, changesState, isRequest, isStatement, succeeded } from '../../model/attempt.js';
import { areReruns } from '../../model/comparison.js';
import { compareEntries, type Entry } from '../entry.js';
import { countBefore } from '../entry-index.js';
import type { IndexKey } from '../index-key.js';
import { MAX_COMPARED, Partition } from '../partition.js';
import { LINK_TOPICS, OPEN_AT_URL, SAME_URL } from '../topics.js';
import { RANK, type Window } from '../window.js';
import { operationContinuedBy, repeatsUndeclared } from './strategies.js';

/** Bounds the work that one late fact can cause. Beyond it, later attempts keep the links that they have. */
const MAX_RELINKED = 4096;

function isViewOf(attempt: Attempt, other: Attempt): boolean {
  return other.spanId === attempt.spanId && other.traceId === attempt.traceId;
}

/** Keeps each entry's link equal to what the strategies give, as facts arrive, arrive late or are replaced. */
export class Linker {
  readonly #window: Window;
  readonly #onChanged: (entry: Entry) => void;
  readonly #stale = new Set<Entry>();
  readonly #inEndOrder = new Heap<Entry>(compareEntries);

  /** @param onChanged Hears of each entry whose partition has changed since it was stored. */
  constructor(window: Window, onChanged: (entry: Entry) => void) {
    this.#window = window;
    this.#onChanged = onChanged;
  }

  /** Whether a new attempt shares a partition with any other. If not, there is nothing to decide. An earlier view of it is no other. */
  hasNeighbours(attempt: Attempt): boolean {
    if (repeatsUndeclared(attempt)) return true;
    for (const topic of LINK_TOPICS) {
      const key = topic.keyOf(attempt);
      if (key === undefined || (topic === OPEN_AT_URL && this.#isOneOfMany(attempt, key))) continue;
      // Of the dormant attempts, only writes can be continued.
      const others = changesState(attempt.request) ? this.#window.get(key, RANK.write) : this.#window.entries(key);
      if (others.length > 1 || (others[0] && !isViewOf(attempt, others[0].attempt))) return true;
    }
    return false;
  }

  /** Whether a call follows only successes of its own run, as in a fan-out. Only an HTTP URL can name one action. */
  #isOneOfMany(attempt: Attempt, key: IndexKey): boolean {
    if (attempt.protocol === 'http' || !isRequest(attempt) || !succeeded(attempt)) return false;
    if (this.#window.entries(key).length) return false;
    const [last] = attempt.declaration ? this.#window.peek(key, 0, Number.POSITIVE_INFINITY, 1) : [];
    return !last || !areReruns(last.attempt, attempt);
  }

  /** Returns whether the entry's operation has changed. */
  link(entry: Entry): boolean {
    const { previous: old } = entry;
    // Its earlier attempts have left the window, so what was derived from them cannot be derived again.
    if ((!old && entry.attemptCount > 1) || isStatement(entry.attempt)) return false;
    const previous = operationContinuedBy(new Partition(entry, this.#window)) as Entry | undefined;
    if (previous === old && previous?.attempts === entry.basis && (!previous || previous.next === entry)) return false;
    if (previous?.next && previous.next !== entry) this.#markStale(previous.next);
    entry.join(previous);
    if (old && old !== previous) this.#reopen(old);
    return true;
  }

  /** Takes out an entry that turned out to be a wrapper, or that a better view of its attempt replaces. */
  withdraw(entry: Entry): void {
    const { previous, next, attempt } = entry;
    // A fan-out moves into its job one call at a time, and none of them leaves anything to link again.
    if (attempt.protocol === 'messaging' && succeeded(attempt) && !previous && !next) return;
    this.invalidateAfter(entry);
    if (previous?.next !== entry) return;
    previous.next = undefined;
    this.#reopen(previous);
  }

  /** Marks the attempts that ended after this one in its partitions, whose links it may change. */
  invalidateAfter(entry: Entry): void {
    if (isStatement(entry.attempt)) return;
    if (entry.next) this.#markStale(entry.next);
    for (const topic of LINK_TOPICS) {
      // Any request to the URL may continue an open one, although it is not open itself.
      const key = topic.holds(entry.attempt)
        ? (topic === OPEN_AT_URL ? SAME_URL : topic).keyOf(entry.attempt)
        : undefined;
      if (key === undefined) continue;
      const list = this.#window.get(key, RANK.spare, (_, end) => end >= entry.order);
      const from = countBefore(list, entry);
      for (const later of list.slice(from, from + MAX_COMPARED)) if (later !== entry) this.#markStale(later);
    }
  }

  /** Links the marked entries again, in end order, up to an entry or to the last. */
  relink(upTo?: Entry): void {
    for (let count = 0; this.#stale.size; count++) {
      const entry = this.#inEndOrder.peek() as Entry;
      if (upTo && compareEntries(entry, upTo) > 0) return;
      this.#inEndOrder.pop();
      this.#stale.delete(entry);
      if (!entry.isInWindow || count >= MAX_RELINKED) continue;
      if (this.link(entry)) this.invalidateAfter(entry);
      this.#onChanged(entry);
    }
  }

  /** An operation has lost its next attempt, so others may continue it. */
  #reopen(entry: Entry): void {
    if (!entry.isInWindow || entry.next) return;
    this.invalidateAfter(entry);
    this.#onChanged(entry);
  }

  #markStale(entry: Entry): void {
    if (this.#stale.has(entry)) return;
    this.#stale.add(entry);
    this.#inEndOrder.push(entry);
  }
}
