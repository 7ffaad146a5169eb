// Facts as lines of text that sort into the auditor's order, for sorting on disk.

import { auditOrderOf } from '../../audit/auditor.js';
import type { Fact } from '../../model/facts.js';
import { packAttempt, unpackAttempt } from '../../model/packed-attempt.js';

/** Microseconds up to the last time that a span may have. */
const TIME_DIGITS = 19;

type Packed = [text: string, start: number, end: number];

export function toLine(fact: Fact): string {
  const isAttempt = fact.kind === 'attempt' || fact.kind === 'delivery';
  const content = isAttempt ? ([packAttempt(fact), fact.start, fact.end] satisfies Packed) : fact;
  const time = Math.min(Math.max(0, Math.round(auditOrderOf(fact) * 1000)), 9e18);
  // Joined rather than added, which gives one flat string that holds on to nothing.
  return [String(time).padStart(TIME_DIGITS, '0'), JSON.stringify(content)].join('');
}

export function fromLine(line: string): Fact {
  const content = JSON.parse(line.slice(TIME_DIGITS)) as Packed | Fact;
  return Array.isArray(content) ? unpackAttempt(content[0], { start: content[1], end: content[2] }) : content;
}
