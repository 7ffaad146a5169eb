import { type Attempt, isWrite, kindOf } from '../model/attempt.js';
import type { BlindSpotReason } from '../model/blind-spot.js';
import { CLOCK_ERROR_MS } from '../model/comparison.js';
import type { AuditOptions } from '../model/options.js';
import { keyRelation } from '../rules/pairs.js';
import { BlindSpotLog } from './blind-spot-log.js';
import { Cascades } from './cascades.js';
import { Deliveries } from './deliveries.js';
import { DoubtfulWrites } from './doubtful-writes.js';
import { Linker, type LinkKeys, linkKeysOf } from './linker.js';
import { Recent } from './recent.js';
import { type Detection, RuleSet } from './rule-set.js';
import { channelOf, isUnscoped } from './scope.js';
import { SpentQuotas } from './spent-quotas.js';
import { TrackedOperation } from './tracked-operation.js';
import { UpstreamReports } from './upstream-reports.js';
import { TIER, Window } from './window.js';

// Heap sizes on 64-bit Node, checked by `npm run bench:window`.
const OPERATION_BYTES = 260;
const ATTEMPT_BYTES = 960;
const KEY_BYTES = 210;
const DOUBTFUL_PLACE_BYTES = 500;
const REMEMBERED_PROTECTIONS = 2000;

export interface EngineSettings {
  onBlindSpot?: (reason: BlindSpotReason, count: number) => void;
  /** Server spans will be given to `observeDelivery`. */
  seesServers?: boolean;
}

export interface Observation {
  operation: TrackedOperation;
  /** The attempt's place in its operation, from 1. */
  number: number;
  detections: Detection[];
}

/**
 * Groups attempts into operations within a bounded window, and runs the rules.
 * Attempts should arrive in the order in which they ended. `now` is any steady clock, and drives only expiry.
 */
export class Engine {
  readonly blindSpots: BlindSpotLog;
  readonly upstreamReports: UpstreamReports;
  readonly #limits: AuditOptions['window'];
  readonly #rules: RuleSet;
  readonly #quotas: SpentQuotas;
  readonly #linker: Linker;
  readonly #doubtful = new DoubtfulWrites();
  readonly #window = new Window();
  /** In doubt or retried, and not judged since their last attempt. */
  readonly #unsettled = new Set<TrackedOperation>();
  readonly #cascades = new Cascades();
  readonly #deliveries = new Deliveries();
  /** By trace: when the guard was last called, or a key last repeated. */
  readonly #protectedAt = new Recent<number>(REMEMBERED_PROTECTIONS);
  #agedAt: number | undefined;

  constructor(options: AuditOptions, { onBlindSpot, seesServers = false }: EngineSettings = {}) {
    this.#linker = new Linker(this.#doubtful, seesServers);
    this.#limits = options.window;
    this.upstreamReports = new UpstreamReports(options.window.maxAgeMs);
    this.#rules = new RuleSet(options.rules);
    this.blindSpots = new BlindSpotLog(this.#rules, onBlindSpot);
    this.#quotas = new SpentQuotas((signal) => this.blindSpots.countEviction(signal.service));
  }

  get held(): { operations: number; estimatedBytes: number } {
    return { operations: this.#window.size, estimatedBytes: this.#window.bytes };
  }

  /** @param known The operation that an earlier view of this attempt, still in flight then, was given. */
  observe(attempt: Attempt, now: number, known?: TrackedOperation): Observation {
    const expired = this.expire(now);
    const keys = linkKeysOf(attempt);
    if (!known) this.#countMissingEvidence(attempt, keys);
    const operation = known ?? this.#linker.find(attempt, keys) ?? new TrackedOperation(attempt);
    const number = operation.put(attempt);

    if (attempt.request.effect === 'read' && attempt.response.outcome === 'succeeded')
      this.#doubtful.checkWith(attempt);
    const keyHolder = this.#linker.takeKeyConflict(attempt, operation, keys);
    const spentQuota = this.#quotas.observe(attempt, now);
    const deliveries = this.#deliveries.repeated(attempt);
    const isProtected = this.#noteProtection(attempt, operation);
    const detections =
      operation.attemptCount > 1 || keyHolder || spentQuota || deliveries
        ? this.#rules.run('each-attempt', { operation, attempt, keyHolder, spentQuota, deliveries, isProtected })
        : [];
    const { status = 0, limits } = attempt.response;
    if (status >= 400 || limits?.malformed) detections.push(...this.#judgeUpstream(operation, attempt, now));

    this.#keep(operation, operation.latest === attempt ? keys : linkKeysOf(operation.latest), now);
    return { operation, number, detections: expired.length ? [...expired, ...detections] : detections };
  }

  /** Takes a server span of a write. Two below one client span show a resend that the client never made. */
  observeDelivery(delivery: Attempt, parentSpanId: string): Detection[] {
    this.#deliveries.add(delivery, parentSpanId);
    const operation = this.#linker.findBySpan({ ...delivery, spanId: parentSpanId });
    const attempt = operation?.attempts.find(({ spanId }) => spanId === parentSpanId);
    const deliveries = attempt && this.#deliveries.repeated(attempt);
    return operation && attempt && deliveries
      ? this.#rules.run('each-attempt', { operation, attempt, deliveries })
      : [];
  }

  /** The operations that settling could report on. */
  unsettled(): TrackedOperation[] {
    return [...this.#unsettled];
  }

  isUnsettled(operation: TrackedOperation): boolean {
    return this.#unsettled.has(operation);
  }

  /** Judges an operation as if no more attempts will come. It stays in the window in case some do. */
  settle(operation: TrackedOperation): Detection[] {
    if (!this.#unsettled.delete(operation)) return [];
    const cascade = operation.hasReported('retry-storm') ? undefined : this.#cascades.take(operation);
    return this.#rules.run('settled', { operation, attempt: operation.latest, isSettled: true, cascade });
  }

  /** Settles and forgets what is older than the window. */
  expire(now: number): Detection[] {
    const cutoff = now - this.#limits.maxAgeMs;
    const detections: Detection[] = [];
    for (let old = this.#window.anyTouchedBefore(cutoff); old; old = this.#window.anyTouchedBefore(cutoff)) {
      detections.push(...this.settle(old));
      this.forget(old);
    }
    this.#quotas.expire(cutoff);
    this.#agedAt ??= now;
    if (this.#agedAt < cutoff) {
      this.#agedAt = now;
      for (const memory of [this.#cascades, this.#deliveries, this.#protectedAt]) memory.age();
    }
    return detections;
  }

  /** Returns whether this is a tool call whose effect was covered by the guard or by a repeated key. */
  #noteProtection(attempt: Attempt, { attemptCount, attempts }: TrackedOperation): boolean {
    const { tenant, traceId, request } = attempt;
    const kind = kindOf(request);
    if (kind === 'tool') return (this.#protectedAt.get(`${tenant} ${traceId}`) ?? 0) >= attempt.start - CLOCK_ERROR_MS;
    const repeatsKey = attemptCount > 1 && attempts.every((other) => keyRelation(other, attempt) === 'shared');
    if (kind === 'guard' || repeatsKey) this.#protectedAt.set(`${tenant} ${traceId}`, attempt.start);
    return false;
  }

  #judgeUpstream(operation: TrackedOperation, attempt: Attempt, now: number): Detection[] {
    const channel = channelOf(attempt);
    const detections = this.#rules.run('each-response', { operation, attempt }, (rule) =>
      this.upstreamReports.isDue(rule, channel, now),
    );
    for (const { finding } of detections) this.upstreamReports.note(finding.rule, channel, now);
    return detections;
  }

  #keep(operation: TrackedOperation, keys: LinkKeys, now: number): void {
    const wasRetried = operation.attemptCount > 1;
    if (!this.#linker.remember(operation, keys) && !wasRetried) {
      this.forget(operation);
      return;
    }
    this.#doubtful.update(operation);
    const doubtfulPlaces = this.#doubtful.placesOf(operation);
    if (doubtfulPlaces || wasRetried) this.#unsettled.add(operation);
    if (wasRetried) this.#cascades.add(operation);
    let bytes = OPERATION_BYTES + doubtfulPlaces * DOUBTFUL_PLACE_BYTES;
    for (const { request } of operation.attempts)
      bytes += ATTEMPT_BYTES + request.resource.length + request.route.length;
    for (const key of operation.indexKeys) bytes += KEY_BYTES + key.length;
    const settledTier = isWrite(operation.latest.request) ? TIER.write : TIER.notAWrite;
    this.#window.touch(operation, doubtfulPlaces ? TIER.doubtfulWrite : settledTier, bytes, now);

    while (this.#window.bytes > this.#limits.maxBytes) {
      const evicted = this.#window.leastWorthKeeping() as TrackedOperation;
      this.blindSpots.countEviction(evicted.latest.service, now - evicted.touchedAt);
      this.forget(evicted);
    }
  }

  forget(operation: TrackedOperation): void {
    this.#linker.forget(operation);
    this.#doubtful.remove(operation);
    this.#unsettled.delete(operation);
    this.#window.remove(operation);
  }

  #countMissingEvidence(attempt: Attempt, keys: LinkKeys): void {
    const { service, request, response } = attempt;
    if (kindOf(request) !== 'http') {
      if (isWrite(request) && request.payload === undefined)
        this.blindSpots.count('tool-arguments-not-captured', service);
      return;
    }
    if (isWrite(request) && response.outcome !== 'not_sent') {
      // A key that an SDK made for one call is never sent again later.
      if (request.key?.kind !== 'generated' && (request.key?.lifetimeMs ?? 0) >= this.#limits.maxAgeMs)
        this.blindSpots.count('key-outlives-window', service);
      if (request.payload === undefined) this.blindSpots.count('payload-not-captured', service);
      if (isUnscoped(attempt)) this.blindSpots.count('no-parent-span', service);
      if (request.key === undefined) this.blindSpots.count('key-not-captured', service);
    }
    if ((response.status === 429 || response.status === 503) && !response.headersSeen) {
      this.blindSpots.count('limit-headers-not-captured', service);
    }
    if ((response.status ?? 0) >= 400 && !attempt.precise) this.blindSpots.count('refusal-body-not-captured', service);
    if (
      this.#linker.hasIncomparableNeighbour(attempt, keys) ||
      (isWrite(request) && this.#doubtful.hasIncomparable(attempt))
    )
      this.blindSpots.count('incomparable-hashes', service);
  }
}
