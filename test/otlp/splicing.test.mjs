import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { MARK_TABLE } from '../../src/hosts/exported-spans.ts';
import * as batches from '../../src/otlp/batch.ts';
import { MalformedError, UnreadableError } from '../../src/otlp/spans.ts';
import { anyRequest } from '../support/otlp-arbitraries.mjs';
import { decode, encode } from '../support/otlp-protobuf.mjs';
import { spansIn } from '../support/otlp-receiver.mjs';
import { findingsIn } from '../support/sidecar.mjs';

const readBatch = (bytes, encoding) => batches.readBatch(bytes, encoding, MARK_TABLE);

function amend({ splicer }, spans, amendment) {
  for (const span of spans) splicer.amend(span, amendment);
  return splicer.finish();
}

const CODECS = {
  protobuf: { write: (request) => encode(request), read: decode },
  json: { write: (request, indent) => Buffer.from(JSON.stringify(request, null, indent)), read: JSON.parse },
};

const finding = {
  id: 'f'.repeat(32),
  rule: 'unsafe-retry',
  severity: 'error',
  message: `"quoted" \\ é 😀 ${'long '.repeat(40)}`,
  traceId: 'a'.repeat(32),
  spanId: '0000000000000002',
  related: [],
  ...Object.fromEntries(
    ['confidence', 'fix', 'fingerprint', 'operationId', 'method', 'upstream', 'route'].map((name) => [name, name]),
  ),
};
const timed = [{ finding, atMs: 1_790_000_000_000 }];
const AMENDMENT = { attributes: { 'retry_audit.a': 'é', 'retry_audit.n': 300 }, events: timed, findingSpans: timed };

/** The request without what an audit adds, and without empty lists, which protobuf cannot tell from missing ones. */
function withoutAdditions(request) {
  const isOurs = (item) => /^retry[_-]audit/.test(item.key ?? item.name ?? item.scope?.name ?? '');
  return JSON.parse(JSON.stringify(request), (_, value) => {
    const kept = Array.isArray(value) ? value.filter((item) => !isOurs(item)) : value;
    return Array.isArray(kept) && !kept.length ? undefined : kept;
  });
}

const mutations = fc.array(fc.tuple(fc.nat(), fc.constantFrom('set', 'insert', 'delete', 'cut'), fc.nat(255)), {
  minLength: 1,
  maxLength: 4,
});

function mutated(bytes, changes) {
  const list = [...bytes];
  for (const [place, kind, byte] of changes) {
    const at = place % (list.length + 1);
    if (kind === 'cut') list.length = at;
    else list.splice(at, kind === 'insert' ? 0 : 1, ...(kind === 'delete' ? [] : [byte]));
  }
  return Buffer.from(list);
}

describe.each(Object.entries(CODECS))('%s', (encoding, { write, read }) => {
  test('additions arrive, and all else is as it was', () => {
    fc.assert(
      fc.property(anyRequest, fc.nat(3), fc.nat(2), (request, skipped, indent) => {
        const bytes = write(request, indent);
        const batch = readBatch(bytes, encoding);
        const chosen = batch.spans.filter((_, index) => index % 4 !== skipped);
        const amended = read(amend(batch, chosen, AMENDMENT) ?? bytes);

        expect(withoutAdditions(amended)).toEqual(withoutAdditions(read(bytes)));
        if (!chosen.length) return;
        const spans = spansIn({ resourceSpans: amended.resourceSpans.filter((each) => each.scopeSpans) });
        expect(findingsIn(spans.filter(Boolean))).toHaveLength(2 * chosen.length);
      }),
      { seed: 4, numRuns: 150 },
    );
  });

  test('mutated input is read or refused, and what is read can be amended and read again', () => {
    const seen = { read: 0, refused: 0 };
    fc.assert(
      fc.property(anyRequest, mutations, (request, changes) => {
        try {
          const bytes = mutated(write(request), changes);
          const batch = readBatch(bytes, encoding);
          for (const span of batch.spans) span.decode();
          const again = readBatch(amend(batch, batch.spans, { ...AMENDMENT, findingSpans: [] }) ?? bytes, encoding);
          expect(again.spans.map((span) => span.decode().attributes['retry_audit.n'])).toEqual(
            batch.spans.map(() => 300),
          );
          seen.read++;
        } catch (error) {
          if (!(error instanceof MalformedError)) throw error;
          seen.refused++;
        }
      }),
      { seed: 5, numRuns: 1000 },
    );
    expect(Math.min(seen.read, seen.refused)).toBeGreaterThan(30);
  });
});

test('JSON is called invalid exactly when JSON.parse refuses it', () => {
  const throws = (work, matches = () => true) => {
    try {
      work();
      return false;
    } catch (error) {
      return matches(error);
    }
  };
  const documents = fc.oneof(
    { weight: 4, arbitrary: fc.json().map((text) => `{"a":${text}}`) },
    { weight: 1, arbitrary: anyRequest.map((request) => JSON.stringify(request)) },
  );
  fc.assert(
    fc.property(documents, fc.oneof(mutations, fc.constant([])), (text, changes) => {
      const ascii = changes.map(([place, kind, byte]) => [place, kind, byte & 0x7f]);
      const bytes = mutated(Buffer.from(text), ascii);
      fc.pre(bytes.length > 0);
      const isSyntaxError = (error) => error instanceof MalformedError && !(error instanceof UnreadableError);
      expect(throws(() => readBatch(bytes, 'json'), isSyntaxError)).toBe(throws(() => JSON.parse(bytes.toString())));
    }),
    { seed: 6, numRuns: 3000 },
  );
});
