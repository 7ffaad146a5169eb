import { type Attempt, isStatement, READS_WATCHED_MS } from '../../model/attempt.js';
import type { Fact } from '../../model/facts.js';
import { copyOf } from '../../model/memo.js';

const MAX_SERVICES = 1000;
/** Traces share these. A shared slot can only turn an error into a warning, and only if spans arrive out of order. */
const TRACE_SLOTS = 0x10000;

export const traceBitsOf = (traceId: string) => Number.parseInt(traceId.slice(-4), 16);

/**
 * A read matters only where it may show what became of a lost statement. So a service's reads are passed over,
 * unread, except for a while after it has lost one.
 */
export class ReadWatch {
  /** By service, in span time. */
  readonly #until = new Map<string, number>();

  /** By trace: the start of the last read that was passed over. Exported reads can arrive before the loss. */
  #passedOver: Float64Array | undefined;

  get isIdle(): boolean {
    return this.#until.size === 0;
  }

  has(service: string): boolean {
    return this.#until.has(service);
  }

  note(attempt: Attempt): void {
    if (!isStatement(attempt) || attempt.response.outcome !== 'unknown') return;
    const { service, end, request } = attempt;
    if (request.effect !== 'write' && request.name !== 'COMMIT') return;
    if (this.#until.size >= MAX_SERVICES) this.#until.clear();
    this.#until.set(copyOf(service), Math.max(end + READS_WATCHED_MS, this.#until.get(service) ?? 0));
  }

  passOver(traceBits: number, start: number): void {
    this.#passedOver ??= new Float64Array(TRACE_SLOTS);
    this.#passedOver[traceBits] = Math.max(start, this.#passedOver[traceBits] ?? 0);
  }

  /** Tells a statement about the reads that have been passed over so far. */
  markUnread(fact: Fact): void {
    if (fact.kind === 'attempt' && isStatement(fact))
      fact.unreadAt = this.#passedOver?.[traceBitsOf(fact.traceId)] || undefined;
  }

  /** Whether a read that began then is wanted. The first that is long past the watch ends it. */
  wants(service: string, start: number): boolean {
    const until = this.#until.get(service);
    if (until === undefined) return false;
    if (start > until + READS_WATCHED_MS) this.#until.delete(service);
    return start <= until;
  }
}
