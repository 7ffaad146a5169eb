// Every rule case, recording and random program gives the same findings by every way in, in any order of arrival.
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { CASES } from './audit/cases.mjs';
import { randomPrograms } from './protocols/programs.mjs';
import { STORIES as PROTOCOL_STORIES } from './protocols/stories.mjs';
import { spansIn } from './support/otlp-receiver.mjs';
import { clientSpan, recording, scan, TRUTH } from './support/scanning.mjs';
import { endOf, requestFrom, spansOfAttempts, throughProcessor, throughSidecar } from './support/ways-in.mjs';

const recorded = (scenario, tier) => spansIn(recording(scenario, tier)).map((span) => ({ ...span, service: 'shop' }));
const STORIES = [
  ...Object.entries(CASES).flatMap(([rule, cases]) =>
    cases.map(([name, attempts]) => [`${rule}: ${name}`, spansOfAttempts(attempts)]),
  ),
  // A read is passed over if it arrives in an earlier batch than the lost statement before it.
  ...PROTOCOL_STORIES.filter(({ restsOnRead }) => !restsOnRead).map(({ name, spans }) => [name, spans]),
  ...['bare', 'headers'].flatMap((tier) =>
    TRUTH.map(({ scenario }) => [`${tier}/${scenario}`, recorded(scenario, tier)]),
  ),
];

const brief = (findings) =>
  findings
    .map(({ rule, severity, confidence, traceId, spanId, related }) =>
      JSON.stringify([rule, severity, confidence, traceId, spanId, related]),
    )
    .sort();

function inBatches(spans, sizes) {
  const batches = [];
  for (const rest = [...spans]; rest.length; ) batches.push(rest.splice(0, sizes[batches.length % sizes.length]));
  return batches;
}

/** Harmless reads by which a sender shows that its batches are neither in end order nor whole stretches of a trace. */
function showsDisorder(spans) {
  const reads = (...starts) =>
    [...new Set(spans.map(({ service }) => service))].flatMap((service) =>
      starts.map((start) => ({
        ...clientSpan(start, start, 200, { trace: 0xeee, method: 'GET', path: '/ping' }),
        service,
      })),
    );
  return [reads(900), reads(100, 500), reads(300)].map((batch) => requestFrom(batch));
}

const sizes = fc.array(fc.integer({ min: 1, max: 6 }), { minLength: 1, maxLength: 5 });

describe.each(STORIES)('%s', (_, spans) => {
  const scanned = async () => brief((await scan([requestFrom(spans)])).findings);

  test('the sidecar finds what a scan finds, however the spans are ordered, batched and repeated', async () => {
    const expected = await scanned();
    const arrivals = fc.shuffledSubarray([...spans, ...spans.slice(0, 2)], {
      minLength: spans.length + Math.min(2, spans.length),
    });
    fc.assert(
      fc.property(arrivals, sizes, (shuffled, cuts) => {
        const requests = inBatches(shuffled, cuts).map((batch) => requestFrom(batch));
        expect(brief(throughSidecar([...showsDisorder(spans), ...requests], {}))).toEqual(expected);
      }),
      { seed: 11, numRuns: 25, endOnFailure: true },
    );
  });

  test('it does so too when a sender keeps to end order, and findings are attached at once', async () => {
    // A resend that ends after its root has to share the root's batch, or the write is reported before it arrives.
    const inOrder = spans.toSorted((a, b) => endOf(a) - endOf(b));
    const fromLastRoot = inOrder.splice(inOrder.findLastIndex(({ parentSpanId }) => !parentSpanId));
    for (const size of [1, 2, 3, spans.length]) {
      const batches = inBatches(inOrder, [size]);
      batches.push([...(size > 1 ? (batches.pop() ?? []) : []), ...fromLastRoot]);
      expect(
        brief(
          throughSidecar(
            batches.map((batch) => requestFrom(batch)),
            {},
          ),
        ),
      ).toEqual(await scanned());
    }
  });

  test('so does the processor', async () => {
    expect(brief(await throughProcessor(spans, {}))).toEqual(await scanned());
  });
});

test('the stories give findings to compare', async () => {
  const rules = [];
  for (const [, spans] of STORIES) rules.push(...(await scan([requestFrom(spans)])).findings.map(({ rule }) => rule));
  expect(rules.length).toBeGreaterThan(100);
  expect(rules.filter((rule) => rule === 'unresolved-outcome').length).toBeGreaterThan(10);
});

describe('random programs', () => {
  const programs = randomPrograms(Number(process.env.PROGRAMS ?? 100), Number(process.env.SEED ?? 11));

  test.each(programs)('$name', async ({ spans }) => {
    const expected = brief((await scan([requestFrom(spans)])).findings);
    expect(brief(throughSidecar([requestFrom(spans)], {}))).toEqual(expected);
    for (const shuffled of fc.sample(fc.shuffledSubarray(spans, { minLength: spans.length }), {
      seed: 11,
      numRuns: 3,
    })) {
      const requests = shuffled.map((span) => requestFrom([span]));
      expect(brief(throughSidecar([...showsDisorder(spans), ...requests], {}))).toEqual(expected);
    }
    // Where consumers share a trace, only the processor knows which of them made a call.
    if (spans.filter(({ kind, parentSpanId }) => kind === 5 && parentSpanId).length < 2)
      expect(brief(await throughProcessor(spans, {}))).toEqual(expected);
  });
});
