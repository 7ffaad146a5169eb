import { createHash } from 'node:crypto';
import { RULES } from '../audit/rules/index.js';
import type { Severity } from '../model/finding.js';
import { visible } from '../model/wording.js';
import { callerNameOf } from './acceptance.js';
import type { FindingGroup, Report } from './model.js';
import * as say from './phrases.js';
import { RULE_HELP } from './rule-help.js';
import { sectionOf } from './rules-page.js';

const LEVELS: Record<Severity, string> = { error: 'error', warning: 'warning', info: 'note' };
/** Traces can bring texts of any length, and GitHub refuses a file of over 10 MB in gzip. */
const MAX_TEXT_LENGTH = 2000;

/** Files as code scanning names them: by a URI relative to the repository's root. */
export interface RepositoryFiles {
  /** For a path relative to the working folder. `undefined` if it leads out of the repository. */
  uriOf(path: string): string | undefined;
  /** Where a finding with no line in the repository is shown, since code scanning shows none without a file. */
  fallback: string;
}

function shortened(text: string): string {
  return text.length > MAX_TEXT_LENGTH ? `${text.slice(0, MAX_TEXT_LENGTH).replace(/\p{Cs}$/u, '')}…` : text;
}

const doubleBraces = (text: string) => text.replace(/[{}]/g, '$&$&');

/** In a SARIF message, square brackets can make a link and braces a placeholder. */
function message(...sentences: string[]): { text: string } {
  return { text: doubleBraces(visible(sentences.map(shortened).join(' ')).replace(/[\\[\]]/g, '\\$&')) };
}

function ruleOf({ id, summary, severity }: (typeof RULES)[number]) {
  const { harm, fix } = RULE_HELP[id];
  return {
    id,
    shortDescription: message(summary),
    fullDescription: message(summary, harm),
    help: { ...message(harm, `Fix: ${fix}`), markdown: doubleBraces(sectionOf(id)) || undefined },
    defaultConfiguration: { level: LEVELS[severity] },
  };
}

interface Alert {
  group: FindingGroup;
  /** Missing when the group has no line in the repository. */
  uri: string | undefined;
  /** What code scanning knows the alert by from one commit to the next. */
  identity: string;
}

/** An identity holds no line number, so it outlives edits above the line. Lines of one function count from the top. */
function alertsOf(groups: readonly FindingGroup[], files: RepositoryFiles): Alert[] {
  const alerts = groups.map((group): Alert => {
    const { fingerprint, code } = group;
    if (!code) return { group, uri: undefined, identity: fingerprint };
    const uri = files.uriOf(code.file);
    const site = JSON.stringify([
      fingerprint,
      uri ?? code.file,
      code.function || '',
      ...(group.caller ? [callerNameOf(group)] : []),
    ]);
    return { group, uri, identity: createHash('sha256').update(site).digest('hex').slice(0, 32) };
  });
  const counts = new Map<string, number>();
  for (const alert of alerts.toSorted((a, b) => (a.group.code?.line ?? 0) - (b.group.code?.line ?? 0))) {
    const ordinal = (counts.get(alert.identity) ?? 0) + 1;
    counts.set(alert.identity, ordinal);
    alert.identity += `:${ordinal}`;
  }
  return alerts;
}

function resultOf({ group, uri, identity }: Alert, fallback: string) {
  const { fingerprint, confidence, count, service, method, upstream, route, examples, code } = group;
  const line = code && uri ? code.line : 1;
  const elsewhere = code && !uri ? [`It was sent from ${code.file}:${code.line}, outside the repository.`] : [];
  return {
    ruleId: group.rule,
    level: LEVELS[group.severity],
    message: message(examples[0]?.message ?? say.requestOf(group), ...elsewhere, `Fix: ${group.fix}`),
    locations: [
      {
        physicalLocation: {
          artifactLocation: { uri: uri ?? fallback },
          // With no end column, a region runs to the end of its line.
          region: { startLine: line, startColumn: 1, endLine: line },
        },
        logicalLocations: [
          {
            name: say.requestOf(group),
            fullyQualifiedName: `${say.pathOf(group)} ${say.requestOf(group)}`,
            kind: 'resource',
          },
        ],
      },
    ],
    occurrenceCount: count,
    // GitHub reads only the second. One made from the line's text would merge the routes that share a helper.
    partialFingerprints: { 'retryAudit/v1': fingerprint, primaryLocationLineHash: identity },
    properties: {
      confidence,
      service,
      method,
      upstream,
      route,
      function: code?.function,
      traces: examples.map(({ url, traceId }) => url ?? traceId),
    },
  };
}

export function renderSarif(report: Report, toolVersion: string, files: RepositoryFiles): string {
  // GitHub ignores `suppressions`, and would open an alert for an accepted finding.
  const open = report.groups.filter(({ accepted }) => accepted === undefined);
  const notifications = [
    ...report.blindSpots.map(
      (spot) => `${spot.service}: ${say.blindSpotText(spot)} Limits ${say.blindRules(spot)}. Cure: ${spot.cure}`,
    ),
    ...say.remarks(report),
  ];
  const run = {
    tool: {
      driver: {
        name: 'retry-audit',
        version: toolVersion,
        rules: RULES.map(ruleOf),
      },
    },
    invocations: [
      {
        executionSuccessful: true,
        toolExecutionNotifications: notifications.map((text) => ({ level: 'warning', message: message(text) })),
      },
    ],
    results: alertsOf(open, files).map((alert) => resultOf(alert, files.fallback)),
    properties: {
      summary: report.summary,
      writes: report.writes,
      upstreams: report.upstreams,
      blindSpots: report.blindSpots,
    },
  };
  return `${JSON.stringify({ $schema: 'https://json.schemastore.org/sarif-2.1.0.json', version: '2.1.0', runs: [run] }, null, 2)}\n`;
}
