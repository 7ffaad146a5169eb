// Runs the faulty and the fixed example of each rule in docs/rules.md, as they stand on the page.
import { randomUUID } from 'node:crypto';
import { createReadStream, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { setTimeout as reallySleep } from 'node:timers/promises';
import { SpanStatusCode, trace } from '@opentelemetry/api';
import axios from 'axios';
import axiosRetry from 'axios-retry';
import OpenAI from 'openai';
import { afterEach, describe, expect, test, vi } from 'vitest';
import { RULES } from '../src/audit/rules/index.ts';
import { parseLimitHeaders } from '../src/index.ts';
import { sqliteStore } from './guard/support/stores.mjs';
import { ROOT } from './support/processes.mjs';
import { startAudit } from './support/tracing.mjs';
import { answer, held, ok, reset, startUpstream } from './support/upstream.mjs';

const PAGE = join(ROOT, 'docs/rules.md');
const sections = readFileSync(PAGE, 'utf8').split(/^## /m);
const sectionOf = (id) => sections.find((section) => section.startsWith(`${id}\n`)) ?? '';
const AsyncFunction = (async () => {}).constructor;

function exampleOf(id, label) {
  const [, language, code] = new RegExp(`\`\`\`(\\w+)\\n(?://|#) ${label}.*\\n([^]*?)\`\`\``).exec(sectionOf(id));
  return { language, code };
}

/** A sleep that moves the clocks on, so that an example can wait for minutes. */
function skippingSleep() {
  let skipped = 0;
  for (const clock of [Date, performance]) {
    const now = clock.now.bind(clock);
    vi.spyOn(clock, 'now').mockImplementation(() => now() + skipped);
  }
  return async (ms) => {
    await reallySleep(5);
    skipped += ms;
  };
}

/** The names that the examples use without defining them. */
function surroundings(origin, sleep) {
  const send = (method) => async (path, given, headers) => {
    const body = given?.pipe ? await buffer(given) : JSON.stringify(given);
    const response = await fetch(origin + path, {
      method,
      body,
      headers: { 'content-type': 'application/json', ...headers },
    });
    const result = await response.json();
    if (!response.ok) throw Object.assign(new Error('Refused'), { status: response.status });
    return result;
  };
  async function retry(work, { attempts = 3, pauseMs = 200, when = () => true } = {}) {
    for (let attempt = 1; ; attempt++) {
      try {
        return await work();
      } catch (error) {
        if (attempt === attempts || !when(error)) throw error;
        await sleep(pauseMs * attempt);
      }
    }
  }
  return {
    ...{ get: send('GET'), post: send('POST'), put: send('PUT'), retry, sleep, markFailed() {} },
    ...{ axiosRetry, createReadStream, parseLimitHeaders, randomUUID },
    client: axios.create({ baseURL: origin }),
    openai: new OpenAI({ baseURL: origin, apiKey: 'test' }),
    order: { id: 'order-1042', cents: 500 },
    room: { room: 12 },
    payouts: [1, 2].map((id) => ({ id, cents: id * 100 })),
    file: PAGE,
    url: `${origin}/rates`,
    urls: [`${origin}/users/1`, `${origin}/users/2`],
  };
}

const times = (count, step) => Array(count).fill(step);
const quota = (remaining) => ({ ratelimit: `limit=1, remaining=${remaining}, reset=30` });

/** What goes wrong around each example. Both of a rule's examples meet the same. */
const SCENES = {
  'unsafe-retry': () => ({ steps: [reset] }),
  'key-changed': () => ({ steps: [reset] }),
  'duplicate-execution': () => ({ steps: [ok, answer(503)] }),
  'concurrent-duplicate': ({ sleep }) => {
    const slow = held();
    const timeouts = [slow.arrived, new Promise(() => {})];
    const answerBoth = (request, response) => {
      ok(request, response);
      slow.release();
    };
    const failAfter = (ms) => timeouts.shift().then(() => sleep(ms).then(() => Promise.reject(new Error('Late'))));
    return { steps: [slow, answerBoth], names: { failAfter } };
  },
  'key-reused': () => ({}),
  'key-ignored': ({ received }) => {
    const create = (request, response) => {
      const id = received().at(-1).body.includes('idempotency_key') ? 'po_1' : `po_${received().length}`;
      answer(201, {}, JSON.stringify({ id }))(request, response);
    };
    return { steps: [create, create] };
  },
  'body-lost': () => ({ steps: [answer(503)] }),
  'duplicate-tool-call': async () => {
    const tools = {};
    async function afterwards({ tracer }) {
      // The guard asks the global provider for its tracer, and each test has a provider of its own.
      vi.spyOn(trace.getTracerProvider().getDelegate(), 'getTracer').mockReturnValue(tracer);
      const attributes = {
        'gen_ai.operation.name': 'execute_tool',
        'gen_ai.tool.name': 'send_invoice',
        'gen_ai.tool.call.arguments': '{"invoiceId":"inv_1"}',
      };
      for (const status of [{ code: SpanStatusCode.ERROR, message: 'timed out' }, { code: SpanStatusCode.OK }]) {
        await tracer.startActiveSpan('send_invoice', { attributes }, async (span) => {
          await tools.send_invoice({ invoiceId: 'inv_1' });
          span.setStatus(status).end();
        });
      }
    }
    return { afterwards, names: { tools, guard: await sqliteStore().open(), mailer: { send: () => reallySleep(5) } } };
  },
  'unresolved-outcome': () => ({ steps: [reset, answer(200, {}, '[]')] }),
  'key-expired': () => ({ steps: [reset], routes: [{ path: '/payments', keyLifetimeMs: 5 * 60_000 }] }),
  'key-stuck': () => ({
    steps: times(6, (request, response) => answer(request.method === 'POST' ? 409 : 200)(request, response)),
  }),
  'retry-storm': () => ({ steps: times(9, answer(500, { 'retry-after-ms': '60' })) }),
  'retry-after-ignored': () => ({ steps: [answer(429, { 'retry-after': '30' })] }),
  'quota-ignored': () => {
    const resetsAt = Date.now() + 30_000;
    const next = (request, response) => answer(Date.now() < resetsAt ? 429 : 200, quota(0))(request, response);
    return { steps: [answer(200, quota(0)), next] };
  },
  'futile-retry': () => ({ steps: times(3, answer(422)) }),
  // Under load, a resend with no delay can take longer than the default gap.
  'no-backoff': () => ({ steps: times(3, answer(503)), rules: { 'no-backoff': { minGapMs: 350 } } }),
};

async function findingsOfCode(id, code) {
  const sleep = skippingSleep();
  const scene = await SCENES[id]({ sleep, received: () => upstream.received });
  const upstream = await startUpstream(scene.steps);
  const audit = startAudit({ routes: scene.routes, rules: scene.rules });
  const names = { ...surroundings(upstream.url, sleep), ...scene.names };
  const example = new AsyncFunction(...Object.keys(names), `{${code}}`);
  await audit.job(async () => {
    // An example may end with the upstream's refusal, but not with a mistake of its own.
    await example(...Object.values(names)).catch((error) => expect(error.status, error.stack).toBeDefined());
    await scene.afterwards?.(audit);
  });
  expect(audit.attribute('evidence')).not.toEqual([]);
  return rulesOf(audit);
}

async function findingsOfAnswer(id, text) {
  const [head, body = ''] = text.split('\n\n');
  const [statusLine, ...headers] = head.trim().split('\n');
  const status = Number(statusLine.split(' ')[1]);
  const upstream = await startUpstream([
    answer(status, Object.fromEntries(headers.map((line) => line.split(': '))), body),
  ]);
  // Each example shows only the part of the answer that its rule is about.
  const audit = startAudit({ rules: { [id]: 'warning' } });
  await audit.job(async () => (await fetch(`${upstream.url}/rates`)).text());
  return rulesOf(audit);
}

const rulesOf = async (audit) => (await audit.verdicts()).map((verdict) => verdict.split(' ')[0]);

function findingsOf(id, label) {
  const { language, code } = exampleOf(id, label);
  return language === 'http' ? findingsOfAnswer(id, code) : findingsOfCode(id, code);
}

afterEach(() => vi.restoreAllMocks());

describe.each(RULES.map(({ id }) => id))('%s', (id) => {
  test('its section says when to turn it off', () => expect(sectionOf(id)).toContain('**Turn it off**'));
  test('the faulty example is reported', async () => expect(await findingsOf(id, 'Faulty')).toEqual([id]));
  test('the fixed example is quiet', async () => expect(await findingsOf(id, 'Fixed')).toEqual([]));
});
