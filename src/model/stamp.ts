// The `retry_audit.evidence` attribute, a stored format: `version|field=value|…|.`
// Fields may be added within a version. Readers skip those that they do not know, and a missing one was not captured.
//
//   s           the id of the secret
//   u r q n     upstream, path with hashed segments, query hash, operation name
//   e           what repeating it does, one of EFFECTS
//   p z         payload hash (0 for no body) and size
//   pc pe       hash of a write's query and body without the envelope; the envelope's fields as name:hash
//   ph tr       hash of a write's other headers; hash of a tool's result, or place:id of what a keyed write created
//   k kl        key hash (- for none), with kind and protection unless those are chosen,always; its lifetime in ms
//   c           caller hash, empty for no credentials
//   i a b       an SDK's invocation hash and resend count; the client library
//   d g         declared operation as hash,run,source,caveat; the span of the inbound request, or a tool call's parent
//   hc ai cv    an RPC's code; resends inside the span; what the evidence leaves open, one of CAVEATS
//   t0 t        ms from the span's start to the request's start, and to when its outcome was known
//   o h f y     outcome, status, kind of failure, any other reason that the status does not imply
//   w l lr lt lw ld wf   LIMIT_FIELDS, the headers' dialect, and how the wait was wrong
//   v           a refusal's body: REFUSAL_FAULTS, H for HTML, G if it offers a next step, ? if not seen whole
//   x           flags, as in encodeFlags

import {
  type Attempt,
  CAVEATS,
  DIALECTS,
  EFFECTS,
  failureIn,
  type IdempotencyKey,
  KEY_KINDS,
  KEY_PROTECTIONS,
  type Limits,
  OUTCOMES,
  type ProtocolId,
  REASONS,
  type Reason,
  type ResponseFacts,
  reasonOfStatus,
  routeOfResource,
  type SpanPlace,
  WAIT_FAULTS,
} from './attempt.js';
import { ATTRIBUTE } from './attribute-names.js';
import { DECLARATION_SOURCES, type Declaration, RUN_CAVEATS } from './declaration.js';
import type { Refusal, RefusalFault } from './refusal.js';
import type { Attributes, SpanView } from './span-view.js';

/** Which spans are stamped: all that are audited, or only those that failed, repeat a call or bear on a finding. */
export const STAMP_MODES = ['all', 'notable'] as const;
export type StampMode = (typeof STAMP_MODES)[number];

const VERSION = '2';
/** Version 1 has no core, envelope, headers or result. */
const READABLE_VERSIONS = ['1', VERSION];
/** An SDK's limit on attribute length can cut the stamp, and a cut hash must not pass for a different one. */
const END = '.';
export const MAX_STAMP_LENGTH = 8192;
const NO_KEY = '-';
/** No span is stamped as pending, but a packed attempt can be. */
const DECODED_OUTCOMES = [...OUTCOMES, 'pending'] as const;

const LIMIT_FIELDS = Object.entries({
  w: 'waitMs',
  l: 'limit',
  lr: 'remaining',
  lt: 'resetMs',
  lw: 'windowSeconds',
} as const);
const LIMIT_FLAGS = Object.entries({
  m: 'malformed',
  w: 'coarseWait',
  t: 'coarseReset',
  a: 'retryAfter',
  c: 'proactive',
} as const);
const REFUSAL_FAULTS: Record<RefusalFault, string> = {
  'not-json': 'j',
  'no-error': 'e',
  'no-detail': 'd',
  'no-why': 'w',
  'why-restates': 'r',
  'no-limit': 'l',
  'no-retry-after-seconds': 's',
  'no-wait-in-detail': 't',
  'html-without-wait': 'h',
  'unsafe-url': 'u',
  'why-names-mechanism': 'm',
  'expected-lists-rejections': 'x',
};

export type StampedEvidence = Pick<Attempt, 'start' | 'end' | 'precise' | 'secretId' | 'request' | 'response'> &
  Partial<Pick<Attempt, 'declaration' | 'invokedBy' | 'detached'>>;

/** The one place that builds an attempt, so that all have the same shape and the code that reads them stays fast. */
export function attemptFrom(
  protocol: ProtocolId,
  span: Omit<SpanPlace, 'start' | 'end' | 'tenant'>,
  evidence: StampedEvidence,
): Attempt {
  return {
    kind: 'attempt',
    protocol,
    traceId: span.traceId,
    spanId: span.spanId,
    parentSpanId: span.parentSpanId,
    service: span.service,
    tenant: undefined,
    sender: undefined,
    knownAs: undefined,
    provisional: false,
    start: evidence.start,
    end: Math.max(evidence.start, evidence.end),
    precise: evidence.precise,
    secretId: evidence.secretId,
    declaration: evidence.declaration,
    detached: evidence.detached ?? false,
    placedByInference: false,
    invokedBy: evidence.invokedBy,
    relatives: undefined,
    unreadAt: undefined,
    request: evidence.request,
    response: evidence.response,
  };
}

function encodeKey(key: IdempotencyKey | null): string {
  if (!key) return NO_KEY;
  return key.kind === 'chosen' && key.protects === 'always' ? key.hash : `${key.hash},${key.kind},${key.protects}`;
}

function encodeDeclaration({ id, run, source, caveat }: Declaration): string {
  return source ? `${id},${run},${source}${caveat ? `,${caveat}` : ''}` : `${id},${run}`;
}

function decodeDeclaration(text: string | undefined): Declaration | undefined {
  const [id, run, source, caveat] = text?.split(',') ?? [];
  if (!id || !run) return undefined;
  return { id, run, source: oneOf(DECLARATION_SOURCES, source), caveat: oneOf(RUN_CAVEATS, caveat) };
}

function encodeRefusal({ isHtml, faults, guides }: Refusal): string {
  return `${isHtml ? 'H' : ''}${guides ? 'G' : ''}${faults?.map((fault) => REFUSAL_FAULTS[fault]).join('') ?? '?'}`;
}

function decodeRefusal(text: string | undefined): Refusal | undefined {
  if (text === undefined) return undefined;
  const faults = (Object.keys(REFUSAL_FAULTS) as RefusalFault[]).filter((fault) =>
    text.includes(REFUSAL_FAULTS[fault]),
  );
  return { isHtml: text.includes('H'), faults: text.includes('?') ? undefined : faults, guides: text.includes('G') };
}

/** Written as two whole numbers, which is far quicker than printing a fraction. */
function toMicroseconds(ms: number): string {
  const microseconds = Math.round(Math.abs(ms) * 1000);
  const fraction = microseconds % 1000;
  const whole = `${ms < 0 && microseconds ? '-' : ''}${(microseconds - fraction) / 1000}`;
  return fraction ? `${whole}.${String(fraction).padStart(3, '0')}` : whole;
}

/** V8 keeps joined text as a tree of its pieces until something reads it. A stamp waits in the export queue. */
function flattened(text: string): string {
  /^/.test(text);
  return text;
}

function encodeLimits(limits: Limits): string {
  let text = '';
  for (const [field, name] of LIMIT_FIELDS) if (limits[name] !== undefined) text += `|${field}=${limits[name]}`;
  if (limits.dialect) text += `|ld=${limits.dialect}`;
  return limits.waitFault ? `${text}|wf=${limits.waitFault}` : text;
}

function encodeFlags({ request, response, detached }: Attempt): string {
  let flags = request.effectGuessed ? 'g' : '';
  if (request.takesNoKey) flags += 'n';
  if (request.unpaired) flags += 'u';
  if (detached) flags += 'l';
  if (response.replayed) flags += 'r';
  if (response.transient) flags += 'p';
  if (response.limits) for (const [flag, name] of LIMIT_FLAGS) if (response.limits[name]) flags += flag;
  if (response.declined) flags += 'd';
  if (response.outOfCredit) flags += 'o';
  if (response.headersSeen) flags += 'h';
  return flags && `|x=${flags}`;
}

/** A stamp without its times and its end. */
export function encodeFacts(attempt: Attempt): string {
  const { secretId, declaration, invokedBy, request, response } = attempt;
  let text = `${VERSION}|s=${secretId}|u=${request.upstream}|r=${request.resource}|e=${request.effect}|o=${response.outcome}`;
  if (request.query) text += `|q=${request.query}`;
  if (request.name !== undefined) text += `|n=${request.name}`;
  if (request.payload !== undefined) text += `|p=${request.payload}`;
  if (request.core !== undefined) text += `|pc=${request.core}`;
  if (request.envelope) text += `|pe=${request.envelope}`;
  if (request.headers !== undefined) text += `|ph=${request.headers}`;
  if (response.result !== undefined) text += `|tr=${response.result}`;
  if (request.size !== undefined) text += `|z=${request.size}`;
  if (request.key !== undefined) text += `|k=${encodeKey(request.key)}`;
  if (request.key?.lifetimeMs !== undefined) text += `|kl=${request.key.lifetimeMs}`;
  if (request.caller !== undefined) text += `|c=${request.caller}`;
  if (request.invocation !== undefined) text += `|i=${request.invocation}`;
  if (request.resendCount !== undefined) text += `|a=${request.resendCount}`;
  if (request.client !== undefined) text += `|b=${request.client}`;
  if (request.caveat !== undefined) text += `|cv=${request.caveat}`;
  if (request.resentInside !== undefined) text += `|ai=${request.resentInside}`;
  if (response.code !== undefined) text += `|hc=${response.code}`;
  if (declaration) text += `|d=${encodeDeclaration(declaration)}`;
  if (invokedBy !== undefined) text += `|g=${invokedBy}`;
  if (response.status !== undefined) text += `|h=${response.status}`;
  const { reason, status } = response;
  // Most reasons follow from the status. `f` holds only failures, since older readers know no other reason.
  if (reason && (status === undefined || reason !== reasonOfStatus(status)))
    text += failureIn(response) ? `|f=${reason}` : `|y=${reason}`;
  if (response.refusal) text += `|v=${encodeRefusal(response.refusal)}`;
  if (response.limits) text += encodeLimits(response.limits);
  return flattened(text + encodeFlags(attempt));
}

/** @param facts Those of this attempt, if they have been encoded already. */
export function encodeEvidence(attempt: Attempt, spanStart: number, facts = encodeFacts(attempt)): string {
  const start = attempt.precise ? `|t0=${toMicroseconds(attempt.start - spanStart)}` : '';
  return flattened(`${facts}${start}|t=${toMicroseconds(attempt.end - spanStart)}|${END}`);
}

/** What every audited span is given. */
export function attemptAttributes(
  attempt: Attempt,
  evidence: string,
  operationId: string,
  number: number,
): Record<string, string | number> {
  return {
    'retry_audit.operation.id': operationId,
    'retry_audit.attempt': number,
    'retry_audit.outcome': attempt.response.outcome,
    'retry_audit.evidence': evidence,
  } satisfies Partial<Record<(typeof ATTRIBUTE)[keyof typeof ATTRIBUTE], unknown>>;
}

export function stampedOperationId(attributes: Attributes): string | undefined {
  const id = attributes[ATTRIBUTE.operationId];
  return typeof id === 'string' && /^[\da-f]{32}$/.test(id) ? id : undefined;
}

export function oneOf<T extends string>(known: readonly T[], value: string | undefined): T | undefined {
  return value === undefined ? undefined : known[known.indexOf(value as T)];
}

function decodeNumber(text: string | undefined): number | undefined {
  const number = text ? Number(text) : Number.NaN;
  return Number.isFinite(number) ? number : undefined;
}

function decodeKey(text: string | undefined, lifetimeMs: number | undefined): IdempotencyKey | null | undefined {
  if (!text) return undefined;
  if (text === NO_KEY) return null;
  const [hash = '', kind, protects] = text.split(',');
  return {
    hash,
    kind: oneOf(KEY_KINDS, kind) ?? 'chosen',
    protects: oneOf(KEY_PROTECTIONS, protects) ?? 'always',
    lifetimeMs,
  };
}

function decodeLimits(fields: Map<string, string>, flags: string): Limits | undefined {
  const limits: Limits = {};
  for (const [field, name] of LIMIT_FIELDS) {
    const value = decodeNumber(fields.get(field));
    if (value !== undefined) limits[name] = value;
  }
  for (const [flag, name] of LIMIT_FLAGS) if (flags.includes(flag)) limits[name] = true;
  const [dialect, waitFault] = [oneOf(DIALECTS, fields.get('ld')), oneOf(WAIT_FAULTS, fields.get('wf'))];
  if (dialect) limits.dialect = dialect;
  if (waitFault) limits.waitFault = waitFault;
  return Object.keys(limits).length ? limits : undefined;
}

function impliedReason(outcome: ResponseFacts['outcome'], status: number | undefined): Reason | undefined {
  if (status !== undefined) return reasonOfStatus(status);
  return outcome === 'refused' ? 'rejected' : undefined;
}

/** `undefined` for a stamp that is cut, damaged or of an unknown version. */
export function decodeEvidence(
  stamp: string,
  span: Pick<SpanView, 'start' | 'end'>,
  method: string,
): StampedEvidence | undefined {
  const parts = stamp.split('|');
  if (!oneOf(READABLE_VERSIONS, parts.shift()) || parts.pop() !== END) return undefined;
  const fields = new Map<string, string>();
  for (const part of parts) {
    const equals = part.indexOf('=');
    fields.set(part.slice(0, equals), part.slice(equals + 1));
  }
  const [secretId, upstream, resource] = [fields.get('s'), fields.get('u'), fields.get('r')];
  const effect = oneOf(EFFECTS, fields.get('e'));
  const outcome = oneOf(DECODED_OUTCOMES, fields.get('o'));
  if (!secretId || !upstream || !resource || !effect || !outcome) return undefined;

  const flags = fields.get('x') ?? '';
  const status = decodeNumber(fields.get('h'));
  const [startOffset, endOffset] = [decodeNumber(fields.get('t0')), decodeNumber(fields.get('t'))];
  return {
    start: span.start + (startOffset ?? 0),
    end: endOffset === undefined ? span.end : span.start + endOffset,
    precise: startOffset !== undefined,
    secretId,
    declaration: decodeDeclaration(fields.get('d')),
    invokedBy: fields.get('g'),
    detached: flags.includes('l'),
    request: {
      method,
      upstream,
      route: routeOfResource(resource),
      resource,
      query: fields.get('q') ?? '',
      name: fields.get('n'),
      effect,
      effectGuessed: flags.includes('g'),
      payload: fields.get('p'),
      core: fields.get('pc'),
      envelope: fields.get('pe'),
      headers: fields.get('ph'),
      size: decodeNumber(fields.get('z')),
      key: decodeKey(fields.get('k'), decodeNumber(fields.get('kl'))),
      takesNoKey: flags.includes('n') || undefined,
      caller: fields.get('c'),
      invocation: fields.get('i'),
      resendCount: decodeNumber(fields.get('a')),
      client: fields.get('b'),
      caveat: oneOf(CAVEATS, fields.get('cv')),
      resentInside: decodeNumber(fields.get('ai')),
      unpaired: flags.includes('u') || undefined,
    },
    response: {
      outcome,
      status,
      code: fields.get('hc'),
      reason: oneOf(REASONS, fields.get('f') ?? fields.get('y')) ?? impliedReason(outcome, status),
      limits: decodeLimits(fields, flags),
      headersSeen: flags.includes('h'),
      replayed: flags.includes('r'),
      declined: flags.includes('d'),
      transient: flags.includes('p'),
      outOfCredit: flags.includes('o'),
      refusal: decodeRefusal(fields.get('v')),
      result: fields.get('tr'),
    },
  };
}
