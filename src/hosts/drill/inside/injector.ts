import { AsyncLocalStorage, AsyncResource } from 'node:async_hooks';
import type { Projector } from '../../../evidence/projector.js';
import type { Fault } from '../../../model/drill.js';
import { hostnameOf } from '../hosts.js';
import type { RequestHead } from '../observed-request.js';
import { addressOf, pathOf, type RoundPlan, type Sighting, type Target } from '../plan.js';
import { Call } from './call.js';
import { Fence } from './fence.js';
import { FrameReader, namesAtTop } from './frames.js';
import { codeOf } from './function-names.js';
import type { Globals } from './globals.js';
import { KeptReplies } from './kept-replies.js';
import type { Log } from './log.js';
import { type Link, Origins, type Scope } from './origins.js';
import { Pacer } from './pacer.js';
import { ServerTap } from './server-tap.js';

/** Resends are lost too, so that an inner loop gives up and shows what the loop around it does. */
const MAX_LOST_IN_A_ROW = 8;
/** Where nock makes a request of its own out of one that has been seen already. */
const COPIES = /intercepted_request_router|convertFetchRequestToClientRequest/;
const FRAMES_OF_A_CLIENT = 4;

/** The moment at which a request was made, which can be long before its head is complete. */
export interface Birth {
  link: Link;
  context: AsyncResource;
  isCopy: boolean;
  connections: number;
}

export interface Opening extends RequestHead {
  layer: Sighting['layer'];
  /** Whether it may use a connection that was made before it. `undefined` where it uses none itself. */
  isPooled: (() => boolean) | undefined;
  /** The host that it connects to, if that is not its URL's. */
  hostname?: string | undefined;
}

/** Decides which requests of a process are faulted. */
export class Injector {
  readonly #plan: RoundPlan;
  readonly #log: Log;
  readonly #globals: Globals;
  readonly #targets: Map<string, Target>;
  readonly #origins: Origins;
  readonly #pacer: Pacer;
  readonly #fence: Fence;
  /** How many faults each endpoint has had in a scope. */
  readonly #injected = new WeakMap<Scope, Map<string, number>>();
  /** By the id of a scope, which two deliveries share. */
  readonly #kept = new Map<string, KeptReplies>();
  readonly #enclosing = new AsyncLocalStorage<{ call: Call; name: string }>();
  readonly #names = new WeakMap<Call, string>();
  #projector: Projector | undefined;

  constructor(plan: RoundPlan, log: Log, globals: Globals) {
    this.#plan = plan;
    this.#log = log;
    this.#globals = globals;
    this.#targets = new Map(plan.targets.map((target) => [target.path, target]));
    this.#pacer = new Pacer(log);
    this.#fence = new Fence(plan, log);
    this.#origins = new Origins(new FrameReader(plan), (timer, link) => plan.fault && this.#pacer.watch(timer, link));
    new ServerTap(this.#origins, this.#pacer, plan.redelivered);
  }

  /** A failure of ours must not fail the project's test, nor pass unnoticed. */
  safely<Result>(work: () => Result): Result | undefined {
    try {
      return work();
    } catch (error) {
      this.#log({ kind: 'failure', message: error instanceof Error ? error.message : String(error) });
      return undefined;
    }
  }

  birth(): Birth {
    const link = this.#origins.here();
    return {
      link,
      context: new AsyncResource('retry-audit'),
      isCopy: COPIES.test(namesAtTop(link.unread?.stack ?? {}, FRAMES_OF_A_CLIENT)),
      connections: this.#fence.connections,
    };
  }

  /** `undefined` for a request that is of no interest. */
  open(opening: Opening, birth: Birth): Call | undefined {
    const { method, url, layer, isPooled, hostname = hostnameOf(url.upstream) } = opening;
    if (method === 'CONNECT' || (layer === 'http' && birth.isCopy)) return undefined;
    const name = `${method} ${url.path}`;
    const outer = this.#enclosing.getStore();
    if (outer?.name === name) outer.call.supersede();
    const origin = this.#origins.of(birth.link);
    const frames = codeOf(origin.frames, this.#plan.workingFolder);
    if (this.#plan.proxies.includes(url.upstream) || (!frames.length && method === 'GET')) return undefined;

    // Loaded late, since most processes of a test run send no request.
    const { ObservedRequest } = require('../observed-request.js') as typeof import('../observed-request.js');
    const { Projector } = require('../../../evidence/projector.js') as typeof import('../../../evidence/projector.js');
    this.#projector ??= new Projector(this.#plan.secret, this.#plan.routes);
    this.#projector.policies.onFirstMatch ??= (position) => this.#log({ kind: 'route', position });
    const { scope } = origin;
    const pace = this.#pacer.paceOf(scope);
    for (const earlier of pace.withheld.keys()) earlier.overtaken();
    const observed = new ObservedRequest(opening, this.#projector, scope.id, pace.now());
    const isRemote = () => isPooled && this.#fence.hasReached(hostname, isPooled() ? 0 : birth.connections);
    const call = new Call({
      observed,
      sighting: { kind: 'request', entry: scope.entry, frames, layer, isRedeliverable: scope.inbound?.hasDeliveryId() },
      delivery: scope.inbound?.delivery,
      kept: this.#plan.fault && layer !== 'http2' ? this.#keptIn(scope) : undefined,
      pace,
      log: this.#log,
      context: birth.context,
      remoteHost: () => (isRemote() ? `${hostname}${url.upstream.slice(url.upstream.lastIndexOf(':'))}` : undefined),
      takeFault: (when) => {
        const attempt = this.#plan.fault && frames.length ? observed.attempt() : undefined;
        return attempt && this.#takeFault({ attempt, frames, layer }, scope, when === 'before-sending');
      },
    });
    this.#names.set(call, name);
    return call;
  }

  /** Runs the layer below a call, where the same request may be seen again. */
  below<Result>(call: Call, work: () => Result): Result {
    return this.#enclosing.run({ call, name: this.#names.get(call) as string }, work);
  }

  #keptIn({ id, inbound }: Scope): KeptReplies {
    const kept = this.#kept.get(id) ?? new KeptReplies();
    this.#kept.set(id, kept);
    kept.isNeeded ||= inbound?.delivery === 'second';
    return kept;
  }

  #takeFault(
    request: Pick<Sighting, 'attempt' | 'frames' | 'layer'>,
    scope: Scope,
    isUnsent: boolean,
  ): Fault | undefined {
    const { fault } = this.#plan;
    const isRefusal = fault === '429';
    if (isUnsent !== isRefusal || fault === 'redelivery') return undefined;
    const target = this.#targets.get(pathOf(request));
    const counts = this.#injected.get(scope) ?? new Map<string, number>();
    const address = addressOf(request.attempt);
    const count = counts.get(address) ?? 0;
    // Below `fetch` there may be a layer that retries, which has to see the refusal.
    if (isRefusal && (count || (request.layer === 'fetch' && !target?.endsAtFetch))) return undefined;
    if (count ? count >= MAX_LOST_IN_A_ROW : !target) return undefined;
    this.#injected.set(scope, counts.set(address, count + 1));
    this.#keptIn(scope).isNeeded = true;
    this.#pacer.noteFault(scope, this.#origins, this.#globals.hasFakeTimers());
    return fault;
  }
}
