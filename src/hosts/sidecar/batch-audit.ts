import { auditOrderOf, isStamped, type Placement, stampOf } from '../../audit/auditor.js';
import { extend, type IndexKey, spanKey, traceKey } from '../../audit/index-key.js';
import type { Detection } from '../../audit/rule-set.js';
import { UNPLACED } from '../../audit/surroundings.js';
import type { Attempt, SpanPlace } from '../../model/attempt.js';
import { ATTRIBUTE } from '../../model/attribute-names.js';
import type { Fact } from '../../model/facts.js';
import { MAX_FINDINGS_PER_SPAN, summaryAttributes } from '../../model/finding-attributes.js';
import type { SpanView } from '../../model/span-view.js';
import type { Steps } from '../../model/steps.js';
import type { Amendment, TimedFinding } from '../../otlp/amendment.js';
import { type BatchSpan, MalformedError, SPANS_PER_STEP } from '../../otlp/spans.js';
import { type ExportedSpan, readExported, worthReading } from '../exported-spans.js';
import type { StreamAudit } from './stream-audit.js';

const NONE: readonly TimedFinding[] = [];
/** What is audited together is held decoded together. A Collector's usual batch of 8,192 spans fits. */
const MAX_PART_SPANS = 10_000;

export interface Arrival {
  tenant: string;
  spans: readonly BatchSpan[];
  /** On the clock of `performance.now`. */
  arrivedAt: number;
}

export type Amend = (span: BatchSpan, amendment: Amendment) => void;

/** A span of this batch that had to be read. */
interface Member extends ExportedSpan {
  entry: BatchSpan;
  key: IndexKey;
  placement: Placement | undefined;
}

function rootKey(span: SpanPlace): IndexKey {
  return extend(extend(traceKey(span), span.service), 'root');
}

function endOf(entry: BatchSpan): number {
  try {
    return entry.decode(true).end;
  } catch (error) {
    if (error instanceof MalformedError) return 0;
    throw error;
  }
}

/**
 * Attaches what can be known now, and never waits for a later batch. Nothing else may use the stream until it is done.
 * A very large batch is audited as if its sender had sent it in parts, in end order.
 */
export function* auditBatch(stream: StreamAudit, { tenant, spans, arrivedAt }: Arrival, amend: Amend): Steps<void> {
  const wanted = spans.filter(({ isMarked, mayBeLocalRoot }) => isMarked || mayBeLocalRoot);
  if (wanted.length <= MAX_PART_SPANS) return yield* new BatchAudit(stream, tenant, arrivedAt).run(wanted, amend);
  const timed: { entry: BatchSpan; end: number }[] = [];
  for (const entry of wanted) if (timed.push({ entry, end: endOf(entry) }) % SPANS_PER_STEP === 0) yield;
  timed.sort((a, b) => a.end - b.end);
  for (let at = 0; at < timed.length; at += MAX_PART_SPANS) {
    const part = timed.slice(at, at + MAX_PART_SPANS).map(({ entry }) => entry);
    yield* new BatchAudit(stream, tenant, arrivedAt).run(part, amend);
    stream.reportLate(stream.auditor.advance(arrivedAt));
  }
}

/** A job's span comes after its calls, and can show that calls under two parents are one action, or two. */
function mayChangeWithJob({ attempt, related, isInDoubt }: Detection): boolean {
  if (!UNPLACED.holds(attempt) || attempt.declaration) return false;
  return related.some(
    ({ parentSpanId, traceId, declaration }) =>
      parentSpanId !== attempt.parentSpanId && (isInDoubt || declaration || traceId !== attempt.traceId),
  );
}

class BatchAudit {
  readonly #stream: StreamAudit;
  readonly #tenant: string;
  readonly #now: number;
  readonly #members: Member[] = [];
  /** By span, and the local roots by trace and service too. Made only when there is a finding to place. */
  #byKey: Map<IndexKey, Member> | undefined;

  constructor(stream: StreamAudit, tenant: string, now: number) {
    this.#stream = stream;
    this.#now = now;
    this.#tenant = tenant;
  }

  *run(entries: readonly BatchSpan[], amend: Amend): Steps<void> {
    const { auditor, senders } = this.#stream;
    const bySender = new Map<string, SpanView[]>();
    const arrivals: { fact: Fact; member: Member }[] = [];
    let done = 0;
    for (const entry of worthReading(entries, this.#stream.projector)) {
      if (++done % SPANS_PER_STEP === 0) yield;
      const member = this.#read(entry);
      if (!member) continue;
      const sender = this.#tenant + entry.resource.sender();
      if (!bySender.get(sender)?.push(member.span)) bySender.set(sender, [member.span]);
      for (const fact of member.facts) {
        fact.tenant = this.#tenant;
        if ('sender' in fact) fact.sender = sender;
        arrivals.push({ fact, member });
      }
    }
    for (const [sender, spans] of bySender) senders.note(sender, spans, this.#now);

    for (const { fact, member } of arrivals.sort(
      (a, b) => auditOrderOf(a.fact) - auditOrderOf(b.fact) || a.fact.start - b.fact.start,
    )) {
      if (++done % SPANS_PER_STEP === 0) yield;
      this.#stream.projector.readWatch.markUnread(fact);
      const placement = auditor.add(fact, this.#now);
      if (placement && fact.spanId === member.span.spanId) member.placement = placement;
    }
    for (const detection of auditor.judgeAtOnce((each) => this.#isComplete(each))) {
      if (++done % SPANS_PER_STEP === 0) yield;
      this.#attach(detection);
    }

    for (const member of this.#members) {
      if (++done % SPANS_PER_STEP === 0) yield;
      const amendment = this.#amendmentFor(member);
      if (amendment) amend(member.entry, amendment);
    }
  }

  /** A span that cannot be read is left as it is, for the collector to judge. */
  #read(entry: BatchSpan): Member | undefined {
    try {
      const read = readExported(entry, this.#stream.projector);
      if (!read) return undefined;
      const { span, facts, attached } = read;
      const key = spanKey({ tenant: this.#tenant, traceId: span.traceId, spanId: span.spanId });
      const member = { span, facts, attached, entry, key, placement: undefined };
      this.#members.push(member);
      for (const finding of attached) this.#stream.note(this.#tenant, { finding, atMs: span.end });
      return member;
    } catch (error) {
      if (!(error instanceof MalformedError)) throw error;
      this.#stream.auditor.blindSpots.count('audit-error', 'unreadable spans');
      return undefined;
    }
  }

  #memberAt(key: IndexKey): Member | undefined {
    if (!this.#byKey) {
      this.#byKey = new Map();
      for (const member of this.#members) {
        this.#byKey.set(member.key, member);
        for (const fact of member.facts) if (fact.kind === 'root') this.#byKey.set(rootKey(fact), member);
      }
    }
    return this.#byKey.get(key);
  }

  /** Every finding rests on the absence of some span: a read between, an undo, or an earlier attempt. */
  #isComplete(detection: Detection): boolean {
    const { attempt, related, isSettled } = detection;
    const { senders } = this.#stream;
    const cited = [attempt, ...related];
    // A resend can end just after its root, and so arrive in the next batch.
    if (isSettled && !this.#memberAt(spanKey(attempt))) return false;
    if (mayChangeWithJob(detection) && !this.#memberAt(rootKey(attempt))) return false;
    if (cited.every(({ sender }) => sender === attempt.sender) && senders.keepsOrder(attempt.sender, this.#now))
      return true;
    const spansAStretch = isSettled ? this.#memberAt(rootKey(attempt)) !== undefined : related.length > 0;
    return (
      spansAStretch &&
      cited.every((each) => this.#memberAt(spanKey(each)) && senders.sendsWholeStretches(each.sender, this.#now))
    );
  }

  /** An event if the offending span is in this batch, and a finding span if it has gone. */
  #attach(detection: Detection): void {
    const { attempt, entry, isSettled } = detection;
    const timed = this.#stream.takeNew(detection);
    const offender = this.#memberAt(spanKey(attempt));
    const bearer =
      (isSettled && this.#memberAt(rootKey(attempt))) || offender || this.#memberAt(spanKey(entry.attempt));
    if (timed && !bearer) this.#stream.sink.late(this.#tenant, timed);
    if (!timed || !bearer) return;
    const carried = this.#stream.carried.get(bearer.key) ?? { events: [], findingSpans: [] };
    (offender && carried.events.length < MAX_FINDINGS_PER_SPAN ? carried.events : carried.findingSpans).push(timed);
    this.#stream.carried.set(bearer.key, carried);
  }

  #amendmentFor({ span, facts, attached, key, placement }: Member): Amendment | undefined {
    const carried = this.#stream.carried.get(key);
    const needsStamp =
      placement &&
      isStamped(placement, this.#stream.stamp, carried !== undefined) &&
      !(ATTRIBUTE.evidence in span.attributes);
    // The stamp leaves out what the auditor inferred from other spans, since a later audit may have more of them.
    const stamp = needsStamp ? stampOf(placement, span.start, facts[0] as Attempt) : undefined;
    if (!carried) return stamp && { attributes: stamp, events: NONE, findingSpans: NONE };
    const events = carried.events.filter(({ finding }) => !attached.some(({ id }) => id === finding.id));
    const summary = events.length ? summaryAttributes([...attached, ...events.map(({ finding }) => finding)]) : {};
    return { attributes: { ...stamp, ...summary }, events, findingSpans: carried.findingSpans };
  }
}
