import { Recent } from '../engine/recent.js';
import type { TrackedOperation } from '../engine/tracked-operation.js';
import type { Attempt } from '../model/attempt.js';
import type { Interval } from '../model/comparison.js';
import type { Finding } from '../model/finding.js';
import type { TimedFinding } from '../otlp/amendment.js';

/** What the audit made of a span, kept so that a resent copy gets the same and changes nothing. */
export interface Verdict {
  /** Missing for a span that is not an attempt. */
  place?: { operationId: string; number: number };
  events: TimedFinding[];
  findingSpans: TimedFinding[];
}

/** A write whose job, if it has one, is still to arrive. */
export interface UnplacedWrite {
  attempt: Attempt;
  parentSpanId: string | undefined;
  operation: TrackedOperation;
}

/** What the sidecar remembers between batches besides the engine's window. Every key starts with the tenant. */
export class StreamMemory {
  // Kept apart, so that a flood of plain writes does not push out the failures, which the engine holds longest.
  readonly notableSpans = new Recent<Verdict>(20_000);
  readonly plainWrites = new Recent<Verdict>(40_000);
  /** By service, trace and span: a request that was seen below that span. */
  readonly children = new Recent<Interval>(20_000);
  /** By trace: the operations that the end of a local root would settle. */
  readonly awaitingRoot = new Recent<Set<TrackedOperation>>(10_000);
  /** By trace. */
  readonly unplacedWrites = new Recent<UnplacedWrite[]>(5000);
  /** By rule and operation: findings that are in the stream already. */
  readonly reported = new Recent<true>(20_000);

  verdictFor(spanKey: string): Verdict | undefined {
    return this.notableSpans.get(spanKey) ?? this.plainWrites.get(spanKey);
  }

  /** Returns false if the finding was known. */
  markReported(tenant: string, { rule, operationId, id }: Finding): boolean {
    const keys = [`${tenant} ${rule} ${operationId}`, `${tenant} ${id}`];
    const isNew = !keys.some((key) => this.reported.get(key));
    for (const key of keys) this.reported.set(key, true);
    return isNew;
  }

  age(): void {
    for (const each of [
      this.notableSpans,
      this.plainWrites,
      this.children,
      this.awaitingRoot,
      this.unplacedWrites,
      this.reported,
    ])
      each.age();
  }
}
