import type { Attempt } from '../model/attempt.js';
import type { WindowOptions } from '../model/options.js';
import { packAttempt, unpackAttempt } from '../model/packed-attempt.js';
import { compareEntries, Entry } from './entry.js';
import { EntryIndex } from './entry-index.js';
import type { IndexKey } from './index-key.js';
import type { LongMemory } from './long-memory.js';
import { type QueuedRecord, RecordQueue, type Wanted } from './record-queue.js';

/** In the order of eviction. A spare attempt is a successful read, or one that its operation has moved on from. */
export const RANK = { spare: 0, failedRead: 1, write: 2, doubtfulWrite: 3 } as const;
/** By rank: the share of the budget that is never evicted for another rank's sake. */
const RESERVED_SHARES = [1 / 4, 1 / 16, 1 / 8, 0];
/** Attempts keep this share of a small budget, whatever is held beside them. */
const LEAST_SHARE = 3 / 4;

// Heap sizes on 64-bit Node, checked against `npm run bench`.
const ENTRY_BYTES = 450;
const ATTEMPT_BYTES = 800;
const KEY_BYTES = 130;

/** The attempts of one rank, oldest first. Entries form a linked list, because deleting a Set's first is slow. */
class Shelf {
  /** Attempts that have met no other and have nothing left to judge, as nearly all, are kept as text until they are needed. */
  readonly dormant = new RecordQueue();
  oldest: Entry | undefined;
  newest: Entry | undefined;
  entryBytes = 0;

  get bytes(): number {
    return this.entryBytes + this.dormant.bytes;
  }

  get oldestAt(): number {
    return Math.min(this.dormant.oldestAddedAt(), this.oldest?.keptAt ?? Number.POSITIVE_INFINITY);
  }
}

export function entryOf(record: QueuedRecord): Entry {
  const entry = new Entry(unpackAttempt(record.text, record));
  entry.keys = record.keys;
  entry.markReported(record.reports);
  return entry;
}

export interface Eviction {
  rank: number;
  heldForMs: number;
}

/** Hears of each attempt just before it leaves the window. Without an eviction, it has expired. */
export interface Leaving {
  entry(entry: Entry, eviction: Eviction | undefined): void;
  dormant(read: () => QueuedRecord, eviction: Eviction | undefined): void;
}

/** Stores attempts under their keys, within a time limit and a memory budget. */
export class Window {
  /** On the clock that drives expiry. */
  now = 0;
  readonly limits: WindowOptions;
  /** By write: when a read in its own scope ended. Reads are evicted first, and this answer must outlast them. */
  readonly readAt = new WeakMap<Attempt, number>();
  /** The writes that are remembered from before the window's time. */
  past: LongMemory | undefined;
  readonly #index = new EntryIndex();
  readonly #shelves = RESERVED_SHARES.map(() => new Shelf());
  #entries = 0;

  constructor(limits: WindowOptions) {
    this.limits = limits;
  }

  get size(): number {
    return this.#shelves.reduce((size, { dormant }) => size + dormant.size, this.#entries);
  }

  get bytes(): number {
    return this.#shelves.reduce((bytes, shelf) => bytes + shelf.bytes, 0);
  }

  /** The attempts of a partition, without the dormant ones that simply succeeded. In end order. */
  entries(key: IndexKey): readonly Entry[] {
    return this.get(key, RANK.doubtfulWrite);
  }

  /** The same, but the dormant writes in doubt stay dormant if the partition has anything else. */
  someEntries(key: IndexKey): readonly Entry[] {
    const awake = this.#index.get(key);
    return awake.length ? awake : this.entries(key);
  }

  /** The attempts of a partition, once its dormant attempts have become entries: those from this rank up, for whose times `wakes` holds. */
  get(key: IndexKey, lowestRank: number = RANK.spare, wakes?: Wanted): readonly Entry[] {
    for (let rank = lowestRank; rank < this.#shelves.length; rank++) {
      const { dormant } = this.#shelves[rank] as Shelf;
      if (dormant.size) for (const record of dormant.take(key, wakes)) this.keep(entryOf(record), rank);
    }
    return this.#index.get(key);
  }

  /** The last attempts of a partition that ended within a time, in end order. Dormant ones stay dormant. */
  peek(key: IndexKey, from: number, to: number, limit: number): Entry[] {
    const found = this.#index.between(key, from, to, limit);
    for (const { dormant } of this.#shelves)
      if (dormant.size) found.push(...dormant.find(key, (_, end) => end >= from && end <= to, limit).map(entryOf));
    return found.sort(compareEntries).slice(-limit);
  }

  /** Stores an entry, or moves it to the end of another rank. */
  keep(entry: Entry, rank: number): void {
    if (entry.isInWindow) this.#unshelve(entry);
    else for (const key of entry.keys) this.#index.add(key, entry);
    const shelf = this.#shelves[rank] as Shelf;
    // The entries of an operation share their attempts, so only its last one counts them all.
    const attempts = entry.next ? 1 : entry.attempts.length;
    const { resource, route } = entry.attempt.request;
    entry.bytes =
      ENTRY_BYTES + entry.keys.length * KEY_BYTES + attempts * (ATTEMPT_BYTES + resource.length + route.length);
    entry.rank = rank;
    entry.keptAt = this.now;
    entry.older = shelf.newest;
    if (shelf.newest) shelf.newest.newer = entry;
    else shelf.oldest = entry;
    shelf.newest = entry;
    shelf.entryBytes += entry.bytes;
    this.#entries++;
  }

  /** Stores an entry as text, or turns a stored one into text. @param facts The attempt's stamp, if it has been encoded already. */
  keepDormant(entry: Entry, rank: number, facts?: string): void {
    const { dormant } = this.#shelves[rank] as Shelf;
    const text = packAttempt(entry.attempt, facts);
    const keptAt = entry.isInWindow ? entry.keptAt : this.now;
    if (dormant.add(entry.keys, keptAt, entry.attempt, text, entry.ownReports)) this.remove(entry);
    else this.keep(entry, rank);
  }

  remove(entry: Entry): void {
    if (!entry.isInWindow) return;
    this.#unshelve(entry);
    for (const key of entry.keys) this.#index.remove(key, entry);
  }

  /** Lets go of what is older than the window or beyond its budget. @param bytesBeside Held elsewhere, under the same budget. */
  makeRoom(leaving: Leaving, bytesBeside: number): void {
    const { maxAgeMs } = this.limits;
    const maxBytes = Math.max(this.limits.maxBytes - bytesBeside, this.limits.maxBytes * LEAST_SHARE);
    for (const [rank, shelf] of this.#shelves.entries()) {
      while (shelf.oldestAt < this.now - maxAgeMs) this.#dropOldest(shelf, leaving, undefined);
      const reserved = (RESERVED_SHARES[rank] as number) * maxBytes;
      while (Number.isFinite(shelf.oldestAt) && shelf.bytes > reserved && this.bytes > maxBytes)
        this.#dropOldest(shelf, leaving, { rank, heldForMs: this.now - shelf.oldestAt });
    }
  }

  #dropOldest({ oldest, oldestAt, dormant }: Shelf, leaving: Leaving, eviction: Eviction | undefined): void {
    if (oldest?.keptAt === oldestAt) {
      leaving.entry(oldest, eviction);
      this.remove(oldest);
    } else {
      leaving.dormant(() => dormant.oldest(), eviction);
      dormant.dropOldest();
    }
  }

  #unshelve(entry: Entry): void {
    const shelf = this.#shelves[entry.rank] as Shelf;
    const { older, newer } = entry;
    if (older) older.newer = newer;
    else shelf.oldest = newer;
    if (newer) newer.older = older;
    else shelf.newest = older;
    entry.older = undefined;
    entry.newer = undefined;
    entry.rank = -1;
    shelf.entryBytes -= entry.bytes;
    this.#entries--;
  }
}
