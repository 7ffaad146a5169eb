import type { Declaration } from './declaration.js';
import type { Refusal } from './refusal.js';

/** HMAC-SHA-256 cut to 128 bits, in base64url. Comparable only under one `secretId`. */
export type Hash = string;

/** The payload of a request that is known to have no body. */
export const EMPTY_PAYLOAD: Hash = '0';

/** The route of an HTTP request whose span does not show enough to compare it with another. */
export const OPAQUE_ROUTE = '/(unknown)';

/** Leads the hash of a body so large that only its start, its end and its length were hashed. */
export const PARTIAL_MARK = '~';

export function isPartial(payload: Hash | undefined): boolean {
  return payload?.startsWith(PARTIAL_MARK) === true;
}

/** Stands in a request's `envelope` for all that a business reference overrides. */
export const BY_REFERENCE = '*:';

/** Names in an `envelope` for values that are known by their form, since their fields' names can be the user's data. */
export const [CARD_TOKEN, TIME_IN_TEXT, TRACE_CONTEXT] = ['card-token', 'time-in-text', 'trace-context'];

export const OUTCOMES = ['succeeded', 'redirected', 'not_sent', 'refused', 'unknown'] as const;
export type Outcome = (typeof OUTCOMES)[number];

/**
 * What repeating a request does.
 * - `read`: nothing, and its answer can show whether an earlier write took effect
 * - `harmless`: nothing that matters (a token request, telemetry, a long poll)
 * - `idempotent`: it changes state, to the same end each time (PUT, DELETE)
 * - `deduplicated`: a write whose repeats the upstream drops by itself
 * - `metered`: a write that creates nothing but is billed (a model completion)
 * - `single-use`: it redeems a token that a repeat may find spent (an OAuth refresh)
 * - `write`: it takes effect again
 */
export const EFFECTS = ['read', 'harmless', 'idempotent', 'deduplicated', 'metered', 'single-use', 'write'] as const;
export type Effect = (typeof EFFECTS)[number];

/**
 * - `chosen`: an idempotency key that the application supplied
 * - `generated`: one that an SDK made for a single call
 * - `reference`: a business reference that also deduplicates, such as a client order id
 * - `uncertain`: a request id, which some upstreams take for a key and others only log
 */
export const KEY_KINDS = ['chosen', 'generated', 'reference', 'uncertain'] as const;
export type KeyKind = (typeof KEY_KINDS)[number];

/** When the upstream answers a repeated key without executing again. */
export const KEY_PROTECTIONS = ['always', 'unless-5xx', 'never'] as const;
export type KeyProtection = (typeof KEY_PROTECTIONS)[number];

export interface IdempotencyKey {
  hash: Hash;
  kind: KeyKind;
  protects: KeyProtection;
  /** How long the upstream is known to remember it. */
  lifetimeMs?: number | undefined;
}

/** Why an attempt has no complete answer. */
export const FAILURES = ['connect', 'timeout', 'reset', 'abort', 'cut', 'unanswered', 'error'] as const;
export type Failure = (typeof FAILURES)[number];

/**
 * Why an attempt ended as it did, in words that fit any protocol. A plain success or a redirect has no reason.
 * - `accepted`: the upstream took the request, and has not finished the work
 * - `unauthenticated`, `forbidden`: the credentials were not valid, or do not allow the request
 * - `throttled`, `unavailable`: the upstream turned the request away because of a limit, or of its own state
 * - `conflict`, `not-ready`, `not-found`: the resource is not in the state that the request needs
 * - `invalid`: the request itself is wrong, and will be wrong again
 * - `rejected`: the upstream considered the request and said no
 * - `server-error`: the upstream failed, perhaps after it had executed the request
 */
export const REASONS = [
  ...FAILURES,
  'accepted',
  'unauthenticated',
  'forbidden',
  'throttled',
  'unavailable',
  'conflict',
  'not-ready',
  'not-found',
  'invalid',
  'rejected',
  'server-error',
] as const;
export type Reason = (typeof REASONS)[number];

const STATUS_REASONS: ReadonlyMap<number, Reason> = new Map(
  Object.entries({
    accepted: [202],
    unauthenticated: [401],
    forbidden: [403],
    throttled: [429],
    unavailable: [408, 501, 503, 529],
    conflict: [409],
    'not-ready': [423, 425],
    'not-found': [404],
    invalid: [400, 405, 410, 422],
  }).flatMap(([reason, statuses]) => statuses.map((status) => [status, reason as Reason] as const)),
);

export function reasonOfStatus(status: number): Reason | undefined {
  const known = STATUS_REASONS.get(status);
  return known ?? (status >= 500 ? 'server-error' : status >= 400 ? 'rejected' : undefined);
}

/** The reason, if it says why there was no complete answer. */
export function failureIn({ reason }: ResponseFacts): Failure | undefined {
  return reason && FAILURES.find((failure) => failure === reason);
}

/**
 * What a call's evidence leaves open about a repeat.
 * - `token`: its message holds a random token, which may be a key
 * - `transaction`: it may have run in a transaction that has no spans
 * - `named-transaction`: the name of its producer suggests that it did
 * - `failure`: the same as `transaction`, and its span would not show that it had failed
 * - `own-id`: it gives its row an id, which may be the same each time
 * - `upsert`: it adds to its row if the row is there already
 * - `conditional`: it changes nothing the second time, so the program can tell a repeat by its result
 * - `resend-cause`: it was resent inside its span, and why is not known
 */
export const CAVEATS = [
  'token',
  'transaction',
  'named-transaction',
  'failure',
  'own-id',
  'upsert',
  'conditional',
  'resend-cause',
] as const;
export type Caveat = (typeof CAVEATS)[number];

/** The names of the statements that open and close a transaction. `ROLLBACK TO` undoes a part of one. */
export const TRANSACTION_STEPS = ['BEGIN', 'COMMIT', 'ROLLBACK', 'ROLLBACK TO'] as const;
export type TransactionStep = (typeof TRANSACTION_STEPS)[number];

/** The name of the statement that marks where a `ROLLBACK TO` with the same `query` goes back to. */
export const SAVEPOINT = 'SAVEPOINT';

/** For this long after a statement was lost, its service's reads are audited too. */
export const READS_WATCHED_MS = 120_000;

/** Throughout, `undefined` means "not captured". */
export interface RequestFacts {
  /** As findings show it: an HTTP method, or `RPC`, `AWS`, `PUBLISH`, `DB`, `MAIL`, `TOOL` or `GUARD`. */
  method: string;
  /** Host and port. */
  upstream: string;
  /** The path with ids masked: `/orders/{id}/cancel`. */
  route: string;
  /** The path with each masked segment replaced by its hash. */
  resource: string;
  /** The query without keys, credentials and signatures; empty when nothing is left. */
  query: Hash;
  /** GraphQL operation, JSON-RPC method, AWS action or a statement's verb. */
  name: string | undefined;
  effect: Effect;
  /** The endpoint serves reads and writes alike, and what would tell them apart was not seen. */
  effectGuessed: boolean;
  payload: Hash | undefined;
  /** A write's query and body without the fields that are fresh for each attempt. Missing when it has none. */
  core?: Hash | undefined;
  /** Those fields, as `name:hash,name:hash`. A name is empty if it is not a known one, and `*` is all but a reference. */
  envelope?: string | undefined;
  /** A write's headers that have no known role. Missing when it has none. */
  headers?: Hash | undefined;
  size: number | undefined;
  /** `null` when the request was seen to carry none. */
  key: IdempotencyKey | null | undefined;
  /** The provider is known to take no idempotency key at all. */
  takesNoKey?: true | undefined;
  /** The credentials; empty when there were none. */
  caller: Hash | undefined;
  /** An SDK's id for one call and all its retries. */
  invocation: Hash | undefined;
  /** An SDK's own count of resends, from 0. */
  resendCount: number | undefined;
  /** The id of a known client library, for advice. */
  client: string | undefined;
  caveat?: Caveat | undefined;
  /** How often the client sent it again inside this one span, after a try that may have executed. */
  resentInside?: number | undefined;
  /** Capture was on, and did not see it. */
  unpaired?: true | undefined;
}

export interface LimitHeaders {
  /** How long the upstream asked the client to wait. */
  waitMs?: number;
  /** The size of the quota with the smallest share left. */
  limit?: number;
  remaining?: number;
  /** Time until that quota resets. */
  resetMs?: number;
  windowSeconds?: number;
  /** A known header was present and unusable. */
  malformed?: true;
}

export const DIALECTS = ['ietf-draft-8', 'ietf-draft-7', 'ietf-draft-6', 'x-ratelimit', 'vendor'] as const;
export type Dialect = (typeof DIALECTS)[number];

/** How a wait header is wrong. Such a wait binds no client. */
export const WAIT_FAULTS = ['epoch', 'milliseconds', 'unreadable'] as const;
export type WaitFault = (typeof WAIT_FAULTS)[number];

export interface Limits extends LimitHeaders {
  /** How the quota was spelled. */
  dialect?: Dialect;
  /** `Retry-After` itself was sent, as opposed to a vendor's wait header. */
  retryAfter?: true;
  /** It has the headers that Graceful Boundaries level 4 asks for. */
  proactive?: true;
  waitFault?: WaitFault;
  /** Measured from the `Date` header, so up to a second too long. */
  coarseWait?: true;
  coarseReset?: true;
}

export interface ResponseFacts {
  /** `pending` while the request is in flight. */
  outcome: Outcome | 'pending';
  /** An HTTP status. */
  status: number | undefined;
  /** Another protocol's own word for the result: `DEADLINE_EXCEEDED`. */
  code?: string | undefined;
  reason: Reason | undefined;
  limits: Limits | undefined;
  /** Limit headers were captured, or seen to be absent. */
  headersSeen: boolean;
  /** The upstream said that it answered from an earlier execution. */
  replayed: boolean;
  /** The status was a success, and the body said that nothing was done. */
  declined: boolean;
  /** The upstream said that its refusal will pass, whatever the status suggests. */
  transient: boolean;
  /** The upstream said that the account's credit is gone, which no wait cures. */
  outOfCredit?: boolean;
  /** For a status of 400 or more, where capture saw the response. */
  refusal?: Refusal | undefined;
  /** What a tool returned, where its effect is a guess, or the resource that a keyed write created. */
  result?: Hash | undefined;
}

/** `tool` is an agent's call of a tool, and `guard` a call of the execution guard. */
export type ProtocolId = 'http' | 'rpc' | 'aws' | 'messaging' | 'database' | 'mail' | 'tool' | 'guard';

/** Times are span time, in epoch milliseconds. */
export interface Interval {
  start: number;
  end: number;
}

/** Where and when a fact happened. */
export interface SpanPlace extends Interval {
  traceId: string;
  spanId: string;
  parentSpanId: string | undefined;
  service: string;
  /** Set by the sidecar, which never compares one tenant's facts with another's. */
  tenant: string | undefined;
}

/** One physical request, or one call of a tool or of the guard. */
export interface Attempt extends SpanPlace {
  /** A delivery is the server's view of a request. */
  kind: 'attempt' | 'delivery';
  protocol: ProtocolId;
  /** When the caller could know the outcome. For a pending attempt, when it was last seen in flight. */
  end: number;
  /** Set by the sidecar: the process that exported its span. */
  sender: string | undefined;
  /** The id under which an earlier audit knew its operation, which is the one that people have seen. */
  knownAs: string | undefined;
  /** Its span has not ended, so a later view of it may replace this one. */
  provisional: boolean;
  /** The times are capture's own, so their order can be trusted to the microsecond. */
  precise: boolean;
  secretId: string;
  declaration: Declaration | undefined;
  /** It began long after its local root had ended, as a timer's requests do, so its trace says nothing about it. */
  detached: boolean;
  /** The auditor inferred `declaration` or `detached` from other spans, so a late span can change them. */
  placedByInference: boolean;
  /** The span of the inbound request that it was made for, or a tool call's parent. */
  invokedBy: string | undefined;
  /** Known only inside the process, where a span's context can be read. */
  relatives: Relatives | undefined;
  /** For an exported statement: when the last read began that was passed over and may be of its trace. */
  unreadAt?: number | undefined;
  request: RequestFacts;
  response: ResponseFacts;
}

/** A call within another's span. */
export interface InnerCall extends Interval {
  /**
   * - `command`: a statement whose effect is a guess, as when a queue keeps its messages in Redis
   * - `handover`: a message that was sent without an error, although the span around it may wait for a confirm
   */
  showsLess?: 'command' | 'handover' | undefined;
}

/** The spans above and below an attempt. */
export interface Relatives {
  /** Its local root, if it has one in this process. */
  root: (Pick<SpanPlace, 'spanId'> & Partial<Pick<SpanPlace, 'end'>>) | undefined;
  /** The first request that was sent in its context. */
  child: InnerCall | undefined;
}

/** Whether it goes to an upstream that answers it on its own, and so can be resent by a client, an SDK or a proxy. */
export function isRequest(attempt: Attempt): boolean {
  return isRemote(attempt) && !isStatement(attempt);
}

/** Whether it goes to a database, where its transaction decides what becomes of it. */
export function isStatement({ protocol }: Attempt): boolean {
  return protocol === 'database';
}

/** A request or a statement. */
export function isRemote({ protocol }: Attempt): boolean {
  return protocol !== 'tool' && protocol !== 'guard';
}

export function succeeded({ response }: Attempt): boolean {
  return response.outcome === 'succeeded';
}

export function mayHaveExecuted({ response: { outcome } }: Attempt): boolean {
  return outcome === 'succeeded' || outcome === 'unknown';
}

export function isWrite({ effect }: RequestFacts): boolean {
  return effect === 'write' || effect === 'metered' || effect === 'deduplicated' || effect === 'single-use';
}

export function hidesTransaction({ caveat }: RequestFacts): boolean {
  return caveat === 'transaction' || caveat === 'failure';
}

export function changesState(request: RequestFacts): boolean {
  return isWrite(request) || request.effect === 'idempotent';
}

export function failed({ response: { outcome } }: Attempt): boolean {
  return outcome === 'unknown' || outcome === 'refused' || outcome === 'not_sent';
}

export function routeOfResource(resource: string): string {
  return resource.replace(/\{[^}]*\}/g, '{id}');
}

/** From an operation's first attempt. The right half of a trace id is the random one. */
export function operationIdOf(traceId: string, spanId: string): string {
  return traceId.slice(16) + spanId;
}
