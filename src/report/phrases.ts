// Wording and tables that the formats share. Everything returned here is plain, unescaped text.

import { RULE_IDS } from '../audit/rules/index.js';
import type { BlindSpot } from '../model/blind-spot.js';
import type { Site } from '../model/drill.js';
import { type Code, type Place, SEVERITIES, severityRank } from '../model/finding.js';
import { hidesResends } from '../model/gaps.js';
import type { RouteOptions } from '../model/options.js';
import { counted, duration, figure, list } from '../model/wording.js';
import type { Report, Summary, Upstream, WriteEndpoint } from './model.js';

export interface Table {
  columns: { title: string; numeric?: true }[];
  rows: string[][];
}

const KEY_STATES: Record<WriteEndpoint['key'], string> = {
  carries: 'carries a key',
  lacks: 'no key',
  sometimes: 'only sometimes',
  ineffective: 'does not protect',
  unknown: 'cannot be told',
};

export function howOften(count: number): string {
  return count === 1 ? 'once' : `${figure(count)} times`;
}

export function requestOf({ method, route }: Pick<Place, 'method' | 'route'>): string {
  return `${method} ${route}`;
}

export function pathOf({ service, upstream }: Place): string {
  return `${service} → ${upstream}`;
}

export function placeOfCode({ file, line }: Code): string {
  return `${file}:${line}`;
}

export function frame(code: Code): string {
  return placeOfCode(code) + (code.function ? ` in ${code.function}` : '');
}

export function requestAt(site: Site): string {
  return `${requestOf(site)}${site.operation ? ` (${site.operation})` : ''} to ${site.upstream}`;
}

/** A site's line, and for a shared helper the nearest caller that tells it from the helper's other sites. */
export function codeOfSite({ code, callers = [] }: Pick<Site, 'code' | 'callers'>, sites: readonly Site[]): string {
  if (!code) return '';
  const isAt = (other: Code | undefined, own: Code) => other !== undefined && placeOfCode(other) === placeOfCode(own);
  const sharing = sites.filter((site) => isAt(site.code, code));
  const caller = callers.find((own, at) => sharing.some((site) => !isAt(site.callers?.[at], own)));
  return [code, ...(caller ? [caller] : [])].map(placeOfCode).join(' ← ');
}

export function sitesTable(sites: readonly Site[]): Table {
  return {
    columns: ['Write', 'Code', 'Faults', 'Verdict'].map((title) => ({ title })),
    rows: sites.map((site) => [
      requestAt(site),
      codeOfSite(site, sites),
      site.faults.join(', '),
      `${site.verdict}: ${site.reason}`,
    ]),
  };
}

/** What was looked at, as a sentence. */
export function whatWasCovered({ summary, sites }: Report): string {
  if (!sites || !summary.drill) return `Audited ${coverage(summary)}.`;
  const { rounds, totalMs } = summary.drill;
  const count = (verdict: Site['verdict']) => sites.filter((site) => site.verdict === verdict).length;
  const [repeats, holds, missed] = [count('repeats'), count('holds'), count('not-drilled')];
  const verdicts = `${repeats} repeat${repeats === 1 ? 's' : ''}, ${holds} hold${holds === 1 ? 's' : ''}${missed ? `, ${missed} not drilled` : ''}`;
  return `Drilled ${repeats + holds} of the ${counted(sites.length, 'write site')} that the tests reach, in ${counted(rounds, 'round')} and ${duration(totalMs)}: ${verdicts}.`;
}

export function coverage({ attempts, spansRead, services, from, to }: Summary): string {
  const who = services.length > 3 ? counted(services.length, 'service') : list(services);
  const period =
    from && to
      ? `, over ${duration(Date.parse(to) - Date.parse(from))} from ${from.slice(0, 16).replace('T', ' ')} UTC`
      : '';
  return `${counted(attempts, 'call')} in ${counted(spansRead, 'span')}${who && ` of ${who}`}${period}`;
}

function byKind(kinds: readonly (readonly [string, number])[]): string {
  return kinds
    .toSorted((a, b) => b[1] - a[1] || (a[0] < b[0] ? -1 : 1))
    .map(([kind, count]) => `${figure(count)} ${kind}`)
    .join(', ');
}

/** `3 calls not audited (2 database, 1 other)`, and the same for those that were audited only in part. */
function shortfalls({ unaudited = {} }: Summary): string[] {
  const kinds = Object.entries(unaudited);
  const isPartial = ([kind]: [string, number]) => kind === 'unpaired' || kind === 'http' || hidesResends(kind);
  const phrase = (some: [string, number][], what: string) =>
    some.length
      ? `${counted(
          some.reduce((sum, [, count]) => sum + count, 0),
          'call',
        )} ${what} (${byKind(some)})`
      : [];
  return [
    phrase(
      kinds.filter((kind) => !isPartial(kind)),
      'not audited',
    ),
    phrase(kinds.filter(isPartial), 'audited only in part'),
  ].flat();
}

/** The findings, and what keeps their absence from meaning safety. */
export function tally(summary: Summary): string {
  const missed = shortfalls(summary);
  return missed.length ? `${findingsTally(summary)}, with ${list(missed)}` : findingsTally(summary);
}

function findingsTally({ open, accepted, findings }: Summary): string {
  if (!findings) return 'No findings';
  const parts = [counted(open.error, 'error'), counted(open.warning, 'warning')];
  if (open.info) parts.push(`${figure(open.info)} info`);
  if (accepted) parts.push(`${figure(accepted)} accepted`);
  return parts.join(', ');
}

/** The new findings that are severe enough to fail the gate, and are spared only by `minConfidence`. */
function sparedAsLikely({ gate: { failOn, failing }, open }: Summary): number {
  const severities = SEVERITIES.filter((each) => failOn !== 'never' && severityRank(each) >= severityRank(failOn));
  return severities.reduce((sum, each) => sum + open[each], 0) - failing;
}

export function gateVerdict(summary: Summary): string {
  const { gate, attempts, drill } = summary;
  if (drill?.incomplete && !gate.failing) return `No verdict: ${drill.incomplete}.`;
  if (!attempts && gate.passed) return 'No call was audited, so the gate says nothing.';
  if (gate.failOn === 'never') return 'No gate is set, because failOn is never.';
  const what = `${gate.minConfidence === 'confirmed' ? 'confirmed ' : ''}finding`;
  const level = gate.failOn === 'error' ? 'error' : `${gate.failOn} or above`;
  const verdict = gate.passed
    ? `Gate passed: no new ${what} at ${level}.`
    : `Gate failed: ${counted(gate.failing, `new ${what}`)} at ${level}.`;
  const spared = sparedAsLikely(summary);
  const noun = gate.failOn === 'error' ? 'likely error' : 'likely finding';
  return spared ? `${verdict} ${counted(spared, noun)} did not count, because minConfidence is confirmed.` : verdict;
}

export function blindRules({ rules }: BlindSpot): string {
  return rules.length === RULE_IDS.length ? 'all rules' : rules.join(', ');
}

export function blindSpotText({ message, achievedWindowMs, kinds }: BlindSpot): string {
  if (kinds) return `${message} By kind: ${byKind(Object.entries(kinds))}.`;
  return achievedWindowMs === undefined
    ? message
    : `${message} The window held for only ${duration(achievedWindowMs)}.`;
}

export function writesTable(writes: readonly WriteEndpoint[]): Table {
  return {
    columns: [
      { title: 'Write' },
      { title: 'From and to' },
      { title: 'Calls', numeric: true },
      { title: 'Retries', numeric: true },
      { title: 'Unknown', numeric: true },
      { title: 'Key' },
      { title: 'Risk' },
    ],
    rows: writes.map((write) => [
      requestOf(write) + (write.operation ? ` (${write.operation})` : ''),
      pathOf(write),
      ...[write.calls, write.retries, write.unknownOutcomes].map(figure),
      KEY_STATES[write.key],
      write.atRisk ? `at risk: ${write.note}` : (write.note ?? ''),
    ]),
  };
}

export function upstreamsTable(upstreams: readonly Upstream[]): Table {
  const figures = ['Requests', 'Refusals', '429s', 'Lowest quota', 'Waited'];
  return {
    columns: [
      ...['Upstream', 'Level', 'Limit headers'].map((title) => ({ title })),
      ...figures.map((title) => ({ title, numeric: true as const })),
    ],
    rows: upstreams.map((row) => [
      row.upstream,
      row.levelVerified ? String(row.level) : 'unverified',
      row.dialect ?? 'none seen',
      ...[row.requests, row.refusals, row.rateLimited].map(figure),
      row.lowestRemaining === null ? '' : figure(row.lowestRemaining),
      row.waitedMs ? duration(row.waitedMs) : '',
    ]),
  };
}

export const ABOUT_LEVELS =
  'Traffic alone confirms Graceful Boundaries level 1 at most. `retry-audit probe` checks the rest and lists the gaps.';

function unusedRouteRemark({ host, method, path, operation }: RouteOptions): string {
  const fields = Object.entries({ host, method, path, operation }).filter(([, value]) => value !== undefined);
  return `The route with ${list(fields.map((field) => field.join(' ')))} matched no call, so its settings did nothing.`;
}

/** Things to know about the report itself. */
export function remarks({ summary, unusedBaseline, unusedRoutes }: Report): string[] {
  const unused = unusedBaseline.map((entry) => {
    const from = entry.file ? ` from ${entry.function ? `${entry.function} in ` : ''}${entry.file}` : '';
    return `The baseline accepts ${entry.rule} at ${requestOf(entry)} (${pathOf(entry)})${from}, which was not seen.`;
  });
  return [...summary.notes, ...unusedRoutes.map(unusedRouteRemark), ...unused];
}

/** Prose and the code that it quotes in backticks, by turns. */
export function splitAtCode(text: string): string[] {
  return text.split(/`([^`]+)`/);
}
