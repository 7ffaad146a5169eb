// An attempt as one short text, for the window's pages and for sorting on disk. It is never stored.
import type { Attempt, Interval, ProtocolId } from './attempt.js';
import { attemptFrom, decodeEvidence, encodeFacts, type StampedEvidence } from './stamp.js';

/** It closes a stamp and occurs nowhere inside one. A service's name may hold anything, so that follows it. */
const STAMP_END = '|.|';

/** Leaves out the times and the relatives. @param facts The attempt's stamp, if it has been encoded already. */
export function packAttempt(attempt: Attempt, facts = encodeFacts(attempt)): string {
  const { protocol, traceId, spanId, parentSpanId = '', tenant = '', sender = '', knownAs = '' } = attempt;
  const flags = `${attempt.kind === 'delivery' ? 'd' : ''}${attempt.precise ? 'p' : ''}${attempt.provisional ? 'o' : ''}${attempt.placedByInference ? 'i' : ''}`;
  const ids = `${traceId} ${spanId} ${parentSpanId} ${tenant} ${sender} ${knownAs} ${attempt.unreadAt ?? ''}`;
  return `${protocol} ${attempt.request.method} ${flags} ${ids}|${facts}${STAMP_END}${attempt.service}`;
}

export function serviceOfPacked(text: string): string {
  return text.slice(text.indexOf(STAMP_END) + STAMP_END.length);
}

export function unpackAttempt(text: string, times: Interval): Attempt {
  const headEnd = text.indexOf('|');
  const [protocol, method = '', flags = '', traceId = '', spanId = '', parent, tenant, sender, knownAs, unreadAt] = text
    .slice(0, headEnd)
    .split(' ');
  const evidence = decodeEvidence(
    text.slice(headEnd + 1, text.indexOf(STAMP_END) + 2),
    times,
    method,
  ) as StampedEvidence;
  const span = { traceId, spanId, parentSpanId: parent || undefined, service: serviceOfPacked(text) };
  return Object.assign(attemptFrom(protocol as ProtocolId, span, evidence), {
    kind: flags.includes('d') ? 'delivery' : 'attempt',
    precise: flags.includes('p'),
    provisional: flags.includes('o'),
    placedByInference: flags.includes('i'),
    tenant: tenant || undefined,
    sender: sender || undefined,
    knownAs: knownAs || undefined,
    unreadAt: unreadAt ? Number(unreadAt) : undefined,
  } satisfies Partial<Attempt>);
}
