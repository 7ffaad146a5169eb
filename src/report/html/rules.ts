// Carries the manual's section on each rule that was broken, since the page is often read far from the project.
import type { RuleId } from '../../audit/rules/index.js';
import { RULE_HELP } from '../rule-help.js';
import { sectionOf } from '../rules-page.js';
import { html, type Markup, prose } from './markup.js';

export const anchorOfRule = (rule: RuleId) => `rule-${rule}`;

function inline(text: string): Markup {
  const parts = text.replace(/\s+/g, ' ').split('**');
  return html`${parts.map((part, at) => (at % 2 ? html`<b>${part}</b>` : prose(part)))}`;
}

function paragraph(text: string): Markup {
  if (!text.startsWith('- ')) return html`<p>${inline(text)}</p>`;
  const items = text.split(/^- /m).slice(1);
  return html`<ul>${items.map((item) => html`<li>${inline(item)}</li>`)}</ul>`;
}

function example(code: string): Markup {
  const lines = code.split('\n').map((line) => html`${line}\n`);
  return html`<div class="source"><pre><code>${lines}</code></pre></div>`;
}

/** The sections use only paragraphs, lists, fenced code, code spans and bold text. */
function blocksOf(markdown: string): Markup[] {
  return markdown
    .split(/```\w*\n(.*?)\n```/s)
    .flatMap((part, at) => (at % 2 ? example(part) : part.trim().split('\n\n').filter(Boolean).map(paragraph)));
}

export function ruleArticle(rule: RuleId): Markup {
  return html`<article class="card" id="${anchorOfRule(rule)}"><h3>${rule}</h3>${blocksOf(sectionOf(rule) || RULE_HELP[rule].harm)}</article>`;
}
