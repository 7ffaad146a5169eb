import { randomUUID } from 'node:crypto';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { Hasher } from '../../src/evidence/hasher.ts';
import { describeRequest } from '../../src/evidence/http/request.ts';
import { parseUrl } from '../../src/evidence/http/url.ts';
import { BodyDigester } from '../../src/evidence/payload/body-digester.ts';

const hasher = new Hasher('test secret');
const LARGE = 'x'.repeat(40_000);

function digest(chunks, contentType = '') {
  const digester = new BodyDigester({ hasher, contentType, encoded: false });
  for (const chunk of chunks) digester.write(Buffer.from(chunk));
  return digester.end();
}

function facts({ path = '/orders', host = 'api.example', body = '', headers = {}, method = 'POST' }) {
  const text = typeof body === 'string' ? body : JSON.stringify(body);
  const request = {
    method,
    url: parseUrl(`https://${host}${path}`),
    headers: new Map(Object.entries(headers)),
    headersComplete: true,
    body: digest([text], headers['content-type']),
  };
  return describeRequest(request, { maskedPositions: [] }, hasher).facts;
}

const rpc = (method, params, id = 1) => ({ jsonrpc: '2.0', id, method, params });
const multipart = (boundary, content) => ({
  headers: { 'content-type': `multipart/form-data; boundary=${boundary}` },
  body: `--${boundary}\r\nContent-Disposition: form-data; name="f"\r\n\r\n${content}\r\n--${boundary}--`,
});
const jwt = (claims) => ({
  headers: { authorization: `Bearer e30.${Buffer.from(JSON.stringify(claims)).toString('base64url')}.c2ln` },
});
const aws = (keyId, signature) => ({
  headers: {
    authorization: `AWS4-HMAC-SHA256 Credential=${keyId}/20260101/us/sqs/aws4_request, Signature=${signature}`,
  },
});

describe('identity', () => {
  const identity = (request) => {
    const { resource, query, payload, caller } = facts(request);
    return { resource, query, payload, caller };
  };

  test.each([
    [
      'JSON key order and spacing',
      { body: '{"a":1,"b":{"c":2,"d":[3]}}' },
      { body: '{ "b": {"d":[ 3 ], "c":2},\n"a":1 }' },
    ],
    ['string escapes', { body: '{"a":"é/"}' }, { body: '{"a":"\\u00e9\\/"}' }],
    ['a JSON-RPC id', { body: rpc('pay', [1], 1) }, { body: rpc('pay', [1], 'two') }],
    ['ids in a JSON-RPC batch', { body: [rpc('pay', [1], 1)] }, { body: [rpc('pay', [1], 2)] }],
    [
      'an MCP progress token',
      { body: rpc('tools/call', { name: 'x', _meta: { progressToken: 1 } }) },
      { body: rpc('tools/call', { name: 'x', _meta: { progressToken: 2 } }) },
    ],
    ['the leading id of a large call', { body: rpc('pay', [LARGE], 9) }, { body: rpc('pay', [LARGE], 10) }],
    [
      'the trailing id of a large call',
      { body: { method: 'pay', params: [LARGE], jsonrpc: '2.0', id: 9 } },
      { body: { method: 'pay', params: [LARGE], jsonrpc: '2.0', id: 10 } },
    ],
    ['a key in the body', { body: { a: 1, idempotency_key: 'k' } }, { body: { a: 1, idempotency_key: 'l' } }],
    ['form field order and a key', { body: 'a=1&b=2&ClientToken=k' }, { body: 'b=2&ClientToken=l&a=1' }],
    [
      'a key amid a large body',
      { body: { a: LARGE, idempotency_key: 'k', b: LARGE } },
      { body: { a: LARGE, idempotency_key: 'longer', b: LARGE } },
    ],
    [
      'a request id that is a UUID',
      { body: { a: 1, requestId: randomUUID() } },
      { body: { a: 1, requestId: randomUUID() } },
    ],
    ['a cache buster', { path: '/prices?a=1&_=1' }, { path: '/prices?a=1&_=2' }],
    ['a multipart boundary', multipart('aaa', 'hello'), multipart('bbbbbb', 'hello')],
    ['the boundary of a large upload', multipart('aaa', LARGE), multipart('bbbbbb', LARGE)],
    [
      'a query signature',
      { path: '/order?q=1&timestamp=1&signature=a' },
      { path: '/order?timestamp=2&q=1&signature=b' },
    ],
    ['an AWS signature', aws('AKID', 'a'), aws('AKID', 'b')],
    ['a token minted per request', jwt({ sub: 'a', iat: 1, jti: 'x' }), jwt({ sub: 'a', iat: 2, jti: 'y' })],
    [
      "a load balancer's cookie",
      { headers: { cookie: 'AWSALB=1; session=s' } },
      { headers: { cookie: 'AWSALB=2; session=s' } },
    ],
  ])('ignores %s', (_, one, other) => {
    expect(identity(one)).toEqual(identity(other));
  });

  test.each([
    ['64-bit numbers', { body: '{"id":9007199254740993}' }, { body: '{"id":9007199254740992}' }],
    ['an id outside JSON-RPC', { body: { id: 1 } }, { body: { id: 2 } }],
    ['an id in JSON-RPC params', { body: rpc('pay', { id: 1 }) }, { body: rpc('pay', { id: 2 }) }],
    ['array order', { body: [1, 2] }, { body: [2, 1] }],
    ['a reference that is the whole request', { body: { client_order_id: 'a' } }, { body: { client_order_id: 'b' } }],
    ['a request id', { body: { request_id: 1, ok: true } }, { body: { request_id: 2, ok: true } }],
    ['the middle of a large body', { body: `${LARGE}a${LARGE}` }, { body: `${LARGE}b${LARGE}` }],
    ['multipart content', multipart('aaa', 'hello'), multipart('aaa', 'world')],
    ['an unsigned timestamp', { path: '/events?timestamp=1' }, { path: '/events?timestamp=2' }],
    ['path ids', { path: '/orders/1' }, { path: '/orders/2' }],
    [
      'byte ranges',
      { headers: { 'content-range': 'bytes 0-9/20' } },
      { headers: { 'content-range': 'bytes 10-19/20' } },
    ],
    ['WordPress users', ...['a', 'b'].map((user) => ({ headers: { cookie: `wordpress_logged_in_5c=${user}` } }))],
    ['AWS accounts', aws('AKID', 'a'), aws('OTHER', 'a')],
    ['token subjects', jwt({ sub: 'a' }), jwt({ sub: 'b' })],
    ['tenants', { headers: { 'x-tenant-id': 'a' } }, { headers: { 'x-tenant-id': 'b' } }],
    ['API keys in the query', { path: '/a?api_key=1' }, { path: '/a?api_key=2' }],
  ])('tells apart %s', (_, one, other) => {
    expect(identity(one)).not.toEqual(identity(other));
  });

  test('does not depend on how a body is cut into chunks', () => {
    const bodies = [
      JSON.stringify(rpc('pay', ['é'])),
      JSON.stringify(rpc('pay', [LARGE])),
      JSON.stringify({ a: LARGE, idempotency_key: 'k', b: LARGE.repeat(30) }),
      multipart('edge', LARGE).body,
    ];
    fc.assert(
      fc.property(fc.constantFrom(...bodies), fc.array(fc.double({ min: 0, max: 1, noNaN: true })), (body, shares) => {
        const bytes = Buffer.from(body);
        const cuts = [
          0,
          ...shares.map((share) => Math.floor(share * bytes.length)),
          bytes.length - 5,
          bytes.length,
        ].sort((x, y) => x - y);
        const type = body.startsWith('--') ? 'multipart/form-data; boundary=edge' : '';
        expect(
          digest(
            cuts.slice(1).map((cut, n) => bytes.subarray(cuts[n], cut)),
            type,
          ),
        ).toEqual(digest([bytes], type));
      }),
      { seed: 4, numRuns: 200 },
    );
  });

  test('is equal for two JSON texts exactly when their values are', () => {
    const value = fc.array(fc.jsonValue({ maxDepth: 2 }), { maxLength: 2 });
    const sorted = (_, each) =>
      each?.constructor === Object
        ? Object.fromEntries(Object.entries(each).sort(([x], [y]) => (x < y ? -1 : 1)))
        : each;
    fc.assert(
      fc.property(value, value, (one, other) => {
        const hash = (text) => digest([text]).payload;
        expect(hash(JSON.stringify(one))).toBe(hash(JSON.stringify(one, sorted, 2)));
        expect(hash(JSON.stringify(one)) === hash(JSON.stringify(other))).toBe(
          JSON.stringify(one, sorted) === JSON.stringify(other, sorted),
        );
      }),
      { seed: 5, numRuns: 500 },
    );
  });

  test('survives deep nesting and broken JSON', () => {
    const hashes = ['['.repeat(8000) + ']'.repeat(8000), '{"a":', '{"a":"\\x"}', '[1,]'].map(
      (body) => digest([body]).payload,
    );
    expect(new Set(hashes).size).toBe(4);
  });

  test('is an HMAC-SHA-256 cut to 128 bits', () => {
    expect(hasher.hash('key', 'abc')).toBe('ohpvrRpA-1_Uk8c9K760mQ');
  });
});

test.each([
  [{ headers: { 'idempotency-key': 'k' } }, 'chosen always'],
  [{ headers: { 'idempotency-key': 'stripe-node-retry-1' } }, 'generated always'],
  [{ headers: { 'x-payout-idempotency': 'k' } }, 'chosen always'],
  [{ headers: { 'x-gcs-idempotence-key': 'k' } }, 'chosen always'],
  [{ headers: { 'paypal-request-id': 'k' } }, 'chosen always'],
  [{ headers: { 'cko-idempotency-key': 'k' } }, 'chosen unless-5xx'],
  [{ headers: { 'if-match': '"v1"' }, method: 'PATCH' }, 'reference always'],
  [{ headers: { 'idempotency-key': 'k' }, host: 'api.resend.com', path: '/domains' }, 'chosen never'],
  [{ body: { variables: { input: { idempotencyKey: 'k' } } } }, 'chosen always'],
  [{ body: { content: 'hi', nonce: 7, enforce_nonce: true } }, 'reference always'],
  [{ body: { Entries: [{ MessageDeduplicationId: 'k' }] } }, 'reference always'],
  [{ body: { data: LARGE, idempotency_key: 'k' } }, 'chosen always'],
  [{ body: 'order%5Bidempotency_key%5D=k&a=1' }, 'chosen always'],
  [{ body: { query: 'mutation { pay(idempotencyKey: "k") }' } }, 'chosen always'],
  [{ body: '<Pay><ClientToken>k</ClientToken></Pay>' }, 'reference always'],
  [{ path: '/order?side=BUY&newClientOrderId=k' }, 'reference never'],
  [{ headers: { 'x-acme-delivery-id': 'k' } }, 'reference always'],
  [{ body: { side: 'buy', clOrdId: 'k' } }, 'reference never'],
  [{ body: { side: 'Buy', orderLinkId: 'k' } }, 'reference always'],
  [{ body: { side: 'buy', clientOid: 'k' } }, 'reference always'],
  [{ headers: { 'x-request-id': 'k', 'idempotency-key': '' } }, null],
  [{ body: { content: 'hi', nonce: 7, idempotency_key: null } }, null],
  [{ body: { data: LARGE, idempotency_key: 42 } }, 'chosen always'],
  [{ body: `idempotency_key=k&data=${LARGE}` }, 'chosen always'],
  [{ body: { data: LARGE } }, null],
  [{ body: { data: LARGE.repeat(30) } }, undefined],
])('key %#: %s', (request, expected) => {
  const { key } = facts(request);
  expect(key && `${key.kind} ${key.protects}`).toBe(expected);
});

test.each([
  [{ path: '/orders' }, 'write'],
  [{ path: '/checkout' }, 'write'],
  [{ path: '/saved-searches' }, 'write'],
  [{ path: '/users.getOrCreate' }, 'write'],
  [{ path: '/v1/messages' }, 'write'],
  [{ path: '/v1/messages/batches', headers: { 'anthropic-version': '1' } }, 'write'],
  [{ path: '/api/chat.postMessage' }, 'write'],
  [{ path: '/v1/messages', headers: { 'anthropic-version': '1' } }, 'metered'],
  [{ path: '/v1/chat/completions' }, 'metered'],
  [{ path: '/2/files/list_folder/continue' }, 'read'],
  [{ path: '/api/v1/query_range' }, 'read'],
  [{ path: '/jobs/status' }, 'harmless'],
  [{ body: Array(400).fill(rpc('eth_call', ['0x00'])) }, 'read', 'eth_call'],
  [{ body: { variables: LARGE, query: 'query Big { a }' } }, 'read', 'query Big'],
  [{ path: '/logs/_search' }, 'read'],
  [{ path: '/v1/documents:batchGet' }, 'read'],
  [{ path: '/twirp/shop.Orders/ListOrders' }, 'read'],
  [{ path: '/api/conversations.history' }, 'read'],
  [{ path: '/token', body: 'grant_type=client_credentials' }, 'harmless'],
  [{ path: '/v1/traces' }, 'harmless'],
  [{ path: '/cgi-bin/webscr', body: 'cmd=_notify-validate&txn_id=1' }, 'harmless'],
  [{ path: '/v1/notifications/verify-webhook-signature' }, 'harmless'],
  [{ path: '/recaptcha/api/siteverify' }, 'harmless'],
  [{ path: '/v2/verify' }, 'write'],
  [{ body: { query: '# mutation\nquery Me { viewer(a: "} mutation") { id } }' } }, 'read', 'query Me'],
  [{ body: { query: '{ viewer { id } }' } }, 'read', 'query'],
  [{ body: { query: 'fragment F on A { id } mutation { pay { ...F } }' } }, 'write', 'mutation pay'],
  [{ body: { query: 'query A { a } mutation B { b }', operationName: 'B' } }, 'write', 'mutation B'],
  [{ body: { query: 'query Big { a }', variables: LARGE } }, 'read', 'query Big'],
  [{ body: { query: 'red shoes' } }, 'write'],
  [{ body: rpc('eth_getBalance') }, 'read', 'eth_getBalance'],
  [{ body: [rpc('eth_call'), rpc('eth_sendTransaction')] }, 'write', 'eth_sendTransaction'],
  [{ body: rpc('tools/list') }, 'harmless', 'tools/list'],
  [{ body: rpc('tools/call', { name: 'send_email' }) }, 'write', 'tools/call send_email'],
  [{ headers: { 'x-amz-target': 'DynamoDB_20120810.Query' } }, 'read', 'Query'],
  [{ headers: { 'x-amz-target': 'AmazonSQS.ReceiveMessage' } }, 'harmless', 'ReceiveMessage'],
  [
    { headers: { 'x-amz-target': 'AmazonSQS.SendMessage' }, body: { QueueUrl: 'q.fifo' } },
    'deduplicated',
    'SendMessage',
  ],
  [{ body: 'Action=Publish&Version=2010-03-31' }, 'write', 'Publish'],
  [{ method: 'PATCH' }, 'write'],
  [{ method: 'PATCH', headers: { 'content-type': 'application/json-patch+json' } }, 'write'],
  [{ method: 'PATCH', headers: { 'content-type': 'application/merge-patch+json' } }, 'idempotent'],
  [{ method: 'PATCH', host: 'api.github.com', path: '/repos/o/r/issues/7' }, 'idempotent'],
  [{ method: 'PATCH', path: '/v1/projects/p/secrets/s?updateMask=labels' }, 'idempotent'],
])('effect %#: %j', (request, effect, name = undefined) => {
  expect(facts(request)).toMatchObject({ effect, name });
});

test.each([
  ['/v2/orders/', '/v2/orders'],
  ['/v1/payment_intents/pi_3Nk2/capture', '/v1/payment_intents/{id}/capture'],
  ['/2010-04-01/Accounts/AC12/Messages.json', '/2010-04-01/Accounts/{id}/Messages.json'],
  ['/people/1990-04-01', '/people/{id}'],
  ['/lists/ada@example.com/tags', '/lists/{id}/tags'],
  ['/users/ada/orders', '/users/{id}/orders'],
  ['/patients/jane-doe/notes', '/patients/{id}/notes'],
  ['/v1/messages/batches', '/v1/messages/batches'],
  ['/users/me/orders', '/users/me/orders'],
  ['/v1/jobs/42:cancel', '/v1/jobs/{id}:cancel'],
  ['/bot123456:lowercasesecret/sendMessage', '/{id}/sendMessage'],
  ['/services/TABC/BDEF/XyZaBcDeFgHiJkLmNoPqRsTu', '/services/{id}/{id}/{id}'],
  ['/api/webhooks/12/correct-horse-battery', '/api/webhooks/{id}/{id}'],
  ['/in/qzkxjvwpmt', '/in/{id}'],
  ['/a/<script>|x', '/a/{id}'],
  [`${'/a'.repeat(500)}`, `${'/a'.repeat(15)}/{id}`],
])('route %#: %s', (path, route) => {
  expect(facts({ path }).route).toBe(route);
});

describe.each(['ticket', 'order.ref(1)', 'numéro'])('a key declared as %s', (declaredKey) => {
  test.each([
    ['large JSON', (key) => JSON.stringify({ [declaredKey]: `k${key}`, data: LARGE })],
    ['large JSON, as a number', (key) => JSON.stringify({ data: LARGE, [declaredKey]: key })],
    ['a large form', (key) => `${declaredKey}=${key}&data=${LARGE}`],
    ['XML', (key) => `<Pay><${declaredKey}>${key}</${declaredKey}></Pay>`],
  ])('is found in %s, and left out of the payload', (_, bodyWith) => {
    const [first, second] = [1, 2].map((key) => {
      const digester = new BodyDigester({ hasher, contentType: '', encoded: false, declaredKey });
      digester.write(Buffer.from(bodyWith(key)));
      return digester.end();
    });
    expect(first.key.hash).not.toBe(second.key.hash);
    expect(first.payload).toBe(second.payload);
  });
});
