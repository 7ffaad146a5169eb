// Drills one project, with a write for each client and each way of retrying, under each test runner and mock.
import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { beforeAll, describe, expect, test } from 'vitest';
import { drill, ledgerUpstream } from '../support/drilling.mjs';
import { instrumentedPython } from './components/python.mjs';
import { packed, userProject } from './user-project.mjs';

const DRILLED = fileURLToPath(new URL('drilled', import.meta.url));
const COMMON = {
  '@aws-sdk/client-sqs': '^3.1193.0',
  axios: '^1.23.0',
  'axios-retry': '^4.5.0',
  stripe: '^23.4.0',
  superagent: '^10.4.2',
  tsx: '^4.23.16',
};
const ON_20 = { '@slack/web-api': '^7', got: '^14', ky: '^1', msw: '^2', undici: '^7', vitest: '^4' };
const ON_24 = { '@slack/web-api': '^8', got: '^16', ky: '^2', msw: '^3', undici: '^8', vitest: '^5' };
const ONLY_ON_20 = {
  express: '^5',
  jest: '^30',
  mocha: '^11',
  nock: '^14',
  'nock-13': 'npm:nock@^13',
  supertest: '^7',
  'ts-jest': '^29',
  typescript: '^5',
};
const SUITES = [
  ['node:test on real sockets, all tests at once', 'node --test test/sockets.node.mjs', 32],
  ['vitest with msw', 'vitest run', 30],
  ["tsx with undici's MockAgent", 'tsx --test test/mock-agent.node.mts', 6],
];
const SUITES_ON_20 = [
  ['jest with nock', 'NODE_OPTIONS=--no-warnings jest', 22],
  ['mocha with nock 13', 'mocha test/old-nock.mocha.cjs', 5],
  ['mocha with supertest', 'mocha test/supertest.mocha.cjs', 2],
];

describe.each([
  [20, { ...ON_20, ...ONLY_ON_20 }, [...SUITES, ...SUITES_ON_20]],
  [24, ON_24, SUITES],
])('on Node %i', (major, dependencies, suites) => {
  let user;
  beforeAll(async () => {
    user = await userProject(await packed(), { major, dependencies: { ...COMMON, ...dependencies } });
    cpSync(DRILLED, user.cwd, { recursive: true });
  });

  test.each(suites)('%s gives each line the verdict that is written on it', async (_, script, count) => {
    writeFileSync(join(user.cwd, 'package.json'), JSON.stringify({ scripts: { test: script } }));
    const args = ['node_modules/.bin/retry-audit', 'drill', '--format', 'json', '--', 'npm', 'test'];
    const { code, stdout, stderr } = await user.runNode(args);
    expect(code, stderr).toBe(1);
    expect(stderr).not.toContain('  | ');
    const { sites, findings } = JSON.parse(stdout);
    const isAsWritten = ({ code: { file, line }, route, verdict }) => {
      const text = readFileSync(join(user.cwd, file), 'utf8').split('\n')[line - 1] ?? '';
      return text.endsWith(`// ${verdict}`) || text.includes(`${verdict} ${route}`);
    };
    expect(sites.filter((site) => !isAsWritten(site))).toEqual([]);
    expect(sites).toHaveLength(count);
    const routesOf = (list) => list.map(({ route }) => route).sort();
    expect(routesOf(findings.filter(({ severity }) => severity === 'error'))).toEqual(
      routesOf(sites.filter(({ verdict }) => verdict === 'repeats')),
    );
  });
});

test('a Python suite is drilled through the proxy, with no instrumentation', async () => {
  const [, python] = await instrumentedPython();
  const { url, ledger } = await ledgerUpstream();
  const args = ['--proxy', 'SHOP_URL', '--', python, '-B', '-m', 'unittest'];
  const { code, report, verdicts } = await drill(join(DRILLED, 'python'), args, { SHOP_URL: `${url}/v1` });
  const expected = (verdict, names) => names.map((name) => `/v1/${verdict}/${name} ${verdict}`);
  expect(verdicts).toEqual([
    ...expected('repeats', ['charges', 'orders', 'reservations', 'tickets']),
    ...expected('holds', ['notes', 'receipts', 'refunds', 'shipments']),
  ]);
  expect(report.sites.slice(4).map(({ reason }) => reason)).toEqual([
    'it gave up',
    'it resent under the same key',
    'it resent under the same key',
    'it looked first, at GET /v1/holds/shipments/{id}',
  ]);
  expect(report.summary.open.error).toBe(4);
  // One test charges once, so anything above one a run was executed twice.
  expect(ledger.filter((path) => path.endsWith('/charges')).length).toBeGreaterThan(report.summary.drill.rounds + 1);
  expect(code).toBe(1);
});
