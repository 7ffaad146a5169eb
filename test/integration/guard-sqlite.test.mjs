// The guard's own tests again, under the Node that has each SQLite driver.
import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { run, scratch } from '../support/processes.mjs';
import { node } from './components/node.mjs';

const DRIVERS = [
  ['libsql', 20],
  ['node:sqlite', 24],
];

// The unit tests have covered the running Node.
test.each(DRIVERS.filter(([, major]) => !process.versions.node.startsWith(`${major}.`)))(
  'the contract holds on %s',
  async (driver, major) => {
    const report = scratch()('report.json');
    const vitest = ['node_modules/vitest/vitest.mjs', 'run', '--project=unit', 'test/guard/'];
    const reporters = ['--reporter=default', '--reporter=json', `--outputFile=${report}`];
    const { code, stdout, stderr } = await run(await node(major), [...vitest, ...reporters]);
    expect(code, stdout + stderr).toBe(0);
    const tests = JSON.parse(readFileSync(report, 'utf8')).testResults.flatMap((file) => file.assertionResults);
    expect(tests.filter(({ status }) => status !== 'passed')).toEqual([]);
    expect(tests.map(({ fullName }) => fullName)).toContain(`${driver} model receipts and gates follow the model`);
  },
);
