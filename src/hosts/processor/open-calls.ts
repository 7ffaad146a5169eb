import { TraceFlags, trace } from '@opentelemetry/api';
import type { OutgoingRequest, RequestObserver } from '../../capture/hub.js';
import { hasPropagator, type InjectedSpan, injectedSpan } from '../../capture/pairing.js';
import { isToSentry } from '../../capture/sentry.js';
import { methodOf, peerOf, statusOf, urlOf } from '../../evidence/http/conventions.js';
import { parseTarget, parseUrl } from '../../evidence/http/url.js';
import type { Projector } from '../../evidence/projector.js';
import { effectOfRpc } from '../../evidence/rpc/method.js';
import { isRpc, peerOfRpc, RPC_METHOD } from '../../evidence/rpc/protocol.js';
import { type Attempt, changesState } from '../../model/attempt.js';
import { type BlindSpotReason, CURES } from '../../model/blind-spot.js';
import type { Gap } from '../../model/gaps.js';
import { CapturedRequest } from './captured-request.js';
import { CapturedRpc } from './captured-rpc.js';
import type { ClientCall, LocalRoot } from './client-call.js';
import { HeaderlessPairing } from './headerless-pairing.js';
import type { ResendSites } from './resend-sites.js';
import { parentIdOf, toMilliseconds } from './sdk-span.js';

const MAX_OPEN_CALLS = 20_000;
/** A tenth goes at once, because taking single entries from the front of a Map gets slow. */
const EVICTED_AT_ONCE = MAX_OPEN_CALLS / 10;
/** How many open spans are looked at for a status, where capture does not announce one. */
const MAX_POLLED = 32;
/** Past this many, telling the auditor about all of them is cheaper than looking through them. */
const MAX_UNTOLD = 128;
const RENEWED_EVERY = 128;

const UNTRACED_CURES = { undici: CURES.untracedUndici, http: CURES.untracedHttp };

interface BlindSpots {
  count(reason: BlindSpotReason, cure?: string): void;
  countGap(gap: Gap): void;
}

/** The client spans that have started and not ended, and their pairing with captured requests. */
export class OpenCalls {
  #bySpanId = new Map<string, ClientCall>();
  /** Calls with news that the auditor has not had. */
  #progressed = new Set<ClientCall>();
  #added = 0;
  readonly #headerless = new HeaderlessPairing();
  readonly #projector: Projector;
  readonly #resendSites: ResendSites;
  readonly #blindSpots: BlindSpots;

  constructor(projector: Projector, resendSites: ResendSites, blindSpots: BlindSpots) {
    this.#projector = projector;
    this.#resendSites = resendSites;
    this.#blindSpots = blindSpots;
  }

  get(spanId: string | undefined): ClientCall | undefined {
    return spanId === undefined ? undefined : this.#bySpanId.get(spanId);
  }

  add(call: ClientCall): void {
    if (++this.#added % RENEWED_EVERY === 0 && this.#bySpanId.size < RENEWED_EVERY) this.#renew();
    this.#noteAsChild(call);
    this.#bySpanId.set(call.span.spanContext().spanId, call);
    call.root.waiting?.calls.add(call);
    if (this.#bySpanId.size <= MAX_OPEN_CALLS) return;
    for (const _ of this.takeOldest((_, taken) => taken < EVICTED_AT_ONCE)) this.#blindSpots.count('evicted');
  }

  remove(call: ClientCall): void {
    this.#bySpanId.delete(call.span.spanContext().spanId);
    this.#progressed.delete(call);
    call.root.waiting?.calls.delete(call);
  }

  /** Removes calls, oldest first, for as long as the test holds. */
  takeOldest(test: (call: ClientCall, taken: number) => boolean): ClientCall[] {
    const taken: ClientCall[] = [];
    for (const call of this.#bySpanId.values()) {
      if (!test(call, taken.length)) break;
      taken.push(call);
    }
    for (const call of taken) this.remove(call);
    return taken;
  }

  /** Open calls that have been sent or answered since the last time. Their spans may never end. */
  takeProgressed(): ClientCall[] {
    if (!this.#progressed.size) return [];
    const calls = [...this.#progressed];
    this.#progressed.clear();
    return calls;
  }

  get hasNews(): boolean {
    return this.#progressed.size > 0;
  }

  /** Whether an open request that the auditor has not heard of could bear on an attempt that stands alone so far. */
  hasNewsFor({ request, declaration }: Attempt): boolean {
    if (this.#progressed.size > MAX_UNTOLD) return true;
    for (const call of this.#progressed) {
      const other = call.captured?.isUneventful ? call.captured.facts : undefined;
      if (!other) return true;
      if (!changesState(request) || !changesState(other)) continue;
      const mayBeEqual =
        request.payload === undefined || other.payload === undefined || request.payload === other.payload;
      if (mayBeEqual && request.resource === other.resource) return true;
      if (
        (request.key && request.key.hash === other.key?.hash) ||
        (declaration && declaration.id === call.declaration?.id)
      )
        return true;
    }
    return false;
  }

  /** Finds answered calls among those that capture does not cover. */
  poll(root: LocalRoot, limit = MAX_POLLED): void {
    let looked = 0;
    for (const call of root.waiting?.calls ?? []) {
      if (looked++ >= limit) break;
      if (call.captured || call.entry || statusOf(call.span.attributes) === undefined) continue;
      call.answeredUnseen = true;
      this.#progressed.add(call);
    }
  }

  /** Makes news of every call below a root, since a resend that is still in flight leaves its write unsettled. */
  announceAll(root: LocalRoot): void {
    this.poll(root, Number.POSITIVE_INFINITY);
    for (const call of root.waiting?.calls ?? []) if (!call.entry) this.#progressed.add(call);
  }

  pair(request: OutgoingRequest): CapturedRequest | undefined {
    const injected = injectedSpan(request.headers);
    const named = this.get(injected?.spanId);
    const isNamed = named && methodOf(named.span.attributes) === request.method.toUpperCase();
    const call = isNamed ? named : this.#findUnnamed(request, named ? undefined : injected);
    if (!call) return undefined;
    if (call.captured || call.isShared) {
      // Two requests name one span, so it is some SDK's and neither has its own.
      call.share();
      this.#blindSpots.count('untraced');
      return undefined;
    }
    return this.#capture(call, request);
  }

  /** For a request whose trace header is missing, or names some other span. */
  #findUnnamed(
    { creation, client, target }: OutgoingRequest,
    injected: InjectedSpan | undefined,
  ): ClientCall | undefined {
    if (isToSentry(target)) return undefined;
    const active = creation?.activeSpan;
    const { traceFlags = TraceFlags.SAMPLED } = injected ?? active?.spanContext() ?? {};
    const isUnsampled = !(traceFlags & TraceFlags.SAMPLED);
    // Most requests of a sampled service have no span, and must not pay for a search.
    const isSought = creation && (!isUnsampled || active?.isRecording());
    const found = isSought ? this.#headerless.find(creation, this.#bySpanId) : 'no-span';
    if (typeof found === 'object') return found;
    // Otherwise each of the spans is counted as unpaired when it ends.
    if (found === 'no-span' && isUnsampled) this.#blindSpots.count('unsampled');
    else if (found === 'no-span') this.#blindSpots.count('untraced', client && UNTRACED_CURES[client]);
    return undefined;
  }

  /** The same as `pair` for node:http2, which carries RPCs, undici's requests, and requests that no instrumentation sees. */
  pairStream(request: OutgoingRequest): RequestObserver | undefined {
    const { method, target, headers } = request;
    const injected = injectedSpan(headers);
    const isGrpc = headers.get('content-type')?.startsWith('application/grpc') === true;
    // A gRPC client starts a queued call in another's context, while a plain request starts in its caller's.
    const named = injected ?? (isGrpc ? undefined : trace.getActiveSpan()?.spanContext());
    const call = this.get(named?.spanId);
    if (call && isRpc(call.span.attributes)) return this.#captureRpc(call, request);
    if (call?.captured) return undefined;
    const attributes = call?.span.attributes ?? {};
    const isItsSpan = injected !== undefined || urlOf(attributes)?.path === parseTarget('', target).path;
    if (call && isItsSpan && methodOf(attributes) === method) return this.#capture(call, request);

    if (isGrpc && effectOfRpc(target.slice(1)).effect === 'harmless') return undefined;
    if (named && !(named.traceFlags & TraceFlags.SAMPLED) && !call) this.#blindSpots.count('unsampled');
    else if (!isGrpc) this.#blindSpots.countGap('node:http2');
    else if (injected || hasPropagator()) this.#blindSpots.countGap('grpc-without-span');
    return undefined;
  }

  #captureRpc(call: ClientCall, { target, headers }: OutgoingRequest): RequestObserver | undefined {
    const { hasher, policies } = this.#projector;
    if (effectOfRpc(target.slice(1)).effect === 'harmless') return undefined;
    const url = parseTarget(peerOfRpc(call.span.attributes), target);
    if (policies.ignores(RPC_METHOD, url)) return undefined;
    call.rpc ??= new CapturedRpc({
      url,
      headers,
      policy: policies.forUrl(RPC_METHOD, url),
      hasher,
      start: call.preciseStart,
    });
    return call.rpc.nextTry();
  }

  #capture(call: ClientCall, { method, target, headers }: OutgoingRequest): CapturedRequest | undefined {
    const { attributes } = call.span;
    const url =
      (target.startsWith('/') ? undefined : parseUrl(target)) ??
      parseTarget(urlOf(attributes)?.upstream ?? peerOf(attributes), target);
    const { hasher, policies } = this.#projector;
    if (policies.ignores(method, url)) return undefined;
    call.captured = new CapturedRequest({
      method: method.toUpperCase(),
      url,
      headers,
      policy: policies.forUrl(method, url),
      hasher,
      start: call.preciseStart,
      onProgress: this.#announcerOf(call),
    });
    return call.captured;
  }

  #noteAsChild(call: ClientCall): void {
    const { span } = call;
    const outer = methodOf(span.attributes) === undefined ? undefined : this.get(parentIdOf(span));
    // A retry can start in the context of the request before it, which then has its answer already.
    if (!outer || outer.child || statusOf(outer.span.attributes) !== undefined) return;
    call.asChild = { start: toMilliseconds(span.startTime), end: Number.POSITIVE_INFINITY };
    outer.child = call.asChild;
  }

  /** The discarded tables of a long-lived Map keep what they held alive until a full collection. */
  #renew(): void {
    this.#bySpanId = new Map(this.#bySpanId);
    this.#progressed = new Set(this.#progressed);
  }

  // Made apart from `pair`, so that the closure does not hold the raw headers.
  #announcerOf(call: ClientCall): () => void {
    return () => {
      if (this.get(call.span.spanContext().spanId) === call) this.#progressed.add(call);
      // A resend can start before the span of the failure has ended.
      if (call.captured?.hasFailed) this.#resendSites.failed(call, call.captured.status);
    };
  }
}
