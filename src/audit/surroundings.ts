import {
  type Attempt,
  failed,
  type InnerCall,
  isRemote,
  isStatement,
  type SpanPlace,
  succeeded,
} from '../model/attempt.js';
import { CLOCK_ERROR_MS, encloses } from '../model/comparison.js';
import type { Declaration } from '../model/declaration.js';
import type { Job, Root } from '../model/facts.js';
import { extend, type IndexKey, traceKey } from './index-key.js';
import { Receipts } from './receipts.js';
import { RecordQueue } from './record-queue.js';
import type { Topic } from './topics.js';

/** Work that a request leaves running starts sooner than this after its end. */
export const DETACHED_AFTER_MS = 5000;
/** Each queue has room for some 35,000 spans. */
const MAX_BYTES = 3_000_000;
/** A root that a timer's requests still name is moved to the end of its queue this often. */
const RENEWAL_MS = 10_000;
/** How many of the calls within a span are asked whether they stand in for it. */
const MAX_CHILDREN = 4;

function keyOf(what: string | undefined, span: SpanPlace): IndexKey {
  return extend(extend(traceKey(span), span.service), what);
}

function keep(queue: RecordQueue, ...record: Parameters<RecordQueue['add']>): void {
  queue.add(...record);
  while (queue.bytes > MAX_BYTES) queue.dropOldest();
}

export function innerCallOf(call: Attempt): InnerCall {
  const { start, end, protocol, request } = call;
  if (isStatement(call) && request.effectGuessed) return { start, end, showsLess: 'command' };
  return { start, end, showsLess: protocol === 'messaging' && succeeded(call) ? 'handover' : undefined };
}

/** Whether a call tells all that the span around it does. A producer's own span can know more. */
function standsIn(child: InnerCall, parent: Attempt): boolean {
  const knowsMore = child.showsLess === 'command' || (child.showsLess === 'handover' && failed(parent));
  return encloses(parent, child) && !(parent.protocol === 'messaging' && knowsMore);
}

/** Attempts whose own spans do not say which job they ran in, or whether their root had ended. */
export const UNPLACED = {
  holds: ({ precise, relatives, placedByInference, declaration, detached, parentSpanId }: Attempt) =>
    !precise && !relatives && parentSpanId !== undefined && (placedByInference || !(declaration || detached)),
  keyOf: (span: SpanPlace) => keyOf('unplaced', span),
} satisfies Topic;

/** Remembers the spans above and below attempts: their jobs, their local roots, and the requests in wrappers. */
export class Surroundings {
  readonly receipts = new Receipts();
  readonly #above = new RecordQueue();
  readonly #below = new RecordQueue();
  #hasJobs = false;

  get bytes(): number {
    return this.#above.bytes + this.#below.bytes;
  }

  addAbove(fact: Job | Root, now: number): void {
    const text = fact.kind === 'job' ? JSON.stringify(fact.declaration) : `${fact.spanId} ${fact.parentSpanId ?? ''}`;
    this.#hasJobs ||= fact.kind === 'job';
    const keys = [keyOf(fact.kind, fact)];
    if (fact.kind === 'root' && fact.isInbound) keys.push(keyOf('inbound', fact));
    if (fact.kind === 'root' && fact.isError) keys.push(keyOf('failed', fact));
    keep(this.#above, keys, now, fact, text);
  }

  addBelow(child: Attempt): void {
    if (child.parentSpanId && !child.relatives)
      keep(this.#below, [keyOf(child.parentSpanId, child)], 0, child, innerCallOf(child).showsLess ?? '');
  }

  /** Whether a client span is an SDK's own around its requests. A captured request never is. */
  isWrapper(attempt: Attempt): boolean {
    if (attempt.precise || !isRemote(attempt)) return false;
    const { relatives } = attempt;
    if (relatives) return relatives.child !== undefined && standsIn(relatives.child, attempt);
    const children = this.#below.find(
      keyOf(attempt.spanId, attempt),
      (start, end) => encloses(attempt, { start, end }),
      MAX_CHILDREN,
    );
    return children.some(({ start, end, text }) =>
      standsIn({ start, end, showsLess: (text || undefined) as InnerCall['showsLess'] }, attempt),
    );
  }

  hasCallWithin(span: SpanPlace): boolean {
    return this.#below.find(keyOf(span.spanId, span), (start, end) => encloses(span, { start, end }), 1).length > 0;
  }

  /** The attempt with its job and its detachment, as far as the spans seen so far tell. It is the same object if they add nothing. */
  placed(attempt: Attempt, now: number): Attempt {
    const rootEnd = attempt.relatives?.root?.end;
    if (rootEnd !== undefined && attempt.start - rootEnd > DETACHED_AFTER_MS) return { ...attempt, detached: true };
    if (!UNPLACED.holds(attempt)) return attempt;
    const declaration = this.#hasJobs ? this.#jobOf(attempt) : undefined;
    const detached = !declaration && this.#isDetached(attempt, now);
    if (declaration?.run === attempt.declaration?.run && detached === attempt.detached) return attempt;
    return { ...attempt, declaration, detached, placedByInference: true };
  }

  /** Whether a root can change which attempts are detached although they began before it ended. */
  hasEarlierRoot(root: Root): boolean {
    return this.#above.find(keyOf('root', root), (_, end) => root.end - end > DETACHED_AFTER_MS, 1).length > 0;
  }

  /** Whether it was made for a request or a message, whose sender may try again. */
  servesInbound(attempt: Attempt): boolean {
    return attempt.invokedBy !== undefined || this.#above.find(keyOf('inbound', attempt), undefined, 1).length > 0;
  }

  /** Whether a local root that was running at its start is known to have ended in an error, by a time. */
  rootFailed(attempt: Attempt, by = Number.POSITIVE_INFINITY): boolean {
    const wasRunning = (start: number, end: number) =>
      attempt.start >= start - CLOCK_ERROR_MS && attempt.start <= end && end <= by + CLOCK_ERROR_MS;
    return this.#above.find(keyOf('failed', attempt), wasRunning, 1).length > 0;
  }

  /** When the attempt's local root ended, if that is known. */
  rootEndOf(attempt: Attempt): number | undefined {
    const { relatives, invokedBy, precise, spanId, start } = attempt;
    if (relatives?.root?.end !== undefined) return relatives.root.end;
    const roots = this.#above.find(keyOf('root', attempt));
    const namedId = relatives?.root?.spanId ?? invokedBy;
    const named = roots.find(({ text }) => (namedId ? text.startsWith(namedId) : precise && text.endsWith(' ')));
    if (named || relatives || precise) return named?.end;
    // The spans in between are never read, so it is the outermost root that had begun, unless that serves this request.
    const begun = roots.filter((root) => root.start - CLOCK_ERROR_MS <= start && !root.text.endsWith(spanId));
    return begun.length ? Math.max(...begun.map(({ end }) => end)) : undefined;
  }

  /** The job that is the attempt's parent, or else the only one that was running. */
  #jobOf(attempt: Attempt): Declaration | undefined {
    const running = this.#above
      .find(keyOf('job', attempt), (start, end) => attempt.start >= start - CLOCK_ERROR_MS && attempt.start <= end)
      .map(({ text }) => JSON.parse(text) as Declaration);
    const parent = running.find(({ run }) => run === attempt.parentSpanId);
    const guarded = running.filter(({ source }) => source === 'guard');
    const withIds = running.filter(({ source }) => source !== 'publish');
    const surest = [guarded, withIds].find(({ length }) => length) ?? running;
    const [first, ...others] = surest.sort((a, b) => (a.run < b.run ? -1 : 1));
    return parent ?? (others.every(({ id }) => id === first?.id) ? first : undefined);
  }

  #isDetached(attempt: Attempt, now: number): boolean {
    const key = keyOf('root', attempt);
    const [longOver] = this.#above.find(key, (_, end) => attempt.start - end > DETACHED_AFTER_MS, 1);
    if (!longOver) return false;
    if (now - longOver.addedAt > RENEWAL_MS) keep(this.#above, [key], now, longOver, longOver.text);
    return attempt.start - (this.rootEndOf(attempt) ?? attempt.start) > DETACHED_AFTER_MS;
  }
}
