import fc from 'fast-check';

const text = fc.string({ unit: 'grapheme', maxLength: 12 });
const id = (bytes) =>
  fc.uint8Array({ minLength: bytes, maxLength: bytes }).map((each) => Buffer.from(each).toString('hex'));
const int64 = fc.bigInt({ min: -(2n ** 63n), max: 2n ** 63n - 1n }).map(String);
const time = fc.bigInt({ min: 1n, max: 2n ** 63n }).map(String);
const few = (element) => fc.array(element, { maxLength: 3 });

const { keyValue } = fc.letrec((tie) => ({
  keyValue: fc.record({ key: text.filter((key) => key !== '__proto__'), value: tie('value') }),
  value: fc.oneof(
    { maxDepth: 2 },
    fc.record({ stringValue: text }),
    fc.record({ boolValue: fc.boolean() }),
    fc.record({ intValue: int64 }),
    fc.record({ doubleValue: fc.double({ noNaN: true, noDefaultInfinity: true }).map((value) => value + 0) }),
    fc.record({ arrayValue: fc.record({ values: few(tie('value')) }) }),
    fc.record({ kvlistValue: fc.record({ values: few(tie('keyValue')) }) }),
  ),
}));

const span = fc.record({
  traceId: id(16),
  spanId: id(8),
  parentSpanId: fc.oneof(id(8), fc.constant('')),
  name: text,
  kind: fc.nat(5),
  startTimeUnixNano: time,
  endTimeUnixNano: time,
  attributes: few(keyValue),
  events: few(fc.record({ timeUnixNano: time, name: text, attributes: few(keyValue) })),
  status: fc.record({ code: fc.nat(2), message: text }),
  future: text,
  futureNumber: int64,
});

/** A valid OTLP/JSON request, with fields that no version of OTLP has at each level. */
export const anyRequest = fc.record({
  future: text,
  resourceSpans: few(
    fc.record({
      resource: text.map((name) => ({ attributes: [{ key: 'service.name', value: { stringValue: name } }] })),
      scopeSpans: few(fc.record({ scope: fc.record({ name: text }), spans: few(span), future: text })),
      future: text,
    }),
  ),
});
