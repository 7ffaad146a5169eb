import fc from 'fast-check';
import { expect, test } from 'vitest';
import { extend, SEED } from '../../src/audit/index-key.ts';
import { RecordQueue } from '../../src/audit/record-queue.ts';

// Many of these share their low bits, and so a bucket, and some share their bit in it too.
const key = fc.tuple(fc.nat(30), fc.nat(3)).map(([high, low]) => high * 2 ** 28 + low);
const step = fc.oneof(
  { weight: 6, arbitrary: fc.record({ add: fc.uniqueArray(key, { maxLength: 3 }), length: fc.nat(900) }) },
  fc.record({ take: key }),
  fc.record({ drop: fc.constant(true) }),
);

test('it behaves as a plain list does, across pages and as its table grows', () => {
  fc.assert(
    fc.property(fc.array(step, { minLength: 200, maxLength: 400 }), (steps) => {
      const queue = new RecordQueue();
      let list = [];
      steps.forEach(({ add, length, take }, now) => {
        if (add) {
          list.push({
            keys: add,
            addedAt: now,
            start: now + 0.5,
            end: -now,
            text: 'é'.repeat(length),
            reports: -now | 1,
          });
          queue.add(add, now, { start: now + 0.5, end: -now }, 'é'.repeat(length), -now | 1);
        } else if (take !== undefined) {
          expect(queue.find(take)).toEqual(list.filter(({ keys }) => keys.includes(take)));
          expect(queue.take(take)).toEqual(list.filter(({ keys }) => keys.includes(take)));
          list = list.filter(({ keys }) => !keys.includes(take));
        } else {
          expect(queue.oldestAddedAt()).toBe(list[0]?.addedAt ?? Number.POSITIVE_INFINITY);
          if (list.length) {
            expect(queue.oldest()).toEqual(list.shift());
            queue.dropOldest();
          }
        }
        expect(queue.size).toBe(list.length);
      });
    }),
    { seed: 1, numRuns: 40 },
  );
});

test('half a million similar keys are all different, and spread evenly', () => {
  const keys = Array.from({ length: 500_000 }, (_, n) =>
    extend(extend(SEED, `/orders/${n % 1000}`), String(Math.floor(n / 1000))),
  );
  expect(new Set(keys).size).toBe(keys.length);
  expect(new Set(keys.map((each) => each % 4096)).size).toBe(4096);
  expect(
    new Set([extend(extend(SEED, 'ab'), ''), extend(extend(SEED, 'a'), 'b'), extend(extend(SEED, 'ab'), undefined)])
      .size,
  ).toBe(3);
});
