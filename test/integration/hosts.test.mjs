// Runs the recipes of docs/hosts.md and docs/production.md, as they are printed, with the packed package.
import { cpSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { beforeAll, describe, expect, test } from 'vitest';
import { attributesOf, findingEventsIn, spansIn } from '../support/otlp-receiver.mjs';
import { ROOT, run, scratch } from '../support/processes.mjs';
import { ok, reset, startUpstream } from '../support/upstream.mjs';
import { BUN_PACKAGE, HOST_NAMES, hostPackages } from './components/hosts.mjs';
import { node } from './components/node.mjs';
import { hostProject, packed, unpackInto } from './user-project.mjs';

const REQUESTS = 8;
/** The keyed payments must give nothing. */
const EXPECTED = ['fetch', 'http'].map((client) => `unsafe-retry confirmed /${client}/charges`);

function recipe(page, heading, language) {
  const [, section] = readFileSync(join(ROOT, 'docs', page), 'utf8').split(`\n## ${heading}\n`);
  return new RegExp(`\`\`\`${language}\n(.*?)\`\`\``, 's').exec(section)[1];
}

const briefs = (attributes) =>
  attributes.map((each) => ['rule', 'confidence', 'route'].map((name) => each[`retry_audit.${name}`]).join(' ')).sort();

const projects = {};
let packages;

beforeAll(async () => {
  const [installed] = await Promise.all([Promise.all(HOST_NAMES.map(hostPackages)), packed()]);
  for (const [index, name] of HOST_NAMES.entries()) {
    projects[name] = await hostProject(installed[index]);
    for (const [file, text] of Object.entries({
      'package.json': '{ "type": "module" }',
      'telemetry.mjs': recipe('production.md', 'Set it up', 'js'),
      'instrumentation.js': recipe('hosts.md', 'Next.js', 'js'),
      'instrument.mjs': recipe('hosts.md', 'Sentry', 'js'),
      'handler.mjs': recipe('hosts.md', 'Lambda and other bundles', 'js'),
    }))
      writeFileSync(join(projects[name], file), text);
  }
  packages = installed[HOST_NAMES.indexOf('sdk')];
});

/** Runs a command against a bank that loses the first reply to each charge, and a backend that keeps what it is sent. */
async function runJob(command, args, { cwd = projects.sdk, env } = {}) {
  const bank = await startUpstream(Array.from({ length: REQUESTS }, (_, at) => (at % 2 ? ok : reset)));
  const backend = await startUpstream();
  const result = await run(command, args, {
    cwd,
    env: {
      UPSTREAM_URL: bank.url,
      OTEL_EXPORTER_OTLP_ENDPOINT: backend.url,
      OTEL_EXPORTER_OTLP_PROTOCOL: 'http/json',
      OTEL_NODE_RESOURCE_DETECTORS: 'env',
      SENTRY_DSN: `http://public@127.0.0.1:${backend.port}/1`,
      // Bun's crash reports.
      DO_NOT_TRACK: '1',
      ...env,
    },
  });
  expect(bank.received, result.stderr).toHaveLength(REQUESTS);
  const sentTo = (path) =>
    backend.received
      .filter(({ url }) => url.startsWith(path))
      .map(({ headers, body }) => String(headers['content-encoding'] === 'gzip' ? gunzipSync(body) : body));
  const otlp = (signal) => sentTo(`/v1/${signal}`).map((body) => JSON.parse(body));
  const spans = otlp('traces').flatMap(spansIn);
  return { ...result, bank, sentTo, otlp, spans, findings: briefs(findingEventsIn(spans).map(attributesOf)) };
}

const runNodeJob = (args, options) => runJob(process.execPath, args, options);

describe('the set-up of production.md', () => {
  test('sees an imported node:http', async () => {
    expect(await runNodeJob(['--import', './telemetry.mjs', 'app.mjs'])).toMatchObject({ code: 0, findings: EXPECTED });
  });

  test('sends its last spans on SIGTERM', async () => {
    const job = await runNodeJob(['--import', './telemetry.mjs', 'stopped.mjs']);
    expect(job).toMatchObject({ code: 143, findings: EXPECTED });
  });
});

describe('register', () => {
  test('sends the last spans on SIGTERM, of which the process still dies', async () => {
    const job = await runNodeJob(['--import', 'retry-audit/register', '--import', './sdk-alone.mjs', 'stopped.mjs']);
    expect(job).toMatchObject({ signal: 'SIGTERM', stderr: '', findings: EXPECTED });
  });

  test('with no SDK says so once, points to the drill, and lets the app run', async () => {
    const { code, stderr } = await runNodeJob(['--import', 'retry-audit/register', 'app.mjs']);
    expect(code).toBe(0);
    expect(stderr).toMatch(/^retry-audit: not attached.*no OpenTelemetry tracer provider.*retry-audit drill.*\n$/);
  });
});

test('@vercel/otel, which sends no trace header', async () => {
  const job = await runNodeJob(['next-server.mjs'], { env: { NEXT_RUNTIME: 'nodejs' } });
  expect(job).toMatchObject({ code: 0, stderr: '', findings: EXPECTED });
  expect(job.bank.received.filter(({ headers }) => headers.traceparent)).toEqual([]);
});

describe('Sentry', () => {
  const runSentryJob = (name, preloads, env) =>
    runNodeJob([...preloads.flatMap((file) => ['--import', file]), 'sentry-app.mjs'], { cwd: projects[name], env });

  test.each([
    ...HOST_NAMES.filter((name) => name.startsWith('sentry')).flatMap((name) => [
      [name, ['./instrument.mjs']],
      [name, ['retry-audit/register', './sentry-alone.mjs']],
    ]),
    ['sentry-10', ['./sentry-alone.mjs', 'retry-audit/register']],
  ])('%s with %j gets an issue for each finding, and the message on its span', async (name, preloads) => {
    const { code, stderr, sentTo } = await runSentryJob(name, preloads);
    expect({ code, stderr }).toEqual({ code: 0, stderr: '' });
    const items = sentTo('/api/1/envelope').flatMap((envelope) => envelope.trim().split('\n').map(JSON.parse));
    const issues = items.filter(({ logger }) => logger === 'retry-audit');
    expect(
      briefs(issues.map(({ tags, contexts }) => ({ ...tags, 'retry_audit.route': contexts.retry_audit.route }))),
    ).toEqual(EXPECTED);

    // Spans leave inside a transaction up to version 10, and as a stream of items in 11.
    const spans = items.flatMap((item) => item.spans ?? item.items ?? []);
    for (const { message, contexts } of issues) {
      const { data, attributes } = spans.find(({ span_id }) => span_id === contexts.trace.span_id);
      expect(data?.['retry_audit.message'] ?? attributes['retry_audit.message'].value).toBe(message);
    }
  });

  test('with tracing off, register says what to set', async () => {
    const preloads = ['retry-audit/register', './sentry-alone.mjs'];
    const { stderr } = await runSentryJob('sentry-11', preloads, { TRACING: 'off' });
    expect(stderr).toMatch(/^retry-audit: not attached.*tracesSampleRate.*\n$/);
  });
});

describe.each(['cjs', 'mjs'])('an esbuild bundle, .%s', (extension) => {
  /** Builds with the recipe's command, and returns a function that invokes the bundle far from any `node_modules`. */
  async function deploy(entry, ...flags) {
    const commands = recipe('hosts.md', 'Lambda and other bundles', 'sh').replaceAll('\\\n', '').split('\n');
    const command = commands.find((line) => line.includes(`out/handler.${extension}`)).replace('handler.mjs', entry);
    const env = { PATH: `${join(packages, '.bin')}${delimiter}${process.env.PATH}` };
    const built = await run('sh', ['-c', [command, '--log-level=warning', ...flags].join(' ')], {
      cwd: projects.sdk,
      env,
    });
    expect(built).toMatchObject({ code: 0, stderr: '' });
    const { folder: cwd } = scratch();
    cpSync(join(projects.sdk, `out/handler.${extension}`), join(cwd, `handler.${extension}`));
    return { cwd, args: [join(projects.sdk, 'invoke.mjs'), `handler.${extension}`] };
  }

  test('has sent its findings when the handler returns, even if minified', async () => {
    const { cwd, args } = await deploy('handler.mjs', '--minify');
    const job = await runNodeJob(args, { cwd });
    expect(job).toMatchObject({ code: 0, findings: EXPECTED });
    expect(job.spans.filter(({ name }) => name === 'POST')).toHaveLength(REQUESTS);
  });

  test("the guard uses Node's own SQLite, or on Node 20 asks for libsql and then finds it", async () => {
    const { cwd, args } = await deploy('guarded.mjs');
    const receipts = (replayed) =>
      JSON.stringify([
        { result: 1, replayed },
        { result: 1, replayed: true },
      ]);
    expect(await run(await node(24), args, { cwd })).toMatchObject({ code: 0, stdout: receipts(false) });

    expect((await run(await node(20), args, { cwd })).stderr).toContain('--external:libsql');
    mkdirSync(join(cwd, 'node_modules'));
    symlinkSync(join(packages, 'libsql'), join(cwd, 'node_modules/libsql'));
    expect(await run(await node(20), args, { cwd })).toMatchObject({ code: 0, stdout: receipts(true) });
  });
});

test('Bun', async () => {
  const [, ...args] = recipe('hosts.md', 'Bun', 'sh').trim().split(' ');
  const job = await runJob(join(packages, BUN_PACKAGE, 'bin/bun'), ['--no-install', ...args]);
  expect(job).toMatchObject({ code: 0, findings: EXPECTED });
});

test.each([
  ['two processors', 'retry-audit'],
  ['two copies of the package', 'retry-audit-copy'],
])('%s report each finding once: on its span, as a log event and in the counter', async (_, SECOND_COPY) => {
  await unpackInto(join(projects.sdk, 'node_modules/retry-audit-copy'));
  const env = { SECOND_COPY, OTEL_LOGS_EXPORTER: 'otlp', OTEL_METRICS_EXPORTER: 'otlp' };
  const job = await runNodeJob(['--import', './two-copies.mjs', 'app.mjs'], { env });
  expect(job).toMatchObject({ code: 0, stderr: '', findings: EXPECTED });

  const logs = job.otlp('logs').flatMap(({ resourceLogs }) => resourceLogs[0].scopeLogs[0].logRecords);
  expect(briefs(logs.map(attributesOf))).toEqual(EXPECTED);
  const metrics = job
    .otlp('metrics')
    .at(-1)
    .resourceMetrics[0].scopeMetrics.flatMap((scope) => scope.metrics);
  const { dataPoints } = metrics.find(({ name }) => name === 'retry_audit.findings').sum;
  expect(dataPoints.map(({ asDouble }) => asDouble)).toEqual([EXPECTED.length]);
});
