export const STYLE = `
:root { color-scheme: light dark; --page: #f6f7f9; --card: #fff; --ink: #1b2330; --soft: #586275; --line: #dfe3ea;
  --error: #c0262d; --warning: #945800; --info: #2660c4; --good: #19784a; --doubt: #e0940f; --tint: #fdf0f0; }
@media (prefers-color-scheme: dark) { :root { --page: #11151c; --card: #1a202b; --ink: #e6eaf1; --soft: #a0aabb; --line: #303949;
  --error: #ff8488; --warning: #f0b455; --info: #84b0ff; --good: #58c892; --tint: #33222a; } }
* { box-sizing: border-box; }
body { margin: 0; background: var(--page); color: var(--ink); overflow-wrap: anywhere;
  font: 15px/1.5 system-ui, -apple-system, "Segoe UI", Roboto, "Helvetica Neue", Arial, sans-serif; }
main { max-width: 1060px; margin: 0 auto; padding: 36px 24px 64px; }
code { font: 0.92em ui-monospace, SFMono-Regular, Menlo, Consolas, "Liberation Mono", monospace; }
a { color: var(--info); }
h1 { margin: 2px 0 4px; font-size: 28px; line-height: 1.2; letter-spacing: -0.01em; }
h2 { margin: 36px 0 4px; font-size: 19px; }
h3 { margin: 0; font-size: 16px; }
p { margin: 8px 0; }
.soft, small { color: var(--soft); }
.brand { margin: 0; color: var(--soft); font-size: 12px; font-weight: 700; letter-spacing: 0.08em; text-transform: uppercase; }
.figures { display: grid; grid-template-columns: repeat(auto-fit, minmax(150px, 1fr)); gap: 12px; margin: 20px 0 12px; }
.figures a { padding: 10px 16px; color: var(--soft); text-decoration: none; }
.figures b { display: block; color: var(--accent, var(--ink)); font-size: 26px; line-height: 1.25; }
.card { background: var(--card); border: 1px solid var(--line); border-radius: 8px; }
.error { --accent: var(--error); } .warning { --accent: var(--warning); } .info { --accent: var(--info); } .good { --accent: var(--good); }
.gate { color: var(--accent); font-weight: 600; }
article { margin: 12px 0; padding: 16px 20px; break-inside: avoid; }
article.card { border-left: 4px solid var(--accent, var(--line)); }
article header { display: flex; flex-wrap: wrap; align-items: baseline; gap: 2px 12px; }
article header .soft { margin-left: auto; }
.rule { color: var(--accent, var(--soft)); }
.fix { padding: 10px 14px; border-radius: 6px; background: var(--page); }
.source { margin: 10px 0; padding: 10px 14px; border: 1px solid var(--line); border-radius: 6px; font-size: 14px; }
.source pre { margin: 6px 0; padding: 6px 10px; border-radius: 4px; background: var(--tint); white-space: pre-wrap; }
[id^="rule-"] .source { padding: 0; border: 0; } [id^="rule-"] pre { background: var(--page); }
.traces { margin-bottom: 0; font-size: 13px; }
summary { cursor: pointer; color: var(--soft); font-size: 13px; margin-top: 8px; }
.scroll { margin-top: 12px; overflow-x: auto; }
table { width: 100%; min-width: 720px; border-collapse: collapse; font-size: 14px; }
td a { font-weight: 600; }
th, td { padding: 6px 12px; text-align: left; vertical-align: top; }
th { color: var(--soft); font-size: 12px; white-space: nowrap; }
td { border-top: 1px solid var(--line); overflow-wrap: break-word; }
.numeric { text-align: right; font-variant-numeric: tabular-nums; }
tr.error td:last-child { color: var(--error); font-weight: 600; }
.timeline { margin: 12px 0; padding: 0; list-style: none; font-size: 13px; }
.timeline li { display: grid; grid-template-columns: 150px 1fr 230px; align-items: center; gap: 14px; padding: 3px 8px; border-radius: 6px; }
.timeline .at-fault { background: var(--tint); }
.at-fault .who::after { content: "at fault"; display: block; color: var(--error); font-size: 11px; font-weight: 700; line-height: 1; }
.track { position: relative; height: 30px; }
.track > .bar, .pause, .wait { position: absolute; top: 7px; height: 16px; }
.bar { min-width: 6px; margin-left: -1px; border-radius: 3px; background: var(--tone); }
.pause { top: 0; border-bottom: 2px dotted var(--soft); color: var(--soft); font-size: 11px; line-height: 13px; text-align: center; white-space: nowrap; }
.wait { overflow: hidden; padding-left: 12px; border: 1px dashed var(--info); border-radius: 3px; color: var(--info); font-size: 11px; line-height: 14px; white-space: nowrap; }
.goes-on { border-right: 0; } .goes-on::after { content: " →"; }
.result b { display: block; color: var(--label, var(--tone)); line-height: 1.2; }
.succeeded { --tone: var(--good); } .refused, .not_sent { --tone: var(--soft); } .redirected { --tone: var(--info); }
.unknown { --tone: repeating-linear-gradient(135deg, var(--doubt) 0 5px, #f6c76f 5px 9px); --label: var(--warning); }
.axis .track { display: flex; justify-content: space-between; height: auto; border-top: 1px solid var(--line); color: var(--soft); font-size: 11px; }
@media (max-width: 720px) { main { padding: 20px 12px; } article { padding: 12px; } article header .soft { margin-left: 0; }
  .timeline li { grid-template-columns: 1fr 2fr; gap: 0 8px; } .timeline .track { grid-column: 1 / -1; order: 1; } }
@media print { body { background: none; print-color-adjust: exact; } main { padding: 0; } }
`;
