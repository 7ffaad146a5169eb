import { isWrite } from '../../model/attempt.js';
import type { Fault } from '../../model/drill.js';
import { type CommandResult, type Limits, runCommand } from './command.js';
import type { LogLine, Obstacle, RoundPlan, Sighting } from './plan.js';
import { FaultProxy, type ProxiedVariable } from './proxy.js';
import { RoundFolder } from './round-folder.js';

export interface RoundSetup {
  command: readonly string[];
  plan: Omit<RoundPlan, 'proxies'>;
  proxied: readonly ProxiedVariable[];
  /** The folder of the hook for Python programs, which a drill through a proxy has. */
  pythonHook: string | undefined;
  /** How long a proxy withholds a reply. */
  holdMs: number;
  limits: Limits;
  signal: AbortSignal;
}

/** One run of the command, and all that was seen of it. */
export interface Round extends CommandResult {
  fault: Fault | undefined;
  /** The project's requests by scope, each in start order. */
  scopes: Sighting[][];
  obstacles: Map<string, Obstacle | undefined>;
  /** Other machines that were not allowed, and that got a write or any connection. */
  writtenHosts: string[];
  reachedHosts: string[];
  /** The positions of the route options that matched a request. */
  matchedRoutes: Set<number>;
  writesByTests: number;
  nodeProcesses: number;
  /** Errors of the drill's own, each of which hid a request. */
  failures: string[];
}

function digest(lines: readonly LogLine[]): Omit<Round, keyof CommandResult | 'fault'> {
  const ofKind = <Kind extends LogLine['kind']>(kind: Kind) =>
    lines.filter((line): line is LogLine & { kind: Kind } => line.kind === kind);
  const latest = new Map(ofKind('request').map((sighting) => [sighting.attempt.spanId, sighting]));
  const sightings = [...latest.values()].filter(({ isSuperseded }) => !isSuperseded);
  const writes = sightings.filter(({ attempt }) => isWrite(attempt.request));
  const isTheProjects = ({ frames, layer }: Sighting) => frames.length > 0 || layer === 'proxy';
  const scopes = new Map<string, Sighting[]>();
  for (const sighting of sightings.filter(isTheProjects).sort((a, b) => a.attempt.start - b.attempt.start)) {
    const scope = scopes.get(sighting.attempt.traceId) ?? [];
    scopes.set(sighting.attempt.traceId, scope);
    scope.push(sighting);
  }
  return {
    scopes: [...scopes.values()],
    obstacles: new Map(ofKind('obstacle').map(({ scope, obstacle }) => [scope, obstacle])),
    writtenHosts: [...new Set(writes.flatMap(({ remoteHost }) => remoteHost ?? []))].sort(),
    reachedHosts: [...new Set(ofKind('connection').map(({ host }) => host))].sort(),
    matchedRoutes: new Set(ofKind('route').map(({ position }) => position)),
    writesByTests: writes.filter((write) => !isTheProjects(write)).length,
    nodeProcesses: ofKind('started').length,
    failures: ofKind('failure').map(({ message }) => message),
  };
}

export async function runRound({
  command,
  plan,
  proxied,
  pythonHook,
  holdMs,
  limits,
  signal,
}: RoundSetup): Promise<Round> {
  // A new port in each round also keeps `go test` from answering out of its cache.
  const proxy = new FaultProxy(plan, holdMs);
  try {
    const { variables, upstreams } = await proxy.listen(proxied, pythonHook);
    const folder = new RoundFolder({ ...plan, proxies: upstreams });
    const env = { ...process.env, npm_config_update_notifier: 'false', ...folder.variables, ...variables };
    const activity = () => folder.loggedBytes() + proxy.lines.length;
    const result = await runCommand({ command, env, limits, signal, activity });
    return { ...result, fault: plan.fault, ...digest([...folder.lines(), ...proxy.lines]) };
  } finally {
    proxy.close();
  }
}
