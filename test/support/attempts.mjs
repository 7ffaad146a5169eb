// Builds attempts by hand and runs them through the auditor.

import { z } from 'zod';
import { Auditor } from '../../src/audit/auditor.ts';
import { auditSchema } from '../../src/audit/options.ts';
import { isAboutUpstream, RULE_IDS } from '../../src/audit/rules/index.ts';
import { outcomeOfStatus } from '../../src/evidence/http/outcome.ts';
import { reasonOfStatus, routeOfResource } from '../../src/model/attempt.ts';

export const UPSTREAM_RULES_OFF = Object.fromEntries(RULE_IDS.filter(isAboutUpstream).map((rule) => [rule, 'off']));

export const ROOT_ID = 'f'.repeat(16);
const EPOCH = 1_790_000_000_000;
const EFFECTS = { GET: 'read', PUT: 'idempotent', DELETE: 'idempotent' };

function responseOf(result, { limits, replayed = false, transient = false }) {
  const shared = { limits, replayed, transient, headersSeen: true };
  if (typeof result === 'number')
    return { outcome: outcomeOfStatus(result), status: result, reason: reasonOfStatus(result), ...shared };
  if (result === 'pending') return { outcome: 'pending', ...shared };
  return { outcome: result === 'connect' ? 'not_sent' : 'unknown', reason: result, ...shared };
}

/** A fully captured `POST /orders` unless told otherwise. `result` is a status or a failure. */
export function attempt(start, end, result, details = {}) {
  const { trace = 'a', method = 'POST', path = '/orders', key = null, declaration, parentless = false } = details;
  const { secretId = 'secret', service = 'shop', limits, replayed, transient, ...request } = details;
  for (const name of ['trace', 'path', 'key', 'declaration', 'parentless']) delete request[name];
  return {
    kind: 'attempt',
    protocol: 'http',
    traceId: trace.padStart(32, '0'),
    spanId: undefined,
    service,
    parentSpanId: parentless ? undefined : ROOT_ID,
    detached: false,
    start: EPOCH + start,
    end: EPOCH + end,
    precise: !details.stock,
    secretId,
    declaration,
    request: {
      method,
      upstream: 'api.example:443',
      route: routeOfResource(path),
      resource: path,
      query: '',
      effect: EFFECTS[method] ?? 'write',
      effectGuessed: false,
      payload: method === 'GET' ? '0' : 'payload',
      key: typeof key === 'string' ? { hash: key, kind: 'chosen', protects: 'always' } : key,
      caller: '',
      ...request,
      ...(details.stock && { payload: method === 'GET' ? '0' : undefined, caller: undefined }),
      ...(details.stock && key === null && { key: undefined }),
    },
    response: responseOf(result, { limits, replayed, transient }),
  };
}

export function numbered(attempts) {
  return attempts.map((each, index) => ({ ...each, spanId: String(index + 1).padStart(16, '0') }));
}

export function newAuditor(options = {}, latenessMs = 0) {
  const parsed = auditSchema(z).parse({ ...options, rules: { ...UPSTREAM_RULES_OFF, ...options.rules } });
  return new Auditor(parsed, { latenessMs, onAttempt() {} });
}

function frozen(value) {
  if (value && typeof value === 'object') Object.values(Object.freeze(value)).forEach(frozen);
  return value;
}

/** Feeds frozen attempts in the order of their ends, and returns the findings that need no settling. */
export function feed(auditor, attempts) {
  const inOrder = frozen(numbered(attempts)).toSorted((a, b) => a.end - b.end || a.start - b.start);
  const detections = inOrder.flatMap((each) => {
    auditor.add(each, each.end);
    return auditor.advance(each.end);
  });
  return detections.map(({ finding }) => finding);
}

export function audit(attempts, options, auditor = newAuditor(options)) {
  return [...feed(auditor, attempts), ...auditor.finish().map(({ finding }) => finding)];
}
