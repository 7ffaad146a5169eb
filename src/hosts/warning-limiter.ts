import type { Finding } from '../model/finding.js';
import type { WarningLimit } from '../model/options.js';

/** Past this many, the oldest period ends early. A fingerprint that was forgotten counts as new. */
const MAX_FINGERPRINTS = 2000;
/** After a period, its count waits this long for the next warning, which is the likelier to reach a span. */
const WAIT_FOR_NEXT_MS = 10_000;

interface Limited {
  finding: Finding;
  /** No exported span is sure to carry it. If that is so of all that got through, one more does that is sure of a span. */
  mayMissTrace?: boolean;
}

interface Period<Item> {
  start: number;
  seen: number;
  hasReachedTrace: boolean;
  held: number;
  lastHeld: Item | undefined;
}

function withCount<Item extends Limited>(item: Item, heldBack: number): Item {
  return heldBack ? { ...item, finding: { ...item.finding, heldBack } } : item;
}

/**
 * Keeps an outage from becoming a flood: of the findings below `error`, a few for each fingerprint and period get
 * through. Each of the others is counted once, in the `heldBack` of a later one. `now` is any steady clock.
 */
export class WarningLimiter<Item extends Limited> {
  /** Oldest first. */
  readonly #periods = new Map<string, Period<Item>>();
  readonly #limit: WarningLimit | false;
  readonly #release: (item: Item) => void;

  /** @param release Gets the last that was held back, with the count of the rest, when no later one brings the count. */
  constructor(limit: WarningLimit | false, release: (item: Item) => void) {
    this.#limit = limit;
    this.#release = release;
  }

  /** What to report, or nothing if the finding is held back. Each tenant has its own limits. */
  admit(item: Item, now: number, tenant = ''): Item | undefined {
    if (!this.#limit || item.finding.severity === 'error') return item;
    const key = tenant + item.finding.fingerprint;
    const period = this.#periods.get(key);
    if (!period || now - period.start >= this.#limit.periodMs) {
      this.#begin(key, now, !item.mayMissTrace);
      return withCount(item, period?.held ?? 0);
    }
    const isFirstInTrace = !period.hasReachedTrace && !item.mayMissTrace;
    period.hasReachedTrace ||= isFirstInTrace;
    if (period.seen++ < this.#limit.max || isFirstInTrace) return item;
    period.held++;
    period.lastHeld = item;
    return undefined;
  }

  /** Counts against the limit a finding that an earlier audit has reported. */
  notePassed({ severity, fingerprint }: Finding, now: number, tenant = ''): void {
    if (!this.#limit || severity === 'error') return;
    const key = tenant + fingerprint;
    const period = this.#periods.get(key);
    if (period && now - period.start < this.#limit.periodMs) period.seen++;
    else {
      if (period) this.#end(key, period);
      this.#begin(key, now, true);
    }
  }

  /** Ends the periods that are over, and at Infinity all of them. */
  advance(now: number): void {
    if (!this.#limit) return;
    for (const [key, period] of this.#periods) {
      if (now - period.start < this.#limit.periodMs + WAIT_FOR_NEXT_MS) return;
      this.#end(key, period);
    }
  }

  #begin(key: string, now: number, hasReachedTrace: boolean): void {
    this.#periods.delete(key);
    for (const [oldest, period] of this.#periods) {
      if (this.#periods.size < MAX_FINGERPRINTS) break;
      this.#end(oldest, period);
    }
    this.#periods.set(key, { start: now, seen: 1, hasReachedTrace, held: 0, lastHeld: undefined });
  }

  #end(key: string, { held, lastHeld }: Period<Item>): void {
    this.#periods.delete(key);
    if (lastHeld) this.#release(withCount(lastHeld, held - 1));
  }
}
