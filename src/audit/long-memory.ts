// A sender delivers again, and a sweeper sends a key again, long after the window has let go of the first write.

import { type Attempt, changesState, isRequest, isStatement, isWrite, succeeded } from '../model/attempt.js';
import type { WindowOptions } from '../model/options.js';
import { packAttempt, unpackAttempt } from '../model/packed-attempt.js';
import { Entry } from './entry.js';
import { extend, type IndexKey } from './index-key.js';
import { RecordQueue } from './record-queue.js';
import { channelKey } from './scope.js';
import { SAME_IDEMPOTENCY_KEY, type Topic } from './topics.js';

/** Stripe and Square give up on a webhook within three days. */
const MAX_AGE_MS = 4 * 24 * 3_600_000;
/** On top of the window's own budget. */
const SHARE_OF_BUDGET = 1 / 8;
/** Under one key, so that a bulk import does not push out the others. */
const MAX_CALLS = 32;
const NONE: readonly Entry[] = [];

/** What one delivery wrote to one upstream. A request in doubt is left out, since the reads that may have settled it are not kept. */
const OF_DELIVERY: Topic = {
  holds: (attempt) =>
    isStatement(attempt) ? attempt.request.effect !== 'read' : succeeded(attempt) && changesState(attempt.request),
  keyOf(attempt) {
    const { declaration } = attempt;
    return declaration?.source === 'delivery' ? extend(channelKey(attempt), declaration.id) : undefined;
  },
};

/** Writes that were lost under a key which their upstream will forget. */
const UNDER_EXPIRING_KEY: Topic = {
  holds: (attempt) => isRequest(attempt) && isWrite(attempt.request) && attempt.response.outcome === 'unknown',
  keyOf(attempt) {
    const { key } = attempt.request;
    const expires = key?.lifetimeMs !== undefined && key.kind !== 'generated' && key.protects === 'always';
    return expires ? SAME_IDEMPOTENCY_KEY.keyOf(attempt) : undefined;
  },
};

const TOPICS = [OF_DELIVERY, UNDER_EXPIRING_KEY];

/** The writes that are remembered for days. It is asked only about times before the window. */
export class LongMemory {
  readonly #records = new RecordQueue();
  readonly #limits: WindowOptions;
  readonly #keysOf: (attempt: Attempt) => IndexKey[];

  /** @param keysOf Gives the keys that an attempt has in the window. */
  constructor(limits: WindowOptions, keysOf: (attempt: Attempt) => IndexKey[]) {
    this.#limits = limits;
    this.#keysOf = keysOf;
  }

  /** Takes note of any new attempt, and returns whether its delivery or its key has a write before the window. */
  note(attempt: Attempt): boolean {
    const records = this.#records;
    let hasPast = false;
    for (const topic of TOPICS) {
      const key = topic.keyOf(attempt);
      if (key === undefined) continue;
      let recent = 0;
      records.find(key, (_, end) => {
        if (this.#isBeforeWindow(end, attempt)) hasPast = true;
        else if (end > attempt.end - this.#limits.maxAgeMs) recent++;
        return false;
      });
      if (recent >= MAX_CALLS || attempt.provisional || !topic.holds(attempt)) continue;
      records.add([key], attempt.end, attempt, packAttempt(attempt));
      while (records.bytes > this.#limits.maxBytes * SHARE_OF_BUDGET && records.size) records.dropOldest();
    }
    return hasPast;
  }

  /** The calls that were made before the window for the attempt's delivery or under its key, in end order. */
  before(attempt: Attempt): readonly Entry[] {
    const found = TOPICS.flatMap((topic) => {
      const key = topic.keyOf(attempt);
      return key === undefined
        ? []
        : this.#records.find(key, (_, end) => this.#isBeforeWindow(end, attempt), 2 * MAX_CALLS);
    });
    if (!found.length) return NONE;
    // A span can arrive twice.
    const calls = new Map(found.map((record) => unpackAttempt(record.text, record)).map((call) => [call.spanId, call]));
    return [...calls.values()]
      .sort((a, b) => a.end - b.end)
      .map((call) => Object.assign(new Entry(call), { keys: this.#keysOf(call) }));
  }

  #isBeforeWindow(end: number, attempt: Attempt): boolean {
    return end < attempt.end - this.#limits.maxAgeMs && end >= attempt.end - MAX_AGE_MS;
  }
}
