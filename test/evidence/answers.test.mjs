import { describe, expect, test } from 'vitest';
import { describeResponse } from '../../src/evidence/http/response.ts';

function answer(status, body, { headers = {}, upstream = 'api.example:443', cutAt, errorText = '' } = {}) {
  const text = typeof body === 'string' ? body : JSON.stringify(body);
  return describeResponse({
    status,
    headers: new Map(Object.entries(headers)),
    headersComplete: true,
    receivedAt: 0,
    open: false,
    errorText,
    body: body === undefined ? undefined : { text: text.slice(0, cutAt), isWhole: !cutAt, upstream },
  });
}

const rpcError = (code, message) => ({ jsonrpc: '2.0', id: 1, error: { code, message } });
const toolError = (text) => ({ result: { content: [{ type: 'text', text }], isError: true }, jsonrpc: '2.0', id: 1 });
const fieldError = (code, ...path) => [{ message: 'No', path, extensions: { code } }];

describe('a 2xx', () => {
  test.each([
    { ok: false, error: 'internal_error' },
    { error: 'fatal_error', ok: false },
    rpcError(-32603, 'Oops'),
    rpcError(-32001, 'Request timed out'),
    toolError('The mail server timed out'),
    { result: null, success: false, errors: [{ code: 7500, message: 'Internal server error' }] },
    { status: 'error', code: 500 },
    { data: { pay: { id: 1, receipt: null } }, errors: [{ message: 'No' }] },
    { errors: fieldError('FORBIDDEN'), data: { pay: { id: 1 } } },
    { data: { pay: null }, errors: [{ message: 'No' }] },
    { data: null, errors: fieldError('FORBIDDEN', 'pay', 'receipt') },
    { errors: fieldError('INTERNAL_SERVER_ERROR', 'pay'), data: null },
    '<?xml version="1.0"?>\n<Error><Code>InternalError</Code></Error>',
  ])('may have executed: %j', (body) => {
    expect(answer(200, body)).toMatchObject({ outcome: 'unknown', reason: 'server-error', declined: false });
  });

  test.each([
    { ok: false, error: 'channel_not_found' },
    { ok: false, error: 'request_timeout' },
    { ok: false, error: 'Your session timed out' },
    rpcError(-32602, 'timeout must be positive'),
    rpcError(-32000, 'nonce too low'),
    toolError('No such recipient'),
    { error: { message: 'Too much', amount: 500 } },
    { errors: [{ message: 'Unknown field', locations: [{ line: 1, column: 500 }] }] },
    { data: null, errors: [{ message: 'Sold out' }] },
    { data: { pay: null }, errors: fieldError('BAD_USER_INPUT', 'pay') },
    { additionalData: { cvcResult: '1' }, pspReference: 'A1', resultCode: 'Refused' },
    { id: 'pay_1', approved: false },
    { id: 'pay_1', status: 'DECLINED' },
    { payment: { id: 'p', status: 'FAILED' } },
    '\ufeff{"transactionResponse":{"responseCode":"2"}}',
  ])('did nothing: %j', (body) => {
    expect(answer(200, body)).toMatchObject({ outcome: 'succeeded', declined: true });
  });

  test.each([
    { ok: true, message: { text: '{"ok":false,"error":"internal_error"}' } },
    { data: { pay: { errors: [{ message: 'internal error' }] } } },
    { data: { pay: { id: 1 } }, errors: [] },
    { error: null, result: 1 },
    { error: '', result: 1 },
    { errors: false, items: [] },
    { id: 'job_1', name: 'nightly', error: { message: 'internal error' } },
    { resultCode: 'Authorised' },
    { status: 'paid', attempts: [{ status: 'failed' }] },
    [{ id: 1, result: 1 }, rpcError(-32602, 'No')],
    'internal error',
  ])('is a success: %j', (body) => {
    expect(answer(200, body)).toMatchObject({ outcome: 'succeeded', declined: false });
  });

  test("that is cut before its data is in doubt if a field's resolver failed", () => {
    const trace = 'x'.repeat(300);
    const outcome = (error) => answer(200, { errors: [{ ...error, trace }] }, { cutAt: 256 }).outcome;
    expect([outcome({ path: ['pay'] }), outcome({ message: 'Syntax' })]).toEqual(['unknown', 'succeeded']);
  });
});

const HEROKU = { upstream: 'shop.herokuapp.com:443' };
test.each([
  ['<iframe src="//www.herokucdn.com/error-pages/application-error.html">', {}, 'unknown'],
  ['<h1>Sorry</h1>', HEROKU, 'unknown'],
  [undefined, { headers: { via: '1.1 heroku-router' } }, 'unknown'],
  ['Error 503 Backend fetch failed', {}, 'unknown'],
  ['<iframe src="//www.herokucdn.com/error-pages/maintenance-mode.html">', HEROKU, 'refused'],
  [{ error: 'overloaded' }, HEROKU, 'refused'],
  ['Busy', { ...HEROKU, headers: { 'retry-after': '1' } }, 'refused'],
  ['<h1>Sorry</h1>', { headers: { via: '1.1 varnish' } }, 'refused'],
])('a 503 with %j and %j is %s', (body, options, outcome) => {
  expect(answer(503, body, options).outcome).toBe(outcome);
});

test.each([
  [400, { __type: 'com.amazonaws.dynamodb.v20120810#ConditionalCheckFailedException' }, 'conflict'],
  [422, { errorCode: '704', message: 'request already processed or in progress' }, 'conflict'],
  [412, '<Code>LeaseIdMissing</Code>', 'conflict'],
  [400, { error: 'lock_held' }, 'conflict'],
  [403, 'The lease is already held by worker 2', 'conflict'],
  [422, 'Could not acquire the lock', 'conflict'],
  [400, { error: 'authorization_pending' }, 'not-ready'],
  [400, { error_code: 'PRODUCT_NOT_READY' }, 'not-ready'],
  [429, 'Too many exports in progress', 'throttled'],
  [400, { __type: 'ValidationException' }, undefined],
  [403, 'Your account is locked', undefined],
  [422, 'That block exists, and the release is taken', undefined],
  [422, { errorCode: '101', message: 'Invalid card number' }, undefined],
])('a %i with %j passes, for the reason %s', (status, body, reason) => {
  expect(answer(status, body)).toMatchObject(reason ? { transient: true, reason } : { transient: false });
});

test.each([
  [{ 'transient-error': 'true' }, true],
  [{ 'x-amzn-errortype': 'ConditionalCheckFailedException' }, true],
  [{ 'transient-error': 'false' }, false],
])('a refusal with only %j passes: %s', (headers, transient) => {
  expect(answer(422, undefined, { headers }).transient).toBe(transient);
});

test.each([
  [{ ok: false, parameters: { retry_after: 7000 } }, 7_000_000],
  [{ retry_after: 0.25, global: false }, 250],
  [{ errcode: 'M_LIMIT_EXCEEDED', retry_after_ms: 2000 }, 2000],
  [[{ error: { details: [{ reason: 'quota' }, { retryDelay: '1.5s' }] } }], 1500],
  [{ details: { retryAfterSeconds: '3' } }, 3000],
  [{ retryAfter: 30 }, 30_000],
  [{ retryAfter: 1500 }, undefined],
  [{ retryDelay: 5 }, undefined],
  [{ retry_after: -1 }, undefined],
  [{ retry_after: 1_772_539_200 }, undefined],
  [{ message: 'see "retry_after": 5' }, undefined],
  ['{"retry_after": 12', undefined],
])('the body %j asks for a wait of %s ms', (body, waitMs) => {
  expect(answer(429, body).limits?.waitMs).toBe(waitMs);
});

test('a wait in the body counts only in an error without a wait header', () => {
  expect(answer(429, { retry_after: 2000 }, { headers: { 'retry-after': '2' } }).limits.waitMs).toBe(2000);
  expect(answer(201, { retry_after: 5 }).limits).toBeUndefined();
});

test('a spent quota counts when an error quotes its headers, unless real headers state one', () => {
  const quoting = (left) => ({
    error: { metadata: { headers: { 'X-RateLimit-Remaining': left, 'X-RateLimit-Reset': '42' } } },
  });
  expect(answer(429, quoting('0')).limits).toEqual({ remaining: 0, resetMs: 42_000 });
  expect(answer(429, quoting('3')).limits).toBeUndefined();
  expect(answer(200, quoting('0')).limits).toBeUndefined();
  expect(answer(429, quoting('0'), { headers: { 'x-ratelimit-remaining': '7' } }).limits.remaining).toBe(7);
});

const GUZZLE = 'GuzzleHttp\\Exception\\ConnectException';
test.each([
  'java.net.SocketTimeoutException Connect timed out',
  'java.net.SocketTimeoutException failed to connect to api.example/10.0.0.1 (port 443) after 10000ms',
  'aiohttp.client_exceptions.ConnectionTimeoutError',
  'System.TimeoutException A connection could not be established within the configured ConnectTimeout.',
  'connection_error',
  'Net::OpenTimeout execution expired',
  'Faraday::ConnectionFailed Failed to open TCP connection to api.example:443 (execution expired)',
  '*url.Error net/http: TLS handshake timeout',
  `${GUZZLE} cURL error 28: Connection timed out after 2001 milliseconds`,
  `${GUZZLE} cURL error 6: Could not resolve host: api.example`,
])('%s was not sent', (errorText) => {
  expect(answer(undefined, undefined, { errorText }).outcome).toBe('not_sent');
});

test.each([
  ['java.net.SocketTimeoutException timeout', 'timeout'],
  ['java.net.SocketException Connection timed out (Read failed)', 'timeout'],
  ['aiohttp.client_exceptions.SocketTimeoutError Timeout on reading data from socket', 'timeout'],
  ['APIConnectionTimeoutError Request timed out.', 'timeout'],
  ['TaskCanceledException The request was canceled due to the configured HttpClient.Timeout', 'timeout'],
  ['Net::ReadTimeout for https://api.example/ConnectError', 'timeout'],
  ['ConnectError: [deadline_exceeded]', 'timeout'],
  [`${GUZZLE} cURL error 28: Operation timed out after 2001 milliseconds with 0 bytes received`, 'timeout'],
  [`${GUZZLE} cURL error 52: Empty reply from server`, 'reset'],
  [GUZZLE, 'error'],
])('%s may have been sent', (errorText, reason) => {
  expect(answer(undefined, undefined, { errorText })).toMatchObject({ outcome: 'unknown', reason });
});

test.each(['"', '\\', '{"a":', '[', ' ', 'lock ', '"error" ', 'Invalid', '"a.b":1,'])(
  'a body full of %j is read quickly',
  (piece) => {
    const body = `{"ok":false,"retry":${piece.repeat(4096 / piece.length)}`;
    const start = performance.now();
    for (const status of [200, 400, 429, 503]) answer(status, body);
    expect(performance.now() - start).toBeLessThan(500);
  },
);
