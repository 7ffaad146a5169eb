import { Auditor, DEFAULT_LATENESS_MS } from '../../audit/auditor.js';
import type { IndexKey } from '../../audit/index-key.js';
import type { AuditOptions } from '../../audit/options.js';
import { Recent } from '../../audit/recent.js';
import type { Detection } from '../../audit/rule-set.js';
import { isAboutUpstream } from '../../audit/rules/index.js';
import { Projector } from '../../evidence/projector.js';
import { removesDoubt, type Weight } from '../../model/finding.js';
import { copyOf } from '../../model/memo.js';
import type { StampMode } from '../../model/stamp.js';
import type { TimedFinding } from '../../otlp/amendment.js';
import { WarningLimiter } from '../warning-limiter.js';
import type { Metrics } from './metrics.js';
import { Senders } from './senders.js';

const REMEMBERED_FINDINGS = 20_000;
const MAX_LABEL_LENGTH = 200;

export interface StreamOptions {
  audit: AuditOptions;
  secret: string | undefined;
  /** How long a span may arrive after one that ended later. */
  latenessMs?: number;
  /** Default `all`. */
  stamp?: StampMode;
}

export interface FindingSink {
  /** Every finding that is made here and is not held back, once. */
  found(tenant: string, finding: TimedFinding): void;
  /** Those of them that no batch carries. */
  late(tenant: string, finding: TimedFinding): void;
}

/** The state that all batches are audited against. Every key holds the tenant. */
export class StreamAudit {
  readonly auditor: Auditor;
  readonly projector: Projector;
  readonly senders: Senders;
  readonly sink: FindingSink;
  readonly stamp: StampMode;
  /** By span: the findings that it carries, so that a resent copy gets them again. */
  readonly carried = new Recent<Record<'events' | 'findingSpans', TimedFinding[]>, IndexKey>(REMEMBERED_FINDINGS);
  /** By id, and by rule and operation: findings that are in the stream already. */
  readonly #reported = new Recent<Weight & { isOwn: boolean }>(REMEMBERED_FINDINGS);
  readonly #metrics: Metrics;
  readonly #limiter: WarningLimiter<TimedFinding & { tenant: string }>;

  constructor(options: StreamOptions, metrics: Metrics, sink: FindingSink) {
    const { audit, secret, latenessMs = DEFAULT_LATENESS_MS } = options;
    this.#metrics = metrics;
    this.sink = sink;
    this.stamp = options.stamp ?? 'all';
    this.#limiter = new WarningLimiter(audit.warningLimit, (released) => {
      sink.found(released.tenant, released);
      sink.late(released.tenant, released);
    });
    this.senders = new Senders(audit.window.maxAgeMs);
    this.auditor = new Auditor(audit, {
      latenessMs,
      onAttempt: ({ response }) => metrics.add('retry_audit_attempts_total', { outcome: response.outcome }),
      onBlindSpot: (reason, count) => {
        metrics.add('retry_audit_blind_spots_total', { reason }, count);
        if (reason === 'evicted') metrics.add('retry_audit_evictions_total', {}, count);
      },
    });
    this.projector = new Projector(secret, audit.routes, (service) =>
      this.auditor.blindSpots.count('unreadable-evidence', service),
    );
  }

  /** Takes note of a finding that an earlier audit attached. */
  note(tenant: string, timed: TimedFinding): void {
    if (this.#count(tenant, timed, false)) this.#limiter.notePassed(timed.finding, performance.now(), tenant);
  }

  /** Counts a finding, whoever made it. Returns false if it was known. */
  #count(tenant: string, { finding, atMs }: TimedFinding, isOwn: boolean): boolean {
    const { id, rule, operationId, severity, confidence } = finding;
    const [byId, byOperation] = [`${tenant} ${id}`, `${tenant} ${rule} ${operationId}`];
    const earlier = this.#reported.get(byOperation);
    // The auditor keeps its own findings apart, also where a late span has split an operation that had one id.
    const isCovered = earlier !== undefined && !(isOwn && earlier.isOwn) && !removesDoubt(finding, earlier);
    const isNew = !isCovered && !this.#reported.get(byId);
    const standing = earlier && !isNew ? earlier : { severity, confidence, isOwn };
    for (const name of [byId, byOperation]) this.#reported.set(name, standing);
    if (!isNew) return false;
    if (isAboutUpstream(rule)) this.auditor.rules.noteUpstreamFinding(finding, tenant, atMs);
    const service = copyOf(finding.service.slice(0, MAX_LABEL_LENGTH));
    this.#metrics.add('retry_audit_findings_total', { rule, severity, confidence, service });
    return true;
  }

  /** The finding, unless it is in the stream already or is held back. */
  takeNew({ finding, attempt: { tenant = '', end } }: Detection): TimedFinding | undefined {
    const timed = { finding, atMs: end, tenant };
    const admitted = this.#count(tenant, timed, true)
      ? this.#limiter.admit(timed, performance.now(), tenant)
      : undefined;
    if (admitted) this.sink.found(tenant, admitted);
    return admitted;
  }

  /** Sends the counts of held-back findings whose period is over, and at Infinity all of them. */
  releaseHeldBack(now: number): void {
    this.#limiter.advance(now);
  }

  /** Sends findings on their own. */
  reportLate(detections: readonly Detection[]): void {
    for (const detection of detections) {
      const timed = this.takeNew(detection);
      if (timed) this.sink.late(detection.attempt.tenant ?? '', timed);
    }
  }
}
