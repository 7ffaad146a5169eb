import { type Attempt, isWrite, kindOf } from '../model/attempt.js';
import type { BlindSpotReason } from '../model/blind-spot.js';
import { CLOCK_ERROR_MS } from '../model/comparison.js';
import type { AuditOptions } from '../model/options.js';
import { encodeFacts } from '../projection/evidence-stamp.js';
import { keyRelation } from '../rules/pairs.js';
import { BlindSpotLog } from './blind-spot-log.js';
import { Cascades } from './cascades.js';
import { Deliveries } from './deliveries.js';
import { DormantAttempts } from './dormant-attempts.js';
import { DoubtfulWrites } from './doubtful-writes.js';
import { type Key, spanKey, traceKey } from './key.js';
import { filingKeysOf, isUnplaced, type LinkKeys, linkKeysOf } from './link-keys.js';
import { Linker } from './linker.js';
import { countMissingEvidence } from './missing-evidence.js';
import { OperationIndex } from './operation-index.js';
import { Recent } from './recent.js';
import { type Detection, RuleSet } from './rule-set.js';
import { channelOf } from './scope.js';
import { SpentQuotas } from './spent-quotas.js';
import { TrackedOperation } from './tracked-operation.js';
import { UpstreamReports } from './upstream-reports.js';
import { TIER, Window } from './window.js';

// Heap sizes on 64-bit Node, checked against `npm run bench`.
const OPERATION_BYTES = 260;
const ATTEMPT_BYTES = 960;
const KEY_BYTES = 90;
const DOUBTFUL_PLACE_BYTES = 500;
/** Or else one upstream's outage would leave no room to remember any other's successes. */
const MAX_DOUBTFUL_SHARE = 7 / 8;
const REMEMBERED_PROTECTIONS = 2000;

export interface EngineSettings {
  onBlindSpot?: (reason: BlindSpotReason, count: number) => void;
  /** Writes can be found by span and by trace, as exported spans need: see `observeDelivery` and `takeUnplaced`. */
  findsSpans?: boolean;
}

export interface Observation {
  operation: TrackedOperation;
  /** The attempt's place in its operation, from 1. */
  number: number;
  detections: Detection[];
  /** The attempt's evidence without its times, if that had to be encoded. */
  facts: string | undefined;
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
  readonly #findsSpans: boolean;
  readonly #index = new OperationIndex((key) => this.#wake(key));
  readonly #doubtful = new DoubtfulWrites();
  readonly #linker = new Linker(this.#index, this.#doubtful);
  readonly #dormant = new DormantAttempts();
  readonly #window = new Window();
  /** In doubt or retried, and not judged since their last attempt. */
  readonly #unsettled = new Set<TrackedOperation>();
  readonly #cascades = new Cascades();
  readonly #deliveries = new Deliveries();
  /** By trace: when the guard was last called, or a key last repeated. */
  readonly #protectedAt = new Recent<number>(REMEMBERED_PROTECTIONS);
  #agedAt: number | undefined;
  #now = Number.NaN;
  /** The attempt that was last found to stand alone, with its keys. */
  #alone: { attempt: Attempt; keys: LinkKeys } | undefined;

  constructor(options: AuditOptions, { onBlindSpot, findsSpans = false }: EngineSettings = {}) {
    this.#findsSpans = findsSpans;
    this.#limits = options.window;
    this.upstreamReports = new UpstreamReports(options.window.maxAgeMs);
    this.#rules = new RuleSet(options.rules);
    this.blindSpots = new BlindSpotLog(this.#rules, onBlindSpot);
    this.#quotas = new SpentQuotas((signal) => this.blindSpots.countEviction(signal.service));
  }

  get held(): { operations: number; estimatedBytes: number } {
    return {
      operations: this.#window.size + this.#dormant.size,
      estimatedBytes: this.#window.bytes + this.#dormant.bytes,
    };
  }

  /** Whether an attempt simply succeeded and shares no key with any operation, so that no other can bear on it. */
  standsAlone(attempt: Attempt, known: TrackedOperation | undefined): boolean {
    if (attempt.response.outcome !== 'succeeded' || (known && known.attemptCount > 1)) return false;
    const keys = linkKeysOf(attempt);
    this.#alone = this.#linker.hasCandidates(keys, known) ? undefined : { attempt, keys };
    return this.#alone !== undefined;
  }

  /**
   * @param known The operation that an earlier view of this attempt, still in flight then, was given.
   * @param isFinal No later view of it will come.
   */
  observe(attempt: Attempt, now: number, known?: TrackedOperation, isFinal = true): Observation {
    const detections = now === this.#now ? [] : this.expire(now);
    const aloneWith = this.#alone?.attempt === attempt ? this.#alone.keys : undefined;
    this.#alone = undefined;
    const keys = aloneWith ?? linkKeysOf(attempt);
    const hasCandidates = !aloneWith && this.#linker.hasCandidates(keys, known);
    if (!known) this.#countBlindSpots(attempt, hasCandidates && this.#linker.hasIncomparableNeighbour(attempt, keys));
    const found = known ?? (hasCandidates ? this.#linker.find(attempt, keys) : undefined);
    const operation = found ?? new TrackedOperation(attempt);
    const number = found ? found.put(attempt) : 1;

    const { outcome, status = 0, limits } = attempt.response;
    if (attempt.request.effect === 'read' && outcome === 'succeeded') this.#doubtful.checkWith(attempt);
    const keyHolder = hasCandidates || known ? this.#linker.takeKeyConflict(attempt, operation, keys) : undefined;
    const spentQuota = this.#quotas.observe(attempt, now);
    const deliveries = this.#deliveries.repeated(attempt);
    const isProtected = this.#noteProtection(attempt, operation);
    if (operation.attemptCount > 1 || keyHolder || spentQuota || deliveries)
      detections.push(
        ...this.#rules.run('each-attempt', { operation, attempt, keyHolder, spentQuota, deliveries, isProtected }),
      );
    if (status >= 400 || limits?.malformed) detections.push(...this.#judgeUpstream(operation, attempt, now));

    const latestKeys = operation.latest === attempt ? keys : linkKeysOf(operation.latest);
    if (hasCandidates) this.#linker.markLateOverlaps(operation, latestKeys);
    const filingKeys = filingKeysOf(operation, latestKeys, this.#findsSpans);
    const maySleep =
      isFinal && !hasCandidates && filingKeys.length > 0 && operation.succeededAtOnce && !operation.hasReportedAnything;
    const facts = maySleep ? encodeFacts(attempt) : undefined;
    const isAsleep = facts !== undefined && this.#dormant.add(attempt, facts, filingKeys, now);
    if (!isAsleep && (filingKeys.length || operation.attemptCount > 1)) this.#keep(operation, filingKeys, now);
    else if (found) this.#forget(operation);
    this.#makeRoom(now);
    return { operation, number, detections, facts };
  }

  /** The operation of a write that has been observed, while it is in the window. */
  operationOf(span: Key): TrackedOperation | undefined {
    return this.#index.get(span).at(-1);
  }

  /** Forgets and returns the stock writes of a trace for which `isPlaced` holds, to be observed again in their job. */
  takeUnplaced(tenant: string, traceId: string, isPlaced: (write: Attempt) => boolean): Attempt[] {
    return [...this.#index.get(traceKey(tenant, traceId))].flatMap((operation) => {
      const writes = operation.attempts.filter(
        (write) => write.traceId === traceId && isUnplaced(write) && isPlaced(write),
      );
      if (writes.length === operation.attempts.length) this.#forget(operation);
      return writes;
    });
  }

  /** Takes a server span of a write. Two below one client span show a resend that the client never made. */
  observeDelivery(delivery: Attempt): Detection[] {
    const { parentSpanId = '' } = delivery;
    if (this.#deliveries.add(delivery, parentSpanId) < 2) return [];
    const operation = this.operationOf(spanKey(delivery.tenant, { traceId: delivery.traceId, spanId: parentSpanId }));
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
    this.#now = now;
    const cutoff = now - this.#limits.maxAgeMs;
    while (this.#dormant.oldestAddedAt() < cutoff) this.#dormant.dropOldest();
    const detections: Detection[] = [];
    for (let old = this.#window.anyTouchedBefore(cutoff); old; old = this.#window.anyTouchedBefore(cutoff)) {
      detections.push(...this.settle(old));
      this.#forget(old);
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

  #wake(key: Key): void {
    const woken = this.#dormant.wake(key);
    if (woken) for (const { attempt, keys } of woken) this.#keep(new TrackedOperation(attempt), keys, this.#now);
  }

  #keep(operation: TrackedOperation, filingKeys: readonly Key[], now: number): void {
    this.#linker.remember(operation, filingKeys);
    this.#doubtful.update(operation);
    const wasRetried = operation.attemptCount > 1;
    const doubtfulPlaces = this.#doubtful.placesOf(operation);
    if (doubtfulPlaces || wasRetried) this.#unsettled.add(operation);
    if (wasRetried) this.#cascades.add(operation);
    let bytes = OPERATION_BYTES + filingKeys.length * KEY_BYTES + doubtfulPlaces * DOUBTFUL_PLACE_BYTES;
    for (const { request } of operation.attempts)
      bytes += ATTEMPT_BYTES + request.resource.length + request.route.length;
    const settledTier = isWrite(operation.latest.request) ? TIER.write : TIER.notAWrite;
    this.#window.touch(operation, doubtfulPlaces ? TIER.doubtfulWrite : settledTier, bytes, now);
  }

  /** Dormant attempts rank with the writes that are not in doubt, and of those the oldest goes first. */
  #makeRoom(now: number): void {
    while (this.#window.bytes + this.#dormant.bytes > this.#limits.maxBytes) {
      const dormantSince = this.#dormant.oldestAddedAt();
      const excess = this.#window.doubtfulBeyond(MAX_DOUBTFUL_SHARE * this.#limits.maxBytes);
      const least = excess ?? this.#window.leastWorthKeeping();
      const isBelowDormant =
        least?.tier === TIER.notAWrite || (least?.tier === TIER.write && least.touchedAt < dormantSince);
      if (least && (excess || isBelowDormant || !this.#dormant.size)) {
        this.blindSpots.countEviction(least.latest.service, now - least.touchedAt);
        this.#forget(least);
      } else if (this.#dormant.size) {
        this.blindSpots.countEviction(this.#dormant.dropOldest(), now - dormantSince);
      }
    }
  }

  #forget(operation: TrackedOperation): void {
    this.#linker.forget(operation);
    this.#doubtful.remove(operation);
    this.#unsettled.delete(operation);
    this.#window.remove(operation);
  }

  #countBlindSpots(attempt: Attempt, hasIncomparableNeighbour: boolean): void {
    countMissingEvidence(attempt, this.#limits.maxAgeMs, this.blindSpots);
    if (hasIncomparableNeighbour || (isWrite(attempt.request) && this.#doubtful.hasIncomparable(attempt)))
      this.blindSpots.count('incomparable-hashes', attempt.service);
  }
}
