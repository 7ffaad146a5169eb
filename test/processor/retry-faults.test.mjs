import { Readable } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { context, ROOT_CONTEXT, SpanKind, trace } from '@opentelemetry/api';
import { describe, expect, test } from 'vitest';
import { clients, get, ignore, post } from '../support/clients.mjs';
import { verdictsEverywhere } from '../support/everywhere.mjs';
import { startAudit } from '../support/tracing.mjs';
import { answer, ok, reset, startUpstream } from '../support/upstream.mjs';

const { default: OpenAI } = await import('openai');
const http = await import('node:http');

async function inOneTrace(steps, work, extra = {}) {
  const options = { ...extra, rules: { 'no-backoff': 'off' } };
  const audit = startAudit(options);
  const { url } = await startUpstream(steps);
  await audit.job(() => work(url, audit));
  return { ...audit, verdicts: await verdictsEverywhere(audit, options) };
}

const repeated = (count, send) => async (url) => {
  for (let n = 0; n < count; n++) await send(url);
};
const KEY = { 'idempotency-key': 'k' };
const openAi = (url) => () =>
  new OpenAI({ apiKey: 'k', baseURL: `${url}/v1` }).chat.completions.create({ model: 'm', messages: [] }).catch(ignore);

describe('body-lost', () => {
  const upload = (url, stream, headers) =>
    new Promise((resolve) => {
      stream.pipe(http.request(url, { method: 'PUT', headers }, (response) => response.resume().on('end', resolve)));
    });
  const file = () => Readable.from(['some bytes']);

  test.each([
    ['with no key', {}],
    ['with a key', KEY],
  ])('a drained stream is resent %s', async (_, headers) => {
    const stream = file();
    const { verdicts, findings } = await inOneTrace(
      [answer(503)],
      repeated(2, (url) => upload(url, stream, headers)),
    );
    expect(verdicts).toEqual(['body-lost confirmed']);
    expect(findings[0].message).toContain('10 bytes');
  });

  test('a resend that waits for a drained form until the caller gives up', async () => {
    const neverWritten = (url) =>
      new Promise((resolve) => {
        const request = http.request(url, { method: 'PUT' }).on('error', resolve);
        request.setTimeout(50, () => request.destroy());
      });
    const { verdicts } = await inOneTrace([answer(503)], (url) => upload(url, file()).then(() => neverWritten(url)));
    expect(verdicts).toEqual(['body-lost confirmed']);
  });

  test('an empty resend of a POST is not also a duplicate', async () => {
    const { verdicts } = await inOneTrace([answer(502)], (url) => post(url).then(() => clients.fetch(url)));
    expect(verdicts).toEqual(['body-lost confirmed']);
  });

  test('a new stream, and an empty request after a success, are no fault', async () => {
    expect(
      (
        await inOneTrace(
          [answer(503)],
          repeated(2, (url) => upload(url, file())),
        )
      ).verdicts,
    ).toEqual([]);
    expect((await inOneTrace([], (url) => post(url).then(() => clients.fetch(url)))).verdicts).toEqual([]);
  });
});

describe('retry-storm', () => {
  test.each([
    [11, 503, ['retry-storm confirmed']],
    [10, 503, []],
    [12, 404, []],
    [12, 200, []],
  ])('%i attempts that get %i', async (count, status, verdicts) => {
    expect((await inOneTrace(Array(count).fill(answer(status)), repeated(count, get))).verdicts).toEqual(verdicts);
  });

  const BUSY = Array(9).fill(answer(503, { 'retry-after-ms': '1' }));
  test("a loop around OpenAI's SDK is named with its factor", async () => {
    const { findings } = await inOneTrace(BUSY, (url) => repeated(3, openAi(url))());
    expect(findings).toMatchObject([
      { rule: 'retry-storm', message: expect.stringMatching(/a loop around the SDK.*3 × 3, a factor of 9/) },
    ]);
  });

  test("the SDK's own retries are not", async () => {
    expect((await inOneTrace(BUSY, (url) => openAi(url)())).verdicts).toEqual([]);
  });

  test("a service sees that its caller's retries multiply its own", async () => {
    const { findings } = await inOneTrace(BUSY, async (url, { tracer }) => {
      const remote = trace.setSpanContext(ROOT_CONTEXT, { ...trace.getSpanContext(context.active()), isRemote: true });
      for (const _ of [1, 2])
        await tracer.startActiveSpan('GET', { kind: SpanKind.SERVER }, remote, (span) =>
          repeated(3, get)(url).then(() => span.end()),
        );
    });
    expect(findings).toMatchObject([
      { rule: 'retry-storm', message: expect.stringMatching(/caller's retries.*2 × 3/) },
    ]);
  });
});

describe('keys', () => {
  const keyed = (url) => post(url, undefined, KEY);

  test.each([
    ['five times', Array(5).fill(answer(409)), ['key-stuck likely']],
    ['four times', Array(4).fill(answer(409)), []],
    ['five times and then a reply', [...Array(5).fill(answer(409)), ok], []],
  ])('one that gets 409 %s', async (_, steps, verdicts) => {
    expect((await inOneTrace(steps, repeated(steps.length, keyed))).verdicts).toEqual(verdicts);
  });

  test.each([
    [20, ['key-expired confirmed']],
    [300_000, []],
  ])('one that is resent after 40 ms and lives %i ms', async (keyLifetimeMs, verdicts) => {
    const work = (url) =>
      keyed(url)
        .then(() => sleep(40))
        .then(() => keyed(url));
    expect((await inOneTrace([reset], work, { routes: [{ method: 'POST', keyLifetimeMs }] })).verdicts).toEqual(
      verdicts,
    );
  });

  test('one that outlives the window is a blind spot', async () => {
    const { processor } = await inOneTrace([], (url) => post(url, undefined, { 'x-qonto-idempotency-key': 'k' }));
    expect(processor.blindSpots()).toMatchObject([{ reason: 'key-outlives-window', rules: ['key-expired'] }]);
  });
});

test.each([
  ['insufficient_quota', ['futile-retry confirmed']],
  ['rate_limit_exceeded', []],
])("OpenAI's SDK retries a 429 that says %s", async (code, verdicts) => {
  const refusal = answer(429, { 'retry-after-ms': '1' }, JSON.stringify({ error: { code } }));
  expect((await inOneTrace(Array(3).fill(refusal), (url) => openAi(url)())).verdicts).toEqual(verdicts);
});

test.each([
  ['a refresh token after a lost reply', 'refresh_token', [reset], 2, ['unsafe-retry confirmed']],
  ['one after a refusal', 'refresh_token', [answer(503)], 2, []],
  ['one that is not rotated', 'refresh_token', [ok, reset], 3, []],
  ['one that is not resent', 'refresh_token', [reset], 1, []],
  ['client credentials after a lost reply', 'client_credentials', [reset], 2, []],
])('%s', async (_, grant, steps, count, verdicts) => {
  const refresh = (url) =>
    clients
      .fetch(`${url}/oauth/token`, { body: new URLSearchParams({ grant_type: grant, refresh_token: 'r' }) })
      .catch(ignore);
  expect((await inOneTrace(steps, repeated(count, refresh))).verdicts).toEqual(verdicts);
});
