// What the drill tells the processes of one round, and what they tell it.
import type { Attempt } from '../../model/attempt.js';
import type { Fault } from '../../model/drill.js';
import type { Code } from '../../model/finding.js';
import type { RouteOptions } from '../../model/options.js';
import { hostnameOf } from './hosts.js';

export interface Target {
  /** See `pathOf`. */
  path: string;
  /** A mock replaces `fetch` itself, so no lower layer sees the request. */
  endsAtFetch: boolean;
}

export interface RoundPlan {
  /** Missing in the plain run. */
  fault: Fault | undefined;
  targets: Target[];
  /** The entries of the inbound requests to deliver twice. */
  redelivered: string[];
  secret: string;
  routes: RouteOptions[];
  allowedHosts: string[];
  /** The drill's own proxies, which see their requests themselves. */
  proxies: string[];
  workingFolder: string;
  /** Code below this folder is the project's own, apart from its packages. */
  projectRoot: string;
  /** Where each process writes its log. */
  folder: string;
}

/** One request of the project. Its trace id names its scope: one call from a test, or one inbound request. */
export interface Sighting {
  kind: 'request';
  attempt: Attempt;
  /** Of a write. They show which of its values change from run to run. */
  words: string[];
  /** Names the scope in a way that is the same in every round. */
  entry: string;
  /** The project's own frames, innermost first. A request that a test makes itself has none. */
  frames: Code[];
  layer: 'fetch' | 'undici' | 'http' | 'http2' | 'proxy';
  /** At a proxy: the test that was running and then its line, as far as the program has told them. */
  testCall?: string[] | undefined;
  /** For `redelivery`, it is on the writes of the first delivery, whose replies are genuine. */
  fault?: Fault | undefined;
  /** It was made for an inbound request that has a delivery id or a key. */
  isRedeliverable?: boolean | undefined;
  /** The other machine that it was sent to over a real connection. */
  remoteHost?: string | undefined;
  /** A lower layer has logged the same request. */
  isSuperseded?: boolean | undefined;
}

/** Why the absence of a resend in a scope proves nothing. */
export type Obstacle = 'fake-timers' | 'still-waiting';

/** A later line about one request or scope replaces an earlier one. */
export type LogLine =
  | Sighting
  | { kind: 'obstacle'; scope: string; obstacle: Obstacle | undefined }
  | { kind: 'connection'; host: string }
  | { kind: 'route'; position: number }
  | { kind: 'failure'; message: string }
  | { kind: 'started' };

/** A request's endpoint without its port, which a test's server picks anew in every round. */
export function addressOf({ request: { method, upstream, route } }: Attempt): string {
  return `${method} ${hostnameOf(upstream)}${route}`;
}

/** One way to reach an endpoint. Callers of one helper differ in how they retry, so each is drilled. */
export function pathOf({ attempt, frames }: Pick<Sighting, 'attempt' | 'frames'>): string {
  // A proxy sees no code, but has read the body before it must decide.
  const way = frames.length ? frames.map(({ file, line }) => `${file}:${line}`) : [attempt.request.name];
  return [addressOf(attempt), ...way].join(' ');
}

/** Whether one call from a test may have made both of these requests of a scope. */
export function mayShareCall({ testCall: a = [] }: Sighting, { testCall: b = [] }: Sighting): boolean {
  return a.slice(0, b.length).every((part, at) => part === b[at]);
}

/** The same for requests that ask for the same thing. */
export function identityOf(attempt: Attempt): string {
  const { resource, core, query, payload } = attempt.request;
  return `${addressOf(attempt)} ${resource} ${core ?? `${query} ${payload}`}`;
}
