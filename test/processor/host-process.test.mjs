// What only a process of its own can show. These run the built package.
import { cpSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { attributesOf, findingEventsIn, startOtlpReceiver } from '../support/otlp-receiver.mjs';
import { ROOT, runNode, scratch } from '../support/processes.mjs';
import { explained, startUpstream } from '../support/upstream.mjs';

async function evaluate(source, env) {
  const { code, stdout, stderr } = await runNode(['--expose-gc', '-e', source], { env });
  expect({ code, stderr }).toEqual({ code: 0, stderr: '' });
  return JSON.parse(stdout);
}

const PATCH_STATE = `
  const { prototype } = require('node:http').ClientRequest;
  const channel = require('node:diagnostics_channel').channel('undici:request:create');
  const state = () => [prototype.write, prototype.end, prototype.emit, channel.hasSubscribers];
  const same = (a, b) => a.map((value, n) => value === b[n]);`;

test('zod is loaded only for options that need a schema', async () => {
  const loaded = await evaluate(`
    const { RetryAuditProcessor } = require('retry-audit');
    const hasZod = () => Object.keys(require.cache).some((path) => /node_modules.zod/.test(path));
    const loadsZod = (options) => new RetryAuditProcessor(options) && hasZod();
    console.log(JSON.stringify([{ onFinding() {}, secret: 's', stamp: 'notable' }, { rules: {} }].map(loadsZod)));`);
  expect(loaded).toEqual([false, true]);
});

test('two copies of the package patch once', async () => {
  const file = scratch();
  cpSync(join(ROOT, 'dist'), file('dist'), { recursive: true });
  symlinkSync(join(ROOT, 'node_modules'), file('node_modules'), 'junction');
  const result = await evaluate(`${PATCH_STATE}
    const before = state();
    new (require('retry-audit').RetryAuditProcessor)();
    const once = state();
    new (require(${JSON.stringify(file('dist'))}).RetryAuditProcessor)();
    console.log(JSON.stringify([same(before, once), same(once, state())]));`);
  expect(result).toEqual([Array(4).fill(false), Array(4).fill(true)]);
});

test.each([
  ['RETRY_AUDIT_DISABLED=1', '{}', { RETRY_AUDIT_DISABLED: '1' }],
  ['capture: false', '{ capture: false }', {}],
])('%s installs nothing', async (_, options, env) => {
  const source = `${PATCH_STATE}
    const before = state();
    new (require('retry-audit').RetryAuditProcessor)(${options});
    console.log(JSON.stringify(same(before, state())));`;
  expect(await evaluate(source, env)).toEqual(Array(4).fill(true));
});

const WITH_SDK = (options) => `
  const { NodeTracerProvider } = require('@opentelemetry/sdk-trace-node');
  const { UndiciInstrumentation } = require('@opentelemetry/instrumentation-undici');
  const { HttpInstrumentation } = require('@opentelemetry/instrumentation-http');
  const processor = new (require('retry-audit').RetryAuditProcessor)(${options});
  const provider = new NodeTracerProvider({ spanProcessors: [processor] });
  provider.register();
  new UndiciInstrumentation();
  new HttpInstrumentation();`;

const resendTo = (url) => `(async () => {
  for (const _ of [1, 2]) await (await fetch('${url}/charges', { method: 'POST', body: '{}' })).text();
})()`;

test('a dead exporter leaves nothing that holds the process open', async () => {
  const { url } = await startUpstream([explained(500)]);
  const source = `
    let exports = 0;
    ${WITH_SDK('{ exporter: { export() { exports++; }, async shutdown() {} }, exportQueue: { timeoutMs: 600000 } }')}
    ${resendTo(url)}.then(() => {
      const waiting = setInterval(() => exports && clearInterval(waiting), 10);
    });
    process.on('exit', () => console.log(exports));`;
  expect(await evaluate(source)).toBe(1);
});

test('no raw body, key or credential stays on the heap after its request', async () => {
  const { url } = await startUpstream([explained(500), explained(500)]);
  // The secrets are assembled at run time, so that the script's own text does not hold them.
  const source = `${WITH_SDK('')}
    const secret = (kind) => ['heap', 'canary', kind].join('-');
    const send = (n) => new Promise((resolve) => {
      const headers = n ? {} : { authorization: secret('token'), 'idempotency-key': secret('key'), connection: 'close' };
      const body = n ? '{}' : JSON.stringify({ query: 'mutation ChargeTheCustomerNow { a }', card: secret('body') });
      require('node:http').request('${url}', { method: 'POST', headers }, (response) => response.resume().on('close', resolve)).end(body);
    });
    send(0).then(() => send(1)).then(() => setTimeout(async () => {
      gc();
      const heap = await require('node:stream/consumers').text(require('node:v8').getHeapSnapshot());
      const held = (text) => heap.includes(text);
      console.log(JSON.stringify([held(['mutation', 'ChargeTheCustomerNow"'].join(' ')), ['token', 'key', 'body'].map(secret).filter(held)]));
      process.exit();
    }, 50));`;
  expect(await evaluate(source)).toEqual([true, []]);
});

test('the NodeSDK example keeps its exporter and shows the finding there', async () => {
  const [receiver, { url }] = [await startOtlpReceiver(), await startUpstream([explained(500)])];
  const env = { OTEL_EXPORTER_OTLP_ENDPOINT: receiver.url };
  expect(await runNode(['--import', './examples/node-sdk.mjs', '-e', resendTo(url)], { env })).toMatchObject({
    code: 0,
    stderr: '',
  });
  expect(receiver.spans()).toHaveLength(2);
  expect(findingEventsIn(receiver.spans()).map(attributesOf)).toMatchObject([{ 'retry_audit.rule': 'unsafe-retry' }]);
});

test('under the record-only sampler, an unsampled fault reaches the callback and the side exporter alone', async () => {
  const [main, side, { url, received }] = [
    await startOtlpReceiver(),
    await startOtlpReceiver(),
    await startUpstream([explained(500)]),
  ];
  const env = { OTEL_EXPORTER_OTLP_ENDPOINT: main.url, FINDINGS_URL: `${side.url}/v1/traces`, SAMPLE_RATIO: '0' };
  const app = `require('@opentelemetry/api').trace.getTracer('app').startActiveSpan('job', (job) => ${resendTo(url)}.then(() => job.end()))`;
  const { code, stderr } = await runNode(['--import', './examples/side-exporter.mjs', '-e', app], { env });

  expect({ code, stderr }).toEqual({ code: 0, stderr: expect.stringMatching(/^unsafe-retry: POST \/charges/) });
  expect(side.spans().map(attributesOf)).toMatchObject([
    { 'retry_audit.rule': 'unsafe-retry', 'retry_audit.confidence': 'confirmed' },
  ]);
  expect(main.spans()).toEqual([]);
  expect(received[0].headers.traceparent).toMatch(/-0[02]$/);
});

test('the trading bot shows the double fill with its finding, then each fix, and writes its report', async () => {
  const { code, stdout } = await runNode(['examples/trading-bot/run.mjs']);
  expect(code).toBe(0);
  expect(stdout).toMatch(
    /200 shares bought.*unsafe-retry \(error, confirmed\).*100 shares bought.*exported trace: none/s,
  );
  const guarded = stdout.slice(stdout.indexOf('\n3. '));
  expect(guarded).toMatch(/is pending.*settled by lookup as fill-1.*100 shares bought.*exported trace: none/s);
  const report = readFileSync(new URL(stdout.match(/Open (file:.*)\n$/)[1]), 'utf8');
  expect(report).toContain('<h1>1 place can execute twice</h1>');
});
