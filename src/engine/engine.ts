import { type Attempt, isWrite } from '../model/attempt.js';
import type { BlindSpotReason } from '../model/blind-spot.js';
import type { AuditOptions } from '../model/options.js';
import { BlindSpotLog } from './blind-spot-log.js';
import { DoubtfulWrites } from './doubtful-writes.js';
import { Linker, type LinkKeys, linkKeysOf } from './linker.js';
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
const DOUBTFUL_KEY_BYTES = 380;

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
  readonly #linker = new Linker();
  readonly #doubtful = new DoubtfulWrites();
  readonly #window = new Window();

  constructor(options: AuditOptions, onBlindSpot?: (reason: BlindSpotReason, count: number) => void) {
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
    const detections =
      operation.attemptCount > 1 || keyHolder || spentQuota
        ? this.#rules.run('each-attempt', { operation, attempt, keyHolder, spentQuota })
        : [];
    const { status = 0, limits } = attempt.response;
    if (status >= 400 || limits?.malformed) detections.push(...this.#judgeUpstream(operation, attempt, now));

    this.#keep(operation, operation.latest === attempt ? keys : linkKeysOf(operation.latest), now);
    return { operation, number, detections: expired.length ? [...expired, ...detections] : detections };
  }

  /** The operations that settling could report on. */
  unsettled(): TrackedOperation[] {
    return this.#doubtful.operations();
  }

  isUnsettled(operation: TrackedOperation): boolean {
    return this.#doubtful.keysOf(operation) !== undefined;
  }

  /** Judges an operation as if no more attempts will come. It stays in the window in case some do. */
  settle(operation: TrackedOperation): Detection[] {
    if (!this.isUnsettled(operation)) return [];
    return this.#rules.run('settled', { operation, attempt: operation.latest });
  }

  /** Settles and forgets what is older than the window. */
  expire(now: number): Detection[] {
    const cutoff = now - this.#limits.maxAgeMs;
    const detections: Detection[] = [];
    for (let old = this.#window.anyTouchedBefore(cutoff); old; old = this.#window.anyTouchedBefore(cutoff)) {
      detections.push(...this.settle(old));
      this.#forget(old);
    }
    this.#quotas.expire(cutoff);
    return detections;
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
    if (!this.#linker.remember(operation, keys)) {
      this.#forget(operation);
      return;
    }
    this.#doubtful.update(operation);
    const doubtfulKeys = this.#doubtful.keysOf(operation);
    let bytes = OPERATION_BYTES;
    for (const { request } of operation.attempts)
      bytes += ATTEMPT_BYTES + request.resource.length + request.route.length;
    for (const key of operation.indexKeys) bytes += KEY_BYTES + key.length;
    for (const key of doubtfulKeys ?? []) bytes += DOUBTFUL_KEY_BYTES + key.length;
    const settledTier = isWrite(operation.latest.request) ? TIER.write : TIER.notAWrite;
    this.#window.touch(operation, doubtfulKeys ? TIER.doubtfulWrite : settledTier, bytes, now);

    while (this.#window.bytes > this.#limits.maxBytes) {
      const evicted = this.#window.leastWorthKeeping() as TrackedOperation;
      this.blindSpots.countEviction(evicted.latest.service, now - evicted.touchedAt);
      this.#forget(evicted);
    }
  }

  #forget(operation: TrackedOperation): void {
    this.#linker.forget(operation);
    this.#doubtful.remove(operation);
    this.#window.remove(operation);
  }

  #countMissingEvidence(attempt: Attempt, keys: LinkKeys): void {
    const { service, request, response } = attempt;
    if (isWrite(request) && response.outcome !== 'not_sent') {
      if (request.payload === undefined) this.blindSpots.count('payload-not-captured', service);
      if (isUnscoped(attempt)) this.blindSpots.count('no-parent-span', service);
      if (request.key === undefined) this.blindSpots.count('key-not-captured', service);
    }
    if ((response.status === 429 || response.status === 503) && !response.headersSeen) {
      this.blindSpots.count('limit-headers-not-captured', service);
    }
    if ((response.status ?? 0) >= 400 && !attempt.precise) this.blindSpots.count('refusal-body-not-captured', service);
    if (this.#linker.hasIncomparableNeighbour(attempt, keys)) this.blindSpots.count('incomparable-hashes', service);
  }
}
