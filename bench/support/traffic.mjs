// Batches of traces for benchmarks. One is encoded once, and copies differ only in their trace ids and times.
export const SPANS_PER_BATCH = 512;
export const FAULTY_TRACES_PER_BATCH = 1;

const SPANS_PER_TRACE = 16;
const TRACE_MARK = 'feedface';
/** The upper half of every time. A step in it is 4.3 seconds. */
const TIME_MARK = 0x18d70000;
/** The leading digits of every time in JSON. A step in them is ten seconds. */
const TIME_DIGITS = String(BigInt(TIME_MARK) << 32n).slice(0, 9);

const keyValues = (attributes) =>
  Object.entries(attributes).map(([key, value]) => ({
    key,
    value: { [typeof value === 'number' ? 'intValue' : 'stringValue']: value },
  }));
const hex = (number, length) => number.toString(16).padStart(length, '0');
const nanoseconds = (ms) => String((BigInt(TIME_MARK) << 32n) + BigInt(ms) * 1_000_000n);

const ROOT = {
  'http.request.method': 'GET',
  'url.path': '/checkout',
  'url.scheme': 'https',
  'http.route': '/checkout',
  'http.response.status_code': 200,
};
const QUERY = {
  'db.system.name': 'postgresql',
  'db.query.text': 'SELECT * FROM orders WHERE id = $1',
  'server.address': 'db.internal',
};

/** The spans that are not HTTP client spans: a server's root, then queries and internal steps by turns. */
function otherSpan(position) {
  if (!position) return { name: 'GET /checkout', kind: 2, attributes: keyValues(ROOT) };
  if (position % 2) return { name: 'SELECT orders', kind: 3, attributes: keyValues(QUERY) };
  return {
    name: 'render',
    kind: 1,
    attributes: keyValues({ 'app.step': position, 'app.template': 'checkout/summary', 'app.tenant': 'acme' }),
  };
}

function requestAttributes(index) {
  const isPlanted = index <= 2;
  const isWrite = isPlanted || index % 3 === 0;
  return {
    'http.request.method': isWrite ? 'POST' : 'GET',
    'url.full': `https://api.example/v1/${isPlanted ? 'charges' : `orders/${index}${isWrite ? '/notes' : '?expand=customer'}`}`,
    'server.address': 'api.example',
    'server.port': 443,
    'http.response.status_code': index === 1 ? 502 : 200,
    'user_agent.original': 'python-requests/2.32.3',
  };
}

/** The first trace resends a write after a 502. */
export function templateBatch(clientShare, length = SPANS_PER_BATCH) {
  const spans = Array.from({ length }, (_, index) => {
    const [trace, position] = [Math.floor(index / SPANS_PER_TRACE), index % SPANS_PER_TRACE];
    const isClient =
      position > 0 &&
      position <=
        Math.floor((trace + 1) * SPANS_PER_TRACE * clientShare) - Math.floor(trace * SPANS_PER_TRACE * clientShare);
    const start = Math.floor((trace * 20 * SPANS_PER_BATCH) / length) + position * 30;
    return {
      traceId: TRACE_MARK + hex(trace + 1, 24),
      spanId: hex(index + 1, 16),
      ...(position > 0 && { parentSpanId: hex(index - position + 1, 16) }),
      startTimeUnixNano: nanoseconds(start),
      endTimeUnixNano: nanoseconds(start + (position ? 20 : 500)),
      ...(isClient ? { name: 'HTTP', kind: 3, attributes: keyValues(requestAttributes(index)) } : otherSpan(position)),
    };
  });
  return {
    resourceSpans: [
      {
        resource: { attributes: keyValues({ 'service.name': 'shop' }) },
        scopeSpans: [{ scope: { name: 'bench' }, spans }],
      },
    ],
  };
}

/** Every span is a write that got a 502, each in a trace of its own whose root never comes. */
export function outageBatch(length) {
  const batch = templateBatch(0, length);
  for (const [index, span] of batch.resourceSpans[0].scopeSpans[0].spans.entries()) {
    const attributes = { ...requestAttributes(1), 'url.full': `https://api.example/v1/orders/${index}/pay` };
    const ids = { traceId: TRACE_MARK + hex(index + 1, 24), parentSpanId: 'f'.repeat(16) };
    Object.assign(span, ids, { name: 'HTTP', kind: 3, attributes: keyValues(attributes) });
  }
  return batch;
}

function placesOf(bytes, pattern) {
  const places = [];
  for (let at = bytes.indexOf(pattern); at >= 0; at = bytes.indexOf(pattern, at + 1)) places.push(at);
  return places;
}

/** Returns a function that gives the encoded batch with a given number. */
export function withBatchNumber(template, isProtobuf) {
  const timeMark = Buffer.alloc(4);
  timeMark.writeUInt32LE(TIME_MARK);
  const traces = placesOf(template, Buffer.from(TRACE_MARK, isProtobuf ? 'hex' : 'utf8'));
  const times = placesOf(template, isProtobuf ? timeMark : TIME_DIGITS);
  return (number) => {
    const bytes = Buffer.from(template);
    for (const at of traces) bytes.write(hex(number + 1, 8), at, isProtobuf ? 'hex' : 'utf8');
    for (const at of times) {
      if (isProtobuf) bytes.writeUInt32LE(TIME_MARK + number, at);
      else bytes.write(String(Number(TIME_DIGITS) + number), at);
    }
    return bytes;
  };
}
