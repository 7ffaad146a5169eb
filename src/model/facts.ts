import type { Attempt, Hash, SpanPlace } from './attempt.js';
import type { Declaration } from './declaration.js';
import type { Gap } from './gaps.js';
import type { SpanView } from './span-view.js';

/** A span that processes one message, runs one job or is a guarded call. */
export interface Job extends SpanPlace {
  kind: 'job';
  declaration: Declaration;
}

/** The end of a local root: the outermost span of a trace in one process. */
export interface Root extends SpanPlace {
  kind: 'root';
  /** It serves a request or consumes a message. */
  isInbound?: boolean;
  isError?: boolean;
}

/** A client or producer span that no protocol can judge, or whose client may resend inside it. */
export interface Unaudited extends SpanPlace {
  kind: 'unaudited';
  gap: Gap;
}

/** What a consumer did with messages. Its end is when they were at hand, or were given up. */
export interface Receipt extends SpanPlace {
  kind: 'receipt';
  /** `received` by a poll, a `batch` whose work is done in this trace, or one message `returned` to its queue. */
  act: 'received' | 'batch' | 'returned';
  count: number;
  /** The ids of those that its span names. */
  messages: Hash[];
}

/** All that the auditor is ever told. A fact is never changed. */
export type Fact = Attempt | Job | Root | Receipt | Unaudited;

export function placeOf({ traceId, spanId, parentSpanId, service, start, end }: SpanView): SpanPlace {
  return { traceId, spanId, parentSpanId, service, tenant: undefined, start, end };
}

export function rootOf(span: SpanView, isInbound: boolean, isError: boolean): Root {
  return { kind: 'root', ...placeOf(span), isInbound, isError };
}
