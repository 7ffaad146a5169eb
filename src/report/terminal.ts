import { styleText } from 'node:util';
import type { Site } from '../model/drill.js';
import type { Code } from '../model/finding.js';
import { visible } from '../model/wording.js';
import type { FindingGroup, Provocation, Report } from './model.js';
import * as say from './phrases.js';

export interface TerminalStyle {
  colour: boolean;
  width: number;
}

type Format = Parameters<typeof styleText>[0];

const SEVERITY_COLOURS = { error: 'red', warning: 'yellow', info: 'blue' } as const;

const VERDICT_COLOURS = { repeats: 'red', holds: 'green', 'not-drilled': 'yellow' } as const;

function wrap(text: string, width: number, indent = '  '): string[] {
  const lines: string[] = [];
  for (const word of visible(text).split(' ')) {
    const last = lines.at(-1);
    if (last !== undefined && last.length + 1 + word.length <= width) lines[lines.length - 1] = `${last} ${word}`;
    else lines.push(indent + word);
  }
  return lines;
}

function tableLines({ columns, rows }: say.Table): string[] {
  const all = [columns.map(({ title }) => title), ...rows].map((row) => row.map(visible));
  const widths = columns.map((_, at) =>
    Math.min(
      60,
      all.reduce((most, row) => Math.max(most, row[at]?.length ?? 0), 0),
    ),
  );
  const pad = (cell: string, at: number) =>
    columns[at]?.numeric ? cell.padStart(widths[at] ?? 0) : cell.padEnd(widths[at] ?? 0);
  return all.map((row) => `  ${row.map(pad).join('  ')}`.trimEnd());
}

export function renderTerminal(report: Report, { colour, width }: TerminalStyle): string {
  const paint = (format: Format, text: string) => (colour ? styleText(format, text, { validateStream: false }) : text);
  const section = (title: string, lines: string[]) => (lines.length ? [paint('bold', title), ...lines, ''] : []);

  function codeLines({ code, caller }: FindingGroup, drill: Partial<Provocation> = {}): string[] {
    if (!code) return [];
    const source = ({ line }: Code, text: string | undefined) =>
      text ? [`  ${paint('blue', `${String(line).padStart(3)} |`)} ${visible(text.replaceAll('	', ' '))}`] : [];
    const above = (drill.callers ?? []).flatMap((each) => {
      const text = `      called from ${visible(say.frame(each))}`;
      const isTheOne = caller !== undefined && say.frame(each) === say.frame(caller);
      return isTheOne ? [text, ...source(each, drill.callerExcerpt)] : [paint('dim', text)];
    });
    return [`  ${paint('blue', '-->')} ${visible(say.frame(code))}`, ...source(code, drill.excerpt), ...above];
  }

  function siteLines(site: Site): string[] {
    const place = site.code ? `${say.codeOfSite(site, report.sites ?? [])}  ` : '';
    const faults = site.faults.length ? ` (tried: ${site.faults.join(', ')})` : '';
    return [
      `  ${paint(VERDICT_COLOURS[site.verdict], site.verdict.padEnd(11))}  ${visible(place + say.requestAt(site))}`,
      ...wrap(`${site.reason}${faults}`, width, ' '.repeat(15)).map((line) => paint('dim', line)),
    ];
  }

  function groupLines(group: FindingGroup, at: number, all: readonly FindingGroup[]): string[] {
    const { message = '', drill } = group.examples[0] ?? {};
    const title = `${paint(['bold', SEVERITY_COLOURS[group.severity]], group.severity)} ${paint('bold', group.rule)}`;
    // A drill gives every site the same refusal, so the first such warning says all that the others would.
    const isMoreOfTheSame = drill && group.rule === 'retry-after-ignored' && all[at - 1]?.rule === group.rule;
    if (isMoreOfTheSame) {
      const line = say.codeOfSite({ code: group.code, callers: drill.callers }, report.sites ?? []);
      const place = [say.requestOf(group), line].filter(Boolean).join('  ');
      return [`${title}  ${visible(place)}  ${paint('dim', '(as above)')}`, ''];
    }
    return [
      `${title}  ${visible(say.requestOf(group))}`,
      paint(
        'dim',
        `  ${visible(say.pathOf(group))} · ${group.confidence}${drill ? '' : ` · ${say.howOften(group.count)}`}`,
      ),
      ...codeLines(group, drill),
      ...(drill ? wrap(`Injected: ${drill.injected}`, width) : []),
      ...wrap(drill ? `Result: ${message}` : message, width),
      ...wrap(`Fix: ${group.fix}`, width),
      paint('dim', `  docs ${visible(group.docs)}`),
      ...(drill ? [] : group.examples.map(({ url, traceId }) => paint('dim', `  trace ${visible(url ?? traceId)}`))),
      '',
    ];
  }

  const { summary, groups, sites, writes, upstreams, blindSpots } = report;
  const gate = `${say.tally(summary)}. ${paint(['bold', summary.gate.passed ? 'green' : 'red'], say.gateVerdict(summary))}`;
  const covered = wrap(say.whatWasCovered(report), width, '');
  const accepted = groups.filter((group) => group.accepted !== undefined);
  const lines = [
    ...groups.filter((group) => group.accepted === undefined).flatMap(groupLines),
    ...section(
      'Accepted in the baseline',
      accepted.flatMap((group) =>
        wrap(
          `${group.rule} ${say.requestOf(group)} (${say.pathOf(group)}), ${say.howOften(group.count)}: ${group.accepted}`,
          width,
        ),
      ),
    ),
    ...section('Write sites', sites?.flatMap(siteLines) ?? []),
    ...section('Write endpoints', writes.length && !sites ? tableLines(say.writesTable(writes)) : []),
    ...section(
      'Upstreams',
      upstreams.length && !sites
        ? [...tableLines(say.upstreamsTable(upstreams)), ...wrap(say.ABOUT_LEVELS, width)]
        : [],
    ),
    ...section(
      'Blind spots',
      blindSpots.flatMap((spot) => [
        ...wrap(`${spot.service}: ${say.blindSpotText(spot)} (${say.howOften(spot.count)})`, width),
        ...wrap(`Limits: ${say.blindRules(spot)}`, width, '    '),
        ...wrap(`Cure: ${spot.cure}`, width, '    '),
      ]),
    ),
    ...section(
      'Notes',
      say.remarks(report).flatMap((remark) => wrap(remark, width)),
    ),
    ...(sites ? [gate, ...covered] : [...covered, gate]),
  ];
  // CI systems read a line with these marks as a command.
  return `${lines.join('\n').replace(/(?<=^ *:)(?=:)|(?<=#)(?=#(vso)?\[)/gm, ' ')}\n`;
}
