// Real clients over real sockets.
import { randomUUID } from 'node:crypto';
import { createServer as createHttp2Server } from 'node:http2';
import { Readable } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { gzipSync } from 'node:zlib';
import { describe, expect, test, vi } from 'vitest';
import { clients, get, ignore, post } from '../support/clients.mjs';
import { startAudit } from '../support/tracing.mjs';
import { answer, closedPort, held, ok, reset, startUpstream } from '../support/upstream.mjs';

const body = '{"amount":5}';
const cutOff = (finish) => (request, response) => {
  response.writeHead(200, { 'content-length': 100 }).write('{', () => setTimeout(() => finish(request.socket), 50));
};

describe.each(Object.entries(clients))('%s', (_, client) => {
  /** Sends each request in turn in one trace, and waits for their spans. */
  async function play(steps, requests) {
    const audit = startAudit();
    const { url } = await startUpstream(steps);
    await audit.job(async () => {
      for (const [n, request] of requests.entries()) {
        await client(`${url}/charges`, request).catch(ignore);
        await vi.waitUntil(() => audit.spans.length > n, { interval: 2, timeout: 10_000 });
      }
    });
    return audit;
  }

  test.each([
    ['a reset', reset],
    ['a 502', answer(502)],
    ['a response that is closed early', cutOff((socket) => socket.end())],
    ['a response that is reset', cutOff((socket) => socket.resetAndDestroy())],
    [
      "a proxy's 503 after a reset",
      answer(
        503,
        {},
        'upstream connect error or disconnect/reset before headers. reset reason: connection termination',
      ),
    ],
  ])('a resend after %s is marked on its span', async (_, step) => {
    const audit = await play([step], [{ body }, { body }]);
    expect(await audit.verdicts()).toEqual(['unsafe-retry confirmed']);
    expect(audit.events()).toEqual(['POST: unsafe-retry']);
    expect(audit.attribute('outcome')).toEqual(['unknown', 'succeeded']);
    expect(audit.attribute('attempt')).toEqual([1, 2]);
    expect(audit.attribute('operation.id')).toEqual(Array(2).fill(audit.findings[0].operationId));
    expect(audit.spans[1].attributes).toMatchObject({
      'retry_audit.severity': 'error',
      'retry_audit.rules': 'unsafe-retry',
    });
    expect(audit.spans[1].status.code).toBe(0);
    expect(audit.blindSpots()).toEqual({});
  });

  test('a key is seen even on a request that is never answered', async () => {
    const keyed = (key) => ({ body, headers: { 'Idempotency-Key': key } });
    expect(await (await play([reset], [keyed('a'), keyed('a')])).verdicts()).toEqual([]);
    expect(await (await play([reset], [keyed('a'), keyed('b')])).verdicts()).toEqual(['key-changed confirmed']);
  });

  test('the next item is not a resend, and the lost one lands on the root', async () => {
    const audit = await play([answer(500)], [{ body: '{"n":1}' }, { body: '{"n":2}' }]);
    expect(audit.events()).toEqual(['job: unresolved-outcome']);
    expect(audit.findings[0].spanId).toBe(audit.spans[0].spanContext().spanId);
  });

  test('an abort after sending leaves the outcome unknown', async () => {
    const audit = startAudit();
    const hang = held();
    const { url } = await startUpstream([hang]);
    await audit.job(async () => {
      const controller = new AbortController();
      hang.arrived.then(() => sleep(100)).then(() => controller.abort());
      await client(url, { body, signal: controller.signal }).catch(ignore);
      // A busy event loop lets the resend leave well before the aborted span closes.
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 40);
      await client(url, { body });
    });
    expect(await audit.verdicts()).toEqual(['unsafe-retry confirmed']);
  });

  test('giving up on a stalled body leaves the outcome unknown', async () => {
    const audit = startAudit();
    const controller = new AbortController();
    const { url } = await startUpstream([cutOff(() => sleep(400).then(() => controller.abort()))]);
    await audit.job(async () => {
      await client(url, { body, signal: controller.signal }).catch(ignore);
      await client(url, { body });
    });
    expect(await audit.verdicts()).toEqual(['unsafe-retry confirmed']);
  });

  test('a 200 that says it did nothing is not an execution', async () => {
    const twice = async (reply) => (await play([answer(200, {}, reply)], [{ body }, { body }])).verdicts();
    expect(await twice('{"ok":false,"error":"busy"}')).toEqual([]);
    expect(await twice('{"data":null,"errors":[{"message":"Throttled"}]}')).toEqual([]);
    expect(await twice('{"ok":true,"error":null}')).toEqual(['duplicate-execution likely']);
  });

  test('a refused connection sent nothing', async () => {
    const audit = startAudit();
    const url = `http://127.0.0.1:${await closedPort()}/charges`;
    await audit.job(async () => {
      for (const _ of [1, 2]) await client(url, { body }).catch(ignore);
    });
    expect(await audit.verdicts()).toEqual([]);
    expect(audit.attribute('outcome')).toEqual(['not_sent', 'not_sent']);
    expect(audit.blindSpots()).toEqual({});
  });

  test('Retry-After is read with no header capture configured', async () => {
    const audit = await play([answer(429, { 'retry-after': '600' })], [{ body }, { body }]);
    expect(await audit.verdicts()).toEqual(['retry-after-ignored confirmed']);
  });

  test('a compressed error body tells throttling from a bad request', async () => {
    const refusal = (type) => answer(400, { 'content-encoding': 'gzip' }, gzipSync(`{"__type":"${type}"}`));
    const thrice = (step) => play([step, step], Array(3).fill({ body }));
    expect(await (await thrice(refusal('ThrottlingException'))).verdicts()).toEqual([]);
    expect(await (await thrice(refusal('ValidationException'))).verdicts()).toEqual(['futile-retry confirmed']);
  });

  test('200 concurrent requests are each paired with their own span', async () => {
    const audit = startAudit();
    const { url } = await startUpstream();
    const order = (n) => audit.job(() => client(`${url}/orders?n=${n}`, { body: `[${'1,'.repeat(n)}1]` }));
    await Promise.all(Array.from({ length: 200 }, (_, n) => order(n)));
    await vi.waitUntil(() => audit.attribute('evidence').length === 200, { timeout: 10_000 });
    for (const { attributes } of audit.spans.filter((span) => span.name === 'POST')) {
      const n = Number(new URL(attributes['url.full']).searchParams.get('n'));
      expect(attributes['retry_audit.evidence']).toContain(`|z=${2 * n + 3}|`);
    }
    expect([await audit.verdicts(), audit.blindSpots()]).toEqual([[], {}]);
  });
});

describe('spans that never end', () => {
  const page = answer(502, {}, Buffer.alloc(4_000_000));

  test('unread error pages still count, and the findings reach an exported span', async () => {
    const audit = startAudit();
    const { url } = await startUpstream([page, page]);
    const unread = [];
    await audit.job(async () => {
      for (const _ of [1, 2]) unread.push(await fetch(url, { method: 'POST', body }));
    });
    expect(audit.events()).toEqual(['job: unsafe-retry', 'job: unresolved-outcome']);
    expect(unread.map((response) => response.status)).toEqual([502, 502]);
  });

  test('they count without capture too', async () => {
    const audit = startAudit({ capture: false });
    const { url } = await startUpstream([page]);
    await audit.job(async () => {
      const unread = await fetch(`${url}/payouts`, { method: 'POST', body });
      await post(`${url}/payouts`);
      expect(unread.status).toBe(502);
    });
    expect(await audit.verdicts()).toEqual(['unsafe-retry likely']);
  });

  test('a request still in flight makes its copy a concurrent duplicate', async () => {
    const audit = startAudit();
    const first = held();
    const { url } = await startUpstream([first]);
    await audit.job(async () => {
      const abandoned = post(url);
      await first.arrived;
      // The caller waits for a while before it gives up.
      await sleep(60);
      await post(url);
      expect(audit.events()).toEqual(['POST: concurrent-duplicate']);
      first.release();
      await abandoned;
    });
    expect(await audit.verdicts()).toEqual(['concurrent-duplicate confirmed', 'duplicate-execution confirmed']);
  });

  test('a success whose body the caller drops is a success', async () => {
    const audit = startAudit();
    const { url } = await startUpstream([answer(200, {}, Buffer.alloc(4_000_000))]);
    await audit.job(async () => (await fetch(url, { method: 'POST', body })).body.cancel());
    expect([await audit.verdicts(), audit.attribute('outcome')]).toEqual([[], ['succeeded']]);
  });
});

describe('bodies', () => {
  const form = (content) => {
    const data = new FormData();
    data.append('file', new Blob([content]), 'a.txt');
    return data;
  };

  test.each([
    ['a fetch form', clients.fetch, (text) => ({ body: form(text) })],
    ['an axios form', clients.axios, (text) => ({ body: form(text) })],
    ['a web stream', clients.fetch, (text) => ({ body: new Blob([text]).stream(), duplex: 'half' })],
    ['a Node stream in undici', clients['undici request'], (text) => ({ body: Readable.from([text]) })],
    [
      'a large upload',
      clients.got,
      (text) => ({ body: Buffer.alloc(1_000_000, text), headers: { 'content-type': 'image/png' } }),
    ],
  ])('%s is recognised when it is resent', async (_, client, request) => {
    const audit = startAudit();
    const { url } = await startUpstream([ok, answer(500)]);
    await audit.job(async () => {
      for (const text of ['one', 'two', 'two']) await client(`${url}/files`, request(text));
    });
    expect(await audit.verdicts()).toEqual(['unsafe-retry confirmed']);
  });

  test('over HTTP/2, a Node stream is not captured rather than captured wrongly', async () => {
    const { H2CClient } = await import('undici');
    const audit = startAudit();
    const { url } = await startUpstream([answer(500)], createHttp2Server);
    const dispatcher = new H2CClient(url);
    await audit.job(async () => {
      for (const sent of [body, body, Readable.from(['a']), Readable.from(['b'])]) {
        await clients['undici request'](`${url}/files`, { body: sent, dispatcher });
      }
    });
    await dispatcher.close();
    expect(await audit.verdicts()).toEqual(['unsafe-retry confirmed']);
    expect(audit.blindSpots()).toEqual({ 'payload-not-captured': 2, 'key-not-captured': 2 });
  });
});

test('a redirect is neither a retry nor a reused key, and a look before a resend clears it', async () => {
  const audit = startAudit();
  const { url } = await startUpstream([answer(307, { location: '/v2/pay' }), ok, answer(504)]);
  await audit.job(async () => {
    await post(`${url}/v1/pay`, {}, { 'idempotency-key': randomUUID() });
    await post(`${url}/orders`);
    await get(`${url}/orders?mine=1`);
    await post(`${url}/orders`);
  });
  expect(await audit.verdicts()).toEqual([]);
  expect(audit.attribute('outcome')).toEqual(['redirected', 'succeeded', 'unknown', 'succeeded', 'succeeded']);
});

describe('SDKs with their default retries', () => {
  async function play(steps, work) {
    const audit = startAudit();
    const upstream = await startUpstream(steps);
    await audit.job(() => work(upstream));
    await audit.verdicts();
    return audit.findings.map(({ rule, confidence, fix }) => `${rule} ${confidence}: ${fix}`);
  }

  test("Stripe's own retry is safe, and a loop around it is not", async () => {
    const { default: Stripe } = await import('stripe');
    const refund = ({ port }) =>
      new Stripe('sk_test_dummy', { host: '127.0.0.1', port, protocol: 'http', telemetry: false }).refunds.create({
        amount: 5,
      });
    expect(await play([reset], refund)).toEqual([]);
    const givesUp = answer(500, { 'stripe-should-retry': 'false' }, '{"error":{"type":"api_error"}}');
    expect(await play([givesUp], (upstream) => refund(upstream).catch(() => refund(upstream)))).toEqual([
      expect.stringMatching(/^key-changed confirmed.*idempotencyKey/),
    ]);
  });

  test('OpenAI', async () => {
    const { default: OpenAI } = await import('openai');
    const create = ({ url }) =>
      new OpenAI({ baseURL: `${url}/v1`, apiKey: 'dummy' }).batches.create({ input_file_id: 'f' });
    expect(await play([answer(500)], create)).toEqual([
      expect.stringMatching(/^unsafe-retry confirmed.*maxRetries: 0/),
    ]);
  });

  test('SQS', async () => {
    const { SQSClient, SendMessageCommand } = await import('@aws-sdk/client-sqs');
    const send =
      (more) =>
      ({ url }) =>
        new SQSClient({
          endpoint: url,
          region: 'us-east-1',
          md5: false,
          defaultsMode: 'standard',
          credentials: { accessKeyId: 'dummy', secretAccessKey: 'dummy' },
        }).send(new SendMessageCommand({ QueueUrl: `${url}/1/q`, MessageBody: 'ship', ...more }));
    expect(await play([answer(500)], send())).toEqual([
      expect.stringMatching(/^unsafe-retry confirmed.*maxAttempts: 1/),
    ]);
    expect(await play([answer(500)], send({ MessageDeduplicationId: 'order-1' }))).toEqual([]);
  });

  test('axios-retry, before and after the advised setting', async () => {
    const [{ default: axios }, { default: axiosRetry }] = await Promise.all([import('axios'), import('axios-retry')]);
    const charge =
      (options) =>
      ({ url }) => {
        const api = axios.create();
        axiosRetry(api, options);
        return api.post(`${url}/charges`, { amount: 5 }).catch(() => api.get(`${url}/charges`));
      };
    expect(await play([reset], charge())).toEqual([
      expect.stringContaining('retryCondition: axiosRetry.isIdempotentRequestError'),
    ]);
    expect(await play([reset], charge({ retryCondition: axiosRetry.isIdempotentRequestError }))).toEqual([]);
  });
});
