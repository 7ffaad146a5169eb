import { expect, test, vi } from 'vitest';
import { runNode, scratch, start } from '../support/processes.mjs';
import { CLI, cli } from '../support/scanning.mjs';
import { explained, startUpstream } from '../support/upstream.mjs';

/** A program with a stock NodeSDK, configured by the environment, that resends a write. */
const program = (url, ending = '') => `
  const { NodeSDK } = require('@opentelemetry/sdk-node');
  const { UndiciInstrumentation } = require('@opentelemetry/instrumentation-undici');
  const sdk = new NodeSDK({ autoDetectResources: false, instrumentations: [new UndiciInstrumentation()] });
  sdk.start();
  require('@opentelemetry/api').trace.getTracer('app').startActiveSpan('job', async (job) => {
    for (const _ of [1, 2]) await (await fetch('${url}/charges', { method: 'POST', body: '{}' })).text();
    job.end();
    await sdk.shutdown();
    console.log('from the program');
    ${ending}
  });`;

const run = (flags, nodeArgs, env) => cli(['run', ...flags, '--', process.execPath, ...nodeArgs], { env });
const brief = (stdout) => JSON.parse(stdout).findings.map(({ rule, confidence }) => `${rule} ${confidence}`);

test.each(
  ['http/protobuf', 'http/json', 'grpc'].flatMap((protocol) => [
    [protocol, 'none'],
    [protocol, 'gzip'],
  ]),
)('audits a program that exports over %s with compression %s', async (protocol, compression) => {
  const { url } = await startUpstream([explained(502)]);
  const env = {
    OTEL_EXPORTER_OTLP_PROTOCOL: protocol,
    OTEL_EXPORTER_OTLP_COMPRESSION: compression,
    OTEL_TRACES_SAMPLER: 'always_off',
  };
  const { code, stdout, stderr } = await run(['--format', 'json'], ['-e', program(url)], env);
  expect([code, brief(stdout), stderr]).toEqual([1, ['unsafe-retry likely'], 'from the program\n']);
});

test("reports, and then keeps the command's own failure", async () => {
  const { url } = await startUpstream([explained(502)]);
  expect(await run([], ['-e', program(url, 'process.exit(7)')])).toMatchObject({
    code: 7,
    stdout: expect.stringMatching(/from the program.*unsafe-retry/s),
  });
});

test('no spans is an error that says what to check, and so is no such command', async () => {
  expect(await run([], ['-e', ''])).toMatchObject({
    code: 2,
    stdout: '',
    stderr: expect.stringContaining('OTEL_EXPORTER_OTLP_ENDPOINT'),
  });
  expect(await cli(['run', '--', 'no-such-command'])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('no such command'),
  });
});

test.each([
  ['SIGTERM', "process.on('SIGTERM', () => process.exit(9));", 9],
  ['SIGINT', '', 130],
])('%s is passed on', async (signal, handler, code) => {
  const source = `${handler} console.log('ready'); setInterval(() => {}, 1000)`;
  const { child, output, done } = start(process.execPath, [CLI, 'run', '--', process.execPath, '-e', source]);
  await vi.waitUntil(() => output.stdout.includes('ready'), { timeout: 30_000 });
  child.kill(signal);
  expect((await done).code).toBe(code);
});

test.each(['--import', '--require'])('register with %s attaches to an SDK that starts later', async (flag) => {
  const { url } = await startUpstream([explained(502)]);
  const { stdout, stderr } = await run(['--format', 'json'], [flag, 'retry-audit/register', '-e', program(url)], {
    RETRY_AUDIT_LOG: '1',
  });
  expect(brief(stdout)).toEqual(['unsafe-retry confirmed']);
  expect(JSON.parse(stderr.split('\n')[0])).toEqual(JSON.parse(stdout).findings[0]);
});

test('run hands its config file to register', async () => {
  const { url } = await startUpstream([explained(502)]);
  const config = scratch()('config.json', '{ "routes": [{ "path": "/charges", "deduplicated": true }] }');
  const result = await run(['--config', config], ['-r', 'retry-audit/register', '-e', program(url)], {
    RETRY_AUDIT_LOG: '1',
  });
  expect(result).toMatchObject({ code: 0, stderr: '' });
});

const SDK = "new (require('@opentelemetry/sdk-trace-node').NodeTracerProvider)().register();";

test.each([
  ['', {}, 'no OpenTelemetry tracer provider was registered'],
  ["require('@opentelemetry/api').trace.setGlobalTracerProvider({ getTracer() {} });", {}, 'not one that it knows'],
  [SDK, { RETRY_AUDIT_CONFIG: 'missing.yaml' }, 'missing.yaml: no such file'],
  [SDK, { RETRY_AUDIT_CAPTURE: 'maybe' }, 'RETRY_AUDIT_CAPTURE must be 1 or 0'],
])('register %# says why it cannot attach, and the program runs on', async (source, env, reason) => {
  const { code, stdout, stderr } = await runNode(
    ['--import', 'retry-audit/register', '-e', `${source} console.log('ran')`],
    { env },
  );
  expect([code, stdout]).toEqual([0, 'ran\n']);
  expect(stderr).toMatch(/^retry-audit: not attached[^\n]*\n$/);
  expect(stderr).toContain(reason);
});

test('register is silent when disabled', async () => {
  expect(await runNode(['-r', 'retry-audit/register', '-e', ''], { env: { RETRY_AUDIT_DISABLED: '1' } })).toMatchObject(
    { code: 0, stderr: '' },
  );
});
