// Findings that name a line of code: their groups, their baseline entries and their SARIF results.
import { mkdirSync, readFileSync, symlinkSync } from 'node:fs';
import { gzipSync } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import { fingerprintOf } from '../../src/audit/fingerprint.ts';
import { RULE_IDS } from '../../src/audit/rules/index.ts';
import { readBaseline, writeBaseline } from '../../src/cli/baseline.ts';
import { repositoryFiles } from '../../src/cli/repository.ts';
import { entriesToAdd } from '../../src/report/acceptance.ts';
import { buildReport } from '../../src/report/build.ts';
import { Inventory } from '../../src/report/inventory.ts';
import { renderSarif } from '../../src/report/sarif.ts';
import { scratch } from '../support/processes.mjs';
import { cli, requestOf, resend } from '../support/scanning.mjs';

const PLACE = { rule: 'unsafe-retry', service: 'shop', method: 'POST', upstream: 'api.example:443', route: '/charges' };
const CHARGE = { file: 'src/pay.js', line: 12, function: 'charge' };
const RENEW = { file: 'src/pay.js', line: 40, function: 'renew' };
const UNNAMED = { file: 'src/pay.js', line: 70 };

function finding(code, others) {
  const found = { ...PLACE, severity: 'error', confidence: 'confirmed', message: 'Twice.', fix: 'Once.', ...others };
  return { ...found, fingerprint: fingerprintOf(found.rule, found), traceId: 'a', spanId: 'b', code };
}

function reportOf(findings, baseline = []) {
  const entries = findings.map((each) => ({ finding: each, timeline: [] }));
  return buildReport(
    { spansRead: 0, inventory: new Inventory(), blindSpots: [], unusedRoutes: [], findings: entries },
    { failOn: 'error', minConfidence: 'likely', baseline, notes: [] },
  );
}

const entry = (where, reason = 'known') => ({ ...PLACE, ...where, reason });
const CHARGE_ENTRY = entry({ file: 'src/pay.js', function: 'charge' });

describe('groups', () => {
  test('one fingerprint has a group for each line, in an order that does not depend on arrival', () => {
    const early = { ...CHARGE, line: 9 };
    const codes = [RENEW, CHARGE, undefined, early, { ...RENEW }];
    for (const order of [codes, codes.toReversed()]) {
      const { groups, findings } = reportOf(order.map((code) => finding(code)));
      expect(groups.map(({ code, count }) => [code, count])).toEqual([
        [RENEW, 2],
        [undefined, 1],
        [early, 1],
        [CHARGE, 1],
      ]);
      expect(new Set(groups.map(({ fingerprint }) => fingerprint))).toEqual(new Set([finding().fingerprint]));
      expect(findings.map(({ code }) => code)).toEqual([RENEW, RENEW, undefined, early, CHARGE]);
    }
  });

  test('a fault of the upstream belongs to no line', () => {
    const rule = 'missing-retry-after';
    const { groups } = reportOf([finding(CHARGE, { rule }), finding(RENEW, { rule })]);
    expect(groups).toMatchObject([{ count: 2, code: undefined }]);
    expect(entriesToAdd([], groups, 'known')).toStrictEqual([entry({ rule })]);
  });
});

describe('the baseline', () => {
  test.each([
    ['its function', CHARGE_ENTRY, CHARGE, true],
    ['its function on another line', CHARGE_ENTRY, { ...CHARGE, line: 99 }, true],
    ['a finding with no code', CHARGE_ENTRY, undefined, true],
    ['another function', CHARGE_ENTRY, RENEW, false],
    ['another file', CHARGE_ENTRY, { ...CHARGE, file: '../lib/pay.js' }, false],
    ['a function with no name', CHARGE_ENTRY, UNNAMED, false],
    ['no name, when it has none', entry({ file: 'src/pay.js' }), UNNAMED, true],
    ['a name, when it has none', entry({ file: 'src/pay.js' }), CHARGE, false],
    ['any code, when it has no file', entry(), CHARGE, true],
    ['any code, when it is of version 1', entry({ routeVersion: 1 }), CHARGE, true],
    ['its function on another route', { ...CHARGE_ENTRY, route: '/refunds' }, CHARGE, false],
  ])('an entry and %s', (_, accepted, code, passed) => {
    const { summary, unusedBaseline } = reportOf([finding(code)], [accepted]);
    expect([summary.gate.passed, unusedBaseline.length]).toEqual([passed, passed ? 0 : 1]);
  });

  test('a new call site on an accepted route fails the gate', () => {
    const { groups, summary } = reportOf([finding(CHARGE), finding(RENEW), finding(CHARGE)], [CHARGE_ENTRY]);
    expect(groups).toMatchObject([
      { code: RENEW, failsGate: true, accepted: undefined },
      { code: CHARGE, failsGate: false, accepted: 'known' },
    ]);
    expect(summary).toMatchObject({ accepted: 2, gate: { passed: false, failing: 1 } });
  });

  test('the entry with the very file gives the reason', () => {
    const { groups } = reportOf([finding(CHARGE), finding(RENEW)], [CHARGE_ENTRY, entry({}, 'the whole route')]);
    expect(groups.map(({ accepted }) => accepted)).toEqual(['known', 'the whole route']);
  });

  test('accepting writes each function once, no line, and nothing that covers the whole route', () => {
    const findings = [undefined, RENEW, CHARGE, { ...CHARGE, line: 13 }, UNNAMED].map((code) => finding(code));
    const { groups } = reportOf(findings);
    const path = scratch()('baseline.json');
    writeBaseline(path, entriesToAdd([], groups, 'known'));
    const baseline = readBaseline(path);
    expect(baseline).toStrictEqual([
      entry({ file: 'src/pay.js' }),
      CHARGE_ENTRY,
      entry({ file: 'src/pay.js', function: 'renew' }),
    ]);
    expect(reportOf(findings, baseline)).toMatchObject({ summary: { accepted: 5 }, unusedBaseline: [] });
    expect(entriesToAdd(baseline, groups, 'again')).toEqual([]);
    expect(entriesToAdd([entry()], groups, 'again')).toEqual([]);
  });

  test.each([
    [{ function: 'charge' }, /function: needs `file`/],
    [{ file: 'src/pay.js', line: 12 }, /line/],
    [{ file: '' }, /file/],
  ])('an entry with %j is refused', (where, problem) => {
    const path = scratch()('b.json', JSON.stringify({ version: 2, accepted: [entry(where)] }));
    expect(() => readBaseline(path)).toThrow(problem);
  });
});

describe('SARIF', () => {
  const FILES = { uriOf: (path) => (path.startsWith('../') ? undefined : path), fallback: 'package.json' };
  const runOf = (findings, baseline) => JSON.parse(renderSarif(reportOf(findings, baseline), '1.0.0', FILES)).runs[0];
  function placeOf({ locations: [{ physicalLocation }] }) {
    return `${physicalLocation.artifactLocation.uri}:${physicalLocation.region.startLine}`;
  }

  test('a result points at its line, or else at a file of the repository, and accepted ones are left out', () => {
    const codes = [CHARGE, RENEW, { file: '../other/pay.js', line: 5 }];
    const findings = [...codes.map((code) => finding(code)), finding(undefined, { route: '/b', severity: 'info' })];
    const { results } = runOf(findings, [CHARGE_ENTRY]);
    expect(results.map(placeOf)).toEqual(['package.json:1', 'src/pay.js:40', 'package.json:1']);
    expect(results[0].message.text).toBe(
      'Twice. It was sent from ../other/pay.js:5, outside the repository. Fix: Once.',
    );
    expect(results.filter((result) => 'suppressions' in result)).toEqual([]);
  });

  test('every rule has the texts that code scanning requires, within its limits', () => {
    const { rules } = runOf([]).tool.driver;
    expect(rules.map(({ id }) => id)).toEqual(RULE_IDS);
    for (const { shortDescription, fullDescription, help } of rules)
      for (const { text } of [shortDescription, fullDescription, help]) expect(text).toMatch(/^.{20,1024}$/);
  });

  test('a message holds no placeholder and no link, and a long one keeps its fix', () => {
    const textOf = (message) => runOf([finding(CHARGE, { message })]).results[0].message.text;
    expect(textOf('POST /a/{id}/{0} [x](1)')).toBe('POST /a/{{id}}/{{0}} \\[x\\](1) Fix: Once.');
    expect(textOf(`${'{'.repeat(1999)}${'😀'.repeat(9999)}`)).toBe(`${'{{'.repeat(1999)}… Fix: Once.`);
  });

  test('each site has its own fingerprint, which outlives moved lines, other counts and accepted neighbours', () => {
    const identities = (findings, baseline) =>
      runOf(findings, baseline)
        .results.toSorted((a, b) => placeOf(a).localeCompare(placeOf(b), 'en', { numeric: true }))
        .map(({ partialFingerprints }) => partialFingerprints.primaryLocationLineHash);
    const codes = [CHARGE, { ...CHARGE, line: 20 }, RENEW, { ...RENEW, file: 'src/shop.js' }];
    const findings = codes.map((code) => finding(code));
    const before = identities(findings);
    expect(new Set(before).size).toBe(4);
    const moved = [...codes, codes[1]].map((code) => finding({ ...code, line: code.line + 95 }));
    expect(identities(moved)).toEqual(before);
    expect(identities(findings, [CHARGE_ENTRY])).toEqual(before.slice(2));
    expect(new Set(identities([finding(CHARGE), finding(CHARGE, { route: '/refunds' })])).size).toBe(2);
    expect(identities([finding()])).toEqual([`${finding().fingerprint}:1`]);
  });

  test('the largest report is within what GitHub takes', () => {
    const findings = Array.from({ length: 25_001 }, (_, n) => finding({ file: `src/${n}.js`, line: n + 1 }));
    const text = renderSarif(reportOf(findings), '1.0.0', FILES);
    expect(JSON.parse(text).runs[0].results).toHaveLength(10_000);
    expect(gzipSync(text).length).toBeLessThan(10_000_000);
  });
});

describe('paths in the repository', () => {
  function monorepo({ git = true } = {}) {
    const file = scratch();
    for (const folder of ['repo/apps/shop', 'repo/libs/pay']) mkdirSync(file(folder), { recursive: true });
    if (git) file('repo/.git', 'gitdir: elsewhere');
    file('repo/package.json', '{}');
    file('outside.json', JSON.stringify(requestOf(resend())));
    symlinkSync(file('repo/libs/pay'), file('repo/apps/shop/linked'), 'junction');
    return file;
  }

  test.each([
    ['src/pay.js', 'apps/shop/src/pay.js'],
    ['../../libs/pay/index.js', 'libs/pay/index.js'],
    ['linked/index.js', 'libs/pay/index.js'],
    ['my [id]/é #1?%.ts', 'apps/shop/my%20%5Bid%5D/%C3%A9%20%231%3F%25.ts'],
    ['../../..data/\ud800.js', '..data/%EF%BF%BD.js'],
    ['../../../outside.json', undefined],
    ['../../../repo-two/a.js', undefined],
  ])('%j from a subfolder is %s', (path, uri) => {
    expect(repositoryFiles([], monorepo()('repo/apps/shop')).uriOf(path)).toBe(uri);
  });

  test("without git the root is GitHub's workspace, or else the working folder", () => {
    const file = monorepo({ git: false });
    const uriUnder = (workspace) => repositoryFiles([], file('repo/apps/shop'), file(workspace)).uriOf('a.js');
    expect([uriUnder('repo'), uriUnder('repo/libs')]).toEqual(['apps/shop/a.js', 'a.js']);
  });

  test('a scan in a subfolder shows its results at a file of the repository', async () => {
    const file = monorepo();
    async function shownAt(path) {
      const { stdout } = await cli(['scan', path, '--format', 'sarif'], { cwd: file('repo/apps/shop') });
      return JSON.parse(stdout).runs[0].results[0].locations[0].physicalLocation.artifactLocation.uri;
    }
    file('repo/apps/shop/my traces.json', readFileSync(file('outside.json')));
    expect(await shownAt('my traces.json')).toBe('apps/shop/my%20traces.json');
    expect(await shownAt('../../../outside.json')).toBe('package.json');
    file('repo/apps/shop/retry-audit.config.json', '{}');
    expect(await shownAt(file('outside.json'))).toBe('apps/shop/retry-audit.config.json');
  });
});
