import type { Assessment, Gap, Level } from '../boundaries/model.js';
import { counted, list } from '../model/wording.js';
import { code, codeBlock, escapeMarkdown, prose, table } from './markdown-text.js';

const KINDS: Record<Gap['kind'], string> = { required: 'Required', unverified: 'Not verified', advised: 'Advised' };

const levelText = (level: Level | null) => (level === null ? 'not stated' : String(level).replace('-', ' '));
const bullets = (items: readonly string[]) => items.map((item) => `- ${item}`).join('\n');
const textTable = (titles: string[], rows: string[][]) => table({ columns: titles.map((title) => ({ title })), rows });

function gapLine({ level, kind, sections, text }: Gap, at: number): string {
  const cited = `${sections.length > 1 ? 'sections' : 'section'} ${list(sections)}`;
  return `${at + 1}. **${KINDS[kind]}, level ${level}** (${cited}). ${prose(text)}`;
}

function evidenceLines({ requests, traffic, notes }: Assessment): string[] {
  return [
    ...requests.map(({ path, status }) => `${code(`GET ${path}`)}: ${status ?? 'no answer'}`),
    traffic
      ? `Traces: ${counted(traffic.requests, 'request')} and ${counted(traffic.refusals, 'refusal')}, ${traffic.rateLimited} of them with 429.`
      : 'No traces were given.',
    ...notes.map(escapeMarkdown),
  ];
}

/** The assessment document, in Markdown. */
export function renderAssessment(assessment: Assessment): string {
  const { origin, confirmedLevel, declaredLevel, likelyLevel, contradiction, checks, gaps, plan } = assessment;
  const blocks = [
    `# Graceful Boundaries assessment: ${escapeMarkdown(new URL(origin).host)}`,
    '## Summary',
    bullets([
      `**Confirmed level: ${levelText(confirmedLevel)}.** What the evidence supports.`,
      `**Declared level: ${levelText(declaredLevel)}.** ${contradiction ?? 'What the service claims.'}`,
      `**Likely level: ${levelText(likelyLevel)}.** The best estimate, counting what could not be verified.`,
    ]),
    '## What was checked',
    `Against version ${assessment.specification} of the specification.`,
    textTable(
      ['Level', 'Check', 'Result', 'Evidence'],
      checks.map(({ level, name, status, detail }) => [String(level), name, status, detail]),
    ),
    bullets(evidenceLines(assessment)),
    '## Gaps',
    gaps.map(gapLine).join('\n') || 'None.',
    '## Implementation plan',
    ...plan.flatMap((step) => [`### ${step.title}`, prose(step.text), codeBlock(step.code, step.language)]),
    ...(plan.length ? [] : [gaps.length ? 'Close the gaps above.' : 'Nothing needs to change.']),
    '## Security notes',
    bullets(assessment.securityNotes.map(({ id, text }) => `**${id}.** ${prose(text)}`)),
  ];
  return `${blocks.join('\n\n')}\n`;
}
