import type { Outcome } from '../model/attempt.js';
import type { KeyLocation, RouteOptions } from '../model/options.js';
import type { ParsedUrl } from './http/url.js';

/** What the route options say about one request. Where several match, the first to set a field decides it. */
export interface RoutePolicy {
  ignore?: boolean;
  readOnly?: boolean;
  deduplicated?: boolean;
  key?: KeyLocation;
  keyProtects?: boolean;
  keyLifetimeMs?: number;
  outcomes?: Readonly<Record<string, Outcome>>;
  /** Path segments that a pattern names as parameters. */
  maskedPositions: readonly number[];
}

export interface RouteSubject {
  method: string;
  upstream: string;
  path: string;
  name?: string | undefined;
}

interface CompiledRoute {
  matches(subject: RouteSubject): boolean;
  policy: RoutePolicy;
}

const NO_POLICY: RoutePolicy = { maskedPositions: [] };
const PARAMETER = /^(:\w+|\{\w+\})$/;

export function matchesHost(pattern: string, upstream: string): boolean {
  const subject = /:\d+$/.test(pattern) ? upstream : upstream.replace(/:\d+$/, '');
  return pattern.startsWith('*.') ? subject.endsWith(pattern.slice(1)) : subject === pattern;
}

/** Matches a list against a pattern in which one symbol stands for any run, without backtracking blow-up. */
function matchesGlob<T>(
  pattern: ArrayLike<T>,
  subject: ArrayLike<T>,
  anyRun: T,
  fits: (a: T, b: T) => boolean,
): boolean {
  let [at, subjectAt, starAt, resumeAt] = [0, 0, -1, 0];
  while (subjectAt < subject.length) {
    if (pattern[at] === anyRun) [starAt, resumeAt] = [at++, subjectAt];
    else if (at < pattern.length && fits(pattern[at] as T, subject[subjectAt] as T))
      [at, subjectAt] = [at + 1, subjectAt + 1];
    else if (starAt >= 0) [at, subjectAt] = [starAt + 1, ++resumeAt];
    else return false;
  }
  while (pattern[at] === anyRun) at++;
  return at === pattern.length;
}

function matchesText(pattern: string, text: string): boolean {
  return matchesGlob(pattern, text, '*', (a, b) => a === b);
}

function matchesSegment(pattern: string, segment: string): boolean {
  return PARAMETER.test(pattern) || matchesText(pattern, segment);
}

function compile({ host, method, path, operation, ...settings }: RouteOptions): CompiledRoute {
  const segments = path?.split('/').filter(Boolean);
  const hostPattern = host?.toLowerCase();
  const wantedMethod = method?.toUpperCase();
  const anchored = segments?.includes('**') ? segments.slice(0, segments.indexOf('**')) : (segments ?? []);
  const given = Object.fromEntries(Object.entries(settings).filter(([, value]) => value !== undefined));
  return {
    policy: { ...given, maskedPositions: anchored.flatMap((part, position) => (PARAMETER.test(part) ? position : [])) },
    matches: (subject) =>
      (!wantedMethod || wantedMethod === subject.method) &&
      (!hostPattern || matchesHost(hostPattern, subject.upstream)) &&
      (!operation || matchesText(operation, subject.name ?? '')) &&
      (!segments || matchesGlob(segments, subject.path.split('/').filter(Boolean), '**', matchesSegment)),
  };
}

export class RoutePolicies {
  /** Gets a route's position in the options when it first matches a call. */
  onFirstMatch: ((position: number) => void) | undefined;
  readonly #routes: CompiledRoute[];
  readonly #matched = new Set<CompiledRoute>();
  /** A request's URL cannot then show that it is ignored. */
  readonly #auditsByOperation: boolean;

  constructor(routes: readonly RouteOptions[]) {
    this.#auditsByOperation = routes.some(({ operation, ignore }) => operation && ignore === false);
    this.#routes = routes.map(compile);
  }

  get isEmpty(): boolean {
    return this.#routes.length === 0;
  }

  forUrl(method: string, { upstream, path }: ParsedUrl): RoutePolicy {
    return this.isEmpty ? NO_POLICY : this.for({ method, upstream, path });
  }

  /** Whether a request is ignored whatever its body says, so that nothing of it need be read. */
  ignores(method: string, url: ParsedUrl): boolean {
    return !this.#auditsByOperation && this.forUrl(method, url).ignore === true;
  }

  for(subject: RouteSubject): RoutePolicy {
    let policy = NO_POLICY;
    for (const route of this.#routes) {
      if (!route.matches(subject)) continue;
      if (!this.#matched.has(route)) this.onFirstMatch?.(this.#routes.indexOf(route));
      this.#matched.add(route);
      const maskedPositions = [...policy.maskedPositions, ...route.policy.maskedPositions];
      policy = { ...route.policy, ...policy, maskedPositions };
    }
    return policy;
  }
}
