// The manual's page of rules. The package is not published, so findings lead to the copy that was installed with it.
import { existsSync, readFileSync } from 'node:fs';
import { join, relative, sep } from 'node:path';
import type { RuleId } from '../audit/rules/index.js';

const PAGE = join(__dirname, '../../docs/rules.md');
const AS_INSTALLED = 'node_modules/retry-audit/docs/rules.md';

/** Relative to the working folder. */
export function pathOfRulesPage(): string {
  return existsSync(AS_INSTALLED) ? AS_INSTALLED : relative('.', PAGE).replaceAll(sep, '/');
}

/**
 * A rule's section in Markdown, for a report that is read away from the project. Its links are reduced to their text.
 * It is empty where an image builder has pruned the package's docs.
 */
export function sectionOf(rule: RuleId): string {
  const sections = existsSync(PAGE) ? readFileSync(PAGE, 'utf8').replaceAll('\r', '').split('\n## ') : [];
  const section = sections.find((each) => each.startsWith(`${rule}\n`)) ?? '';
  return section
    .slice(rule.length)
    .replace(/\[([^\]]+)\]\([\w./#-]+\)/g, '$1')
    .trim();
}
