import type { TimedFinding } from '../../otlp/amendment.js';
import { retryDelayOf } from '../../otlp/export.js';
import type { Answer } from '../../otlp/sender.js';
import { isAccepted, isRetryable } from '../../otlp/status-codes.js';

/** Holds a burst, for a collector that is taking findings. */
const MAX_QUEUED = 50_000;
/** For one that has taken none for a while. */
const MAX_STALLED = 10_000;
const STALLED_AFTER_MS = 5000;
const MAX_BATCH = 200;
const MAX_PARALLEL = 8;
const GIVE_UP_AFTER_MS = 300_000;
const DEFAULT_PAUSE_MS = 1000;

interface Backlog {
  findings: TimedFinding[];
  /** When a batch last left, or else when the first finding came. */
  progressAt: number;
  notBefore: number;
}

type Send = (tenant: string, findings: TimedFinding[]) => Promise<Answer> | undefined;

/** Findings that travel on their own. Each request holds one tenant's, and is retried while the answer invites it. */
export class FindingQueue {
  /** At shutdown no more findings can come than the window holds, so all of them are taken. */
  isUnbounded = false;
  #size = 0;
  #flushing: Promise<void> | undefined;
  readonly #backlogs = new Map<string, Backlog>();
  readonly #send: Send;
  readonly #onDropped: (findings: readonly TimedFinding[]) => void;

  /** @param send Returns nothing when the tenant can no longer be reached. */
  constructor(send: Send, onDropped: (findings: readonly TimedFinding[]) => void) {
    this.#send = send;
    this.#onDropped = onDropped;
  }

  get size(): number {
    return this.#size;
  }

  add(tenant: string, finding: TimedFinding): void {
    const backlog = this.#backlogs.get(tenant) ?? { findings: [], progressAt: performance.now(), notBefore: 0 };
    const limit = performance.now() - backlog.progressAt > STALLED_AFTER_MS ? MAX_STALLED : MAX_QUEUED;
    if (this.#size >= limit && !this.isUnbounded) {
      this.#onDropped([finding]);
      return;
    }
    this.#backlogs.set(tenant, backlog);
    backlog.findings.push(finding);
    this.#size++;
  }

  /** Tries once for each tenant that is not pausing. */
  flush(): Promise<void> {
    const waiting = this.#backlogs.entries();
    const work = async () => {
      for (const [tenant, backlog] of waiting) await this.#drain(tenant, backlog);
    };
    this.#flushing ??= Promise.all(Array.from({ length: MAX_PARALLEL }, work)).then(() => {
      this.#flushing = undefined;
    });
    return this.#flushing;
  }

  async #drain(tenant: string, backlog: Backlog): Promise<void> {
    while (backlog.findings.length && performance.now() >= backlog.notBefore) {
      const batch = backlog.findings.slice(0, MAX_BATCH);
      const answer = await this.#send(tenant, batch);
      const now = performance.now();
      if (answer && isRetryable(answer.httpStatus) && now - backlog.progressAt < GIVE_UP_AFTER_MS) {
        backlog.notBefore = now + Math.min(retryDelayOf(answer) ?? DEFAULT_PAUSE_MS, GIVE_UP_AFTER_MS);
        return;
      }
      if (answer && isAccepted(answer.httpStatus)) backlog.progressAt = now;
      else this.#onDropped(batch);
      this.#size -= backlog.findings.splice(0, batch.length).length;
    }
    if (!backlog.findings.length) this.#backlogs.delete(tenant);
  }
}
