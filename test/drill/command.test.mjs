import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { networkInterfaces } from 'node:os';
import { join } from 'node:path';
import { describe, expect, test, vi } from 'vitest';
import { CLI, drill, ledgerUpstream, project } from '../support/drilling.mjs';
import { runNode, start } from '../support/processes.mjs';

const APP = `const send = () => fetch(process.env.BANK + '/charges', { method: 'POST', body: '{}' });
exports.pay = () => send().catch(send);
if (require.main === module) exports.pay();`;
const RESET = ['--faults', 'reset', '--'];
const SUITE = [...RESET, 'node', 'app.cjs'];

describe('the preload reaches', () => {
  const fromTest = (code) => ({ 'run.test.cjs': code });
  const ownEnvironment = '{ env: { BANK: process.env.BANK } }';
  test.each([
    [
      'a script that sets NODE_OPTIONS',
      { 'package.json': '{"scripts":{"test":"NODE_OPTIONS=--no-warnings node app.cjs"}}' },
      ['npm', 'test'],
    ],
    ['a child with its own environment', fromTest(`require('child_process').fork('app.cjs', ${ownEnvironment})`)],
    [
      'a synchronous child',
      fromTest(`require('child_process').execFileSync(process.execPath, ['app.cjs'], ${ownEnvironment})`),
    ],
    ['a worker', fromTest("new (require('worker_threads').Worker)('./app.cjs')")],
    [
      'a worker with its own environment',
      fromTest(`new (require('worker_threads').Worker)('./app.cjs', ${ownEnvironment})`),
    ],
  ])('%s', async (_, files, command = ['node', 'run.test.cjs']) => {
    const { url } = await ledgerUpstream();
    const { verdicts } = await drill(project({ 'app.cjs': APP, ...files }), [...RESET, ...command], { BANK: url });
    expect(verdicts).toEqual(['/charges repeats app.cjs:1']);
  });
});

describe('another machine', () => {
  // Only loopback counts as this machine, so a server of our own on another of its addresses stands in.
  const address = Object.values(networkInterfaces())
    .flat()
    .find(({ family, internal }) => family === 'IPv4' && !internal)?.address;
  const VIA_HTTP = `const send = (again) => require('http').request(process.env.BANK + '/charges', { method: 'POST' }, (reply) => reply.resume())
    .on('error', () => again && send(false)).end('{}'); send(true);`;

  test.each([
    ['fetch', APP, []],
    ['node:http', VIA_HTTP, []],
    ['a proxy', APP, ['--proxy', 'BANK']],
  ])('stops the drill when it gets a write by %s, unless it is allowed', async (way, code, flags) => {
    const { url, ledger } = await ledgerUpstream(address);
    const cwd = project({ 'app.cjs': code });
    const refused = await drill(cwd, [...flags, ...SUITE], { BANK: url });
    expect(refused.stderr).toContain(`writes to ${url.slice('http://'.length)} over a real connection`);
    expect(refused.stderr).toContain(`--allow-host ${address}`);
    expect(refused.code).toBe(2);
    expect(ledger).toHaveLength(way === 'a proxy' ? 0 : 1);
    expect((await drill(cwd, ['--allow-host', address, ...flags, ...SUITE], { BANK: url })).code).toBe(1);
  });

  test('is out of reach for the code that a fault sets off', async () => {
    const [near, far] = [await ledgerUpstream(), await ledgerUpstream(address)];
    const app = `const post = (url) => fetch(url + '/charges', { method: 'POST' });
      post(process.env.BANK).catch(() => post(process.env.FAR)).catch((error) => require('fs').writeFileSync('why', error.cause.message));`;
    const cwd = project({ 'app.cjs': app });
    await drill(cwd, SUITE, { BANK: near.url, FAR: far.url });
    expect(readFileSync(join(cwd, 'why'), 'utf8')).toContain('needs --allow-host');
    expect(far.ledger).toEqual([]);
  });

  test('is told by its address, and through a local proxy by its name', async () => {
    const { url } = await ledgerUpstream();
    const request = (options) => ({
      'app.cjs': `require('http').request({ method: 'POST', port: ${new URL(url).port}, ${options} }, (reply) => reply.resume()).on('error', () => {}).end();`,
    });
    const lookup =
      "(_, { all }, done) => setImmediate(done, null, all ? [{ address: '127.0.0.1', family: 4 }] : '127.0.0.1', 4)";
    expect((await drill(project(request(`host: 'bank.test', path: '/charges', lookup: ${lookup}`)), SUITE)).code).toBe(
      0,
    );
    const proxied = await drill(project(request("host: '127.0.0.1', path: 'http://bank.test/charges'")), SUITE);
    expect(proxied.stderr).toContain('--allow-host bank.test');
  });
});

test('a round that hangs is ended with all its processes, and reported', async () => {
  const { url } = await ledgerUpstream();
  const hang = `const child = require('child_process').spawn(process.execPath, ['-e', 'setInterval(() => {}, 1e3)']);
    require('fs').writeFileSync('pid', String(child.pid)); process.on('SIGTERM', () => {});`;
  const cwd = project({ 'app.cjs': APP, 'a.test.cjs': `require('./app.cjs').pay().catch(() => { ${hang} });` });
  const { code, report } = await drill(cwd, [...RESET, 'node', 'a.test.cjs'], { BANK: url });
  expect(report.summary.notes).toEqual([expect.stringContaining('Round 1 hung')]);
  expect(code).toBe(1);
  const status = join('/proc', readFileSync(join(cwd, 'pid'), 'utf8'), 'status');
  expect(!existsSync(status) || /State:\s+Z/.test(readFileSync(status, 'utf8'))).toBe(true);
});

test('a round that was ended before it had reached a write is run again, with more patience', async () => {
  const { url } = await ledgerUpstream();
  const slowAfterTheFirstRun = `const fs = require('fs');
    setTimeout(() => require('./app.cjs').pay().catch(() => {}), fs.existsSync('ran') ? 2 * fs.readFileSync('ran') + 4000 : 0);
    if (!fs.existsSync('ran')) process.on('exit', () => fs.writeFileSync('ran', String(performance.now())));`;
  const cwd = project({ 'app.cjs': APP, 'a.test.cjs': slowAfterTheFirstRun });
  const { code, stderr } = await drill(cwd, [...RESET, 'node', 'a.test.cjs'], { BANK: url });
  expect(stderr).toMatch(/round 1: reset at 0 of 1 call, hung.*\n.*round 2: reset at 1 of 1/);
  expect(code).toBe(1);
});

test('an interrupt ends the command, and leaves no file and no verdict', async () => {
  const cwd = project({
    'app.cjs': "require('fs').writeFileSync('up', ''); setInterval(() => {}, 1e3);",
    'tmp/kept': '',
  });
  const { child, done } = start(process.execPath, [CLI, 'drill', ...SUITE], { cwd, env: { TMPDIR: join(cwd, 'tmp') } });
  await vi.waitUntil(() => existsSync(join(cwd, 'up')), 30_000);
  child.kill('SIGINT');
  expect(await done).toMatchObject({ code: 130, stdout: '' });
  expect(readdirSync(join(cwd, 'tmp'))).toEqual(['kept']);
});

test('no secret of a request is written to disk or shown', async () => {
  const { url } = await ledgerUpstream();
  const app = `const send = () => fetch(process.env.BANK + '/charges?token=' + process.env.S, { method: 'POST', body: process.env.S, headers: { authorization: process.env.S } });
    send().catch(send).catch(() => require('fs').cpSync(process.env.TMPDIR, 'seen', { recursive: true }));`;
  const cwd = project({ 'app.cjs': app, 'tmp/kept': '' });
  const { stdout, stderr } = await drill(cwd, SUITE, { BANK: url, S: 'hunter2hunter2', TMPDIR: join(cwd, 'tmp') });
  const files = readdirSync(join(cwd, 'seen'), { recursive: true, withFileTypes: true }).filter((each) =>
    each.isFile(),
  );
  const written = files.map(({ parentPath, name }) => readFileSync(join(parentPath, name), 'utf8')).join();
  expect(written).toContain('/charges');
  expect(written + stdout + stderr).not.toContain('hunter2');
});

test('tests that fail with no fault are drilled, but cannot pass the gate', async () => {
  const { url } = await ledgerUpstream();
  const app =
    "fetch(process.env.BANK, { method: 'POST' }).finally(() => { console.log('1 failed'); process.exit(3); });";
  const { code, stderr, verdicts } = await drill(project({ 'app.cjs': app }), SUITE, { BANK: url });
  expect(verdicts).toEqual(['/ holds app.cjs:1']);
  expect(stderr).toMatch(/\| 1 failed.*no verdict: the tests fail/s);
  expect(code).toBe(2);
});

test.each([
  [['--', 'node', '-e', ''], 'no write was seen'],
  [['--', 'true'], 'use --proxy'],
  [['--', 'node', 'reads.cjs'], 'such as GET /stock'],
  [['--', 'node', 'own.test.cjs'], '1 write of their own'],
  [['--', 'node', 'missing.cjs'], 'failed with exit code 1'],
  [['--', 'no-such-program'], 'no such command'],
  [['--', 'npm test'], 'leave the quotes off'],
  [['--round-timeout', '0.2', '--', 'sleep', '60'], 'did not end in time'],
  [['--faults', 'reset,503', '--', 'true'], 'reset, 502, 500, timeout, 429 and redelivery'],
  [['--allow-host', 'https://a.example', '--', 'true'], 'Expected a host'],
  [['--proxy', 'UNSET_URL', '--', 'true'], 'not set'],
  [['--proxy', 'HOME', '--', 'true'], 'not a URL'],
  [['--proxy', 'BANK=http://localhost', '--', 'true'], 'the name of an environment variable'],
])('drill %j exits 2 and says why', async (args, why) => {
  const { url } = await ledgerUpstream();
  const cwd = project({
    'reads.cjs': "fetch(process.env.BANK + '/stock')",
    'own.test.cjs': "fetch(process.env.BANK, { method: 'POST' })",
  });
  const { code, stderr, stdout } = await runNode([CLI, 'drill', ...args], { cwd, env: { BANK: url } });
  expect(stderr).toContain(why);
  expect([code, stdout]).toEqual([2, '']);
});

test('the processor never loads the drill', async () => {
  const list = "require('./dist'); require('./dist/register'); console.log(Object.keys(require.cache).join())";
  const { stdout } = await runNode(['-e', list]);
  expect(stdout).toContain('hosts/processor');
  expect(stdout).not.toContain('hosts/drill');
});
