// What makes a repeat an error, and what makes two requests one operation, over real sockets.
import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { SpanKind } from '@opentelemetry/api';
import { describe, expect, test } from 'vitest';
import { clients, get, ignore, post } from '../support/clients.mjs';
import { verdictsEverywhere } from '../support/everywhere.mjs';
import { startAudit } from '../support/tracing.mjs';
import { answer, ok, reset, startUpstream } from '../support/upstream.mjs';

const RESENT = ['unsafe-retry confirmed'];
const UNRESOLVED = ['unresolved-outcome likely'];
const iso = () => new Date().toISOString();
const text = (url, body, type) => clients.fetch(url, { body, headers: { 'content-type': type } }).catch(ignore);

/** Sends twice in one trace. */
async function twice(send, steps = [reset], options = {}) {
  const audit = startAudit(options);
  const { url } = await startUpstream(steps);
  await audit.job(async () => {
    await send(url, 0);
    await sleep(3);
    await send(url, 1);
  });
  return { ...audit, verdicts: await verdictsEverywhere(audit, options) };
}

describe('after a lost reply', () => {
  const adyen = (n, more) => ({
    merchantAccount: 'Shop',
    reference: 'o-1',
    amount: { value: 5 },
    note: `try ${n}`,
    ...more,
  });
  const stripe = (url, n, more) => {
    const fields = { amount: 5, payment_method: `pm_${n}`, 'metadata[order_id]': 7, ...more };
    return text(`${url}/v1/payment_intents`, `${new URLSearchParams(fields)}`, 'application/x-www-form-urlencoded');
  };

  test.each([
    ['an epoch time', (url) => post(url, { amount: 5, timestamp: Date.now() }), 'envelope (timestamp)'],
    ['a nested time', (url) => post(url, { amount: 5, meta: [{ sentAt: iso() }] }), 'envelope (sentAt)'],
    [
      'a time under a name of its own',
      (url) => post(url, { amount: 5, canary: Date.now() }),
      '(another field that holds the time)',
    ],
    [
      'a nonce and a query id',
      (url, n) => post(url, { amount: 5, nonce: n, queryId: randomUUID() }),
      'envelope (nonce, queryId)',
    ],
    ['a time in the query', (url) => post(`${url}/pay?ts=${Date.now()}`), 'envelope (ts)'],
    [
      'a time in a form',
      (url) => text(url, `amount=5&meta[time]=${encodeURIComponent(iso())}`, 'application/x-www-form-urlencoded'),
      'envelope (time)',
    ],
    [
      'a time in XML',
      (url) => text(url, `<pay><sum>5</sum><Created_At>${iso()}</Created_At></pay>`, 'text/xml'),
      'envelope (Created_At)',
    ],
    [
      'JSON in a string',
      (url) => post(url, { message: JSON.stringify({ amount: 5, traceId: randomUUID() }) }),
      'envelope (traceId)',
    ],
    ['an expiry', (url) => post(url, { amount: 5, expires_at: Date.now() + 3_600_000 }), 'envelope (expires_at)'],
    [
      "DynamoDB's time to live",
      (url, n) => post(url, { Values: { ':step': { N: '1' }, ':ttl': { N: `${2_000_000_001 + n}` } } }),
      'differ only in their envelope',
    ],
    [
      'a date in a header',
      (url, n) => post(url, undefined, { 'x-ms-date': new Date(Date.now() + n * 1000).toUTCString() }),
      'sent again',
    ],
    [
      'a signed query',
      (url, n) => post(`${url}/order?side=buy&timestamp=${n}&signature=s${n}`),
      '(timestamp, signature)',
    ],
    ["a vendor's nonce", (url) => post(`${url}/sms?to=1&SignatureNonce=${randomUUID()}`), '(SignatureNonce)'],
    ["a CloudEvent's id", (url) => post(url, { specversion: '1.0', id: randomUUID(), data: { order: 1 } }), '(id)'],
    [
      'a protobuf time',
      (url, n) => post(url, { amount: 5, at: { seconds: Math.floor(Date.now() / 1000), nanos: n } }),
      'nanos',
    ],
    [
      "a vendor's header",
      (url) => post(url, undefined, { 'x-fapi-interaction-id': randomUUID() }),
      '(x-fapi-interaction-id)',
    ],
    ['a request id', (url) => post(url, { amount: 5, request_id: randomUUID() }), 'a new request id'],
    [
      'headers',
      (url) => post(url, undefined, { 'acme-request-id': randomUUID(), 'x-timestamp': `${Date.now()}` }),
      'sent again',
    ],
    [
      'a body under one business reference',
      (url, n) => post(`${url}/v71/payments`, adyen(n)),
      'one business reference',
    ],
    [
      "a message's trace context",
      (url, n) =>
        text(url, `Message=hi&Value=00-${'a'.repeat(32)}-${`${n}`.repeat(16)}-01`, 'application/x-www-form-urlencoded'),
      'envelope',
    ],
    [
      'a new card token for one order, in XML',
      (url, n) =>
        text(url, `<t><order-id>7</order-id><payment-method-nonce>${n}</payment-method-nonce></t>`, 'text/xml'),
      '(card-token)',
    ],
    ['a new card token of one payer', (url, n) => post(url, { canary: `cnon:${n}`, customer_id: 'c' }), '(card-token)'],
    ['a new card token for one order, in a form', stripe, 'one business reference'],
  ])('%s does not disguise the resend', async (_, send, wording) => {
    const { verdicts, findings, attribute } = await twice(send);
    expect(verdicts).toEqual(RESENT);
    expect(findings[0]).toMatchObject({ severity: 'error', message: expect.stringContaining(wording) });
    expect(JSON.stringify([findings, attribute('evidence')])).not.toMatch(/canary|\d{4}-\d\d-\d\dT/);
  });

  test.each([
    ['another order that is a UUID', (url) => post(url, { order: randomUUID(), timestamp: Date.now() })],
    ['another order whose id is made from the clock', (url) => post(url, { amount: 5, order_id: Date.now() })],
    ['another time that a text names', (url, n) => post(url, { text: `Due 2031-01-0${n + 1} 09:12:44` })],
    ['another card token, with no payer named', (url, n) => post(url, { amount: 5, source_id: `cnon:${n}` })],
    ['another amount', (url, n) => post(url, { amount: n, nonce: n })],
    ['another appointment', (url, n) => post(url, { room: 1, time: new Date(Date.now() + (n + 1) * 3_600_000) })],
    [
      'another slot in local time',
      (url, n) =>
        post(url, {
          room: 1,
          time: new Date(Math.ceil(Date.now() / 900_000 + n) * 900_000).toISOString().slice(0, 19),
        }),
    ],
    [
      'another Slack message',
      (url, n) => post(url, { channel: 'C1', timestamp: `${Math.floor(Date.now() / 1000)}.00000${n}` }),
    ],
    ['another event, which is all that the body names', (url) => post(url, { event_id: randomUUID() })],
    ['another order in a form', (url, n) => stripe(url, n, { 'metadata[order_id]': n })],
    ['another instalment of one order', (url, n) => stripe(url, n, { 'metadata[instalment]': n })],
    ["another seller's share of one order", (url, n) => stripe(url, n, { 'transfer_data[destination]': `acct_${n}` })],
    ['the second part of a split payment', (url, n) => post(`${url}/v71/payments`, adyen(n, { amount: { value: n } }))],
  ])('%s is another operation', async (_, send) => {
    expect((await twice(send)).verdicts).toEqual(UNRESOLVED);
  });

  test('a later time within a text makes the resend a warning, since it may be the next message', async () => {
    const { findings } = await twice((url) => post(url, { text: `Door opened at ${iso()}.` }));
    expect(findings).toMatchObject([{ rule: 'unsafe-retry', severity: 'warning' }]);
  });

  test('an order may be amended again and again under its client id', async () => {
    const amend = (url, n) => post(`${url}/v5/order/amend`, { orderLinkId: 'o-1', price: n });
    expect((await twice(amend)).verdicts).toEqual([]);
  });

  test('a new event id makes the resend only likely, since it may name another event', async () => {
    const { verdicts } = await twice((url) => post(url, { seats: 2, event_id: randomUUID() }));
    expect(verdicts).toEqual(['unsafe-retry likely']);
  });

  test.each(['/api/v2/series', '/v1/auth/token/renew-self', '/transactions/sync'])(
    '%s may be sent again',
    async (path) => {
      expect((await twice((url) => post(url + path))).verdicts).toEqual([]);
    },
  );

  test('a read of a sibling path makes the resend a warning that says so', async () => {
    const { findings } = await twice(async (url, n) => {
      if (n) await get(`${url}/api/v3/openOrders`);
      await post(`${url}/api/v3/order`);
    });
    expect(findings).toMatchObject([
      {
        severity: 'warning',
        confidence: 'likely',
        message: expect.stringContaining('sibling path /api/v3/openOrders'),
      },
    ]);
  });

  test('no key is advised where the provider takes none', async () => {
    const { findings } = await twice((url) =>
      post(`${url}/2010-04-01/Accounts/AC1/Messages.json`, undefined, { 'idempotency-key': randomUUID() }),
    );
    expect(findings).toMatchObject([
      { rule: 'unsafe-retry', fix: expect.stringContaining('takes no idempotency key') },
    ]);
  });
});

describe('two equal successes', () => {
  test.each([
    ['are a warning', {}, 'warning'],
    ['are an error for a user who asks for that', { rules: { 'duplicate-execution': 'error' } }, 'error'],
  ])('%s', async (_, options, severity) => {
    const { findings } = await twice((url) => post(url), [], options);
    expect(findings).toMatchObject([{ rule: 'duplicate-execution', severity, confidence: 'likely' }]);
  });

  test('are two actions when a header tells them apart', async () => {
    expect((await twice((url, n) => post(url, undefined, { 'x-shard': `${n}` }), [])).verdicts).toEqual([]);
  });

  test('are an error when a later step failed and the whole was run again', async () => {
    const { findings } = await twice((url) => post(`${url}/bookings`).then(() => get(`${url}/rates`)), [ok, reset]);
    expect(findings).toMatchObject([{ severity: 'error', message: expect.stringContaining('In between, GET /rates') }]);
  });
});

test("a reused key is not blamed on Stripe's SDK", async () => {
  const headers = { 'idempotency-key': 'k', 'user-agent': 'Stripe/v1 NodeBindings/18.0.0' };
  const { findings } = await twice((url, n) => post(url, { amount: n }, headers), []);
  expect(findings).toMatchObject([{ rule: 'key-reused', fix: expect.not.stringContaining('Stripe') }]);
});

test.each([
  ['a request that comes again', SpanKind.SERVER, [reset], 2, []],
  ['a message that comes again', SpanKind.CONSUMER, [reset], 2, []],
  ['a request that never comes again', SpanKind.SERVER, [reset], 1, UNRESOLVED],
  ['conflicts that a later request settles', SpanKind.SERVER, Array(6).fill(answer(409)), 7, []],
])('a keyed write is judged after its rerun has had its chance: %s', async (_, kind, steps, runs, verdicts) => {
  const options = { rules: { 'unstructured-refusal': 'off', 'no-backoff': 'off' } };
  const audit = startAudit(options);
  const { url } = await startUpstream(steps);
  for (let run = 0; run < runs; run++) {
    await audit.tracer.startActiveSpan('checkout', { kind, root: true }, async (span) => {
      await post(url, undefined, { 'idempotency-key': 'order-1' });
      span.end();
    });
    await sleep(30);
  }
  expect(audit.findings).toEqual([]);
  expect(await verdictsEverywhere(audit, options)).toEqual(verdicts);
});
