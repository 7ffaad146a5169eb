// The kinds of call that are not audited, and what can be done about each.

export const GAP_CURES = {
  other: 'Spans of no known protocol need the attributes of its semantic conventions: see docs/reference/evidence.md.',
  http: 'HTTP client spans need `http.request.method`, `url.full` and an end time to be compared with each other.',
  rpc: 'Of RPC systems, only gRPC and Connect are audited. Give the others a key, or run them under the guard.',
  database:
    'A database span needs SQL in `db.query.text`. Scripts and writes to other stores are not audited: give them a unique key.',
  'node:http2':
    'No stock instrumentation covers node:http2: make each request inside a client span with `http.request.method` and `url.full`.',
  'grpc-without-span': 'Register @opentelemetry/instrumentation-grpc before the gRPC client loads.',
  'retries-in-urllib3':
    "urllib3's `Retry` resends inside one span: keep POST and PATCH out of `allowed_methods`, or retry above the client.",
  'retries-in-apache':
    "Apache HttpClient's retry strategy resends inside one span: call `disableAutomaticRetries()`, and retry above the client.",
  'retries-in-otelhttp':
    'A retrying client that otelhttp wraps resends inside one span: put `otelhttp.NewTransport` below the retries.',
  'retries-in-aws-sdk':
    'An AWS SDK resends inside one span: trace its HTTP client too, or set its attempts to 1 and retry above it.',
  'retries-in-kafka':
    'kafkajs and librdkafka resend inside one span, which writes a record twice unless the producer is idempotent. Its spans do not show whether it is.',
  'retries-in-grpc':
    "In Java and Python, a service config's `retryPolicy` resends inside one span: keep writes out of it, or send a key.",
  'retries-in-redis':
    'redis-py and ioredis resend a command inside its span after a lost connection, so a counter or a list can grow twice. Their `retry` and `autoResendUnfulfilledCommands` options decide that.',
  'retries-in-transaction':
    'Where no span shows that a COMMIT was lost, a transaction that runs again looks like two that were meant. Give each row a unique key that is made before the first try. In Java, `otel.instrumentation.jdbc.experimental.transaction.enabled` gives a COMMIT its span. Beside Knex or Prisma, the instrumentation of the driver does.',
} as const;

export type Gap = keyof typeof GAP_CURES;

/** The call itself is audited, and any resend inside its span is not. */
export function hidesResends(gap: string): boolean {
  return gap.startsWith('retries-in-');
}
