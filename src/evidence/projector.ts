import { type Attempt, isWrite, type Outcome, type RequestFacts, type ResponseFacts } from '../model/attempt.js';
import { ATTRIBUTE } from '../model/attribute-names.js';
import { type Fact, placeOf, type Unaudited } from '../model/facts.js';
import type { RouteOptions } from '../model/options.js';
import type { SpanView } from '../model/span-view.js';
import {
  attemptFrom,
  decodeEvidence,
  MAX_STAMP_LENGTH,
  type StampedEvidence,
  stampedOperationId,
} from '../model/stamp.js';
import { ReadWatch } from './database/read-watch.js';
import { gapAround, gapOf } from './gaps.js';
import { Hasher } from './hasher.js';
import * as conventions from './http/conventions.js';
import type { DescribedRequest } from './http/request.js';
import { describeResponse, type ObservedResponse } from './http/response.js';
import { type CallReader, isOutgoing } from './protocol.js';
import { PROTOCOLS, readerOf } from './protocols.js';
import { RoutePolicies, type RoutePolicy } from './route-policy.js';
import type { CapturedCall } from './rpc/message.js';

/** What capture saw of a span's request. */
export interface CapturedEvidence {
  request: DescribedRequest;
  /** The unmasked path, for matching route options. */
  path: string;
  response: ObservedResponse;
  start: number;
  /** When the caller could know the outcome. */
  end: number;
}

/** What the processor knows of a call besides its span. */
export interface LiveEvidence extends Pick<Attempt, 'declaration' | 'invokedBy' | 'relatives' | 'provisional'> {
  captured: CapturedEvidence | undefined;
  call?: CapturedCall | undefined;
  /** Capture is on, so it should have seen the call. */
  isCapturing?: boolean;
  /** The call may still be running. */
  isOpen: boolean;
}

function applyToRequest({ request, protocol }: Attempt, policy: RoutePolicy): RequestFacts {
  let { effect, key } = request;
  if (policy.readOnly) effect = 'read';
  else if (policy.readOnly === false && effect !== 'metered' && protocol !== 'guard') effect = 'write';
  if (policy.deduplicated && isWrite({ ...request, effect })) effect = 'deduplicated';
  if (key && policy.keyProtects !== undefined) key = { ...key, protects: policy.keyProtects ? 'always' : 'never' };
  if (key && policy.keyLifetimeMs !== undefined) key = { ...key, lifetimeMs: policy.keyLifetimeMs };
  const effectGuessed = request.effectGuessed && policy.readOnly === undefined;
  const unchanged = effect === request.effect && key === request.key && effectGuessed === request.effectGuessed;
  return unchanged ? request : { ...request, effect, key, effectGuessed };
}

function applyToResponse(response: ResponseFacts, policy: RoutePolicy): ResponseFacts {
  const outcome: Outcome | undefined = response.status === undefined ? undefined : policy.outcomes?.[response.status];
  return outcome ? { ...response, outcome } : response;
}

/** An RPC that never had a connection made no request. */
function canBeCaptured({ protocol, response }: Attempt): boolean {
  return protocol === 'http' || (protocol === 'rpc' && response.outcome !== 'not_sent');
}

/** Turns spans into facts, under one secret and the user's route options. */
export class Projector {
  readonly hasher: Hasher;
  readonly policies: RoutePolicies;
  readonly readWatch = new ReadWatch();
  readonly #onUnreadableStamp: ((service: string) => void) | undefined;

  constructor(
    secret: string | undefined,
    routes: readonly RouteOptions[],
    onUnreadableStamp?: (service: string) => void,
  ) {
    this.#onUnreadableStamp = onUnreadableStamp;
    this.hasher = new Hasher(secret);
    this.policies = new RoutePolicies(routes);
  }

  /** A guarded call is both an attempt and a job. */
  factsOf(span: SpanView, kind: number): Fact[] {
    const facts: Fact[] = [];
    for (const protocol of PROTOCOLS) {
      const fact = protocol.factOf(span, kind, this);
      if (fact) facts.push(fact);
    }
    const [first] = facts;
    const unaudited = isOutgoing(kind) && this.unauditedIn(span, first?.kind === 'attempt' ? first : undefined);
    if (unaudited) facts.push(unaudited);
    return facts;
  }

  /** What the audit misses of a client or producer span. @param attempt What the span gave. */
  unauditedIn(span: SpanView, attempt: Attempt | undefined): Unaudited | undefined {
    const gap = attempt ? gapAround(attempt, span) : gapOf(span, this);
    return gap && { kind: 'unaudited', ...placeOf(span), gap };
  }

  /** The attempt that a span stands for, if it is a call of this protocol. */
  read(span: SpanView, reader: CallReader): Attempt | undefined {
    return reader.methodOf(span.attributes) && readerOf(span.attributes) === reader ? this.project(span) : undefined;
  }

  /**
   * Uses the best evidence there is: capture, then a stamp from an earlier audit, then the span's own attributes.
   * `undefined` when the span is not a call to audit.
   */
  project(span: SpanView, live?: LiveEvidence): Attempt | undefined {
    const reader = readerOf(span.attributes);
    const url = reader?.id === 'http' && !this.policies.isEmpty ? conventions.urlOf(span.attributes) : undefined;
    if (url && !live?.captured && this.policies.ignores(reader?.methodOf(span.attributes) ?? '', url)) return undefined;
    const evidence =
      reader && (live?.captured ? this.#fromCapture(span, live.captured) : this.#fromSpan(span, reader, live));
    if (!reader || !evidence) return undefined;

    const attempt = attemptFrom(reader.id, span, evidence);
    this.readWatch.note(attempt);
    if (live) {
      if (live.isCapturing && !live.captured && !live.call && canBeCaptured(attempt)) attempt.request.unpaired = true;
      attempt.declaration = live.declaration ?? attempt.declaration;
      attempt.invokedBy ??= live.invokedBy;
      attempt.relatives = live.relatives;
      attempt.provisional = live.provisional;
    } else {
      attempt.knownAs = stampedOperationId(span.attributes);
    }
    if (this.policies.isEmpty) return attempt;

    const path = live?.captured?.path ?? url?.path ?? attempt.request.route;
    const policy = this.policies.for({ ...attempt.request, path });
    attempt.request = applyToRequest(attempt, policy);
    attempt.response = applyToResponse(attempt.response, policy);
    return policy.ignore ? undefined : attempt;
  }

  #fromCapture(span: SpanView, { request, response, start, end }: CapturedEvidence): StampedEvidence {
    response.errorText = conventions.errorTextOf(span);
    return {
      start,
      end,
      precise: true,
      secretId: this.hasher.secretId,
      request: request.facts,
      response: describeResponse(response, request.outcomes),
    };
  }

  /** A span whose stamp is damaged is left out: its attributes alone would hide the key that the stamp showed. */
  #fromSpan(span: SpanView, reader: CallReader, live: LiveEvidence | undefined): StampedEvidence | undefined {
    const stamp = span.attributes[ATTRIBUTE.evidence];
    // Only an HTTP span shows its answer before it ends.
    const isOpen = live !== undefined && (reader.id === 'http' ? live.isOpen : live.provisional);
    if (stamp === undefined) return reader.describe(span, this, isOpen, live?.call);
    const isText = typeof stamp === 'string' && stamp.length <= MAX_STAMP_LENGTH;
    const evidence = isText ? decodeEvidence(stamp, span, reader.methodOf(span.attributes) as string) : undefined;
    if (!evidence) this.#onUnreadableStamp?.(span.service);
    return evidence;
  }
}
