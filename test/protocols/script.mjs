// Turns a short script of calls into the OTLP/JSON spans that stock instrumentations make.
import { keyValues } from '../support/scanning.mjs';

const EPOCH_MS = 1_790_000_000_000;
const [INTERNAL, CLIENT, PRODUCER, CONSUMER] = [1, 3, 4, 5];
const REMOTE_TRACE = 0xabcd00;
const hex = (number, length) => number.toString(16).padStart(length, '0');
const nanoseconds = (ms) => `${EPOCH_MS + ms}000000`;

/** @param details `error` is the status message, `inside` the calls below it, and `gap` the pause before it. */
export const call = (attributes, details = {}) => ({ kind: CLIENT, attributes, ...details });

export const grpc = (method, code, { attributes, ...details } = {}) =>
  call(
    {
      'rpc.system': 'grpc',
      'rpc.service': 'pay.v1.Payments',
      'rpc.method': method,
      'server.address': 'pay.internal',
      'server.port': 50051,
      'rpc.grpc.status_code': code,
      ...attributes,
    },
    { error: code ? '' : undefined, ...details },
  );

export const aws = (method, attributes, details) =>
  call({ 'rpc.system': 'aws-api', 'rpc.service': 'SQS', 'rpc.method': method, ...attributes }, details);

export const publish = (attributes, details) =>
  call(
    { 'messaging.system': 'rabbitmq', 'messaging.destination.name': 'orders', ...attributes },
    { kind: PRODUCER, ...details },
  );

export const sql = (text, { attributes, ...details } = {}) =>
  call(
    {
      'db.system.name': 'postgresql',
      'db.query.text': text,
      'server.address': 'db',
      'server.port': 5432,
      ...attributes,
    },
    details,
  );

export const LOST = { error: 'Connection terminated unexpectedly' };

/** An INSERT whose values are seen. */
export const row = (seller, details) => sql(`INSERT INTO payouts (seller) VALUES ('${seller}')`, details);

export const mail = (to, details) => call({ 'email.to.address': to, 'server.address': 'smtp.example' }, details);

export const http = (method, path, status, { attributes, ...details } = {}) =>
  call(
    {
      'http.request.method': method,
      'url.full': `https://api.example${path}`,
      'http.response.status_code': status,
      ...attributes,
    },
    details,
  );

export const post = (...args) => http('POST', ...args);

/** The attribute by which a hook makes a payload known, in any language. */
export const digestOf = (digit) => ({ 'retry_audit.payload.digest': digit?.repeat(64) });

export const trace = (...inside) => ({ kind: INTERNAL, attributes: {}, inside });

export const job = (id, ...inside) => ({
  kind: CONSUMER,
  attributes: { 'messaging.system': 'rabbitmq', 'messaging.destination.name': 'work', 'messaging.message.id': id },
  inside,
});

/** amqplib's span for a message from an exchange, which names the queue nowhere else. */
export const consumed = (queue, inside, { id, ...details } = {}) => ({
  kind: CONSUMER,
  name: `${queue} process`,
  attributes: {
    'messaging.system': 'rabbitmq',
    'messaging.destination': 'events',
    'messaging.operation': 'process',
    'messaging.message_id': id,
  },
  inside,
  ...details,
});

/** A consumer's span for several messages, as the conventions have it. */
export const batch = (ids, ...inside) => ({
  kind: CONSUMER,
  attributes: { 'messaging.system': 'aws_sqs', 'messaging.operation.type': 'process' },
  links: ids.map((id) => ({
    traceId: hex(99, 32),
    spanId: hex(99, 16),
    attributes: keyValues({ 'messaging.message.id': id }),
  })),
  inside,
});

export const times = (count, make) => Array.from({ length: count }, (_, at) => make(at)).flat();

/**
 * Each root is a trace of its own, and each call starts after the one before has ended.
 * A root with `sender` is a child of that span in another process, and all such roots share a trace.
 */
export function spansOf(roots) {
  const spans = [];
  let [now, ids] = [0, 0];
  function add(
    { kind, attributes, name = 'span', scope, error, links, events, inside = [], gap = 100 },
    traceId,
    parentSpanId,
  ) {
    const spanId = hex(++ids, 16);
    now += gap;
    const start = now;
    for (const child of inside) add(child, traceId, spanId);
    now += 10;
    spans.push({
      traceId,
      spanId,
      parentSpanId,
      name,
      kind,
      scope,
      service: 'shop',
      startTimeUnixNano: nanoseconds(start),
      endTimeUnixNano: nanoseconds(now),
      attributes: keyValues(attributes).filter(({ value }) => Object.values(value)[0] !== undefined),
      links,
      events,
      status: error === undefined ? undefined : { code: 2, message: error },
    });
  }
  for (const [at, root] of roots.entries())
    add(root, hex(root.sender ? REMOTE_TRACE : at + 1, 32), root.sender && hex(REMOTE_TRACE + root.sender, 16));
  return spans;
}
