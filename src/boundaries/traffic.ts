import type { Attempt, Dialect, ResponseFacts } from '../model/attempt.js';
import type { RefusalFault } from '../model/refusal.js';
import { DISCOVERY_PATHS } from './base-path.js';

const MAX_ENDPOINTS = 20;

export type Fault = RefusalFault | 'no-retry-after-header' | 'unusable-wait';

/** An endpoint that was called, with the quota that its responses stated. */
export interface ObservedEndpoint {
  method: string;
  route: string;
  limit?: number | undefined;
  windowSeconds?: number | undefined;
  /** A window is at least this long. */
  longestResetMs: number;
}

/** One response, from traffic or from the probe. */
export interface Sighting {
  method: string;
  route: string;
  response: ResponseFacts;
  /** A header that is not in it was not sent. */
  allHeadersSeen: boolean;
}

/** What one upstream's responses show of how it explains its limits. */
export class UpstreamEvidence {
  /** Responses with a status of 400 or more, and the 429s among them. */
  refusals = 0;
  limited = 0;
  /** Refusals whose bodies were seen whole. */
  judged = 0;
  /** The 429s among those, and the ones that offer a next step. */
  judgedLimits = 0;
  guidingLimits = 0;
  /** The statuses with which each fault was seen. */
  readonly faults = new Map<Fault, Set<number>>();
  /** Successes with the headers of level 4, and those that were seen to lack them. */
  proactive = 0;
  notProactive = 0;
  /** The probe found them missing at an endpoint that is documented as limited. */
  lacksHeadersWhereDocumented = false;
  dialect: Dialect | undefined;
  lowestRemaining: number | undefined;
  readonly endpoints = new Map<string, ObservedEndpoint>();

  addAttempt({ request: { method, route }, response, precise }: Attempt): void {
    // Looking for the discovery document says nothing of how the service treats its callers.
    if (response.status === 429 || !DISCOVERY_PATHS.some((path) => route.endsWith(path)))
      this.add({ method, route, response, allHeadersSeen: precise });
  }

  add(sighting: Sighting): void {
    const { status, limits } = sighting.response;
    if (status === undefined) return;
    if (status >= 400) this.#addRefusal(status, sighting);
    else if (status < 300 && limits?.proactive) this.proactive++;
    else if (status < 300 && sighting.allHeadersSeen) this.notProactive++;

    this.dialect = limits?.dialect ?? this.dialect;
    if (limits?.remaining !== undefined)
      this.lowestRemaining = Math.min(limits.remaining, this.lowestRemaining ?? limits.remaining);
    if (status < 300 || status === 429) this.#addEndpoint(sighting);
  }

  #addRefusal(status: number, { response: { refusal, limits }, allHeadersSeen }: Sighting): void {
    const faults: Fault[] = [...(refusal?.faults ?? [])];
    if (status === 429 && limits?.waitFault) faults.push('unusable-wait');
    else if (status === 429 && allHeadersSeen && !refusal?.isHtml && !limits?.retryAfter)
      faults.push('no-retry-after-header');
    for (const fault of faults) this.faults.set(fault, (this.faults.get(fault) ?? new Set()).add(status));

    this.refusals++;
    if (refusal?.faults) this.judged++;
    if (status !== 429) return;
    this.limited++;
    if (refusal?.faults) this.judgedLimits++;
    if (refusal?.guides) this.guidingLimits++;
  }

  #addEndpoint({ method, route, response: { limits } }: Sighting): void {
    const key = `${method} ${route}`;
    if (!this.endpoints.has(key) && this.endpoints.size >= MAX_ENDPOINTS) return;
    const known = this.endpoints.get(key);
    this.endpoints.set(key, {
      method,
      route,
      limit: limits?.limit ?? known?.limit,
      windowSeconds: limits?.windowSeconds ?? known?.windowSeconds,
      longestResetMs: Math.max(limits?.resetMs ?? 0, known?.longestResetMs ?? 0),
    });
  }
}
