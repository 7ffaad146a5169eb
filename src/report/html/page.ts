import { ruleNamed } from '../../audit/rules/index.js';
import type { BlindSpot } from '../../model/blind-spot.js';
import type { Site } from '../../model/drill.js';
import { counted, figure } from '../../model/wording.js';
import type { Example, FindingGroup, Report } from '../model.js';
import * as say from '../phrases.js';
import { html, Markup, prose } from './markup.js';
import { anchorOfRule, ruleArticle } from './rules.js';
import { STYLE } from './style.js';
import { timeline } from './timeline.js';

/** The page runs no script and loads nothing, and says so to the browser. */
const POLICY = "default-src 'none'; style-src 'unsafe-inline'";
/** More findings than this do not fit one screen, and get a table of contents. */
const OVERVIEW_FROM = 3;

function linesOf({ code, caller }: FindingGroup): string[] {
  return [code, caller].flatMap((each) => (each ? say.placeOfCode(each) : []));
}

/** Two lines of code can write to one route. */
function anchorOf(group: FindingGroup): string {
  return [group.fingerprint, ...linesOf(group)].join('-').replace(/\W/g, '-');
}

function headline({ groups, summary, blindSpots, sites }: Report): string {
  const repeating = groups.filter((group) => group.accepted === undefined && ruleNamed(group.rule)?.aboutDuplicates);
  const places = new Map<string, boolean>();
  for (const group of repeating) {
    const place = `${say.pathOf(group)} ${say.requestOf(group)} ${linesOf(group)}`;
    places.set(place, places.get(place) || group.confidence === 'confirmed');
  }
  if (places.size)
    return `${counted(places.size, 'place')} ${[...places.values()].every(Boolean) ? 'can' : 'may'} execute twice`;
  if (!summary.attempts) return 'No call was audited';
  const qualifier = summary.accepted ? 'new ' : '';
  if (sites?.some(({ verdict }) => verdict === 'not-drilled'))
    return `No ${qualifier}duplicate execution was seen, but some writes were not drilled`;
  return `No ${qualifier}duplicate execution was seen${blindSpots.length ? ', but the audit had blind spots' : ''}`;
}

function figures({ summary, sites, writes, blindSpots }: Report): Markup {
  const card = (count: number, label: string, tone: string, target: string, outOf = '') =>
    html`<a class="card ${count > 0 && tone}" href="#${target}"><b>${figure(count)}${outOf}</b>${label}</a>`;
  const plural = (count: number, noun: string) => `${noun}${count === 1 ? '' : 's'}`;
  const untold = writes.filter((write) => write.key === 'unknown').length;
  const atRisk = writes.filter((write) => write.atRisk).length;
  const findings = [
    card(summary.open.error, plural(summary.open.error, 'error'), 'error', 'findings'),
    card(summary.open.warning, plural(summary.open.warning, 'warning'), 'warning', 'findings'),
  ];
  if (sites) {
    const count = (verdict: string) => sites.filter((site) => site.verdict === verdict).length;
    const outOf = ` of ${figure(sites.length)}`;
    return html`<nav class="figures">${findings}${card(count('holds'), 'write sites hold', 'good', 'sites', outOf)}${card(count('not-drilled'), 'not drilled', 'info', 'sites')}</nav>`;
  }
  return html`<nav class="figures">${findings}${[
    card(
      atRisk,
      `write endpoints at risk${untold ? `; ${figure(untold)} cannot be told` : ''}`,
      'error',
      'writes',
      ` of ${figure(writes.length)}`,
    ),
    card(blindSpots.length, plural(blindSpots.length, 'blind spot'), 'info', 'blind-spots'),
  ]}</nav>`;
}

function overview(groups: readonly FindingGroup[]): Markup {
  const hasCounts = !groups[0]?.examples[0]?.drill;
  const rows = groups.map(
    (group) => html`<tr><td><a class="rule ${group.severity}" href="#${anchorOf(group)}">${group.rule}</a></td>
<td><code>${say.requestOf(group)}</code></td><td>${say.pathOf(group)}${group.code && html`<br><code>${linesOf(group).join(' ← ')}</code>`}</td><td>${group.severity}, ${group.confidence}</td>
${hasCounts && html`<td class="numeric">${figure(group.count)}</td>`}</tr>`,
  );
  return html`<div class="card scroll"><table><thead><tr><th>Rule</th><th>Request</th><th>From and to</th><th>Level</th>
${hasCounts && html`<th class="numeric">Times</th>`}</tr></thead><tbody>${rows}</tbody></table></div>`;
}

function codeBlock({ code, examples: [first] }: FindingGroup): Markup | undefined {
  if (!code) return undefined;
  const { excerpt, callers = [] } = first?.drill ?? {};
  return html`<div class="source"><code><b>${say.frame(code)}</b></code>${excerpt && html`<pre><code><span class="soft">${code.line}</span>  ${excerpt}</code></pre>`}${callers.map(
    (caller) => html`<div class="soft">called from <code>${say.frame(caller)}</code></div>`,
  )}</div>`;
}

function traceLine({ traceId, url, drill }: Example): Markup | undefined {
  if (drill) return undefined;
  const id = html`<code>${traceId}</code>`;
  return html`<p class="traces soft">Trace ${url ? html`<a href="${url}" rel="noreferrer">${id}</a>` : id}</p>`;
}

function finding(group: FindingGroup): Markup {
  const [first, ...others] = group.examples;
  const accepted = group.accepted !== undefined;
  return html`<article class="card ${!accepted && group.severity}" id="${anchorOf(group)}">
<header><h3><a class="rule" href="#${anchorOfRule(group.rule)}">${group.rule}</a> <code>${say.requestOf(group)}</code></h3>
<span class="soft">${say.pathOf(group)} · ${group.severity} · ${group.confidence}${!first?.drill && ` · ${say.howOften(group.count)}`}</span></header>
${codeBlock(group)}${first?.drill && html`<p><b>Injected.</b> ${first.drill.injected}</p>`}
<p>${first?.drill && html`<b>Result.</b> `}${first?.message}</p>${first && timeline(first)}
<p class="fix">${accepted ? html`<b>Accepted.</b> ${group.accepted}` : html`<b>Fix.</b> ${prose(group.fix)}`}</p>${first && traceLine(first)}
${
  others.length > 0 &&
  html`<details><summary>${counted(others.length, 'more example')}</summary>${others.map(
    (example) => html`<p>${example.message}</p>${timeline(example)}${traceLine(example)}`,
  )}</details>`
}</article>`;
}

function table({ columns, rows }: say.Table, isMarked: (row: number) => boolean): Markup {
  const align = (at: number) => columns[at]?.numeric && html` class="numeric"`;
  const cells = (row: string[]) =>
    row.map((cell, at) => html`<td${align(at)}>${at ? cell : html`<code>${cell}</code>`}</td>`);
  return html`<div class="card scroll"><table><thead><tr>${columns.map(({ title }, at) => html`<th${align(at)}>${title}</th>`)}</tr></thead>
<tbody>${rows.map((row, at) => html`<tr${isMarked(at) && html` class="error"`}>${cells(row)}</tr>\n`)}</tbody></table></div>`;
}

function blindSpot(spot: BlindSpot): Markup {
  return html`<article class="card info"><header><h3><span class="rule">${spot.reason}</span> ${spot.service}</h3>
<span class="soft">${say.howOften(spot.count)}</span></header>
<p>${say.blindSpotText(spot)} <span class="soft">Limits ${say.blindRules(spot)}.</span></p>
<p class="fix"><b>Cure.</b> ${prose(spot.cure)}</p></article>`;
}

const none = (text: string) => html`<p class="soft">${text}</p>`;

function sitesSection(sites: readonly Site[]): Markup {
  return html`<h2 id="sites">Write sites</h2>${none('A write that no test reaches is not listed.')}
${table(say.sitesTable(sites), (at) => sites[at]?.verdict === 'repeats')}`;
}

function trafficSections({ writes, upstreams, blindSpots }: Report): Markup {
  return html`<h2 id="writes">Write endpoints</h2>
${writes.length ? [none('An unkeyed write behind a retrying client is a risk before its first timeout.'), table(say.writesTable(writes), (at) => writes[at]?.atRisk ?? false)] : none('No write was seen.')}
${upstreams.length > 0 && html`<h2 id="upstreams">Upstreams</h2><p class="soft">${prose(say.ABOUT_LEVELS)}</p>${table(say.upstreamsTable(upstreams), () => false)}`}
<h2 id="blind-spots">Blind spots</h2>
${blindSpots.length ? blindSpots.map(blindSpot) : none('None in these spans. Traffic that was not sampled or not instrumented is not in them.')}`;
}

export function renderHtml(report: Report): string {
  const { summary, groups, sites } = report;
  const open = groups.filter((group) => group.accepted === undefined);
  const accepted = groups.filter((group) => group.accepted !== undefined);
  const remarks = say.remarks(report);
  const rules = [...new Set(groups.map(({ rule }) => rule))];
  return html`<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="${POLICY}">
<title>Retry audit: ${headline(report)}</title><style>${new Markup(STYLE)}</style></head>
<body><main><p class="brand">Retry audit</p><h1>${headline(report)}</h1>
<p class="soft">${sites ? say.whatWasCovered(report) : `${say.coverage(summary)}.`}${summary.gate.failOn !== 'never' && html` <span class="gate ${summary.gate.passed ? 'good' : 'error'}">${say.gateVerdict(summary)}</span>`}</p>
${figures(report)}
<h2 id="findings">Findings, worst first</h2>
${open.length > OVERVIEW_FROM && overview(open)}${open.length ? open.map(finding) : none('None.')}
${sites ? sitesSection(sites) : trafficSections(report)}
${accepted.length > 0 && html`<h2>Accepted in the baseline</h2>${accepted.map(finding)}`}
${remarks.length > 0 && html`<h2>Notes</h2><ul>${remarks.map((remark) => html`<li>${remark}</li>`)}</ul>`}
${rules.length > 0 && html`<h2>About these rules</h2>${rules.map(ruleArticle)}`}
</main></body></html>
`.text;
}
