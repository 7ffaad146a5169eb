// Each quick way of reading a request must give exactly what the plain way gives.
import { createHmac } from 'node:crypto';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { effectOfEndpoint } from '../../src/projection/effect.ts';
import { endpointOf } from '../../src/projection/endpoint.ts';
import { Hasher } from '../../src/projection/hasher.ts';
import { withPlainJson } from '../../src/projection/plain-json.ts';
import { NOTABLE_FIELDS } from '../../src/projection/providers.ts';
import { templateOf } from '../../src/projection/route-template.ts';
import { digestJson } from '../../src/projection/small-body.ts';

const hasher = new Hasher('test secret');

test("every hash is node:crypto's HMAC-SHA-256, for each length of text and of secret", () => {
  const expected = (secret, text) =>
    createHmac('sha256', secret).update(`key\0${text}`).digest().toString('base64url', 0, 16);
  for (let length = 0; length < 1100; length++) {
    const [secret, text] = ['s'.repeat(1 + (length % 130)), 'abcdefg'.repeat(160).slice(0, length)];
    expect(new Hasher(secret).hash('key', text)).toBe(expected(secret, text));
  }
  fc.assert(
    fc.property(fc.string({ unit: 'binary', size: 'medium' }), (text) => {
      expect(hasher.hash('key', text)).toBe(expected('test secret', text));
    }),
    { seed: 1, numRuns: 500 },
  );
});

test('plain JSON is hashed as the general reader hashes it, or is left to that', () => {
  const spellings = NOTABLE_FIELDS.flatMap((name) => [name, name.toUpperCase(), `order.${name}`]);
  const name = fc.oneof(
    { weight: 12, arbitrary: fc.stringMatching(/^[abA_.\-$]{0,3}$/) },
    fc.constantFrom(...spellings, 'idempotency_key', 'timestamp'),
    fc.string(),
  );
  const leaves = [
    fc.string(),
    fc.string({ unit: 'grapheme' }),
    fc.constantFrom('a\n"b\\', 'q.fifo'),
    fc.integer(),
    fc.double(),
    fc.boolean(),
  ];
  const body = fc.dictionary(name, fc.anything({ key: name, values: leaves, maxDepth: 3, maxKeys: 4 }), { maxKeys: 5 });
  let plain = 0;
  fc.assert(
    fc.property(
      body,
      fc.constantFrom(0, 0, 0, 1),
      fc.oneof(fc.nat(60), fc.constant(Number.POSITIVE_INFINITY)),
      (value, indent, dropped) => {
        const bytes = Buffer.from([...JSON.stringify(value, null, indent)].toSpliced(dropped, 1).join(''));
        const payload = withPlainJson(bytes, (sorted) => hasher.hashBytes('payload', sorted));
        if (payload === undefined) return;
        plain++;
        expect(digestJson(bytes.toString(), { hasher, signed: true })).toEqual({
          payload,
          key: null,
          deduplicated: false,
        });
      },
    ),
    { seed: 2, numRuns: 3000 },
  );
  expect(plain).toBeGreaterThan(400);
});

test('a path whose shape is remembered reads as it does afresh', () => {
  const words =
    'v1 v12 v123 2010-04-01 api orders users webhooks token search status send jane-doe 42 in_1x getUser2 a1.status 7:cancel orders-v2 s3 {id}';
  const segment = fc.constantFrom('', ...words.split(' '));
  fc.assert(
    fc.property(fc.array(segment, { maxLength: 4 }), (segments) => {
      const path = `/${segments.join('/')}`;
      for (const _ of [1, 2]) {
        expect(endpointOf(path, hasher, [])).toMatchObject({
          ...templateOf(path, hasher, []),
          shape: { postEffect: effectOfEndpoint(path) },
        });
      }
    }),
    { seed: 3, numRuns: 5000 },
  );
});
