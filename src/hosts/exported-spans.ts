// Reads an exported span, for the hosts that get their spans as OTLP.

import { attachedFindings } from '../audit/earlier-audit.js';
import type { RuleId } from '../audit/rules/index.js';
import { type ReadWatch, traceBitsOf } from '../evidence/database/read-watch.js';
import { inConventions } from '../evidence/http/dialects.js';
import { runFailed } from '../evidence/job/protocol.js';
import type { Projector } from '../evidence/projector.js';
import { MARKS } from '../evidence/protocols.js';
import { ROUTINE } from '../evidence/providers/databases.js';
import type { Attempt } from '../model/attempt.js';
import { type Fact, rootOf } from '../model/facts.js';
import type { Finding } from '../model/finding.js';
import { SPAN_KIND } from '../model/span-view.js';
import { unendedSpans } from '../model/unended.js';
import { MarkTable } from '../otlp/marks.js';
import { type DecodedSpan, MalformedError, type SpanEntry } from '../otlp/spans.js';

export const MARK_TABLE = new MarkTable(MARKS, ROUTINE);
const NO_FINDINGS: readonly Finding<RuleId>[] = [];

export interface ExportedSpan {
  span: DecodedSpan;
  facts: Fact[];
  /** The findings of an earlier audit. */
  attached: readonly Finding<RuleId>[];
}

/** A request that a root lists as unended. Its own span may still come, and then replaces this view of it. */
function listedAttempts(root: DecodedSpan, projector: Projector): Attempt[] {
  return unendedSpans(root).flatMap((span) => {
    const attempt = projector.project(span);
    if (!attempt) return [];
    const { response } = attempt;
    const inFlight = { ...response, outcome: 'pending', reason: undefined } as const;
    return { ...attempt, provisional: true, response: response.reason === 'unanswered' ? inFlight : response };
  });
}

/** The entries worth reading. Routine ones come last, and only if those before them have left a statement in doubt. */
export function* worthReading<Entry extends SpanEntry>(
  entries: readonly Entry[],
  { readWatch }: Projector,
): Generator<Entry> {
  for (const entry of entries) if (!entry.isRoutine && (entry.isMarked || entry.mayBeLocalRoot)) yield entry;
  for (const entry of entries) {
    if (!entry.isRoutine) continue;
    if (!readWatch.isIdle && readWatch.has(entry.service)) yield entry;
    else passOver(entry, readWatch);
  }
}

function passOver(entry: SpanEntry, readWatch: ReadWatch): void {
  try {
    const span = entry.glance?.() ?? entry.decode(true);
    readWatch.passOver('traceBits' in span ? span.traceBits : traceBitsOf(span.traceId), span.start);
  } catch (error) {
    if (!(error instanceof MalformedError)) throw error;
  }
}

/** `undefined` for a span that the audit has no use for, as most are. @throws MalformedError */
export function readExported(entry: SpanEntry, projector: Projector): ExportedSpan | undefined {
  const { isMarked, mayBeLocalRoot, mentionsAudit } = entry;
  if (!isMarked && !mayBeLocalRoot) return undefined;
  try {
    const span = entry.decode(!isMarked);
    if (entry.kind === SPAN_KIND.client) span.attributes = inConventions(span);
    const facts = isMarked ? projector.factsOf(span, entry.kind) : [];
    const isInbound = entry.kind === SPAN_KIND.server || entry.kind === SPAN_KIND.consumer;
    if (mayBeLocalRoot) facts.push(rootOf(span, isInbound, runFailed(span)));
    if (mentionsAudit) facts.push(...listedAttempts(span, projector));
    return { span, facts, attached: mentionsAudit ? attachedFindings(span) : NO_FINDINGS };
  } catch (error) {
    // The audit can do without a root, so a damaged one does not spoil its file.
    if (isMarked || !(error instanceof MalformedError)) throw error;
    return undefined;
  }
}
