import { visible } from '../model/wording.js';
import { code, codeBlock, escapeMarkdown, prose, table } from './markdown-text.js';
import type { Example, FindingGroup, Report } from './model.js';
import * as say from './phrases.js';

function link(text: string, target: string): string {
  return `[${text}](<${target.replace(/[<>\\\s]/g, encodeURIComponent)}>)`;
}

function traceLink({ traceId, url }: Example): string {
  return url ? link(traceId, url) : code(traceId);
}

function groupBlocks(group: FindingGroup): string[] {
  const { message = '', drill } = group.examples[0] ?? {};
  const frames = group.code ? [group.code, ...(drill?.callers ?? [])] : [];
  const blocks = [
    `### ${group.severity}: ${link(group.rule, group.docs)} at ${code(say.requestOf(group))}`,
    `${code(say.pathOf(group))} · ${group.confidence}${drill ? '' : ` · ${say.howOften(group.count)}`}`,
    frames.map((each) => code(say.frame(each))).join(', called from '),
    drill?.excerpt && codeBlock(visible(drill.excerpt), ''),
    drill && `**Injected.** ${escapeMarkdown(drill.injected)}`,
    escapeMarkdown(message),
    group.accepted === undefined ? `**Fix.** ${prose(group.fix)}` : `**Accepted.** ${escapeMarkdown(group.accepted)}`,
    !drill && `Traces: ${group.examples.map(traceLink).join(', ')}`,
  ];
  return blocks.filter((block): block is string => Boolean(block));
}

export function renderMarkdown(report: Report): string {
  const { summary, groups, sites, writes, upstreams, blindSpots } = report;
  const section = (title: string, blocks: string[]) => (blocks.some(Boolean) ? [`## ${title}`, ...blocks] : []);
  const bullets = (items: string[]) => [items.map((item) => `- ${item}`).join('\n')];
  const blocks = [
    '# Retry audit',
    `**${say.tally(summary)}. ${say.gateVerdict(summary)}**`,
    escapeMarkdown(say.whatWasCovered(report)),
    ...section('Findings', groups.filter((group) => group.accepted === undefined).flatMap(groupBlocks)),
    ...section('Accepted in the baseline', groups.filter((group) => group.accepted !== undefined).flatMap(groupBlocks)),
    ...section('Write sites', sites ? [table(say.sitesTable(sites))] : []),
    ...section('Write endpoints', writes.length && !sites ? [table(say.writesTable(writes))] : []),
    ...section('Upstreams', upstreams.length && !sites ? [table(say.upstreamsTable(upstreams)), say.ABOUT_LEVELS] : []),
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
