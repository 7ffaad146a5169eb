import { readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { CLI, drill, ledgerUpstream, project } from '../support/drilling.mjs';
import { ROOT, run, runNode } from '../support/processes.mjs';

const HELPERS = `
export const post = (path, body = {}, headers = {}) =>
  fetch(process.env.BANK + path, { method: 'POST', body: JSON.stringify(body), headers });
export async function twice(work, pauseMs = 0) {
  const response = await work().catch(() => undefined);
  if (response?.ok) return response;
  await new Promise((resolve) => setTimeout(resolve, pauseMs));
  return work();
}`;
const SUITE = ['--', 'node', 'app.test.mjs'];
const RESET = ['--faults', 'reset', ...SUITE];

/** A project whose `app.mjs` has these lines from its second on, and whose test has `app` in scope. */
async function shop(lines, calls, files) {
  const { url, ledger } = await ledgerUpstream();
  const cwd = project({
    'helpers.mjs': HELPERS,
    'app.mjs': ["import { post, twice } from './helpers.mjs';", ...lines].join('\n'),
    'app.test.mjs': `import * as app from './app.mjs';\n${calls}`,
    ...files,
  });
  return { cwd, ledger, env: { BANK: url }, drill: (args = RESET) => drill(cwd, args, { BANK: url }) };
}

const PAY = "export function pay() { return twice(() => post('/charges')); }";
const REFUND = "export function refund() { return twice(() => post('/refunds', {}, { 'idempotency-key': 'k' })); }";
const BOTH = 'await app.pay().catch(() => {});\nawait app.refund();';

test('a write that the ledger gets twice repeats, and its keyed twin holds, though both go through one helper', async () => {
  const { drill, ledger } = await shop([PAY, REFUND], BOTH);
  const { code, report } = await drill();
  expect(code).toBe(1);
  // Once in the plain run, and twice in the round.
  expect(ledger).toEqual(['/charges', '/refunds', '/charges', '/charges']);
  const helper = { file: 'helpers.mjs', line: 3, function: 'post' };
  expect(report.sites).toMatchObject([
    { method: 'POST', upstream: '127.0.0.1', route: '/charges', code: helper, verdict: 'repeats', faults: ['reset'] },
    { route: '/refunds', code: helper, verdict: 'holds', reason: 'it resent under the same key' },
  ]);
  expect(report.sites.map(({ callers }) => callers[0])).toEqual([
    { file: 'app.mjs', line: 2, function: 'pay' },
    { file: 'app.mjs', line: 3, function: 'refund' },
  ]);
  expect(report.findings).toMatchObject([{ rule: 'unsafe-retry', confidence: 'confirmed', code: helper }]);
});

test('a test that calls again, in a loop or at once, is not the project resending', async () => {
  const calls = `for (let n = 0; n < 2; n++) await app.note().catch(() => {});
    await Promise.allSettled([app.note(), app.note(), ...[1, 2].map(() => app.note())]);`;
  const { drill } = await shop(["export const note = () => post('/notes');"], calls);
  const { code, report } = await drill(SUITE);
  expect(report.findings).toEqual([]);
  expect(report.sites).toMatchObject([
    { verdict: 'holds', reason: 'it gave up', faults: ['reset', '502', '500', 'timeout', '429'] },
  ]);
  expect(code).toBe(0);
});

test('the next item of a loop, and an alert through the same route, are not resends', async () => {
  const { drill } = await shop(
    [
      "export async function each() { for (const n of [1, 2, 3]) await post('/items', { n }).catch(() => {}); }",
      "export async function greet() { try { await post('/chat', { text: 'hi' }); } catch {",
      "  await post('/chat', { text: 'the greeting could not be sent' }); } }",
    ],
    'await app.each();\nawait app.greet();',
  );
  const { verdicts, report } = await drill();
  expect(verdicts).toEqual(['/chat holds helpers.mjs:3', '/items holds helpers.mjs:3']);
  expect(report.findings).toEqual([]);
});

test('a site behind a faulted one gets its own round, and one that only a fault reaches is not drilled', async () => {
  const order = "export async function order() { await post('/carts'); await pay().catch(() => post('/alerts')); }";
  const { drill } = await shop([PAY, order], 'await app.order();');
  const { verdicts, report } = await drill();
  expect(verdicts.map((each) => each.split(' ', 2).join(' '))).toEqual([
    '/charges repeats',
    '/alerts not-drilled',
    '/carts holds',
  ]);
  expect(report.sites[1].reason).toContain('only after another request has failed');
  expect(report.summary.drill.rounds).toBe(2);

  const cutShort = await drill(['--max-rounds', '1', ...RESET]);
  expect(cutShort.report.sites[0]).toMatchObject({ route: '/charges', verdict: 'not-drilled', faults: [] });
  expect([cutShort.code, cutShort.report.summary.gate.passed]).toEqual([2, false]);
  expect(cutShort.report.sites[0].reason).toContain('--max-rounds');
});

test('a write that gave up on a 502 is tried with a 500, and one that resent is not', async () => {
  const coupon =
    "export const coupon = () => post('/coupons').then(({ status }) => status === 500 && post('/coupons'));";
  const { drill } = await shop([coupon, REFUND], 'await app.coupon();\nawait app.refund();');
  const { report } = await drill(['--faults', '502,500', ...SUITE]);
  expect(report.sites).toMatchObject([
    { route: '/coupons', verdict: 'repeats', faults: ['502', '500'] },
    { route: '/refunds', verdict: 'holds', faults: ['502'] },
  ]);
});

test('a drill that has no rounds to spare for the 500 says so, and still has a verdict', async () => {
  const { drill } = await shop(["export const note = () => post('/notes');"], 'await app.note();');
  const { code, report } = await drill(['--max-rounds', '1', '--faults', '502,500', ...SUITE]);
  expect(report.summary.notes).toEqual([expect.stringContaining('no 500 was tried at 1 call')]);
  expect(code).toBe(0);
});

test('minutes of backoff are skipped, and count as waited', async () => {
  const lines = [
    "export const patient = () => twice(() => post('/slow', {}, { 'idempotency-key': 'a' }), 600_000 - 5000);",
    "export const hasty = () => twice(() => post('/fast', {}, { 'idempotency-key': 'b' }), 1000);",
  ];
  const { drill, ledger } = await shop(lines, 'await app.patient();\nawait app.hasty();');
  const { code, report } = await drill(['--faults', '429', ...SUITE]);
  expect(report.findings).toMatchObject([{ rule: 'retry-after-ignored', route: '/fast' }]);
  expect(report.summary.notes).toEqual([]);
  expect(ledger).toEqual(['/slow', '/fast']);
  expect(code).toBe(0);
});

test('a refused request never reaches the upstream', async () => {
  const { drill, ledger } = await shop(["export const note = () => post('/notes');"], 'await app.note();');
  await drill(['--faults', '429', ...SUITE]);
  expect(ledger).toEqual(['/notes']);
});

test('under fake timers a site is not drilled, and a run with no other site does not pass', async () => {
  const calls = `import { mock } from 'node:test';
    globalThis.fetch = async () => new Response('{}');
    mock.timers.enable({ apis: ['setTimeout'] });
    await app.pay();`;
  const { code, report, stderr } = await (await shop([PAY], calls)).drill();
  expect(report.sites).toMatchObject([{ verdict: 'not-drilled', reason: expect.stringContaining('fake timers') }]);
  expect(stderr).toContain('no site could be drilled');
  expect(code).toBe(2);
});

test('a stub of fetch keeps its own methods, and a resend counts when the stub has no answer left', async () => {
  const calls = `import assert from 'node:assert';
    import { mock } from 'node:test';
    const stub = mock.method(globalThis, 'fetch', () => undefined);
    stub.mock.mockImplementationOnce(async () => ({ ok: true }));
    await app.pay();
    assert.equal(fetch.mock.callCount(), 1);`;
  const { drill, ledger } = await shop([PAY], calls);
  const { verdicts, report } = await drill();
  expect(verdicts).toEqual(['/charges repeats helpers.mjs:3']);
  expect(report.summary.notes).toEqual([]);
  expect(ledger).toEqual([]);
});

test("each request to the app under test is a scope, and is not a site; the project's own SDK adds nothing", async () => {
  const server = `import express from 'express';
    export const server = express().use(express.json())
      .post('/pay', async (_, response) => response.json((await pay()).ok))
      .post('/note', async (_, response) => response.json((await post('/notes')).ok));`;
  const calls = `const listening = app.server.listen(0, '127.0.0.1');
    await new Promise((resolve) => listening.on('listening', resolve));
    for (const path of ['/note', '/note', '/pay'])
      await fetch('http://127.0.0.1:' + listening.address().port + path, { method: 'POST' }).then((reply) => reply.text());
    listening.close().closeAllConnections();`;
  const telemetry = `import { UndiciInstrumentation } from '@opentelemetry/instrumentation-undici';
    import { NodeTracerProvider } from '@opentelemetry/sdk-trace-node';
    import { RetryAuditProcessor } from ${JSON.stringify(join(ROOT, 'dist/index.js'))};
    const provider = new NodeTracerProvider({ spanProcessors: [new RetryAuditProcessor()] });
    provider.register();
    new UndiciInstrumentation().setTracerProvider(provider);`;
  const { cwd, drill } = await shop([PAY, server], calls, { 'telemetry.mjs': telemetry });
  symlinkSync(join(ROOT, 'node_modules'), join(cwd, 'node_modules'));
  const { verdicts, report } = await drill([
    '--faults',
    'reset',
    '--',
    'node',
    '--import',
    './telemetry.mjs',
    'app.test.mjs',
  ]);
  expect(verdicts).toEqual(['/charges repeats helpers.mjs:3', '/notes holds helpers.mjs:3']);
  expect(report.writes.map(({ route, calls }) => `${route} ${calls}`)).toEqual(['/notes 2', '/charges 1']);
  expect(report.findings).toHaveLength(1);
});

test.each([
  [
    'express',
    "express().use(express.json()).post('/:name', async (request, response) => response.json(await handle(request))).listen(0, '127.0.0.1', function () { done(this); })",
  ],
  [
    'fastify',
    "{ const app = fastify().post('/:name', handle); app.listen({ port: 0, host: '127.0.0.1' }, () => done(app.server)); }",
  ],
])('a webhook is delivered to %s twice, and a request with no id is not', async (framework, listen) => {
  const server = `import ${framework} from '${framework}';
    const seen = new Set();
    const handlers = {
      naive: () => post('/shipments', { parcel: crypto.randomUUID() }),
      later: () => void setTimeout(() => post('/mails'), 5),
      careful: ({ id }) => seen.has(id) || (seen.add(id) && post('/invoices')),
      keyed: ({ id }) => post('/charges', {}, { 'idempotency-key': id }),
      form: () => post('/notes'),
    };
    const handle = async ({ params, body }) => ({ done: Boolean(await handlers[params.name](body)) });
    export const listen = () => new Promise((done) => ${listen});`;
  const calls = `const server = await app.listen();
    for (const name of ['later', 'naive', 'careful', 'keyed', 'form']) {
      const body = JSON.stringify({ id: (name === 'form' ? 'x_' : 'evt_') + name, padding: 'x'.repeat(90_000) });
      const request = { method: 'POST', headers: { 'content-type': 'application/json' }, body };
      await fetch('http://127.0.0.1:' + server.address().port + '/' + name, request).then((reply) => reply.text());
    }
    server.close().closeAllConnections();`;
  const { cwd, drill, ledger } = await shop([server], calls);
  symlinkSync(join(ROOT, 'node_modules'), join(cwd, 'node_modules'));
  const { code, report } = await drill(['--faults', 'redelivery', ...SUITE]);
  expect(report.sites.map(({ route, verdict, reason }) => `${route} ${verdict}: ${reason}`)).toEqual([
    '/mails repeats: it ran again when its inbound request was delivered twice',
    '/shipments repeats: it ran again when its inbound request was delivered twice',
    '/notes not-drilled: --faults has none that could make it repeat',
    '/charges holds: it resent under the same key',
    '/invoices holds: it skipped a second delivery',
  ]);
  expect(report.findings.map(({ rule, severity }) => `${rule} ${severity}`)).toEqual(
    Array(2).fill('duplicate-execution error'),
  );
  const times = (path) => ledger.filter((each) => each === path).length;
  const runs = report.summary.drill.rounds + 1;
  expect([times('/shipments') > runs, times('/invoices'), times('/notes')]).toEqual([true, runs, runs]);
  expect(code).toBe(1);
});

test('a one-shot mock does not hide the loop around a later step', async () => {
  const order = `export const order = () => twice(async () => {
    const { id } = await (await post('/carts', {}, { 'idempotency-key': 'k' })).json();
    return post('/charges', { cart: id }); });`;
  const calls = `const answers = [Response.json({ id: 7 }), Response.json({})];
    globalThis.fetch = async () => answers.shift() ?? Promise.reject(new Error('no match'));
    await app.order();`;
  const { verdicts } = await (await shop([order], calls)).drill();
  expect(verdicts).toEqual(['/charges repeats helpers.mjs:3', '/carts holds helpers.mjs:3']);
});

test.each([
  ['/rates', 'repeats', 'it resent a write whose reply was lost'],
  ['/openOrders', 'holds', 'it looked first, at GET /openOrders'],
  ['/search?ref=7', 'holds', 'it looked first, at GET /search'],
])('a resend after a read of %s %s', async (path, verdict, reason) => {
  const order = `export const order = () => post('/order').catch(() => fetch(process.env.BANK + '${path}').then(() => post('/order')));`;
  const { report } = await (await shop([order], 'await app.order();')).drill();
  expect(report.sites).toMatchObject([{ verdict, reason }]);
  expect(report.findings.map(({ severity }) => severity)).toEqual(verdict === 'repeats' ? ['error'] : []);
});

test.each([
  ['a new id', '{ id: crypto.randomUUID(), cents: 5 }', 'repeats'],
  ['the next number', "{ id: 'order-' + ++count }", 'repeats'],
  ['another word', "{ event: count++ ? 'payment_failure' : 'payment_started', id: crypto.randomUUID() }", 'holds'],
])('a second write that differs by %s', async (_, body, verdict) => {
  const send = `let count = 0; export const send = () => twice(() => post('/events', ${body}));`;
  const { report } = await (await shop([send], 'await app.send();')).drill();
  expect(report.sites).toMatchObject([{ verdict }]);
});

test('each caller that resends through a shared helper has its own finding and its own baseline entry', async () => {
  const lines = [
    "export function careful() { return post('/charges'); }",
    "export function first() { return twice(() => post('/charges'), { retries: 2 } && 0); }",
    "export function second() { return twice(() => post('/charges')); }",
  ];
  const calls = (...names) => names.map((name) => `await app.${name}().catch(() => {});`).join('\n');
  const { cwd, drill } = await shop(lines, calls('careful', 'first'));
  await drill(['--baseline', 'known.json', '--accept', 'old', ...RESET]);
  const { accepted } = JSON.parse(readFileSync(join(cwd, 'known.json'), 'utf8'));
  expect(accepted).toMatchObject([{ file: 'helpers.mjs', function: 'post', caller: 'first in app.mjs' }]);

  writeFileSync(join(cwd, 'app.test.mjs'), `import * as app from './app.mjs';\n${calls('careful', 'first', 'second')}`);
  const { code, report } = await drill(['--baseline', 'known.json', ...RESET]);
  expect(report.groups.map(({ caller, accepted }) => [caller.line, accepted])).toEqual([
    [4, undefined],
    [3, 'old'],
  ]);
  expect(code).toBe(1);
});

test('route options apply', async () => {
  const routes = [
    { path: '/charges', deduplicated: true },
    { path: '/refunds', ignore: true },
  ];
  const { drill } = await shop([PAY, REFUND], BOTH, { 'retry-audit.config.json': JSON.stringify({ routes }) });
  const { code, report } = await drill();
  expect(report.sites).toMatchObject([{ route: '/charges', reason: 'it resent, and the upstream drops repeats' }]);
  expect(code).toBe(0);
});

test('a baseline accepts a site, and not a new one on the same route', async () => {
  const site = (name) =>
    `export function ${name}() { return twice(() => fetch(process.env.BANK + '/charges', { method: 'POST' })); }`;
  const { cwd, drill } = await shop([site('first'), site('second')], 'await app.first();');
  expect((await drill(['--baseline', 'known.json', '--accept', 'old', ...RESET])).code).toBe(0);
  expect(JSON.parse(readFileSync(join(cwd, 'known.json'), 'utf8')).accepted).toMatchObject([
    { file: 'app.mjs', function: 'first' },
  ]);

  writeFileSync(
    join(cwd, 'app.test.mjs'),
    "import * as app from './app.mjs';\nawait app.first().catch(() => {});\nawait app.second();",
  );
  const { code, report } = await drill(['--baseline', 'known.json', ...RESET]);
  expect(report.groups.map(({ code, accepted }) => [code.function, accepted])).toEqual([
    ['second', undefined],
    ['first', 'old'],
  ]);
  expect(code).toBe(1);
});

test('every format shows the line, what was injected and the coverage, with code as text', async () => {
  const line =
    "export const pay = () => twice(() => fetch(process.env.BANK + '/charges', { method: 'POST' })); // <b>\x1b[2J";
  const { cwd, env } = await shop([line], 'await app.pay();');
  const outputs = ['r.html', 'r.md', 'r.sarif'];
  const { stdout } = await runNode([CLI, 'drill', ...outputs.flatMap((name) => ['-o', name]), ...RESET], { cwd, env });
  const [page, markdown, sarif] = outputs.map((name) => readFileSync(join(cwd, name), 'utf8'));
  for (const text of [stdout, page, markdown]) {
    expect(text).toContain('app.mjs:2 in pay');
    expect(text).toContain('export const pay = ()');
    expect(text).toContain('The request went through, and its connection was then reset.');
    expect(text).toContain('Drilled 1 of the 1 write site');
    expect(text).not.toContain('\x1b');
  }
  expect(page).toContain('// &#60;b&#62;');
  expect(stdout).toMatch(/1 repeats, 0 hold\.\n$/);
  expect(JSON.parse(sarif).runs[0].results[0].locations[0].physicalLocation).toMatchObject({
    artifactLocation: { uri: 'app.mjs' },
    region: { startLine: 2 },
  });
});

test('the demo shows the line that charges twice, and then the fixed project passing', async () => {
  const { code, stdout } = await runNode([join(ROOT, 'examples/demo/run.mjs')], { cwd: project({}) });
  expect(stdout).toMatch(
    /pass 2.*--> payments.mjs:6 in charge.*Gate failed.*idempotency-key.*Gate passed.*0 repeat, 2 hold/s,
  );
  expect(code).toBe(0);
});

test('a resend that waits on a step of recovery is seen, though another test reaches that step too', async () => {
  const renewing = `export async function pay(isExpired) {
    const first = await (isExpired ? fetch('http://127.0.0.1:1/expired') : post('/charges')).catch(() => undefined);
    if (!first) await renew().then(() => isExpired || post('/charges'));
  }
  const renew = () => post('/sessions');`;
  const { drill } = await shop([renewing], 'for (const each of [false, true]) await app.pay(each).catch(() => {});');
  const { report } = await drill();
  expect(report.sites.find(({ route }) => route === '/charges')).toMatchObject({ verdict: 'repeats' });
});

test('a site is not said to hold when the test has no answer for what the code does next', async () => {
  const renewing = `export const pay = () =>
    post('/charges').catch(() => fetch('http://127.0.0.1:9999/session').then(() => post('/charges')));`;
  const refusing = `const { fetch: real } = globalThis;
    globalThis.fetch = (url, init) => (url.endsWith('/session') ? Promise.reject(new Error('no mock')) : real(url, init));
    await new Promise(setImmediate);`;
  const { drill } = await shop([renewing], `${refusing}\nawait app.pay().catch(() => {});`);
  const { report } = await drill();
  expect(report.sites).toMatchObject([{ verdict: 'not-drilled', reason: expect.stringContaining('no answer for') }]);
});

test("a resend under a renewed token repeats, and the next account's equal write does not", async () => {
  const lines = [
    "const as = (path, token) => post(path, { cents: 5 }, { authorization: 'Bearer ' + token });",
    "export const pay = () => as('/charges', 'old').catch(() => as('/charges', 'renewed'));",
    "export async function fees() { for (const account of ['a', 'b']) await as('/fees', account).catch(() => {}); }",
  ];
  const { drill } = await shop(lines, 'await app.pay().catch(() => {});\nawait app.fees();');
  expect((await drill()).verdicts).toEqual(['/charges repeats helpers.mjs:3', '/fees holds helpers.mjs:3']);
});

test('a shortened warning about a shared helper still names its caller', async () => {
  const lines = ['a', 'b'].map((name) => `export const ${name} = () => twice(() => post('/${name}'));`);
  const { cwd, env } = await shop(lines, 'await app.a();\nawait app.b();');
  const { stdout } = await run(process.execPath, [CLI, 'drill', '--faults', '429', ...SUITE], { cwd, env });
  expect(stdout).toMatch(/retry-after-ignored {2}POST \/b {2}helpers\.mjs:3 ← app\.mjs:3 {2}\(as above\)/);
});
