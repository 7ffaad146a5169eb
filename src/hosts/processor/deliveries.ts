// Tells which inbound requests are one action that was delivered twice.
import type { ServerResponse } from 'node:http';
import { Recent } from '../../audit/recent.js';
import { headerMap } from '../../capture/header-map.js';
import type { InboundRequest } from '../../capture/inbound.js';
import type { Hasher } from '../../evidence/hasher.js';
import { callerIn, deliveryIdIn, eventIdIn, isMarkedAsRetry, signatureOfEvent } from '../../evidence/job/delivery.js';
import { deliveryOf } from '../../evidence/job/protocol.js';
import type { Declaration } from '../../model/declaration.js';
import type { HeaderMap } from '../../model/span-view.js';

/** Past twice this many requests that called something, the oldest are forgotten. */
const REMEMBERED = 4096;
const EMPTY_JSON = '{}';

type Ending = 'answered' | 'hang-up' | 'server-error';

/** A request that has no id, as it is remembered for the sake of an equal one. */
interface Served {
  /** The trace of the first of its equal requests. */
  traceId: string;
  ending: Ending | undefined;
  endedAt: number | undefined;
  /** The hash of the address that a proxy gives for its caller, and of its signature. */
  origin: string;
  /** An equal request was answered well before, as a scheduler's are, or a copy has come already. */
  isRoutine: boolean;
}

/** One inbound request. It is read only if the application calls something while serving it. */
export interface Delivery {
  /** Unset once it has been read. */
  inbound: InboundRequest | undefined;
  readonly traceId: string;
  readonly spanId: string;
  declaration?: Declaration | undefined;
  served?: Served;
  ending?: Ending;
  /** Both are on the `performance.now()` clock. */
  readonly arrivedAt: number;
  endedAt?: number;
}

/** @param isCopy Tells whether the new request is one that a caller seldom sends twice on purpose. */
function reasonToAskAgain(earlier: Served | undefined, isCopy: (earlier: Served) => boolean): Declaration['source'] {
  if (earlier?.ending === 'hang-up') return 'hang-up';
  if (!earlier || earlier.isRoutine) return undefined;
  if (earlier.ending === 'server-error') return 'server-error';
  return isCopy(earlier) ? 'copy' : undefined;
}

export class Deliveries {
  readonly #hasher: Hasher;
  /** By caller, URL and body. */
  readonly #served = new Recent<Served>(REMEMBERED);

  constructor(hasher: Hasher) {
    this.#hasher = hasher;
  }

  ended(delivery: Delivery, { writableEnded, statusCode }: ServerResponse): void {
    const answer = statusCode >= 500 ? 'server-error' : 'answered';
    delivery.endedAt = performance.now();
    delivery.ending = writableEnded ? answer : 'hang-up';
    if (delivery.served) Object.assign(delivery.served, { ending: delivery.ending, endedAt: delivery.endedAt });
  }

  declarationOf(delivery: Delivery): Declaration | undefined {
    const { inbound, spanId } = delivery;
    if (!inbound) return delivery.declaration;
    const { target, request } = inbound;
    const headers = headerMap(request.rawHeaders);
    const inHeaders = deliveryIdIn(headers);
    const body = inHeaders === undefined ? inbound.takeBody() : undefined;
    if (inHeaders === undefined && !body) return undefined;

    delivery.inbound = undefined;
    const text = body?.toString('latin1') ?? '';
    const id = inHeaders ?? eventIdIn(text);
    if (id !== undefined) {
      delivery.declaration = deliveryOf(id, target.split('?', 1)[0] as string, spanId, this.#hasher);
      return delivery.declaration;
    }
    this.#compareWithServed(delivery, headers, `${target} ${inbound.size} ${text}`, text);
    return delivery.declaration;
  }

  /** Remembers a request that has no id, and declares it a rerun if an equal one gives a reason to. */
  #compareWithServed(delivery: Delivery, headers: HeaderMap, request: string, body: string): void {
    const { spanId, arrivedAt, ending, endedAt } = delivery;
    const caller = callerIn(headers);
    const key = this.#hasher.hash('job', `${caller} ${request}`);
    const signature = signatureOfEvent(headers, body, Date.now());
    const origin = this.#hasher.hash('caller', `${headers.get('x-forwarded-for')} ${signature}`);
    // Anonymous visitors send equal requests at once all day.
    const isDoubleClick = (other: Served) =>
      caller !== '' && body.length > EMPTY_JSON.length && (other.endedAt ?? Number.POSITIVE_INFINITY) > arrivedAt;
    const isCopy = (other: Served) => other.origin === origin && (signature !== undefined || isDoubleClick(other));
    const earlier = this.#served.get(key);
    const source = isMarkedAsRetry(headers) ? 'delivery' : reasonToAskAgain(earlier, isCopy);
    // The first request had no id to declare, so its writes are known by their trace.
    delivery.declaration = earlier && source && { id: earlier.traceId, run: spanId, source };
    const isRoutine =
      earlier !== undefined && (earlier.isRoutine || earlier.ending === 'answered' || source === 'copy');
    delivery.served = { traceId: delivery.declaration?.id ?? delivery.traceId, ending, endedAt, origin, isRoutine };
    this.#served.set(key, delivery.served);
  }
}
