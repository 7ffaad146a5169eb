import { code, escapeMarkdown, prose, table } from './markdown-text.js';
import type { Example, FindingGroup, Report } from './model.js';
import * as say from './phrases.js';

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
  const { summary, groups, writes, upstreams, blindSpots } = report;
  const section = (title: string, blocks: string[]) => (blocks.some(Boolean) ? [`## ${title}`, ...blocks] : []);
  const bullets = (items: string[]) => [items.map((item) => `- ${item}`).join('\n')];
  const blocks = [
    '# Retry audit',
    `**${say.tally(summary)}. ${say.gateVerdict(summary)}**`,
    escapeMarkdown(`Audited ${say.coverage(summary)}.`),
    ...section('Findings', groups.filter((group) => group.accepted === undefined).flatMap(groupBlocks)),
    ...section('Accepted in the baseline', groups.filter((group) => group.accepted !== undefined).flatMap(groupBlocks)),
    ...section('Write endpoints', writes.length ? [table(say.writesTable(writes))] : []),
    ...section('Upstreams', upstreams.length ? [table(say.upstreamsTable(upstreams)), say.ABOUT_LEVELS] : []),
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
