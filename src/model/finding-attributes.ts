import { ATTRIBUTE, FINDING_NAME } from './attribute-names.js';
import { type Code, type Finding, severityRank } from './finding.js';

/** Leaves room for a span's own events. */
export const MAX_FINDINGS_PER_SPAN = 32;

/** INFO, WARN and ERROR in OpenTelemetry's log data model. */
const SEVERITY_NUMBERS = { info: 9, warning: 13, error: 17 };

const MAX_PATH_LENGTH = 512;
const MAX_LINE = 2 ** 31 - 1;
/** One that could lead out of the working folder, be read as a drive or a URL, or hide text. */
const UNSAFE_SEGMENT = /^\.{0,2}$|[\\:\p{C}\p{Zl}\p{Zp}]/u;
/** A function can be named after a computed key, which may be data. */
const IDENTIFIER = /^[\p{L}_$#][\p{L}\d_$#.]{0,99}$/u;

/** A line of code, if it is one inside the working folder. */
export function checkedCode(file: unknown, line: unknown, name: unknown): Code | undefined {
  if (typeof file !== 'string' || file.length > MAX_PATH_LENGTH) return undefined;
  if (file.split('/').some((segment) => UNSAFE_SEGMENT.test(segment))) return undefined;
  if (typeof line !== 'number' || !Number.isInteger(line) || line < 1 || line > MAX_LINE) return undefined;
  return typeof name === 'string' && IDENTIFIER.test(name) ? { file, line, function: name } : { file, line };
}

/** The attributes of a finding's event or span: enough to rebuild the finding from a trace file. */
export function findingAttributes(finding: Finding): Record<string, string | number> {
  const { code, heldBack } = finding;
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
    ...(heldBack && { [ATTRIBUTE.heldBack]: heldBack }),
    ...(code && { [ATTRIBUTE.codeFile]: code.file, [ATTRIBUTE.codeLine]: code.line }),
    ...(code?.function && { [ATTRIBUTE.codeFunction]: code.function }),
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

export function findingSpanAttributes(finding: Finding): Record<string, string | number> {
  return { ...findingAttributes(finding), ...summaryAttributes([finding]) };
}

/** A finding's log record, less its time and its span. A record is an event when it has an event name. */
export function findingEvent(finding: Finding) {
  return {
    eventName: FINDING_NAME,
    severityNumber: SEVERITY_NUMBERS[finding.severity],
    severityText: finding.severity,
    body: finding.message,
    attributes: findingAttributes(finding),
  };
}

/** The same each time, so that a backend can drop a finding span that arrives twice. */
export function findingSpanId(finding: Finding): string {
  return finding.id.slice(0, 16);
}
