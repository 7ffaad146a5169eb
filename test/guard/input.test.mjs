import fc from 'fast-check';
import { expect, test } from 'vitest';
import { idempotencyKeyOf } from '../../src/guard/identity.ts';
import { deriveRequestId, openGuard } from '../../src/guard/index.ts';
import { canonicalText, decode, encode } from '../../src/guard/values.ts';
import { coded, payment } from './support/calls.mjs';

const SEEDED = { seed: 20_261_225, numRuns: 500 };
const PLENTY = 2 ** 24;

class Opaque {
  #amount = 5;
  get amount() {
    return this.#amount;
  }
}

const unfolding = Array.from({ length: 60 }).reduce((half) => [half, half], 0);

test.each([
  ['requestId', { requestId: '' }],
  ['requestId', { requestId: undefined }],
  ['requestId', { requestId: 'a\0b' }],
  ['requestId', { requestId: '\ud800' }],
  ['requestId', { requestId: 'x'.repeat(513) }],
  ['action', { action: 7 }],
  ['gates: no such option', { gates: 'g' }],
  ['gate', { gate: null }],
  ['deadlineMs', { deadlineMs: 2 ** 31 }],
  ['settlingMs', { settlingMs: Number.NaN }],
  ['payload: an instance of URLSearchParams', { payload: new URLSearchParams('amount=5') }],
  ['payload: an instance of Opaque', { payload: new Opaque() }],
  ['payload: it is larger', { payload: 'x'.repeat(2 ** 20), storePayload: true }],
])('a bad %s is refused before anything is claimed (%#)', async (named, fields) => {
  const guard = await openGuard({ path: ':memory:' });
  const error = await guard.execute(payment(fields)).catch((thrown) => thrown);
  expect([error.code, error.message]).toEqual(['GUARD_INVALID_INPUT', expect.stringContaining(named)]);
  expect(await guard.list()).toEqual([]);
  await guard.close();
});

test.each([
  [undefined],
  [{}],
  [{ path: '' }],
  [{ pool: {} }],
  [{ path: ':memory:', pool: { query() {}, connect() {} } }],
  [{ path: ':memory:', policy: { quorum: 2, share: 67 } }],
])('openGuard refuses %o', async (options) => {
  await expect(openGuard(options)).rejects.toEqual(coded('INVALID_INPUT'));
});

test('a value that unfolds without end is cut short', () => {
  expect(() => encode(unfolding, 1000)).toThrow('larger than 1000 bytes');
});

test('values come back from their stored form, even ones that look like its tags', () => {
  const values = fc.anything({
    key: fc.constantFrom('$type', 'value', '__proto__', 'toJSON', 'a', '1'),
    values: [fc.string(), fc.constantFrom('bigint', 'object', null, undefined, Number.NaN, -Infinity), fc.integer()],
    withBigInt: true,
    withDate: true,
    withMap: true,
    withSet: true,
  });
  const survives = (value) => {
    expect(decode(JSON.parse(JSON.stringify(encode(value, PLENTY))))).toEqual(value);
  };
  fc.assert(fc.property(values, survives), SEEDED);
});

test('payloads are equal whatever the order of their keys, and only then', () => {
  const text = (value) => canonicalText(value, PLENTY);
  const inAnyOrder = (fields) => {
    const reversed = Object.entries(fields).reverse();
    expect(text([Object.fromEntries(reversed), new Map(reversed)])).toBe(
      text([fields, new Map(Object.entries(fields))]),
    );
  };
  fc.assert(fc.property(fc.dictionary(fc.string(), fc.jsonValue()), inAnyOrder), SEEDED);
  const different = [5, '5', 5n, { $type: 'bigint', value: '5' }, [1, 2], [2, 1], null, Number.NaN, undefined, {}, []];
  expect(new Set(different.map(text)).size).toBe(different.length);
});

test('derived ids are readable, and never run two references together', () => {
  expect(deriveRequestId('renew', 'sub_42', 2027)).toBe('renew:sub_42:2027');
  const references = [['a', 'b'], ['a:b'], ['a%3Ab']];
  expect(new Set(references.map((reference) => deriveRequestId('pay', ...reference))).size).toBe(3);
  for (const reference of [[], [''], [undefined], [{ amount: 5 }], [2 ** 53]]) {
    expect(() => deriveRequestId('pay', ...reference)).toThrow(coded('INVALID_INPUT'));
  }
});

test('idempotency keys never change, since providers keep them', () => {
  expect(idempotencyKeyOf('pay:1', 'pay')).toBe('e72c141f-c172-88bd-8ad4-a8f87e720469');
});
