import { type Context, SpanKind } from '@opentelemetry/api';
import { InboundWatch } from '../../capture/inbound.js';
import { slotsOf } from '../../capture/slot.js';
import { declaredIn } from '../../capture/with-operation.js';
import type { Hasher } from '../../evidence/hasher.js';
import { methodOf } from '../../evidence/http/conventions.js';
import { declarationOf, deliveryInAttributes } from '../../evidence/job/protocol.js';
import { BATCH_SIZE, MESSAGE_ID } from '../../evidence/providers/jobs.js';
import { ATTRIBUTE } from '../../model/attribute-names.js';
import type { Declaration } from '../../model/declaration.js';
import type { LocalRoot } from './client-call.js';
import { Deliveries, type Delivery } from './deliveries.js';
import { parentIdOf, type SdkSpan } from './sdk-span.js';

const MAX_NESTED = 3;
/** A handler may go on after it has answered, and for longer after its caller has left. Later work is a timer's. */
const GOES_ON_MS = { answered: 5000, hungUp: 60_000 };

/** A consumer's attributes may come after its start, so its kind is enough. */
function mayBeJob({ kind, attributes }: SdkSpan): boolean {
  if (kind === SpanKind.CONSUMER) return true;
  return kind === SpanKind.INTERNAL && (attributes[ATTRIBUTE.guardAction] ?? attributes[MESSAGE_ID]) !== undefined;
}

/** Tells which business action a span belongs to: a guarded call, else `withOperation`, else a message, job or delivery. */
export class Declarations {
  readonly #hasher: Hasher;
  /** The slot on a span for the job spans at or above it, nearest first. */
  readonly #jobs = Symbol('retry-audit job');
  /** The slot on a local root for the request that it serves, and on its span for the work of ending that. */
  readonly #delivery = Symbol('retry-audit delivery');
  readonly #deliveries: Deliveries;
  readonly inbound = new InboundWatch();

  constructor(hasher: Hasher) {
    this.#hasher = hasher;
    this.#deliveries = new Deliveries(hasher);
  }

  /** Pairs a server span that is starting with its request. */
  serves(span: SdkSpan, root: LocalRoot): void {
    const { inbound, response } = this.inbound.take(methodOf(span.attributes)) ?? {};
    if (!inbound || !response) return;
    const { traceId, spanId } = span.spanContext();
    const delivery: Delivery = { inbound, traceId, spanId, arrivedAt: performance.now() };
    slotsOf<Delivery>(root)[this.#delivery] = delivery;
    slotsOf<() => void>(span)[this.#delivery] = () => this.#deliveries.ended(delivery, response);
  }

  ended(span: object): void {
    const slots = slotsOf<() => void>(span);
    const end = slots[this.#delivery];
    if (!end) return;
    // The span lives on in the export queue, and must not keep its request alive.
    slots[this.#delivery] = undefined;
    end();
  }

  started(span: SdkSpan, parent: object | undefined): void {
    const inherited = parent && slotsOf<readonly SdkSpan[]>(parent)[this.#jobs];
    const jobs = mayBeJob(span)
      ? [span, ...(inherited ?? []).filter((job) => job.isRecording()).slice(0, MAX_NESTED - 1)]
      : inherited;
    if (jobs) slotsOf<readonly SdkSpan[]>(span)[this.#jobs] = jobs;
    // kafkajs runs a batch's handler under the span of its poll, beside those of its records.
    const isOnlyRecord = jobs !== inherited && (parent as SdkSpan | undefined)?.attributes?.[BATCH_SIZE] === 1;
    if (parent && isOnlyRecord) slotsOf<readonly SdkSpan[]>(parent)[this.#jobs] = jobs;
  }

  of(span: object, root: LocalRoot, context: Context): Declaration | undefined {
    let implied: Declaration | undefined;
    for (const job of slotsOf<readonly SdkSpan[]>(span)[this.#jobs] ?? []) implied ??= this.#impliedBy(job);
    implied ??= root.span && this.#impliedBy(root.span);
    implied ??= this.#deliveryAt(root);
    const declared = implied?.source === 'guard' ? undefined : declaredIn(context);
    return declared ? { id: this.#hasher.hash('operation', declared.id), run: declared.run } : implied;
  }

  #deliveryAt(root: LocalRoot): Declaration | undefined {
    const { span } = root;
    const delivery = slotsOf<Delivery>(root)[this.#delivery];
    if (!delivery)
      return span?.kind === SpanKind.SERVER
        ? deliveryInAttributes(span.attributes, span.spanContext().spanId, this.#hasher)
        : undefined;
    const { endedAt = Number.POSITIVE_INFINITY, ending } = delivery;
    const isOver = performance.now() - endedAt > (ending === 'hang-up' ? GOES_ON_MS.hungUp : GOES_ON_MS.answered);
    return isOver ? undefined : this.#deliveries.declarationOf(delivery);
  }

  #impliedBy(job: SdkSpan): Declaration | undefined {
    // A timer that a job started keeps the job's context long after it.
    if (!job.isRecording() || job.kind === SpanKind.PRODUCER) return undefined;
    const { attributes, links, name } = job;
    const ids = { spanId: job.spanContext().spanId, parentSpanId: parentIdOf(job) };
    return declarationOf({ attributes, links, name, ...ids }, this.#hasher);
  }
}
