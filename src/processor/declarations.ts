import { type Context, SpanKind } from '@opentelemetry/api';
import type { Declaration } from '../model/attempt.js';
import { ATTRIBUTE } from '../model/attribute-names.js';
import type { Hasher } from '../projection/hasher.js';
import { declarationOf, MESSAGE_ID } from '../projection/job-spans.js';
import type { LocalRoot } from './client-call.js';
import type { SdkSpan } from './sdk-span.js';
import { slotsOf } from './slot.js';
import { declaredIn } from './with-operation.js';

/** A consumer's attributes may come after its start, so its kind is enough. */
function mayBeJob({ kind, attributes }: SdkSpan): boolean {
  if (kind === SpanKind.CONSUMER) return true;
  return kind === SpanKind.INTERNAL && (attributes[ATTRIBUTE.guardAction] ?? attributes[MESSAGE_ID]) !== undefined;
}

/** Tells which business action a span belongs to: a guarded call, else `withOperation`, else a message or job. */
export class Declarations {
  readonly #hasher: Hasher;
  /** The slot on a span for the nearest job span at or above it. */
  readonly #job = Symbol('retry-audit job');

  constructor(hasher: Hasher) {
    this.#hasher = hasher;
  }

  started(span: SdkSpan, parent: object | undefined): void {
    const job = mayBeJob(span) ? span : parent && slotsOf<SdkSpan>(parent)[this.#job];
    if (job) slotsOf<SdkSpan>(span)[this.#job] = job;
  }

  of(span: object, root: LocalRoot, context: Context): Declaration | undefined {
    const nearest = slotsOf<SdkSpan>(span)[this.#job] ?? root.span;
    // A timer that a job started keeps the job's context long after it.
    const job = nearest?.isRecording() && nearest.kind !== SpanKind.PRODUCER ? nearest : undefined;
    const implied = job && declarationOf(job.attributes, job.spanContext().spanId, this.#hasher);
    const declared = implied?.source === 'guard' ? undefined : declaredIn(context);
    return declared ? { id: this.#hasher.hash('operation', declared.id), run: declared.run } : implied;
  }
}
