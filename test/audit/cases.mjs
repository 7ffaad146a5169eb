// A table of cases for each rule, with near misses on both sides.
import { attempt as a } from '../support/attempts.mjs';

export const GET = { method: 'GET' };
const STOCK = { stock: true };
export const wait = (waitMs, more) => ({ limits: { waitMs, ...more } });
const spent = (more) => ({ limits: { limit: 5, remaining: 0, resetMs: 30_000, ...more } });
const run = (name, more) => ({ trace: name, declaration: { id: 'order-1', run: name }, ...more });
const RATES = { ...GET, path: '/rates' };
const job = (name, more) => ({ trace: name, declaration: { id: 'message-1', run: name, source: 'job' }, ...more });
const fresh = (n, core = 'core') => ({ payload: `sent at ${n}`, core, envelope: `sent_at:${n}` });
const reference = (hash) => ({ key: { hash, kind: 'reference', protects: 'always' } });
export const loop = (results, gap, details) =>
  results.map((result, n) => a(n * (10 + gap), n * (10 + gap) + 10, result, details));
const FOR_ONE_ORDER = { core: 'order-1', envelope: '*:' };
const underOwnKeys = (both, second) => [
  a(0, 300, 200, { key: 'k1', ...both }),
  a(30, 330, 200, { key: 'k2', trace: 'b', ...both, ...second }),
];
const refusedItems = (count, details = () => {}) =>
  Array.from({ length: count }, (_, n) =>
    a(100 * n, 100 * n + 10, 429, { ...wait(60_000), payload: `item ${n}`, ...details(n) }),
  );
/** A keyed write whose answer names a resource. `place` is where in the answer the id stood. */
function created(start, id, { status = 201, place = 'inbody', took = 10, ...details } = {}) {
  const attempt = a(start, start + took, status, { key: 'k', ...details });
  return { ...attempt, response: { ...attempt.response, result: `${place}:${id}` } };
}
const createdTwice = (both, second, gap = 100) => [created(0, 'a', both), created(gap, 'b', { ...both, ...second })];
const keyOf = (more) => ({ key: { hash: 'k', kind: 'chosen', protects: 'always', ...more } });

// Each row: what happens, the attempts, and the findings as `rule#attempt`, with `?` for likely.
export const CASES = {
  'unsafe-retry': [
    ['a timeout, then a resend', [a(0, 500, 'timeout'), a(600, 610, 200)], ['unsafe-retry#2']],
    ['once for a whole loop', loop([502, 500, 'reset', 200], 100), ['unsafe-retry#2']],
    ['a resend just before the aborted span closes', [a(0, 505, 'abort'), a(500, 520, 200)], ['unsafe-retry#2']],
    ['a refused connection in between', loop(['timeout', 'connect', 200], 100), ['unsafe-retry#3']],
    ['a key on the resend only', [a(0, 10, 500), a(99, 110, 200, { key: 'k' })], ['unsafe-retry#2']],
    [
      'a key that never protects',
      loop([500, 200], 99, { key: { hash: 'k', kind: 'reference', protects: 'never' } }),
      ['unsafe-retry#2'],
    ],
    [
      'a key that is forgotten after a 5xx',
      loop([500, 200], 99, { key: { hash: 'k', kind: 'chosen', protects: 'unless-5xx' } }),
      ['unsafe-retry#2'],
    ],
    [
      'that key after a timeout',
      loop(['timeout', 200], 99, { key: { hash: 'k', kind: 'chosen', protects: 'unless-5xx' } }),
      [],
    ],
    [
      'a token refreshed on the way',
      [a(0, 10, 'connect'), a(99, 110, 401), a(200, 210, 502, { caller: 'new' }), a(300, 310, 200, { caller: 'new' })],
      ['unsafe-retry#4'],
    ],
    ['stock spans', loop(['timeout', 200], 100, STOCK), ['unsafe-retry#2?']],
    [
      'spans with no parent',
      [a(0, 10, 500, { parentless: true }), a(99, 110, 200, { parentless: true, trace: 'b' })],
      ['unsafe-retry#2?'],
    ],
    [
      "an SDK's counter links a changed payload",
      [a(0, 10, 500, { resendCount: 0 }), a(99, 110, 200, { resendCount: 1, payload: 'other' })],
      ['unsafe-retry#2'],
    ],
    ['one key throughout', loop(['timeout', 200], 100, { key: 'k' }), []],
    ['a key seen on one stock span only', [a(0, 10, 'timeout', STOCK), a(99, 110, 200, { ...STOCK, key: 'k' })], []],
    ['a resend after a refusal', loop([503, 429, 200], 100), []],
    ['a resend after a refused connection', loop(['connect', 200], 100), []],
    ['a resend that the upstream replays', [a(0, 10, 500), a(99, 110, 200, { replayed: true })], []],
    ['a PUT', loop(['timeout', 200], 100, { method: 'PUT' }), []],
    ['a POST that reads', loop([502, 200, 200], 100, { effect: 'read' }), []],
    ['a write that the upstream deduplicates', loop([502, 200], 100, { effect: 'deduplicated' }), []],
    ['a look before the resend', [a(0, 10, 500), a(20, 30, 200, GET), a(40, 50, 200)], []],
    [
      'a look in the next run of a declared operation',
      [a(0, 500, 'timeout', run('1')), a(900, 910, 200, run('2', GET)), a(920, 930, 200, run('2'))],
      [],
    ],
    ['a resend with a fresh envelope', [a(0, 10, 500, fresh(1)), a(99, 110, 200, fresh(2))], ['unsafe-retry#2']],
    [
      'another order with a fresh envelope',
      [a(0, 10, 500, fresh(1)), a(99, 110, 200, fresh(2, 'other'))],
      ['unresolved-outcome#1?'],
    ],
    [
      'a series of equal readings, of which one is lost',
      [200, 500, 200].map((result, n) => a(n * 99, n * 99 + 10, result, fresh(n))),
      ['unresolved-outcome#2?'],
    ],
    [
      "a look at the API's root",
      [
        a(0, 10, 500, { path: '/v1/orders' }),
        a(20, 30, 200, { ...GET, path: '/v1' }),
        a(40, 50, 200, { path: '/v1/orders' }),
      ],
      ['unsafe-retry#3'],
    ],
    [
      'a health check in between',
      [a(0, 10, 500), a(20, 30, 200, { ...GET, path: '/health' }), a(40, 50, 200)],
      ['unsafe-retry#3'],
    ],
    [
      'a look at a sibling path',
      [a(0, 10, 500), a(20, 30, 200, { ...GET, path: '/openOrders' }), a(40, 50, 200)],
      ['unsafe-retry#3?'],
    ],
    [
      'a DELETE of some other order',
      [a(0, 10, 500), a(20, 30, 204, { method: 'DELETE', path: '/orders/{9}' }), a(40, 50, 200)],
      ['unsafe-retry#3'],
    ],
    [
      'another PATCH in between',
      [500, 200, 200].map((result, n) => a(n * 20, n * 20 + 10, result, { method: 'PATCH', payload: `p${n % 2}` })),
      ['unsafe-retry#3'],
    ],
    ['a look that failed', [a(0, 10, 500), a(20, 30, 503, GET), a(40, 50, 200)], ['unsafe-retry#3']],
    ['a look that came too late', [a(0, 10, 500), a(20, 60, 200), a(30, 40, 200, GET)], ['unsafe-retry#2']],
    ['a stock loop that moves on to its next item', loop([200, 500, 200], 1, STOCK), []],
    [
      'a heartbeat with no parent span',
      [200, 'timeout', 200].map((result, n) => a(n * 5000, n * 5000 + 10, result, { parentless: true, trace: `${n}` })),
      [],
    ],
  ],
  'duplicate-execution': [
    ['two successes with no cause in sight', loop([200, 201], 100), ['duplicate-execution#2?']],
    [
      'two runs of one declared operation',
      [a(0, 10, 200, run('1')), a(99, 110, 200, run('2'))],
      ['duplicate-execution#2'],
    ],
    [
      'a step that failed in between',
      [a(0, 10, 200), a(20, 30, 503, RATES), a(99, 110, 200)],
      ['duplicate-execution#3'],
    ],
    [
      'a step that was retried by itself',
      [a(0, 10, 200), a(20, 30, 503, RATES), a(90, 95, 200, RATES), a(99, 110, 200)],
      ['duplicate-execution#4?'],
    ],
    [
      'a 404 in between, which is an answer',
      [a(0, 10, 200), a(20, 30, 404, RATES), a(99, 110, 200)],
      ['duplicate-execution#3?'],
    ],
    [
      'a routine write beside a failure',
      [a(0, 10, 200), a(40, 50, 200), a(60, 70, 503, RATES), a(99, 110, 200)],
      ['duplicate-execution#2?'],
    ],
    ['a header that differs', ['x', 'y'].map((headers, n) => a(n * 99, n * 99 + 10, 200, { headers })), []],
    ['busy, idle, busy', ['busy', 'idle', 'busy'].map((payload, n) => a(n * 20, n * 20 + 10, 200, { payload })), []],
    [
      'a write elsewhere in between',
      [a(0, 10, 200), a(20, 30, 200, { path: '/mails' }), a(99, 110, 200)],
      ['duplicate-execution#3?'],
    ],
    [
      'a rerun with a fresh envelope',
      [a(0, 10, 200, job('1', fresh(1))), a(99, 110, 200, job('2', fresh(2)))],
      ['duplicate-execution#2'],
    ],
    ['equal readings at different times', [a(0, 10, 200, fresh(1)), a(99, 110, 200, fresh(2))], []],
    [
      'two successes under generated keys',
      ['k', 'l'].map((hash, n) =>
        a(n * 99, n * 99 + 10, 200, { key: { hash, kind: 'generated', protects: 'always' } }),
      ),
      ['duplicate-execution#2?'],
    ],
    [
      'two successes under chosen keys',
      [a(0, 10, 200, { key: 'k' }), a(99, 110, 200, { key: 'l' })],
      ['duplicate-execution#2?'],
    ],
    [
      'stock spans of an action on one resource',
      loop([200, 200], 100, { ...STOCK, path: '/invoices/{h}/send' }),
      ['duplicate-execution#2?'],
    ],
    [
      'a rerun with another payload',
      [a(0, 10, 200, run('1')), a(99, 110, 200, run('2', { payload: 'later' }))],
      ['duplicate-execution#2'],
    ],
    ['stock spans of a collection', loop([200, 200], 100, { ...STOCK, path: '/tickets/{h}/comments' }), []],
    [
      'on, off, on',
      ['on', 'off', 'on'].map((payload, n) => a(n * 20, n * 20 + 10, 200, { method: 'PATCH', payload })),
      [],
    ],
    [
      'start, stop, start',
      ['start', 'stop', 'start'].map((verb, n) => a(n * 20, n * 20 + 10, 200, { path: `/vms/{1}/${verb}` })),
      [],
    ],
    [
      'a switch that is set back after a lost reply',
      ['on', 'off', 'on'].map((to, n) => a(n * 20, n * 20 + 10, n ? 200 : 500, { path: `/lights/turn_${to}` })),
      [],
    ],
    [
      'create, delete, create',
      [a(0, 10, 200), a(20, 30, 204, { method: 'DELETE', path: '/orders/{1}' }), a(40, 50, 200)],
      [],
    ],
    [
      'a rerun of several steps',
      ['pay', 'ship', 'pay'].map((verb, n) =>
        a(n * 20, n * 20 + 10, n === 1 ? 503 : 200, { path: `/orders/{1}/${verb}` }),
      ),
      ['duplicate-execution#3'],
    ],
    [
      'a rerun that resumes where the first stopped',
      [
        a(0, 10, 200, run('1', { payload: 'x' })),
        a(20, 30, 503, run('1', { payload: 'y' })),
        a(99, 110, 200, run('2', { payload: 'y' })),
        a(120, 130, 200, run('2', { payload: 'z' })),
      ],
      [],
    ],
    ['different payloads', [a(0, 10, 200), a(99, 110, 200, { payload: 'other' })], []],
    ['different resources', [a(0, 10, 200, { path: '/a/{1}/send' }), a(99, 110, 200, { path: '/a/{2}/send' })], []],
    ['different callers', [a(0, 10, 200, { caller: 'x' }), a(99, 110, 200, { caller: 'y' })], []],
    ['unrelated traces', [a(0, 10, 200), a(99, 110, 200, { trace: 'b' })], []],
    ['different services', [a(0, 10, 200), a(99, 110, 200, { service: 'billing' })], []],
    ['a shared key', loop([200, 200], 100, { key: 'k' }), []],
    ['equal orders under their own references', [a(0, 10, 200, reference('1')), a(5, 110, 200, reference('2'))], []],
    ['several writes in one run', [a(0, 10, 200, run('1')), a(99, 110, 200, run('1', { payload: 'other' }))], []],
    [
      'two declared operations',
      [a(0, 10, 200, run('1')), a(99, 110, 200, { trace: '1', declaration: { id: 'order-2', run: '2' } })],
      [],
    ],
  ],
  'concurrent-duplicate': [
    ['a hedge that wins at once', [a(0, 206, 'abort'), a(200, 205, 200)], ['concurrent-duplicate#2']],
    [
      'a second copy while the first runs',
      [a(0, 1000, 200), a(500, 510, 200)],
      ['concurrent-duplicate#2', 'duplicate-execution#1'],
    ],
    ['a hedge whose first copy is dropped', [a(0, 600, 'abort'), a(200, 590, 200)], ['concurrent-duplicate#2']],
    ['two quick copies launched together', [a(0, 6, 409), a(0.3, 7, 200)], ['concurrent-duplicate#2?']],
    ['a shared key', [a(0, 1000, 200, { key: 'k' }), a(500, 510, 409, { key: 'k' })], []],
    ['two traces under keys of their own', underOwnKeys(), []],
    ['that pay one order', underOwnKeys(FOR_ONE_ORDER), ['concurrent-duplicate#2?']],
    ['with two cards', underOwnKeys(FOR_ONE_ORDER, { payload: 'another card' }), []],
    ['a fan-out of different payloads', [a(0, 100, 200), a(1, 90, 200, { payload: 'other' })], []],
    ['equal reads', [a(0, 100, 200, GET), a(1, 90, 200, GET)], []],
  ],
  'key-changed': [
    [
      'a new key after a timeout',
      [a(0, 10, 'timeout', { key: 'k' }), a(99, 110, 200, { key: 'l' })],
      ['key-changed#2'],
    ],
    [
      'an outer loop around an SDK loop',
      [...loop([500, 500], 99, { key: 'k' }), a(400, 410, 200, { key: 'l' })],
      ['key-changed#3'],
    ],
    [
      'a rerun with a new payload and key',
      [a(0, 10, 500, run('1', { key: 'k' })), a(99, 110, 200, run('2', { key: 'l', payload: 'later' }))],
      ['key-changed#2'],
    ],
    [
      'a new key after a conflict with the running request',
      [a(0, 400, 200, { key: 'k' }), a(100, 110, 409, { key: 'k' }), a(900, 910, 400, { key: 'l' })],
      ['key-changed#3'],
    ],
    [
      'a new key after a conflict with no such request',
      [a(0, 10, 409, { key: 'k' }), a(99, 110, 200, { key: 'l' })],
      [],
    ],
    ['a new key after a refusal', [a(0, 10, 402, { key: 'k' }), a(99, 110, 200, { key: 'l' })], []],
    [
      'keys hashed under different secrets',
      [a(0, 10, 500, { key: 'k' }), a(99, 110, 200, { key: 'l', payload: 'x', secretId: 'other' })],
      [],
    ],
  ],
  'key-reused': [
    [
      'once for three payloads',
      ['x', 'y', 'z'].map((payload, n) => a(n * 20, n * 20 + 10, 200, { key: 'k', payload })),
      ['key-reused#2'],
    ],
    [
      'two paths in two traces',
      [a(0, 10, 200, { key: 'k' }), a(20, 30, 400, { key: 'k', path: '/refunds', trace: 'b' })],
      ['key-reused#2'],
    ],
    [
      'stock spans of different sizes',
      [a(0, 10, 200, { ...STOCK, key: 'k', size: 5 }), a(20, 30, 200, { ...STOCK, key: 'k', size: 6 })],
      ['key-reused#2?'],
    ],
    ['a redirect', [a(0, 10, 307, { key: 'k' }), a(11, 30, 200, { key: 'k', path: '/v2/orders' })], []],
    [
      'two tenants that number their orders alike',
      [a(0, 10, 200, { key: 'k', caller: 'x' }), a(20, 30, 200, { key: 'k', caller: 'y', payload: 'other' })],
      [],
    ],
    [
      'a first use that never left',
      [a(0, 10, 'connect', { key: 'k' }), a(20, 30, 200, { key: 'k', payload: 'other' })],
      [],
    ],
    ['a read that carries the key', [a(0, 10, 200, { key: 'k' }), a(20, 30, 200, { ...GET, key: 'k' })], []],
  ],
  'key-ignored': [
    ['one key, two resources', createdTwice(), ['key-ignored#2']],
    ['once for a whole loop', [...createdTwice(), created(200, 'c')], ['key-ignored#2']],
    ['in two traces', createdTwice({}, { trace: 'b' }), ['key-ignored#2']],
    ['in flight together', [created(0, 'a', { took: 500 }), created(100, 'b')], ['key-ignored#1']],
    ['under a client order id', createdTwice(reference('r')), ['key-ignored#2']],
    ['late within a known lifetime', createdTwice(keyOf({ lifetimeMs: 500_000 }), {}, 400_000), ['key-ignored#2']],
    ['stock spans', createdTwice(STOCK), ['key-ignored#2?']],
    ['late, with no known lifetime', createdTwice({}, {}, 400_000), ['key-ignored#2?']],
    ['a request id', createdTwice(keyOf({ kind: 'uncertain' })), ['key-ignored#2?']],
    ['two that were only accepted', createdTwice({ status: 202 }), ['key-ignored#2?']],
    ['another status the second time', createdTwice({}, { status: 200 }), ['key-ignored#2?']],
    ['a header that differs', createdTwice({}, { headers: 'other' }), ['key-ignored#2?']],
    ['one resource twice', [created(0, 'a'), created(100, 'a')], []],
    ['ids from different places', createdTwice({}, { place: 'header' }), []],
    ['an answer that names nothing', [created(0, 'a'), a(100, 110, 201, { key: 'k' })], []],
    ['an answer that is marked as a replay', createdTwice({}, { replayed: true }), []],
    ['another caller', createdTwice({}, { caller: 'other' }), []],
    ['another upstream', createdTwice({}, { upstream: 'other.example:443' }), []],
    ['another route', createdTwice({}, { path: '/refunds' }), ['key-reused#2']],
    ['another payload', createdTwice({}, { payload: 'other' }), ['key-reused#2']],
    ['a route that drops repeats', createdTwice({ effect: 'deduplicated' }), []],
    ['a key that has expired', createdTwice(keyOf({ lifetimeMs: 1000 }), {}, 2000), ['key-expired#2']],
    [
      'a key that has expired since a first attempt with no answer',
      [
        a(0, 10, 'timeout', keyOf({ lifetimeMs: 1000 })),
        created(800, 'a', keyOf({ lifetimeMs: 1000 })),
        created(1200, 'b', keyOf({ lifetimeMs: 1000 })),
      ],
      ['key-expired#3'],
    ],
    ['a key that never protects', createdTwice(keyOf({ protects: 'never' })), ['duplicate-execution#2']],
    [
      'the first was deleted in between',
      [created(0, 'a'), a(40, 50, 204, { method: 'DELETE', path: '/orders/{a}' }), created(100, 'b')],
      [],
    ],
  ],
  'unresolved-outcome': [
    ['a timeout and nothing more', [a(0, 500, 'timeout')], ['unresolved-outcome#1?']],
    ['the last of several, under one key', loop([500, 504], 100, { key: 'k' }), ['unresolved-outcome#2?']],
    [
      'refusals that say nothing of the first attempt',
      loop([504, 503, 503], 100, { key: 'k' }),
      ['unresolved-outcome#1?'],
    ],
    ['a final refusal under the same key', loop([504, 402], 100, { key: 'k' }), []],
    ['a resend that never left', loop(['reset', 'connect'], 100), ['unresolved-outcome#1?']],
    [
      'the next item instead of a resend',
      [a(0, 10, 500), a(11, 20, 200, { payload: 'other' })],
      ['unresolved-outcome#1?'],
    ],
    [
      'a read of something else',
      [a(0, 10, 500), a(20, 30, 200, { ...GET, path: '/orders-archive' })],
      ['unresolved-outcome#1?'],
    ],
    ['a read that began earlier', [a(50, 500, 500), a(0, 600, 200, GET)], ['unresolved-outcome#1?']],
    ['a read in another trace', [a(0, 10, 500), a(20, 30, 200, { ...GET, trace: 'b' })], ['unresolved-outcome#1?']],
    ['a read of a child', [a(0, 10, 500), a(20, 30, 200, { ...GET, path: '/orders/{h}' })], []],
    ['a read by custom method', [a(0, 10, 500), a(20, 30, 200, { ...GET, path: '/orders:by_client_order_id' })], []],
    [
      'a read of the parent',
      [a(0, 10, 500, { path: '/orders/{h}/pay' }), a(20, 30, 200, { ...GET, path: '/orders/{h}' })],
      [],
    ],
    ['a read in a later run', [a(0, 10, 500, run('1')), a(20, 30, 200, run('2', GET))], []],
    [
      'one read for a hundred writes',
      [...Array.from({ length: 100 }, (_, n) => a(0, 10, 500, { payload: `p${n}` })), a(20, 30, 200, GET)],
      [],
    ],
    [
      'a stock write that starts late in one that is given up on',
      [a(0, 500, 'reset', STOCK), a(420, 430, 200, STOCK)],
      [],
    ],
    ['stock writes launched together', [a(0, 500, 'reset', STOCK), a(1, 30, 200, STOCK)], ['unresolved-outcome#1?']],
    ['a refusal', [a(0, 10, 503)], []],
    ['a read that timed out', [a(0, 10, 'timeout', GET)], []],
  ],
  'retry-after-ignored': [
    ['an early resend', [a(0, 10, 429, { ...GET, ...wait(2000) }), a(500, 510, 200, GET)], ['retry-after-ignored#2']],
    ['an early poll', [a(0, 10, 202, { ...GET, ...wait(2000) }), a(500, 510, 200, GET)], ['retry-after-ignored#2']],
    ['a timer that fires just early', [a(0, 10, 429, wait(1000)), a(1005, 1010, 200)], []],
    ['a wait measured from the Date header', [a(0, 10, 429, wait(2000, { coarseWait: true })), a(1100, 1110, 200)], []],
    ['another request during the wait', [a(0, 10, 429, wait(1000)), a(20, 30, 200, { payload: 'other' })], []],
    ['a loop that goes on with its next items', refusedItems(6), ['retry-after-ignored#4?']],
    ['one that tries only three', refusedItems(3), []],
    ['items that are each told a time of their own', refusedItems(6, (n) => wait(60_000 * (n + 1))), []],
    ['items of separate traces', refusedItems(6, (n) => ({ trace: `${n + 1}` })), []],
    ['items of separate callers', refusedItems(6, (n) => ({ caller: `caller ${n}` })), []],
    [
      'items that were sent together',
      [0, 1, 2, 3].map((n) => a(n, 50 + n, 429, { ...wait(60_000), payload: `item ${n}` })),
      [],
    ],
    ['a Retry-After on a 200', loop([200, 200], 5, { ...GET, ...wait(1000) }), []],
    [
      'two equal reads that each wait their own time',
      [
        a(0, 400, 429, { ...GET, ...wait(5000) }),
        a(1, 410, 429, { ...GET, ...wait(1000) }),
        a(1420, 1430, 200, GET),
        a(5410, 5420, 200, GET),
      ],
      [],
    ],
  ],
  'quota-ignored': [
    [
      'a request past a spent quota',
      [a(0, 10, 200, { ...GET, ...spent() }), a(20, 30, 429, { ...GET, query: 'q', ...spent() })],
      ['quota-ignored#2'],
    ],
    [
      "GitHub's 403, in a new trace",
      [a(0, 10, 200, { ...GET, ...spent() }), a(20, 30, 403, { ...GET, trace: 'b', ...spent() })],
      ['quota-ignored#2'],
    ],
    [
      'a bare 429 on another route',
      [a(0, 10, 200, { ...GET, ...spent() }), a(20, 30, 429, { path: '/refunds' })],
      ['quota-ignored#2?'],
    ],
    ['a request already in flight', [a(0, 100, 200, { ...GET, ...spent() }), a(5, 130, 429, spent())], []],
    ['a request after the reset', [a(0, 10, 200, { ...GET, ...spent() }), a(30_010, 30_020, 429, spent())], []],
    ['a request that is let through', [a(0, 10, 200, { ...GET, ...spent() }), a(20, 30, 200, spent())], []],
    ['another tenant', [a(0, 10, 200, { ...GET, ...spent() }), a(20, 30, 429, { caller: 'y', ...spent() })], []],
    ['another quota', [a(0, 10, 200, { ...GET, ...spent() }), a(20, 30, 429, spent({ limit: 60 }))], []],
    [
      'a quota that has refilled',
      [
        a(0, 10, 200, { ...GET, ...spent() }),
        a(20, 30, 200, { ...GET, ...spent({ remaining: 4 }) }),
        a(40, 50, 429, GET),
      ],
      [],
    ],
    [
      'a client that obeyed a shorter Retry-After',
      [a(0, 10, 429, spent({ waitMs: 1000 })), a(1020, 1030, 429, spent())],
      [],
    ],
  ],
  'futile-retry': [
    ['two resends after a 422', loop([422, 422, 422, 422], 100), ['futile-retry#3']],
    ['one resend', loop([400, 400], 100), []],
    ['polling through 404', loop([404, 404, 404, 404, 200], 100, GET), []],
    ['throttling that comes as 400', loop([400, 400, 200], 100, { transient: true }), []],
    ['a rate limit that comes as 403', loop([403, 403, 200], 1000, wait(1000)), []],
    ['different bad rows', [1, 2, 3, 4].map((n) => a(n * 11, n * 11 + 10, 422, { payload: `p${n}` })), []],
  ],
  'no-backoff': [
    ['three hasty resends', loop([503, 503, 503, 200], 5, GET), ['no-backoff#4']],
    [
      'a closed port, with no payload seen',
      loop(['connect', 'connect', 'connect', 'connect'], 1, { payload: undefined }),
      ['no-backoff#4?'],
    ],
    ['two hasty resends', loop([503, 503, 200], 5, GET), []],
    ['a 50 ms sleep that a timer cuts short', loop([503, 503, 503, 200], 49, GET), []],
    ['fast polling that succeeds', loop([200, 200, 200, 200, 200], 1, GET), []],
    ['equal reads launched together', [0, 0.2, 0.4, 0.6, 0.8].map((start) => a(start, start + 5, 503, GET)), []],
  ],
};
