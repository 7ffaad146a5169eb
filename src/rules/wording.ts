import type { Attempt, Failure } from '../model/attempt.js';

const FAILURE_PHRASES: Record<Failure, string> = {
  connect: 'could not connect',
  timeout: 'timed out',
  reset: 'lost its connection',
  abort: 'was aborted by the caller',
  cut: 'had its response cut off',
  unanswered: 'was still unanswered',
  error: 'failed without an answer',
};

export function duration(ms: number): string {
  const value = Math.max(0, ms);
  if (value < 999.5) return `${Math.round(value)} ms`;
  if (value < 120_000) return `${Number((value / 1000).toFixed(1))} s`;
  return value < 7_200_000 ? `${Math.round(value / 60_000)} min` : `${Math.round(value / 3_600_000)} h`;
}

export function times(count: number): string {
  return ['once', 'twice'][count - 1] ?? `${count} times`;
}

export function list(items: readonly string[]): string {
  return items.length < 2 ? (items[0] ?? '') : `${items.slice(0, -1).join(', ')} and ${items.at(-1)}`;
}

/** `POST /graphql (mutation Pay)` */
export function endpoint({ request: { method, route, name } }: Attempt): string {
  return `${method} ${route}${name ? ` (${name})` : ''}`;
}

/** `POST /orders to broker.example:443` */
export function subject(attempt: Attempt): string {
  return `${endpoint(attempt)} to ${attempt.request.upstream}`;
}

/** How an attempt ended, as a predicate: `timed out after 500 ms`. */
export function fate({ start, end, response: { status, failure } }: Attempt): string {
  // The time of an answer is not known when its span never ended and was not captured.
  const after = end > start ? ` after ${duration(end - start)}` : '';
  if (status === undefined) return `${FAILURE_PHRASES[failure ?? 'unanswered']}${after}`;
  if (failure === 'cut') return `got ${status} but ${FAILURE_PHRASES.cut}${after}`;
  return failure ? `got ${status} from a proxy that had passed it on` : `got ${status}${after}`;
}

/** The pause between two attempts: `120 ms later`. */
export function later(earlier: Attempt, next: Attempt): string {
  const gap = next.start - earlier.end;
  return gap < 1 ? 'at once' : `${duration(gap)} later`;
}

export function costOfRepeating({ request }: Attempt): string {
  return request.effect === 'metered'
    ? 'Repeating a model call creates nothing, but each one is billed.'
    : 'Whatever this request creates or charges can now exist twice.';
}
