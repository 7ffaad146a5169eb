import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { Hasher } from '../../src/evidence/hasher.ts';
import { compareCreated } from '../../src/evidence/http/created-resource.ts';
import { describeRequest } from '../../src/evidence/http/request.ts';
import { describeResponse } from '../../src/evidence/http/response.ts';
import { parseUrl } from '../../src/evidence/http/url.ts';

const hasher = new Hasher('secret');
const uuid = (n) => `0b9e6d5${n}-52a7-4c3e-9d0a-7f3b1c2d4e5f`;
const KEYED = [['idempotency-key', 'k']];

/** @param target A path, and after a space the name of an operation. */
function resultOf(target, body, { status = 200, location, cutAt, headers = KEYED } = {}) {
  const [path, ...name] = target.split(' ');
  const operation = name.length ? { name: name.join(' '), effect: 'write' } : undefined;
  const request = { method: 'POST', url: parseUrl(`https://api.example${path}`), headers: new Map(headers), operation };
  const { outcomes } = describeRequest(request, { maskedPositions: [] }, hasher);
  const text = typeof body === 'string' ? body : (JSON.stringify(body) ?? '');
  const response = {
    status,
    headers: new Map(location ? [['location', location]] : []),
    errorText: '',
    cut: false,
    body: { text: text.slice(0, cutAt), isWhole: !cutAt },
  };
  return describeResponse(response, outcomes).result;
}

// `id` is the resource's, and `call` is new in every answer.
describe.each([
  ['a number', '/tasks', (id, call) => ({ id, updated_at: call })],
  ['Stripe', '/v1/charges', (id, call) => ({ id: `ch_${id}`, object: 'charge', data: { id: call } })],
  ['a UUID', '/emails', (id, call) => ({ request_id: uuid(call), id: uuid(id) })],
  ['a uuid field', '/things', (id, call) => ({ uuid: uuid(id), traceId: call })],
  ['JSON:API', '/articles', (id, call) => ({ meta: { id: call }, data: { type: 'articles', id: `${id}` } })],
  ['an envelope with a UUID', '/orders', (id, call) => ({ id: uuid(call), data: { id: uuid(id) } })],
  ['an envelope with a number', '/orders', (id, call) => ({ id: call, result: { id } })],
  ['a request id called id', '/orders', (id, call) => ({ id: `req_${call}`, order: { id } })],
  ['a UUID beside the subject', '/orders', (id, call) => ({ id: uuid(call), order_id: id })],
  ["the caller's own reference", '/orders', (id) => ({ order_id: 'A-1', id }), 201],
  ['a counter beside the subject', '/payments', (id, call) => ({ id: call, payment_id: id })],
  ['a part of what it returns', '/orders/7/refund', (id) => ({ data: { id: 7, refund: { id } } })],
  ['line items', '/orders', (id) => ({ items: [{ id: 7 }], customer: { id: 8 }, id: uuid(id) })],
  ['Shopify', '/admin/api/2025-01/orders.json', (id) => ({ order: { customer: { id: 7 }, id } })],
  ['Square', '/v2/refunds', (id) => ({ refund: { payment_id: 'p', id: `r${id}`, order_id: 'o' } })],
  ['a batch of changes', '/v2/inventory/changes/batch-create', (id) => ({ changes: [{ adjustment: { id } }] })],
  ['a list of ids', '/v3/smtp/email', (id) => ({ messageIds: [`<${id}.1@relay>`, `<${id}.2@relay>`] })],
  ['Matrix', '/_matrix/client/v3/rooms/!a:b/send/m.room.message', (id) => ({ event_id: `$e${id}` })],
  ['Twilio', '/Messages.json', (id) => ({ account_sid: 'AC1', sid: `SM${id}` })],
  ['Adyen', '/v71/payments', (id) => ({ merchantReference: 'm', pspReference: `8${id}` })],
  ['PayPal', '/v1/payments/payouts', (id) => ({ batch_header: { payout_batch_id: `B${id}` } })],
  ['a compound noun', '/v1/credit_notes', (id) => ({ invoice: { id: 7 }, credit_note: { id } })],
  ['an irregular plural', '/v1/purchases', (id) => ({ purchaseId: id })],
  ['a verb for a route', '/orders/7/pay', (id) => ({ order_id: 7, payment_id: id })],
  ['a message', '/v2/email/outbound-emails', (id) => ({ MessageId: uuid(id) })],
  ['an ARN', '/ StartExecution', (id, call) => ({ executionArn: `arn:${id}`, startDate: call })],
  ['JSON-RPC', '/rpc createOrder', (id, call) => ({ id: call, jsonrpc: '2.0', result: { orderId: id } })],
  ['a JSON-RPC batch', '/rpc', (id, call) => [{ jsonrpc: '2.0', id: call, result: { order: { id } } }]],
  ['GraphQL', '/graphql mutation Buy', (id, call) => ({ data: { buy: { id } }, extensions: { id: call } })],
  [
    'a GraphQL payload',
    '/graphql mutation Go',
    (id, call) => ({ data: { go: { clientMutationId: call, job: { id: call }, widget: { id } } } }),
  ],
  [
    'a batch in any order',
    '/emails/batch',
    (id, call) => ({ data: (call % 2 ? [id, 9] : [9, id]).map((id) => ({ id })) }),
  ],
  [
    'EC2',
    '/ RunInstances',
    (id, call) =>
      `<?xml version="1.0"?><RunInstancesResponse xmlns="x"><requestId>${call}</requestId><groupSet/><instancesSet><item><instanceId>i-${id}</instanceId></item></instancesSet></RunInstancesResponse>`,
  ],
  [
    'SOAP',
    '/soap',
    (id, call) =>
      `<s:Envelope><s:Header><a:MessageID>${call}</a:MessageID></s:Header><s:Body><PayResponse><paymentId>${id}</paymentId></PayResponse></s:Body></s:Envelope>`,
  ],
])('the id in %s', (_, target, answer, status = 200) => {
  const compared = (...second) =>
    compareCreated(resultOf(target, answer(1, 3), { status }), resultOf(target, answer(...second), { status }));
  test('tells two resources apart', () => expect(compared(2, 4)).toBe('different'));
  test('is equal in a replay', () => expect(compared(1, 4)).toBe('same'));
});

test.each([
  ['only request ids', '/orders', { requestId: 'a', trace_id: 'b', meta: { id: 1 }, request: { id: 2 }, ts: 3 }],
  ['a request id called id', '/orders', { id: 'req_1', ok: true }],
  ['a JSON-RPC id', '/rpc', { id: 1, result: true, jsonrpc: '2.0' }],
  ['a JSON-RPC 1.0 id', '/rpc sendtoaddress', { result: 'ok', error: null, id: 1 }],
  ["an envelope's id", '/orders', { id: uuid(1), data: { status: 'paid' } }],
  ['a null', '/orders', { id: null }],
  ['a repeat that says so', '/events', { id: 2, duplicate: true }],
  ['a ticket in a 202', '/orders', { id: uuid(1), job_id: 2 }, { status: 202 }],
  ['a job in a 202', '/orders', { id: 'job_1' }, { status: 202 }],
  ['a cut id', '/orders', '{"id":123456}', { cutAt: 9 }],
  ['a cut string', '/orders', '{"id":"ord_123456"}', { cutAt: 14 }],
  ['a cut element', '/orders', '<order><id>123456</id></order>', { cutAt: 14 }],
  ['a cut batch', '/orders', '[{"id":1},{"id":2},{"id":3}]', { cutAt: 22 }],
  ['a page', '/orders', '<html><body><p id="1">Thanks</p></body></html>'],
  ['a refusal', '/orders', { id: 1 }, { status: 409 }],
  ['an unkeyed write', '/orders', { id: 1 }, { headers: [], status: 201, location: '/orders/1' }],
])('nothing is read from %s', (_, ...answer) => expect(resultOf(...answer)).toBeUndefined());

test('an id before the cut is read', () => {
  expect(resultOf('/orders', { id: uuid(1), note: 'x'.repeat(99) }, { cutAt: 70 })).toBe(
    resultOf('/orders', { id: uuid(1) }),
  );
});

describe('Location', () => {
  const at = (location, status = 201, body = undefined, path = '/orders') => resultOf(path, body, { status, location });

  test.each([
    ['/orders/1', '/orders/2', 'different'],
    ['/widgets/1', '/widgets/2', 'different'],
    ['/odata/Orders(1)', '/odata/Orders(2)', 'different'],
    ['/order?id=1', '/order?id=2', 'different'],
    ['https://a.example/v1/orders/1?token=a', '/orders/1/;jsessionid=b', 'same'],
    ['/orders/1/status/a', '/orders/1/status/b', 'same'],
    ['/orders/status/a', '/orders/status/b', 'unknown'],
    ['/operations/a', '/operations/b', 'unknown'],
    ['/requests/a', '/requests/b', 'unknown'],
    ['https://pay.example/checkout/a', 'https://pay.example/checkout/b', 'unknown'],
  ])('%s and %s are %s', (a, b, expected) => expect(compareCreated(at(a), at(b))).toBe(expected));

  test('is not read from a 202, a redirect, or where it names what the request did', () => {
    expect([at('/orders/1', 202), at('/orders/1', 303), at('/orders/1', 201, '', '/orders/1/pay')]).toEqual([
      undefined,
      undefined,
      undefined,
    ]);
  });

  test('is compared only with another, and an equal id anywhere outweighs it', () => {
    expect(compareCreated(at('/orders/1'), at(undefined, 201, { id: 2 }))).toBe('unknown');
    expect(compareCreated(at('/orders/1', 201, { id: 1 }), at('/orders/2'))).toBe('different');
    expect(compareCreated(at('/orders/a', 201, { id: 1 }), at('/orders/b', 201, { id: 1 }))).toBe('same');
    expect(compareCreated(at('/orders/1', 201, { id: 3 }), at('/orders/1', 201, { id: 4 }))).toBe('same');
  });
});

test('any answer gives short hashes or nothing', () => {
  const piece = fc.constantFrom(...'{ } [ ] " \\ : , < > </ /> id "id" "data" <id> </id> 1 | order'.split(' '));
  const text = fc.array(piece, { maxLength: 40 }).map((pieces) => pieces.join(''));
  fc.assert(
    fc.property(text, text, (body, location) => {
      expect(resultOf('/orders', body, { status: 201, location }) ?? '').toMatch(/^([\w-]{6}:[\w-]{8},?){0,2}$/);
    }),
    { numRuns: 2000 },
  );
});
