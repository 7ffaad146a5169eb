import type { Detection } from '../engine/rule-set.js';
import type { TrackedOperation } from '../engine/tracked-operation.js';
import { type Attempt, changesState, isWrite, kindOf } from '../model/attempt.js';
import { ATTRIBUTE } from '../model/attribute-names.js';
import { CLOCK_ERROR_MS, encloses, GIVEN_UP_WITH_ROOT_MS } from '../model/comparison.js';
import type { Finding } from '../model/finding.js';
import { MAX_FINDINGS_PER_SPAN, summaryAttributes } from '../model/finding-attributes.js';
import type { SpanView } from '../model/span-view.js';
import type { Amendment } from '../otlp/amendment.js';
import { rolesOf, type SpanRoles } from '../otlp/span-roles.js';
import { type BatchSpan, type DecodedSpan, isWorthReading, MalformedError } from '../otlp/spans.js';
import { attachedFindings, stampedOperationId, unendedSpans } from '../projection/earlier-audit.js';
import { attemptAttributes } from '../projection/evidence-stamp.js';
import { enclosingJob, type Job } from '../projection/job-spans.js';
import type { StreamAudit } from './stream-audit.js';
import type { Verdict } from './stream-memory.js';

/** More than this are settled at the window's end instead of the root's. */
const MAX_OPERATIONS_PER_TRACE = 256;
const MAX_UNPLACED_PER_TRACE = 64;

/** A span of this batch that had to be read. */
interface Member extends SpanRoles {
  span: DecodedSpan;
  attached: Finding[];
}

interface Arrival {
  attempt: Attempt;
  /** The span that brought it: its own, or the root that lists it as never ended. */
  bearer: SpanView;
}

/** Audits one batch, holding nothing back for a later one. */
export class BatchAudit {
  readonly #stream: StreamAudit;
  readonly #tenant: string;
  readonly #members = new Map<BatchSpan, Member>();
  /** The keys of their spans. */
  readonly #present = new Set<string>();
  readonly #verdicts = new Map<string, Verdict>();
  /** By trace. */
  readonly #jobs = new Map<string, Job[]>();

  constructor(stream: StreamAudit, tenant: string) {
    this.#stream = stream;
    this.#tenant = tenant;
  }

  run(entries: readonly BatchSpan[]): Map<BatchSpan, Amendment> {
    const now = performance.now();
    // What expires may be another tenant's, and must not surface in this batch.
    this.#stream.expire(now);

    for (const entry of entries) if (isWorthReading(entry)) this.#read(entry);
    const members = [...this.#members.values()];
    const arrivals = [
      ...members.flatMap((member) => this.#ownArrival(member)),
      ...members.flatMap((member) => this.#unendedArrivals(member)),
    ];
    arrivals.sort((a, b) => a.attempt.end - b.attempt.end || a.attempt.start - b.attempt.start);
    for (const { span, job } of members) if (job) this.#placeEarlierWrites(span, now);
    for (const arrival of arrivals) this.#observe(arrival, now);
    for (const { span, delivery } of members) {
      if (!delivery) continue;
      delivery.tenant = this.#tenant;
      this.#place(this.#stream.engine.observeDelivery(delivery, span.parentSpanId ?? ''), span, false);
    }

    for (const entry of entries) {
      const waiting = entry.mayBeLocalRoot
        ? this.#stream.memory.awaitingRoot.get(`${this.#tenant} ${entry.traceId()}`)
        : undefined;
      const root = waiting && this.#read(entry)?.span;
      if (root) this.#settleUnder(root, waiting);
    }
    return new Map(
      [...this.#members].flatMap(([entry, member]) =>
        this.#amendmentFor(member).map((amendment) => [entry, amendment] as const),
      ),
    );
  }

  #keyOf({ traceId, spanId }: { traceId: string; spanId: string }): string {
    return `${this.#tenant} ${traceId}${spanId}`;
  }

  /** A span that cannot be read is left as it is, for the collector to judge. */
  #read(entry: BatchSpan): Member | undefined {
    if (this.#members.has(entry)) return this.#members.get(entry);
    const { engine, memory, projector } = this.#stream;
    try {
      const span = entry.decode();
      const attached = entry.mentionsAudit ? attachedFindings(span) : [];
      const { attempt, delivery, job } = rolesOf(span, entry.kind, projector);
      this.#members.set(entry, { span, attached, attempt, delivery, job });
      const jobs = job && (this.#jobs.get(job.traceId) ?? []);
      if (jobs && jobs.length < MAX_OPERATIONS_PER_TRACE) this.#jobs.set(job.traceId, [...jobs, job]);
      this.#present.add(this.#keyOf(span));
      for (const finding of attached) this.#stream.note(this.#tenant, finding);
      const earlier = memory.verdictFor(this.#keyOf(span));
      if (earlier) this.#verdicts.set(this.#keyOf(span), earlier);
      if (attempt && span.parentSpanId && kindOf(attempt.request) === 'http') {
        memory.children.set(this.#keyOf({ traceId: span.traceId, spanId: span.parentSpanId }) + span.service, {
          start: span.start,
          end: span.end,
        });
      }
    } catch (error) {
      if (!(error instanceof MalformedError)) throw error;
      engine.blindSpots.count('audit-error', 'unreadable spans');
    }
    return this.#members.get(entry);
  }

  #ownArrival(member: Member): Arrival[] {
    const { span, attempt } = member;
    const child =
      attempt &&
      kindOf(attempt.request) === 'http' &&
      this.#stream.memory.children.get(this.#keyOf(span) + span.service);
    // An SDK's own span around its requests. The processor never stamps one.
    if (child && !(ATTRIBUTE.evidence in span.attributes) && encloses(span, child)) member.attempt = undefined;
    return member.attempt ? [this.#arrival(member.attempt, span, span)] : [];
  }

  #unendedArrivals({ span: root }: Member): Arrival[] {
    return unendedSpans(root).flatMap((span) => {
      const attempt = this.#stream.projector.project(span);
      // One that was still in flight will speak for itself if it ends.
      return attempt && attempt.response.failure !== 'unanswered' ? this.#arrival(attempt, span, root) : [];
    });
  }

  #arrival(attempt: Attempt, span: SpanView, bearer: SpanView): Arrival {
    attempt.tenant = this.#tenant;
    const jobs = attempt.precise || attempt.declaration ? undefined : this.#jobs.get(attempt.traceId);
    if (jobs) attempt.declaration = enclosingJob(jobs, span);
    const operationId = stampedOperationId(span.attributes);
    if (operationId) this.#stream.earlierIds.set(attempt, operationId);
    return { attempt, bearer };
  }

  #observe({ attempt, bearer }: Arrival, now: number): void {
    const { engine, memory, metrics } = this.#stream;
    const key = this.#keyOf(attempt);
    if (this.#verdicts.get(key)?.place ?? memory.verdictFor(key)?.place) return;

    const { operation, number, detections } = engine.observe(attempt, now);
    const verdict = this.#verdictOf(attempt);
    verdict.place = { operationId: operation.id, number };
    // Seeing a plain read twice changes nothing, so it need not be remembered.
    if (attempt.response.outcome !== 'succeeded' || operation.attemptCount > 1) memory.notableSpans.set(key, verdict);
    else if (changesState(attempt.request)) memory.plainWrites.set(key, verdict);
    metrics.add('retry_audit_attempts_total', { outcome: attempt.response.outcome });

    if (isWrite(attempt.request) && !attempt.precise && !attempt.declaration && !attempt.parentless) {
      const traceKey = `${this.#tenant} ${attempt.traceId}`;
      const unplaced = memory.unplacedWrites.get(traceKey) ?? [];
      if (unplaced.length < MAX_UNPLACED_PER_TRACE)
        unplaced.push({ attempt, parentSpanId: bearer.parentSpanId, operation });
      memory.unplacedWrites.set(traceKey, unplaced);
    }
    this.#awaitRoot(operation, attempt);
    this.#place(detections, bearer, false);
  }

  #awaitRoot(operation: TrackedOperation, { traceId }: Attempt): void {
    const { engine, memory } = this.#stream;
    if (!engine.isUnsettled(operation)) return;
    const waiting = memory.awaitingRoot.get(`${this.#tenant} ${traceId}`) ?? new Set();
    if (waiting.size < MAX_OPERATIONS_PER_TRACE)
      memory.awaitingRoot.set(`${this.#tenant} ${traceId}`, waiting.add(operation));
  }

  /** A job's span ends after its writes. Those that came in earlier batches are audited again, as part of it. */
  #placeEarlierWrites(jobSpan: SpanView, now: number): void {
    const { engine, memory } = this.#stream;
    const unplaced = memory.unplacedWrites.get(`${this.#tenant} ${jobSpan.traceId}`) ?? [];
    for (const write of unplaced.splice(0)) {
      const { attempt, parentSpanId } = write;
      const declaration = enclosingJob(this.#jobs.get(jobSpan.traceId) ?? [], { ...attempt, parentSpanId });
      if (!declaration) {
        unplaced.push(write);
        continue;
      }
      if (write.operation.attempts.every((each) => !each.declaration)) engine.forget(write.operation);
      const { operation, detections } = engine.observe({ ...attempt, declaration }, now);
      this.#awaitRoot(operation, attempt);
      this.#place(detections, jobSpan, false);
    }
  }

  /** A trace can have several local roots, and each settles only the writes that it spans. */
  #settleUnder(root: SpanView, waiting: Set<TrackedOperation>): void {
    for (const operation of waiting) {
      const { service, traceId, start, end } = operation.latest;
      const isUnder = start >= root.start - CLOCK_ERROR_MS && end <= root.end + GIVEN_UP_WITH_ROOT_MS;
      if (service !== root.service || traceId !== root.traceId || !isUnder) continue;
      waiting.delete(operation);
      if (this.#present.has(this.#keyOf(operation.latest)))
        this.#place(this.#stream.engine.settle(operation), root, true);
      else this.#stream.settleSoon(operation);
    }
  }

  /** An event if the offending span is in this batch, and a finding span if it has gone. */
  #place(detections: readonly Detection[], revealer: SpanView, onRevealer: boolean): void {
    for (const { timed } of this.#stream.takeNew(detections)) {
      const { finding } = timed;
      const isHere = this.#present.has(this.#keyOf(finding));
      const host = isHere && !onRevealer ? finding : revealer;
      const verdict = this.#verdictOf(host);
      if (isHere && verdict.events.length < MAX_FINDINGS_PER_SPAN) verdict.events.push(timed);
      else verdict.findingSpans.push(timed);
      this.#stream.memory.notableSpans.set(this.#keyOf(host), verdict);
    }
  }

  #verdictOf(span: { traceId: string; spanId: string }): Verdict {
    const verdict = this.#verdicts.get(this.#keyOf(span)) ?? { events: [], findingSpans: [] };
    this.#verdicts.set(this.#keyOf(span), verdict);
    return verdict;
  }

  #amendmentFor({ span, attached, attempt }: Member): Amendment[] {
    const verdict = this.#verdicts.get(this.#keyOf(span));
    if (!verdict) return [];
    const { place, findingSpans } = verdict;
    const events = verdict.events.filter(({ finding }) => !attached.some(({ id }) => id === finding.id));
    const needsStamp = attempt && place && !(ATTRIBUTE.evidence in span.attributes);
    if (!needsStamp && !events.length && !findingSpans.length) return [];
    const attributes = {
      ...(needsStamp && attemptAttributes(attempt, span.start, place.operationId, place.number)),
      ...(events.length > 0 && summaryAttributes([...attached, ...events.map(({ finding }) => finding)])),
    };
    return [{ attributes, events, findingSpans: [...findingSpans] }];
  }
}
