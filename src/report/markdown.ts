import type { Example, FindingGroup, Report } from './model.js';
import * as say from './phrases.js';

/** A code span shows any text as it is, and nothing in one becomes a link or a mention. */
function code(text: string): string {
  const shown = say.visible(text);
  const longestRun = (shown.match(/`+/g) ?? []).reduce((most, run) => Math.max(most, run.length), 0);
  const [fence, space] = ['`'.repeat(longestRun + 1), longestRun ? ' ' : ''];
  return `${fence}${space}${shown}${space}${fence}`;
}

/** Escapes markup, and breaks what GitHub would turn into a link or a mention. */
function escapeMarkdown(text: string): string {
  return say
    .visible(text)
    .trim()
    .replace(/[\\`*_[\]<>|~&#$]|^[-+=]/g, '\\$&')
    .replace(/^(\d+)([.)])/, '$1\\$2')
    .replace(/@|:(?=\/\/)|(?<=www)\./gi, '$&&#8203;');
}

/** A fix quotes settings in backticks. They stay code, and all else stays text. */
function prose(text: string): string {
  return say
    .splitAtCode(text)
    .map((part, at) => (at % 2 ? code(part) : part.replace(/\S(.*\S)?/s, escapeMarkdown)))
    .join('');
}

function table({ columns, rows }: say.Table): string {
  const line = (cells: string[]) => `| ${cells.join(' | ')} |`;
  const header = [
    line(columns.map(({ title }) => title)),
    line(columns.map(({ numeric }) => (numeric ? '---:' : '---'))),
  ];
  return [...header, ...rows.map((row) => line(row.map(escapeMarkdown)))].join('\n');
}

function traceLink({ traceId, url }: Example): string {
  return url ? `[${traceId}](<${url.replace(/[<>\\\s]/g, encodeURIComponent)}>)` : code(traceId);
}

function groupBlocks(group: FindingGroup): string[] {
  return [
    `### ${group.severity}: ${group.rule} at ${code(say.requestOf(group))}`,
    `${code(say.pathOf(group))} · ${group.confidence} · ${say.howOften(group.count)}`,
    escapeMarkdown(group.examples[0]?.message ?? ''),
    group.accepted === undefined ? `**Fix.** ${prose(group.fix)}` : `**Accepted.** ${escapeMarkdown(group.accepted)}`,
    `Traces: ${group.examples.map(traceLink).join(', ')}`,
  ];
}

export function renderMarkdown(report: Report): string {
  const { summary, groups, writes, blindSpots } = report;
  const section = (title: string, blocks: string[]) => (blocks.some(Boolean) ? [`## ${title}`, ...blocks] : []);
  const bullets = (items: string[]) => [items.map((item) => `- ${item}`).join('\n')];
  const blocks = [
    '# Retry audit',
    `**${say.tally(summary)}. ${say.gateVerdict(summary)}**`,
    escapeMarkdown(`Audited ${say.coverage(summary)}.`),
    ...section('Findings', groups.filter((group) => group.accepted === undefined).flatMap(groupBlocks)),
    ...section('Accepted in the baseline', groups.filter((group) => group.accepted !== undefined).flatMap(groupBlocks)),
    ...section('Write endpoints', writes.length ? [table(say.writesTable(writes))] : []),
    ...section(
      'Blind spots',
      bullets(
        blindSpots.map(
          (spot) =>
            `${code(spot.service)}, ${say.howOften(spot.count)}: ${say.blindSpotText(spot)} Limits ${say.blindRules(spot)}. **Cure.** ${prose(spot.cure)}`,
        ),
      ),
    ),
    ...section('Notes', bullets(say.remarks(report).map(escapeMarkdown))),
  ];
  return `${blocks.join('\n\n')}\n`;
}
