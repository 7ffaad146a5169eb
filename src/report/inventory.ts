import { stablePlace } from '../audit/fingerprint.js';
import { CLIENTS } from '../evidence/providers/clients.js';
import { type Attempt, type Effect, isRemote, isWrite } from '../model/attempt.js';
import type { Place } from '../model/finding.js';
import type { WriteEndpoint } from './model.js';
import { UpstreamTally } from './upstreams.js';

const MAX_ROWS = 10_000;

interface WriteTally extends Place {
  operation: string | undefined;
  effect: Effect;
  calls: number;
  retries: number;
  unknownOutcomes: number;
  keys: Set<Exclude<WriteEndpoint['key'], 'sometimes'>>;
  /** Its requests come from an SDK that counts its attempts or is known to retry. */
  sdkRetries: boolean;
  /** Its service and upstream, with the port that a place leaves out on loopback. */
  connection: string;
  firstStart: number;
}

function keyStateOf({ request: { key } }: Attempt) {
  if (key) return key.protects === 'never' ? 'ineffective' : 'carries';
  return key === null ? 'lacks' : 'unknown';
}

/** A key that was not captured on some calls says nothing against what was seen on the others. */
function overallKey(keys: WriteTally['keys']): WriteEndpoint['key'] {
  const seen = [...keys].filter((state) => state !== 'unknown');
  return seen.length > 1 ? 'sometimes' : (seen[0] ?? 'unknown');
}

function comesFromRetryingSdk({ request: { resendCount, invocation, client } }: Attempt): boolean {
  return (
    resendCount !== undefined ||
    invocation !== undefined ||
    CLIENTS.some(({ id, retriesWrites }) => id === client && retriesWrites)
  );
}

/** Tallies every write endpoint and every upstream. */
export class Inventory {
  attempts = 0;
  from = Number.POSITIVE_INFINITY;
  to = Number.NEGATIVE_INFINITY;
  /** Some endpoint, upstream or service found no room. */
  overflowed = false;
  readonly services = new Set<string>();
  readonly upstreams = new Map<string, UpstreamTally>();
  readonly #writes = new Map<string, WriteTally>();
  /** The service and upstream of each retry. */
  readonly #retrying = new Set<string>();

  /** @param previous The attempt before this one in its operation. */
  add(attempt: Attempt, previous: Attempt | undefined): void {
    const { request, response } = attempt;
    const place = stablePlace({
      service: attempt.service,
      upstream: request.upstream,
      method: request.method,
      route: request.route,
    });
    const unknown = Number(response.outcome === 'unknown');
    this.attempts++;
    this.from = Math.min(this.from, attempt.start);
    this.to = Math.max(this.to, attempt.end);
    if (this.services.size < MAX_ROWS) this.services.add(place.service);
    if (!isRemote(attempt)) return;
    const connection = `${place.service} ${request.upstream}`;
    if (previous && this.#retrying.size < MAX_ROWS) this.#retrying.add(connection);

    if (attempt.protocol === 'http')
      this.#row(this.upstreams, request.upstream, () => new UpstreamTally())?.add(attempt, previous);

    if (!isWrite(request)) return;
    const write = this.#row(this.#writes, [...Object.values(place), request.name].join('\n'), () => ({
      ...place,
      operation: request.name,
      effect: request.effect,
      calls: 0,
      retries: 0,
      unknownOutcomes: 0,
      keys: new Set<never>(),
      sdkRetries: false,
      connection,
      firstStart: attempt.start,
    }));
    if (!write) return;
    write.calls++;
    write.firstStart = Math.min(write.firstStart, attempt.start);
    write.retries += Number(previous !== undefined);
    write.unknownOutcomes += unknown;
    write.keys.add(keyStateOf(attempt));
    write.sdkRetries ||= comesFromRetryingSdk(attempt);
  }

  /** Those at risk first, then by retries and calls. */
  writes(): WriteEndpoint[] {
    return [...this.#writes.values()]
      .sort((a, b) => a.firstStart - b.firstStart)
      .map((tally) => this.#judge(tally))
      .sort((a, b) => Number(b.atRisk) - Number(a.atRisk) || b.retries - a.retries || b.calls - a.calls);
  }

  #judge({ effect, keys, sdkRetries, connection, firstStart: _, ...counts }: WriteTally): WriteEndpoint {
    const key = overallKey(keys);
    const row = { ...counts, key, atRisk: false };
    if (effect === 'deduplicated') return { ...row, note: 'deduplicated by the upstream' };
    if (effect === 'single-use') return { ...row, note: 'a repeat may revoke the session' };
    if (effect === 'metered') return { ...row, note: 'a repeat only costs money' };
    if (key === 'carries' && keys.has('unknown')) return { ...row, note: 'not captured on some calls' };
    if (key === 'unknown' && counts.retries) return { ...row, note: 'sent again, with no key in sight' };
    if (key === 'carries' || key === 'unknown') return row;
    if (counts.retries) return { ...row, atRisk: true, note: 'it has been sent again' };
    if (sdkRetries) return { ...row, atRisk: true, note: 'its SDK retries' };
    const clientRetries = this.#retrying.has(connection);
    return clientRetries ? { ...row, atRisk: true, note: 'other calls to this upstream are retried' } : row;
  }

  #row<Row>(rows: Map<string, Row>, key: string, create: () => Row): Row | undefined {
    if (!rows.has(key) && rows.size < MAX_ROWS) rows.set(key, create());
    this.overflowed ||= !rows.has(key);
    return rows.get(key);
  }
}
