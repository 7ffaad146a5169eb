// The requests of the plain run that are worth a fault.
import { failed, isWrite } from '../../model/attempt.js';
import { addressOf, mayShareCall, pathOf, type Sighting } from './plan.js';

/** A proxy's scope is the whole run, so only a write this close before a request is taken to share a loop with it. */
const NEAR_AT_A_PROXY = 2;
const NEAR_IN_A_SCOPE = 50;

/** One way to reach an endpoint. */
export interface Step {
  path: string;
  sighting: Sighting;
  /** The writes that came before it in a scope, and that a loop around both would run again. By path. */
  earlierWrites: Map<string, Sighting>;
  /** The entries of the inbound requests with a delivery id that lead to it. */
  deliveries: Set<string>;
  /** It is reached only after another request has failed, as the renewal of a token is. */
  isRecovery: boolean;
}

const hasFailed = ({ attempt, layer }: Sighting) => layer !== 'proxy' && failed(attempt);

/** Leaves out what follows a scripted failure at its own endpoint. A resend from another line is no site of its own. */
export function withoutResends(scope: readonly Sighting[]): Sighting[] {
  const last = new Map<string, Sighting>();
  return scope.filter((sighting) => {
    const previous = last.get(addressOf(sighting.attempt));
    last.set(addressOf(sighting.attempt), sighting);
    return !previous || !hasFailed(previous) || previous.attempt.request.name !== sighting.attempt.request.name;
  });
}

export function stepsIn(scopes: readonly Sighting[][]): Step[] {
  const steps = new Map<string, Step>();
  for (const scope of scopes) {
    for (const [at, sighting] of scope.entries()) {
      const path = pathOf(sighting);
      const near = sighting.layer === 'proxy' ? NEAR_AT_A_PROXY : NEAR_IN_A_SCOPE;
      const earlier = scope.slice(Math.max(0, at - near), at).filter((other) => mayShareCall(other, sighting));
      const writes = earlier.filter(({ attempt }) => isWrite(attempt.request));
      if (!writes.length && !isWrite(sighting.attempt.request)) continue;
      const step = steps.get(path) ?? {
        path,
        sighting,
        earlierWrites: new Map(),
        deliveries: new Set(),
        isRecovery: true,
      };
      step.isRecovery &&= earlier.some(hasFailed);
      if (sighting.isRedeliverable) step.deliveries.add(sighting.entry);
      // One line can send both reads and writes, as a GraphQL client's does.
      if (!isWrite(step.sighting.attempt.request)) step.sighting = sighting;
      for (const write of writes) step.earlierWrites.set(pathOf(write), write);
      steps.set(path, step);
    }
  }
  return [...steps.values()];
}
