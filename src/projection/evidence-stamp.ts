// The `retry_audit.evidence` attribute. It is a stored format, described in docs/privacy.md:
// fields may be added within a version, and readers skip those that they do not know.
import {
  type Attempt,
  DECLARATION_SOURCES,
  DIALECTS,
  EFFECTS,
  FAILURES,
  type IdempotencyKey,
  KEY_KINDS,
  KEY_PROTECTIONS,
  type Limits,
  OUTCOMES,
  WAIT_FAULTS,
} from '../model/attempt.js';
import { ATTRIBUTE } from '../model/attribute-names.js';
import type { Refusal, RefusalFault } from '../model/refusal.js';
import type { SpanView } from '../model/span-view.js';
import { routeOfResource } from './route-template.js';

const VERSION = '1';
/** An SDK's limit on attribute length can cut the stamp, and a cut hash must not pass for a different one. */
const END = '.';
const MAX_LENGTH = 8192;
const NO_KEY = '-';

const LIMIT_FIELDS = { w: 'waitMs', l: 'limit', lr: 'remaining', lt: 'resetMs', lw: 'windowSeconds' } as const;
const LIMIT_FLAGS = { m: 'malformed', w: 'coarseWait', t: 'coarseReset', a: 'retryAfter', c: 'proactive' } as const;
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

export type StampedEvidence = Pick<
  Attempt,
  'start' | 'end' | 'precise' | 'secretId' | 'declaration' | 'invokedBy' | 'request' | 'response'
>;

function encodeKey(key: IdempotencyKey | null | undefined): string | undefined {
  if (!key) return key === null ? NO_KEY : undefined;
  return key.kind === 'chosen' && key.protects === 'always' ? key.hash : `${key.hash},${key.kind},${key.protects}`;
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

function toMicroseconds(ms: number): number {
  return Math.round(ms * 1000) / 1000;
}

export function encodeEvidence(attempt: Attempt, spanStart: number): string {
  const { start, end, precise, secretId, declaration, request, response } = attempt;
  let stamp = `${VERSION}|s=${secretId}|u=${request.upstream}|r=${request.resource}|e=${request.effect}|o=${response.outcome}`;
  const add = (field: string, value: string | number | undefined) => {
    if (value !== undefined) stamp += `|${field}=${value}`;
  };
  add('t0', precise ? toMicroseconds(start - spanStart) : undefined);
  add('t', toMicroseconds(end - spanStart));
  add('q', request.query || undefined);
  add('n', request.name);
  add('p', request.payload);
  add('z', request.size);
  add('k', encodeKey(request.key));
  add('kl', request.key?.lifetimeMs);
  add('c', request.caller);
  add('i', request.invocation);
  add('a', request.resendCount);
  add('b', request.client);
  add('d', declaration && `${declaration.id},${declaration.run}${declaration.source ? `,${declaration.source}` : ''}`);
  add('g', attempt.invokedBy);
  add('h', response.status);
  add('f', response.failure);
  add('v', response.refusal && encodeRefusal(response.refusal));

  let flags = `${request.effectGuessed ? 'g' : ''}${response.replayed ? 'r' : ''}${response.transient ? 'p' : ''}`;
  const { limits } = response;
  if (limits) {
    for (const [field, name] of Object.entries(LIMIT_FIELDS)) add(field, limits[name]);
    for (const [flag, name] of Object.entries(LIMIT_FLAGS)) if (limits[name]) flags += flag;
    add('ld', limits.dialect);
    add('wf', limits.waitFault);
  }
  if (response.declined) flags += 'd';
  if (response.outOfCredit) flags += 'o';
  if (response.headersSeen) flags += 'h';
  add('x', flags || undefined);
  return `${stamp}|${END}`;
}

/** What every audited client span is given. */
export function attemptAttributes(
  attempt: Attempt,
  spanStart: number,
  operationId: string,
  number: number,
): Record<string, string | number> {
  return {
    [ATTRIBUTE.operationId]: operationId,
    [ATTRIBUTE.attempt]: number,
    [ATTRIBUTE.outcome]: attempt.response.outcome,
    [ATTRIBUTE.evidence]: encodeEvidence(attempt, spanStart),
  };
}

export function oneOf<T extends string>(known: readonly T[], value: string | undefined): T | undefined {
  return known.find((candidate) => candidate === value);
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
  for (const [field, name] of Object.entries(LIMIT_FIELDS)) {
    const value = decodeNumber(fields.get(field));
    if (value !== undefined) limits[name] = value;
  }
  for (const [flag, name] of Object.entries(LIMIT_FLAGS)) if (flags.includes(flag)) limits[name] = true;
  const [dialect, waitFault] = [oneOf(DIALECTS, fields.get('ld')), oneOf(WAIT_FAULTS, fields.get('wf'))];
  if (dialect) limits.dialect = dialect;
  if (waitFault) limits.waitFault = waitFault;
  return Object.keys(limits).length ? limits : undefined;
}

/** `undefined` for a stamp that is cut, damaged or of another version. */
export function decodeEvidence(
  stamp: unknown,
  span: Pick<SpanView, 'start' | 'end'>,
  method: string,
): StampedEvidence | undefined {
  if (typeof stamp !== 'string' || stamp.length > MAX_LENGTH) return undefined;
  const parts = stamp.split('|');
  if (parts.shift() !== VERSION || parts.pop() !== END) return undefined;
  const fields = new Map(parts.map((part) => [part.slice(0, part.indexOf('=')), part.slice(part.indexOf('=') + 1)]));
  const [secretId, upstream, resource] = [fields.get('s'), fields.get('u'), fields.get('r')];
  const effect = oneOf(EFFECTS, fields.get('e'));
  const outcome = oneOf(OUTCOMES, fields.get('o'));
  if (!secretId || !upstream || !resource || !effect || !outcome) return undefined;

  const flags = fields.get('x') ?? '';
  const [declaredId, run, source] = fields.get('d')?.split(',') ?? [];
  const [startOffset, endOffset] = [decodeNumber(fields.get('t0')), decodeNumber(fields.get('t'))];
  return {
    start: span.start + (startOffset ?? 0),
    end: endOffset === undefined ? span.end : span.start + endOffset,
    precise: startOffset !== undefined,
    secretId,
    declaration: declaredId && run ? { id: declaredId, run, source: oneOf(DECLARATION_SOURCES, source) } : undefined,
    invokedBy: fields.get('g'),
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
      size: decodeNumber(fields.get('z')),
      key: decodeKey(fields.get('k'), decodeNumber(fields.get('kl'))),
      caller: fields.get('c'),
      invocation: fields.get('i'),
      resendCount: decodeNumber(fields.get('a')),
      client: fields.get('b'),
    },
    response: {
      outcome,
      status: decodeNumber(fields.get('h')),
      failure: oneOf(FAILURES, fields.get('f')),
      limits: decodeLimits(fields, flags),
      headersSeen: flags.includes('h'),
      replayed: flags.includes('r'),
      declined: flags.includes('d'),
      transient: flags.includes('p'),
      outOfCredit: flags.includes('o'),
      refusal: decodeRefusal(fields.get('v')),
    },
  };
}
