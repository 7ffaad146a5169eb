// A sender retries for hours or days, long after the window has let go of the first delivery's writes.

import { type Attempt, changesState, isStatement, succeeded } from '../model/attempt.js';
import type { WindowOptions } from '../model/options.js';
import { packAttempt, unpackAttempt } from '../model/packed-attempt.js';
import { Entry } from './entry.js';
import { extend, type IndexKey } from './index-key.js';
import { RecordQueue } from './record-queue.js';
import { channelKey } from './scope.js';

/** Stripe and Square give up on a webhook within three days. */
const MAX_AGE_MS = 4 * 24 * 3_600_000;
/** On top of the window's own budget. */
const SHARE_OF_BUDGET = 1 / 8;
/** Of one delivery to one upstream, so that a bulk import does not push out the others. */
const MAX_CALLS = 32;
const NONE: readonly Entry[] = [];

function keyOf(attempt: Attempt): IndexKey | undefined {
  const { declaration } = attempt;
  return declaration?.source === 'delivery' ? extend(channelKey(attempt), declaration.id) : undefined;
}

/** A request in doubt is left out, since the reads that may have settled it are not kept. */
function isWorthKeeping(attempt: Attempt): boolean {
  if (attempt.provisional) return false;
  return isStatement(attempt) ? attempt.request.effect !== 'read' : succeeded(attempt) && changesState(attempt.request);
}

/** What inbound requests with an id have written. It is asked only about times before the window. */
export class PastDeliveries {
  readonly #records = new RecordQueue();
  readonly #limits: WindowOptions;
  readonly #keysOf: (attempt: Attempt) => IndexKey[];

  /** @param keysOf Gives the keys that an attempt has in the window. */
  constructor(limits: WindowOptions, keysOf: (attempt: Attempt) => IndexKey[]) {
    this.#limits = limits;
    this.#keysOf = keysOf;
  }

  /** Takes note of any new attempt, and returns whether its delivery has also written before the window. */
  note(attempt: Attempt): boolean {
    const key = keyOf(attempt);
    if (key === undefined) return false;
    const records = this.#records;
    let [old, recent] = [0, 0];
    records.find(key, (_, end) => {
      if (this.#isBeforeWindow(end, attempt)) old++;
      else if (end > attempt.end - this.#limits.maxAgeMs) recent++;
      return false;
    });
    if (recent < MAX_CALLS && isWorthKeeping(attempt)) {
      records.add([key], attempt.end, attempt, packAttempt(attempt));
      while (records.bytes > this.#limits.maxBytes * SHARE_OF_BUDGET && records.size) records.dropOldest();
    }
    return old > 0;
  }

  /** The calls that the attempt's delivery made before the window, in end order. */
  before(attempt: Attempt): readonly Entry[] {
    const key = keyOf(attempt);
    if (key === undefined) return NONE;
    const found = this.#records.find(key, (_, end) => this.#isBeforeWindow(end, attempt), 2 * MAX_CALLS);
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
