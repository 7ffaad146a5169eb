// A gate's verdict must be explained, and its exit code must mean what it says.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { RULE_IDS } from '../../src/audit/rules/index.ts';
import { ruleArticle } from '../../src/report/html/rules.ts';
import { drill, ledgerUpstream, project } from '../support/drilling.mjs';
import { ROOT, run, scratch } from '../support/processes.mjs';
import { CLI, cli, clientSpan, corpusPath, requestOf, resend } from '../support/scanning.mjs';

const LIKELY_ERROR = corpusPath('bare/fetch-broker-ack-timeout.json');
const oneLine = (text) => text.replace(/\s+/g, ' ');

/** Runs the command in a shell, after `setUp`, such as a limit or a redirection. */
const cliInShell = (setUp, args, options) =>
  run('sh', ['-c', `${setUp}; exec "$@"`, 'sh', process.execPath, CLI, ...args], options);

test.each([
  [['--min-confidence', 'confirmed'], 'at error. 1 likely error did not count, because minConfidence is confirmed.\n'],
  [['--fail-on', 'never'], 'No gate is set, because failOn is never.\n'],
])('the summary says why an error did not count with %j', async (flags, ending) => {
  const { code, stdout } = await cli(['scan', LIKELY_ERROR, ...flags]);
  expect([code, stdout.slice(-ending.length)]).toEqual([0, ending]);
});

test("the manual's sample config fails on a likely error", async () => {
  const file = scratch();
  const [, sample] = /```yaml\n(# yaml-language-server.*?)```/s.exec(readFileSync(join(ROOT, 'docs/gate.md'), 'utf8'));
  file('retry-audit.config.yaml', sample);
  file('retry-audit.baseline.json', '{ "version": 2, "accepted": [] }');
  expect(await cli(['scan', LIKELY_ERROR], { cwd: file.folder })).toMatchObject({ code: 1, stderr: '' });
});

describe('a route that matched nothing is reported', () => {
  const typo = { method: 'POST', path: '/chargse', readOnly: true };
  const config = JSON.stringify({
    routes: [{ path: '/health', ignore: true }, typo, { path: '/charges', keyLifetimeMs: 1 }],
  });

  test('by scan', async () => {
    const file = scratch();
    file('retry-audit.config.json', config);
    const input = JSON.stringify(requestOf([...resend(), ...resend({ trace: 2, path: '/health' })]));
    const { stdout } = await cli(['scan'], { cwd: file.folder, input });
    expect(oneLine(stdout).match(/The route .*? nothing/g)).toEqual([
      'The route with method POST and path /chargse matched no call, so its settings did nothing',
    ]);
  });

  test.each([[[]], [['--proxy', 'BANK']]])('by a drill with %j', async (flags) => {
    const { url } = await ledgerUpstream();
    const cwd = project({
      'retry-audit.config.json': config,
      'app.cjs': `for (const path of ['/health', '/charges']) fetch(process.env.BANK + path, { method: 'POST' }).catch(() => {});`,
    });
    const { report } = await drill(cwd, ['--faults', 'reset', ...flags, '--', 'node', 'app.cjs'], { BANK: url });
    expect(report.unusedRoutes).toEqual([typo]);
  });
});

test('--accept saves more places than a report shows, in a file that opens again', async () => {
  const file = scratch();
  // One after another, since the window cannot hold so many writes in doubt at once.
  const services = Array.from({ length: 20_000 }, (_, at) => {
    const details = { trace: at + 1 };
    const spans = [clientSpan(2, at * 100, 502, details), clientSpan(3, at * 100 + 200, 200, details)];
    return requestOf(spans, `checkout-worker-${at}`);
  });
  file('traces.jsonl', services.map((request) => JSON.stringify(request)).join('\n'));
  const scan = (...args) => cli(['scan', 'traces.jsonl', '--baseline', 'known.json', ...args], { cwd: file.folder });
  const { stderr } = await scan('--accept', 'Known, and tracked in the payments backlog');
  expect(stderr).toContain('added 20,000 findings');
  expect(await scan()).toMatchObject({ code: 0, stdout: expect.stringContaining('20,000 accepted') });
}, 180_000);

describe('a full disk exits 2 with its cause', () => {
  test.each([
    ['exec >/dev/full', 'the disk is full'],
    ['ulimit -f 1; exec >report.json', 'the file would be larger than the system allows'],
  ])('on standard output, after %s', async (setUp, cause) => {
    const result = await cliInShell(setUp, ['scan', LIKELY_ERROR, '--format', 'json'], { cwd: scratch().folder });
    expect(result).toMatchObject({ code: 2, stderr: `retry-audit: standard output cannot be written: ${cause}\n` });
  });

  test('for a baseline, which stays as it was with no file beside it', async () => {
    const file = scratch();
    const before = '{ "version": 2, "accepted": [] }';
    const args = ['scan', LIKELY_ERROR, '--baseline', file('known.json', before), '--accept', 'known'];
    const { code, stderr } = await cliInShell('ulimit -f 0', args);
    expect([code, stderr]).toEqual([2, expect.stringContaining('cannot write the baseline')]);
    expect([readdirSync(file.folder), readFileSync(file('known.json'), 'utf8')]).toEqual([['known.json'], before]);
  });

  test('but on standard error it leaves the verdict alone', async () => {
    const args = ['scan', LIKELY_ERROR, '--fail-on', 'never', '-o', 'report.json'];
    expect((await cliInShell('exec 2>/dev/full', args, { cwd: scratch().folder })).code).toBe(0);
  });
});

describe("a finding leads to its rule's section", () => {
  test('in every format', async () => {
    const file = scratch();
    const outputs = ['a.json', 'a.md', 'a.html', 'a.sarif'].flatMap((name) => ['-o', file(name)]);
    const { stdout } = await cli(['scan', LIKELY_ERROR, ...outputs]);
    const read = (name) => readFileSync(file(name), 'utf8');
    expect(stdout).toContain('\n  docs docs/rules.md#unsafe-retry\n');
    expect(JSON.parse(read('a.json')).groups[0].docs).toBe('docs/rules.md#unsafe-retry');
    expect(read('a.md')).toContain('[unsafe-retry](<docs/rules.md#unsafe-retry>)');
    expect(read('a.html')).toMatch(/href="#rule-unsafe-retry".*id="rule-unsafe-retry"/s);
    const { rules } = JSON.parse(read('a.sarif')).runs[0].tool.driver;
    expect(rules.find(({ id }) => id === 'unsafe-retry').help.markdown).toContain('// Faulty');
  });

  test.each(RULE_IDS)('which for %s shows no Markdown in the HTML report', (rule) => {
    const { text } = ruleArticle(rule);
    expect(text).toMatch(/<pre>.*Faulty.*<pre>.*Fixed.*<b>Turn it off<\/b>/s);
    expect(text.replace(/<pre>.*?<\/pre>/gs, '')).not.toMatch(/`|\*\*|\]\(/);
  });
});
