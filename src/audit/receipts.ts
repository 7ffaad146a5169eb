// What a consumer received and deleted. No span ties its writes to one message, so their trace or their order has to.

import { ACKNOWLEDGEMENT } from '../evidence/providers/messaging.js';
import { type Attempt, type SpanPlace, succeeded } from '../model/attempt.js';
import { CLOCK_ERROR_MS } from '../model/comparison.js';
import type { Receipt } from '../model/facts.js';
import { extend, type IndexKey, SEED, traceKey } from './index-key.js';
import { type QueuedRecord, RecordQueue } from './record-queue.js';

const MAX_BYTES = 1_000_000;
/** Records are kept in order of arrival, so the latest by time is looked for among several. */
const COMPARED = 16;
/** One message takes about as long to reach its write each time. */
const PACE_TOLERANCE_MS = 2000;

/** How a message is known to have come again: by its id, or because nothing had deleted it. */
type Redelivery = 'same-id' | 'not-deleted';

type Received = Pick<Receipt, 'count' | 'messages'>;

type Shelf = Receipt['act'] | 'deleted';

function keyOf(what: Shelf, span: SpanPlace): IndexKey {
  const isOfTrace = what === 'batch' || what === 'returned';
  return extend(extend(isOfTrace ? traceKey(span) : extend(SEED, span.tenant ?? ''), span.service), what);
}

function shareMessage(a: Received, b: Received): boolean {
  return a.messages.some((id) => b.messages.includes(id));
}

const receivedIn = ({ text }: QueuedRecord) => JSON.parse(text) as Received;

export class Receipts {
  readonly #records = new RecordQueue();

  add(receipt: Receipt): void {
    const { count, messages } = receipt;
    this.#keep(receipt.act, receipt, JSON.stringify({ count, messages } satisfies Received));
  }

  /** Takes note of any attempt, in case it deletes a message. */
  note(attempt: Attempt): void {
    const { name } = attempt.request;
    if (name !== undefined && ACKNOWLEDGEMENT.test(name) && succeeded(attempt)) this.#keep('deleted', attempt, '');
  }

  /** Whether a message was handed back between two writes of one trace. */
  wasReturnedBetween(first: Attempt, second: Attempt): boolean {
    const isBetween = (start: number) => start >= first.start && start <= second.start + CLOCK_ERROR_MS;
    return this.#records.find(keyOf('returned', first), isBetween, 1).length > 0;
  }

  /** Whether two equal writes were made for two batches that had a message in common. */
  areOfOverlappingBatches(first: Attempt, second: Attempt): boolean {
    const [once, again] = [first, second].map((write) => this.#lastBefore('batch', write));
    return Boolean(once && again && once.end !== again.end && shareMessage(receivedIn(once), receivedIn(again)));
  }

  /** Whether each of two equal writes followed a receipt of one message. */
  redeliveryBehind(first: Attempt, second: Attempt): Redelivery | undefined {
    const again = this.#lastBefore('received', second);
    const once = again && this.#lastBefore('received', first, again.end);
    if (!again || !once) return undefined;
    const [firstLag, secondLag] = [first.start - once.end, second.start - again.end];
    if (Math.abs(firstLag - secondLag) > Math.max(PACE_TOLERANCE_MS, firstLag / 2)) return undefined;
    const [earlier, later] = [receivedIn(once), receivedIn(again)];
    // Both writes can follow the second receipt, if the first consumer was slow. In a batch they may be for two messages.
    if (again.end <= first.start && later.count > 1) return undefined;
    if (shareMessage(earlier, later)) return 'same-id';
    if (earlier.messages.length && later.messages.length) return undefined;
    const deletes = this.#records.find(
      keyOf('deleted', first),
      (start, end) => end >= once.end && start <= again.end,
      1,
    );
    return deletes.length ? undefined : 'not-deleted';
  }

  #lastBefore(what: Shelf, write: Attempt, before = Number.POSITIVE_INFINITY): QueuedRecord | undefined {
    const isBefore = (_: number, end: number) => end <= write.start + CLOCK_ERROR_MS && end < before;
    const found = this.#records.find(keyOf(what, write), isBefore, COMPARED);
    return found.toSorted((a, b) => a.end - b.end).at(-1);
  }

  #keep(what: Shelf, span: SpanPlace, text: string): void {
    this.#records.add([keyOf(what, span)], 0, span, text);
    while (this.#records.bytes > MAX_BYTES) this.#records.dropOldest();
  }
}
