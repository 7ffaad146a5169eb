import type { Gap } from './gaps.js';

/** What a rule needs beyond method, URL, status and times. */
export type Evidence = 'payload' | 'key' | 'limit-headers' | 'refusal-body' | 'tool-arguments';

/** What a rule needs: evidence, or a window as long as a key lives. */
export type Need = Evidence | 'long-window';

export type BlindSpotReason =
  | 'key-outlives-window'
  | `${Evidence}-not-captured`
  | 'no-parent-span'
  | 'no-client-spans'
  | 'unaudited-calls'
  | 'unreadable-evidence'
  | 'unpaired'
  | 'unsampled'
  | 'untraced'
  | 'incomparable-hashes'
  | 'evicted'
  | 'export-dropped'
  | 'audit-error';

/** Something that the audit could not see. Silence about the listed rules does not mean that they hold. */
export interface BlindSpot<Rule extends string = string> {
  reason: BlindSpotReason;
  service: string;
  rules: Rule[];
  /** How many requests, operations or findings it affected. */
  count: number;
  message: string;
  /** The setting that removes it. */
  cure: string;
  /** For `unaudited-calls`: how many there were of each kind. */
  kinds?: Partial<Record<Gap, number>>;
  /** For `evicted`: the shortest time for which an evicted operation was remembered. */
  achievedWindowMs?: number;
}

export const BLIND_SPOT_TEXTS: Record<BlindSpotReason, Pick<BlindSpot, 'message' | 'cure'>> = {
  'payload-not-captured': {
    message: 'Writes had no payload hash, so a resend cannot be told from the next item in a loop.',
    cure: 'In Node, add RetryAuditProcessor and leave `capture` and `stamp` at their defaults. Elsewhere, set retry_audit.payload.digest with a recipe from docs/header-capture.md.',
  },
  'key-not-captured': {
    message: 'Writes may have carried an idempotency key that was not captured.',
    cure: 'In Node, add RetryAuditProcessor and leave `capture` and `stamp` at their defaults; for a large or compressed body, send the key in a header. Elsewhere, capture the idempotency-key request header: see docs/header-capture.md.',
  },
  'limit-headers-not-captured': {
    message: 'Requests were refused with 429 or 503, and their Retry-After and rate-limit headers were not captured.',
    cure: 'In Node, add RetryAuditProcessor and leave `capture` on. Elsewhere, capture the retry-after, date and rate-limit response headers.',
  },
  'refusal-body-not-captured': {
    message: 'The bodies of refusals were not captured, so how well the upstream explains them is unverifiable.',
    cure: 'In Node, add RetryAuditProcessor and leave `capture` on. No stock instrumentation records a body.',
  },
  'tool-arguments-not-captured': {
    message: 'Tool calls had no arguments on their spans, so a repeat cannot be told from another call.',
    cure: 'Record `gen_ai.tool.call.arguments` as a string. Most instrumentations do when content capture is on.',
  },
  'key-outlives-window': {
    message:
      "Keys were sent to a provider that keeps them for longer than the audit's window, so a resend after their lifetime is noticed only within four days of a lost answer.",
    cure: "Scan traces that cover the key's lifetime, with `window.maxAgeMs` above it.",
  },
  'no-parent-span': {
    message: 'Writes were sent outside any span, where a repeat of one that had succeeded goes unnoticed.',
    cure: 'Run each job inside a span, or inside `withOperation`.',
  },
  'no-client-spans': {
    message: 'None of the spans was a call of a known protocol, so nothing was audited.',
    cure: "Turn on the instrumentation for the program's clients, shut the SDK down before the program exits, and check that no route option ignores everything.",
  },
  'unaudited-calls': {
    message: 'Calls were of a kind that is not audited, or came from a client that can resend inside one span.',
    cure: 'See docs/reference/evidence.md.',
  },
  'unreadable-evidence': {
    message: 'The evidence on some spans was cut short or is of a newer format, so those spans were left out.',
    cure: 'Allow attribute values of 512 characters in the SDK and the collector, and use one version of retry-audit throughout.',
  },
  unpaired: {
    message: 'Client spans could not be paired with their requests, so only their own attributes were audited.',
    cure: 'Capture sees fetch, undici, node:http, node:https and node:http2 in Node. A mock or another runtime hides a request: test against a loopback server instead. Concurrent requests to one URL may need a trace header to be told apart.',
  },
  unsampled: {
    message: 'Requests belonged to traces that the sampler dropped, and were not audited.',
    cure: 'Wrap the sampler so that it records what it does not export: see docs/production.md#sampling.',
  },
  untraced: {
    message: 'Requests were sent with no client span, and were not audited.',
    cure: 'Register both @opentelemetry/instrumentation-http and @opentelemetry/instrumentation-undici before the clients load. In an ES module, start the SDK from a file that Node loads with --import.',
  },
  'incomparable-hashes': {
    message: 'Requests that may belong together were hashed under different secrets.',
    cure: 'Give every instance the same RETRY_AUDIT_SECRET.',
  },
  evicted: {
    message: 'Operations were forgotten early to stay within the memory budget, so a later resend would go unnoticed.',
    cure: 'Raise `window.maxBytes`, or ignore busy routes that need no audit.',
  },
  'export-dropped': {
    message: 'Findings did not reach the side exporter: its queue was full, or the export failed.',
    cure: "Check the exporter's endpoint, or raise `exportQueue.maxSize`.",
  },
  'audit-error': {
    message: 'The audit failed on some spans and left them as they were.',
    cure: 'Set OTEL_LOG_LEVEL=warn to see the error, and report it.',
  },
};

/** Cures for particular circumstances, in which the general one would advise what is already so, or cannot help. */
export const CURES = {
  noPropagator: 'Register a propagator (OTEL_PROPAGATORS=tracecontext or b3).',
  captureOff: 'Turn `capture` on.',
  unpaired: 'Capture did not see these requests: see the blind spot `unpaired`.',
  unreadBody: 'Capture never saw the end of these bodies. Send a Buffer or a string in place of a stream.',
  keyInBody: 'The body was too large or compressed to be searched: send the key in a header.',
  keyInMessage:
    "A message does not name its fields. Send the key as metadata, or give its field's number as the route's `key.body`.",
  sizesOnly:
    'Their sizes tell many apart. To compare the bodies, set retry_audit.payload.digest with a recipe from docs/header-capture.md.',
  rpc: "Only the processor, in Node, sees an RPC's message, and only once all of it has been sent.",
  rpcKey:
    'Record the metadata that carries the key, such as idempotency-key. Java has `otel.instrumentation.grpc.capture-metadata.client.request` for that. In Node, the processor reads it.',
  aws: 'AWS SDK spans show no payload or token. In Node, the HTTP requests below them do, if they are traced.',
  messaging: 'No span shows a message. One with an id that the application chose needs no hash.',
  database:
    "Record statements' parameters, as `enhancedDatabaseReporting` does for pg and `otel.instrumentation.jdbc.experimental.capture-query-parameters` for Java. They are hashed, but stay on your spans.",
  mail: "No span shows a mail's text. Its recipient and subject tell many apart.",
  untracedUndici: 'Register @opentelemetry/instrumentation-undici, or check what its `ignoreRequestHook` leaves out.',
  untracedHttp:
    'Register @opentelemetry/instrumentation-http before the clients load, or check what its hooks leave out. In an ES module, start the SDK from a file that Node loads with --import.',
} as const;
