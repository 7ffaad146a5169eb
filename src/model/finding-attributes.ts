import { ATTRIBUTE } from './attribute-names.js';
import { type Finding, severityRank } from './finding.js';

/** Leaves room for a span's own events. */
export const MAX_FINDINGS_PER_SPAN = 32;

/** The attributes of a finding's event or span: enough to rebuild the finding from a trace file. */
export function findingAttributes(finding: Finding): Record<string, string> {
  return {
    [ATTRIBUTE.rule]: finding.rule,
    [ATTRIBUTE.id]: finding.id,
    [ATTRIBUTE.severity]: finding.severity,
    [ATTRIBUTE.confidence]: finding.confidence,
    [ATTRIBUTE.message]: finding.message,
    [ATTRIBUTE.fix]: finding.fix,
    [ATTRIBUTE.fingerprint]: finding.fingerprint,
    [ATTRIBUTE.operationId]: finding.operationId,
    [ATTRIBUTE.spanId]: finding.spanId,
    [ATTRIBUTE.related]: finding.related.map(({ traceId, spanId }) => `${traceId}-${spanId}`).join(','),
    [ATTRIBUTE.method]: finding.method,
    [ATTRIBUTE.upstream]: finding.upstream,
    [ATTRIBUTE.route]: finding.route,
  };
}

/** What makes a span with findings searchable in backends that cannot search events. */
export function summaryAttributes(findings: readonly Finding[]): Record<string, string> {
  const worst = findings.reduce((a, b) => (severityRank(b.severity) > severityRank(a.severity) ? b : a));
  return {
    [ATTRIBUTE.severity]: worst.severity,
    [ATTRIBUTE.rules]: [...new Set(findings.map((finding) => finding.rule))].sort().join(','),
  };
}

export function findingSpanAttributes(finding: Finding): Record<string, string> {
  return { ...findingAttributes(finding), ...summaryAttributes([finding]) };
}

/** The same each time, so that a backend can drop a finding span that arrives twice. */
export function findingSpanId(finding: Finding): string {
  return finding.id.slice(0, 16);
}
