import { stablePlace } from '../audit/fingerprint.js';
import { RULE_IDS, type RuleId } from '../audit/rules/index.js';
import type { BlindSpot } from '../model/blind-spot.js';
import type { Site } from '../model/drill.js';
import { CONFIDENCES, type Confidence, type Finding, severityRank } from '../model/finding.js';
import type { RouteOptions } from '../model/options.js';
import { Acceptance, callerNameOf, codeOf } from './acceptance.js';
import type { Inventory } from './inventory.js';
import type { AcceptedFinding, DrillSummary, FindingGroup, Gate, Provocation, Report, Step, Summary } from './model.js';
import { pathOfRulesPage } from './rules-page.js';

const MAX_LISTED_FINDINGS = 20_000;
const MAX_GROUPS = 10_000;
const MAX_EXAMPLES = 3;
/** Later groups get one example each. */
const GROUPS_WITH_ALL_EXAMPLES = 1000;

export interface LedgerEntry {
  finding: Finding<RuleId>;
  timeline: Step[];
  drill?: Provocation;
}

export interface ScanResult {
  spansRead: number;
  inventory: Inventory;
  blindSpots: BlindSpot[];
  /** Can be read once. */
  findings: Iterable<LedgerEntry>;
  /** The route options that matched no call. */
  unusedRoutes: RouteOptions[];
  drill?: DrillSummary & { sites: Site[] };
}

export interface ReportSettings extends Gate {
  baseline: readonly AcceptedFinding[];
  /** The reason for accepting every finding that the baseline does not. */
  acceptAllFor: string | undefined;
  /** With `{traceId}`, and perhaps `{spanId}`. */
  traceUrl: string | undefined;
  notes: readonly string[];
}

const confidenceRank = (confidence: Confidence) => CONFIDENCES.indexOf(confidence);

function failsGate({ severity, confidence }: Finding, { failOn, minConfidence }: Gate): boolean {
  return (
    failOn !== 'never' &&
    severityRank(severity) >= severityRank(failOn) &&
    confidenceRank(confidence) >= confidenceRank(minConfidence)
  );
}

export function groupKey(subject: Finding | FindingGroup): string {
  const code = codeOf(subject);
  return code
    ? JSON.stringify([subject.fingerprint, code.file, code.line, code.function || '', callerNameOf(subject)])
    : subject.fingerprint;
}

const compareText = (a = '', b = '') => Number(a > b) - Number(a < b);

function worstFirst(a: FindingGroup, b: FindingGroup): number {
  return (
    Number(a.accepted !== undefined) - Number(b.accepted !== undefined) ||
    severityRank(b.severity) - severityRank(a.severity) ||
    confidenceRank(b.confidence) - confidenceRank(a.confidence) ||
    b.count - a.count ||
    RULE_IDS.indexOf(a.rule) - RULE_IDS.indexOf(b.rule) ||
    compareText(a.fingerprint, b.fingerprint) ||
    compareText(a.code?.file, b.code?.file) ||
    (a.code?.line ?? 0) - (b.code?.line ?? 0) ||
    compareText(a.code?.function, b.code?.function) ||
    compareText(callerNameOf(a), callerNameOf(b))
  );
}

function newGroup(finding: Finding<RuleId>, accepted: string | undefined, rulesPage: string): FindingGroup {
  const { fingerprint, rule, severity, confidence, fix } = finding;
  return {
    fingerprint,
    rule,
    severity,
    confidence,
    ...stablePlace(finding),
    count: 0,
    fix,
    docs: `${rulesPage}#${rule}`,
    failsGate: false,
    code: codeOf(finding),
    caller: finding.caller,
    accepted,
    examples: [],
  };
}

function addToGroup(
  group: FindingGroup,
  { finding, timeline, drill }: LedgerEntry,
  maxExamples: number,
  traceUrl: string | undefined,
): void {
  const { traceId, spanId, confidence, severity, message } = finding;
  const url = traceUrl?.replaceAll('{traceId}', traceId).replaceAll('{spanId}', spanId);
  const example = { traceId, spanId, url, confidence, message, timeline, drill };
  group.count++;
  if (severityRank(severity) > severityRank(group.severity)) group.severity = severity;
  // The first example must bear out the confidence that the group claims.
  if (confidenceRank(confidence) > confidenceRank(group.confidence)) {
    Object.assign(group, {
      confidence,
      fix: finding.fix,
      examples: [example, ...group.examples].slice(0, maxExamples),
    });
  } else if (group.examples.length < maxExamples) {
    group.examples.push(example);
  }
}

function unauditedIn(blindSpots: readonly BlindSpot[]): Summary['unaudited'] {
  const total: Record<string, number> = {};
  for (const { reason, kinds, count } of blindSpots) {
    const own = reason === 'unpaired' ? { unpaired: count } : (kinds ?? {});
    for (const [kind, number] of Object.entries(own)) total[kind] = (total[kind] ?? 0) + number;
  }
  return Object.keys(total).length ? total : undefined;
}

/** Groups the findings and judges the gate. Every finding counts for the gate, listed or not. */
export function buildReport(
  { spansRead, inventory, blindSpots, findings, unusedRoutes, drill }: ScanResult,
  settings: ReportSettings,
): Report {
  const baseline = new Acceptance(settings.baseline);
  const groups = new Map<string, FindingGroup>();
  const rulesPage = pathOfRulesPage();
  const listed: Finding[] = [];
  const time = (ms: number) => (inventory.attempts ? new Date(ms).toISOString() : undefined);
  const summary: Summary = {
    spansRead,
    attempts: inventory.attempts,
    unaudited: unauditedIn(blindSpots),
    services: [...inventory.services].sort(),
    from: time(inventory.from),
    to: time(inventory.to),
    findings: 0,
    open: { error: 0, warning: 0, info: 0 },
    accepted: 0,
    gate: { failOn: settings.failOn, minConfidence: settings.minConfidence, passed: true, failing: 0 },
    notes: [...settings.notes],
    drill: drill && {
      rounds: drill.rounds,
      plainRunMs: drill.plainRunMs,
      totalMs: drill.totalMs,
      incomplete: drill.incomplete,
    },
  };

  let ungrouped = 0;
  for (const entry of findings) {
    const { finding } = entry;
    const accepted = baseline.reasonFor(finding) ?? settings.acceptAllFor;
    const fails = accepted === undefined && failsGate(finding, settings);
    summary.findings++;
    if (accepted === undefined) summary.open[finding.severity]++;
    else summary.accepted++;
    summary.gate.failing += Number(fails);
    if (listed.length < MAX_LISTED_FINDINGS) listed.push(finding);

    const key = groupKey(finding);
    if (!groups.has(key) && groups.size < MAX_GROUPS) groups.set(key, newGroup(finding, accepted, rulesPage));
    const group = groups.get(key);
    if (!group) {
      ungrouped++;
      continue;
    }
    group.failsGate ||= fails;
    addToGroup(group, entry, groups.size > GROUPS_WITH_ALL_EXAMPLES ? 1 : MAX_EXAMPLES, settings.traceUrl);
  }

  summary.gate.passed = summary.gate.failing === 0 && !drill?.incomplete;
  if (summary.findings > listed.length)
    summary.notes.push(
      `The JSON report lists ${listed.length} of the ${summary.findings} findings one by one; all are counted.`,
    );
  if (ungrouped)
    summary.notes.push(
      `${ungrouped} findings are at places beyond the first ${MAX_GROUPS}, and are counted but not shown.`,
    );
  if (inventory.overflowed) summary.notes.push('There were too many endpoints or upstreams to list them all.');

  const sorted = [...groups.values()].sort(worstFirst);
  const position = new Map(sorted.map((group, at) => [groupKey(group), at]));
  const placed = listed.map((finding) => ({ finding, at: position.get(groupKey(finding)) ?? MAX_GROUPS }));
  return {
    version: 1,
    summary,
    groups: sorted,
    findings: placed.sort((a, b) => a.at - b.at).map(({ finding }) => finding),
    sites: drill?.sites,
    writes: inventory.writes(),
    upstreams: [...inventory.upstreams].map(([name, tally]) => tally.row(name)).sort((a, b) => b.requests - a.requests),
    blindSpots,
    unusedBaseline: baseline.unused(),
    unusedRoutes,
  };
}
