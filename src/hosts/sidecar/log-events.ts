import { Recent } from '../../audit/recent.js';
import { counted } from '../../model/wording.js';
import type { TimedFinding } from '../../otlp/amendment.js';
import { retryDelayOf, type Transport } from '../../otlp/export.js';
import { encodeLogEvents } from '../../otlp/log-writer.js';
import type { Answer, Sender } from '../../otlp/sender.js';
import { isAccepted, isRetryable } from '../../otlp/status-codes.js';
import { FindingQueue } from './finding-queue.js';
import type { Metrics } from './metrics.js';
import type { Route } from './tenants.js';

const REMEMBERED_TENANTS = 2000;
const FIRST_PAUSE_MS = 1000;
const LONGEST_RETRY_PAUSE_MS = 30_000;
const LONGEST_PAUSE_MS = 600_000;
/** The collector has no logs pipeline, or none for these credentials. gRPC's UNIMPLEMENTED is 404 here. */
const TAKES_NO_LOGS = new Set([401, 403, 404, 405, 415, 501]);

interface Parts {
  senders: Record<Transport, Sender>;
  routeOf(tenant: string): Route | undefined;
  metrics: Metrics;
  warn(message: string): void;
}

/** A tenant whose last request failed. */
interface Trouble {
  failures: number;
  /** Its events are dropped until then. */
  mutedUntil: number;
}

/**
 * Sends findings to the collector as log events, apart from all spans. Many collectors take no logs, so a refusal
 * is no failure of the sidecar: it says so once, and leaves that collector alone for a while.
 */
export class LogEvents {
  readonly #parts: Parts;
  readonly #troubles = new Recent<Trouble | undefined>(REMEMBERED_TENANTS);
  readonly #warnedOf = new Set<number>();
  readonly #queue = new FindingQueue(
    (tenant, findings) => this.#send(tenant, findings),
    (findings) => this.#dropped(findings.length),
  );

  constructor(parts: Parts) {
    this.#parts = parts;
  }

  add(tenant: string, finding: TimedFinding): void {
    if (this.#isMuted(tenant)) this.#count('dropped', 1);
    else this.#queue.add(tenant, finding);
  }

  flush(): Promise<void> {
    return this.#queue.flush();
  }

  /** Sends all that the collector takes without a retry: its logs must not hold up a shutdown. */
  async finish(deadline: Promise<unknown>): Promise<void> {
    // The first may be a flush that began before the last findings came.
    await Promise.race([this.flush().then(() => this.flush()), deadline]);
    if (this.#queue.size) this.#parts.warn(`stopped with ${counted(this.#queue.size, 'log event')} unsent`);
  }

  #isMuted(tenant: string): boolean {
    return performance.now() < (this.#troubles.get(tenant)?.mutedUntil ?? 0);
  }

  #send(tenant: string, findings: TimedFinding[]): Promise<Answer> | undefined {
    const route = this.#parts.routeOf(tenant);
    if (!route || this.#isMuted(tenant)) return undefined;
    const { transport, encoding, headers } = route;
    return this.#parts.senders[transport]
      .send({ signal: 'logs', encoding, headers, body: encodeLogEvents(findings, encoding), isGzipped: false })
      .then((answer) => {
        if (!isAccepted(answer.httpStatus)) return this.#backOff(tenant, answer);
        this.#troubles.set(tenant, undefined);
        this.#count('sent', findings.length);
        return answer;
      });
  }

  #backOff(tenant: string, answer: Answer): Answer {
    const { httpStatus } = answer;
    const failures = this.#troubles.get(tenant)?.failures ?? 0;
    const pauseMs = Math.min(FIRST_PAUSE_MS * 2 ** failures, LONGEST_PAUSE_MS);
    if (isRetryable(httpStatus)) {
      this.#troubles.set(tenant, { failures: failures + 1, mutedUntil: 0 });
      const retryAfterMs = Math.max(retryDelayOf(answer) ?? 0, Math.min(pauseMs, LONGEST_RETRY_PAUSE_MS));
      return { ...answer, retryAfterMs };
    }
    const mutedUntil = performance.now() + (TAKES_NO_LOGS.has(httpStatus) ? LONGEST_PAUSE_MS : pauseMs);
    this.#troubles.set(tenant, { failures: failures + 1, mutedUntil });
    this.#warnOnce(
      httpStatus,
      `the collector refused log events (${httpStatus}), so findings leave in traces only. Give it a logs pipeline, or pass --no-logs`,
    );
    return answer;
  }

  #dropped(count: number): void {
    this.#count('dropped', count);
    if (!this.#warnedOf.size) this.#warnOnce(0, 'log events were dropped: the collector did not take them in time');
  }

  #warnOnce(httpStatus: number, message: string): void {
    if (!this.#warnedOf.has(httpStatus)) this.#parts.warn(message);
    this.#warnedOf.add(httpStatus);
  }

  #count(result: 'sent' | 'dropped', count: number): void {
    this.#parts.metrics.add('retry_audit_sidecar_log_events_total', { result }, count);
  }
}
