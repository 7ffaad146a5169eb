// All that is known about particular providers, as data. A provider is recognised by path, header or
// field wherever that is unambiguous, because gateways and test servers change the host.
import type { Effect, KeyProtection, Outcome } from '../model/attempt.js';

/**
 * - `key`: exists only to deduplicate, so reusing it for another request is a fault
 * - `reference`: names a business object and also deduplicates; other endpoints may cite it
 * - `hint`: deduplicates at some upstreams and is ordinary data at others, so it stays in the payload
 */
export type KeyRole = 'key' | 'reference' | 'hint';

export interface KeyCarrier {
  role: KeyRole;
  protects?: KeyProtection | undefined;
  lifetimeMs?: number | undefined;
}

const MINUTE = 60_000;
const DAY = 24 * 60 * MINUTE;

/** Request headers that carry a key. The first match decides. */
export const KEY_HEADERS: readonly (KeyCarrier & { name: RegExp })[] = [
  // Checkout.com stores only successes.
  { name: /^cko-idempotency-key$/, role: 'key', protects: 'unless-5xx', lifetimeMs: DAY },
  { name: /^x-qonto-idempotency-key$/, role: 'key', lifetimeMs: 30 * MINUTE },
  // Worldline and PPRO.
  { name: /^(x-gcs-idempotence-key|request-idempotency-key)$/, role: 'key', lifetimeMs: DAY },
  // The IETF draft and its many spellings: Stripe, Adyen, Chargebee, Razorpay, Twilio.
  { name: /idempoten(cy|ce|t)(-?(key|token|id))?$/, role: 'key' },
  { name: /^(paypal-request-id|repeatability-request-id|x-(amzn?-)?client-token)$/, role: 'key' },
  // Standard Webhooks tell receivers to deduplicate by the message's id.
  { name: /deduplication-id$|^(webhook|svix)-id$/, role: 'reference' },
  // A conditional write fails with 412 once its first copy has taken effect.
  { name: /^if-match$/, role: 'hint' },
];

/** Body fields and query parameters that carry a key, in lower case with `_` and `-` removed. */
export const KEY_FIELDS: ReadonlyMap<string, KeyCarrier> = new Map<string, KeyCarrier>([
  ['idempotencykey', { role: 'key' }], // Square
  ['idempotencekey', { role: 'key' }],
  ['idempotencyid', { role: 'key' }],
  ['idempotencytoken', { role: 'key' }], // AWS
  ['clientrequesttoken', { role: 'key' }], // AWS, DynamoDB transactions
  ['clienttoken', { role: 'reference' }], // AWS; elsewhere a session token
  ['messagededuplicationid', { role: 'reference', lifetimeMs: 5 * MINUTE }], // SQS and SNS FIFO
  ['deduplicationid', { role: 'reference' }],
  ['dedupkey', { role: 'reference' }], // PagerDuty
  ['dedupekey', { role: 'reference' }],
  ['clientorderid', { role: 'reference' }], // Alpaca
  ['newclientorderid', { role: 'reference', protects: 'never' }], // Binance takes it again once the order fills
  ['requestid', { role: 'hint' }], // Google; elsewhere a correlation id
]);

/** Fields that are keys only beside another field that is `true`. */
export const CONDITIONAL_KEY_FIELDS = [{ field: 'nonce', when: 'enforce_nonce' }]; // Discord

/** Keys that an SDK makes afresh for each call: Stripe's and Svix's. */
export const GENERATED_KEY = /^(stripe-node-retry-|auto_)/;

/** Response headers that mark an answer as replayed from an earlier execution, unless they say `false`. */
export const REPLAY_HEADER =
  /^(.*idempoten(t|cy)-replay(ed)?|request-idempotency|x-gcs-idempotence-request-timestamp)$/;

/** Request headers that hold one id for a call and all its retries. */
export const INVOCATION_HEADERS: ReadonlySet<string> = new Set(['amz-sdk-invocation-id', 'svix-req-id']);

/** Request headers that count attempts, with the number of the first. */
export const COUNTER_HEADERS: ReadonlyMap<string, number> = new Map([
  ['x-stainless-retry-count', 0],
  ['svix-retry-count', 0],
  ['x-cb-retry-attempt', 0],
  ['amz-sdk-request', 1],
  ['x-envoy-attempt-count', 1],
]);

/** Request headers that say what a request does, as a body would. */
export const PAYLOAD_HEADERS: ReadonlySet<string> = new Set([
  'range',
  'content-range',
  'upload-offset',
  'dropbox-api-arg',
]);

/** Request headers that say who is calling, besides Authorization and session cookies. */
export const CALLER_HEADER = new RegExp(
  [
    '(^|-)api-?key$|^(x-)?token$|-(client|app)-id$',
    '(^|-)(auth|access|private|api|app|application|secret|server|service|account|admin|master|subscription|license|consumer|bot|vault|figma)-(key|token|secret)$',
    '(^|-)(tenant|account|organi[sz]ation|org|project|workspace|merchant|customer|user)(-?id)?$',
  ].join('|'),
);
/** A route with the caller's secret in its path: a bot token that leads it, or a webhook. */
export const CALLER_IN_PATH = /^\/\{|hooks?\//;
/** Trace context in a message's attributes, which is new for each attempt. */
export const TRACE_FIELDS = ['traceparent', 'tracestate', 'AWSTraceHeader'];
export const SESSION_COOKIE = /sess|sid$|auth|token|jwt/i;
export const CALLER_PARAMETER =
  /^(key|api_?key|(access|auth|api)_token|AWSAccessKeyId|X-Amz-Credential|oauth_(token|consumer_key))$/i;

/** Parameters that only defeat caches. */
export const CACHE_BUSTER = /^(_|cachebust(er)?)$/i;

/** A signed query or form is signed again for each attempt, and these parameters change with it. */
export const SIGNATURE_PARAMETER = /^(signature|sign|X-Amz-Signature|oauth_signature)$/i;
export const SIGNATURE_HEADER = /-sign(ature)?$|^signature$/;
export const SIGNING_PARAMETER =
  /^(timestamp|nonce|expires|recvWindow|X-Amz-(Date|Security-Token)|oauth_(nonce|timestamp))$/i;

/** What a POST to a path does. The first match decides. */
export const PATH_EFFECTS: readonly { path: RegExp; effect: Effect }[] = [
  // Token requests, telemetry, liveness signals and cursors.
  {
    path: /\/oauth2?(\/v[\d.]+)?\/(access_?)?token$|\/(openid-)?connect\/token$|\/access_tokens$/i,
    effect: 'harmless',
  },
  { path: /(^|\/auth|\/v\d)\/token$/, effect: 'harmless' },
  { path: /\/v1\/(traces|metrics|logs)$|\/_search\/scroll$/, effect: 'harmless' },
  { path: /[/.:](heart_?beats?|ping|keep-?alive|health(check)?|poll|pull|status)$/i, effect: 'harmless' },
  // Elasticsearch.
  { path: /\/_(m?search(\/template)?|count|mget|field_caps)$/, effect: 'read' },
  // OpenAI, Anthropic and Bedrock look-ups, then inference.
  { path: /\/(responses\/input_tokens|moderations|count[_-]tokens)$/, effect: 'read' },
  { path: /\/(completions|embeddings|images\/generations|v1\/responses)$/, effect: 'metered' },
  { path: /\/model\/.+\/(invoke(-with-response-stream)?|converse(-stream)?)$/, effect: 'metered' },
  { path: /:(stream)?generateContent$/i, effect: 'metered' },
  // Slack posts every call, reads included.
  { path: /\/api\/(search\.\w+|[\w.]+\.(info|history|replies|members|conversations|test))$/, effect: 'read' },
];

/** `/v1/messages` is inference at Anthropic and sends a message elsewhere. */
export const ANTHROPIC_INFERENCE = {
  path: '/v1/messages',
  host: /^api\.anthropic\.com:/,
  header: 'anthropic-version',
};

/** The last word of a path or of an RPC method that only asks: `/search`, `:batchGet`, `/Service/GetUser`. */
export const READ_WORD =
  /^(search|query|queries|lookup|list|get|find|count|describe|retrieve|validate|preview|estimate|calculate|autocomplete|suggest|geocode|introspect|exists)$/i;
export const READ_PREFIX =
  /^(([Bb]atch)?[Gg]et|[Ll]ist|[Dd]escribe|[Ss]earch|(run)?[Qq]uery|[Ff]ind|[Ll]ookup|[Ff]etch|[Rr]ead)([A-Z_]|$)|^get-/;
/** A path's last word may refine the one before it: `/search/jql`, `/list_folder/continue`. */
export const REFINED_READ = /\/(search|query|list_\w+)\/(?!save|create|index|jobs)[a-z_]+$/;
export const WRITE_AFTER_ALL = /(or|and)[-_]?(create|insert|update|modify|replace|delete|set|increment)/i;

/** What a JSON-RPC method does. The first match decides. */
export const RPC_EFFECTS: readonly { method: RegExp; effect: Effect }[] = [
  // MCP housekeeping says nothing about what a tool did.
  {
    method: /^(initialize|ping|notifications\/.+|[\w/]+\/list|completion\/complete|logging\/setLevel)$/,
    effect: 'harmless',
  },
  { method: /^(resources\/read|prompts\/get|tasks\/(get|result))$/, effect: 'read' },
  { method: /^eth_getFilterChanges$/, effect: 'harmless' },
  // A signed transaction is mined once, however often it is broadcast.
  { method: /^eth_sendRawTransaction$/, effect: 'deduplicated' },
  {
    method:
      /^(eth_(call|estimateGas|blockNumber|chainId|gasPrice|feeHistory|maxPriorityFeePerGas|accounts|syncing)|net_version|(debug_)?trace[_A-Z]\w+)$/,
    effect: 'read',
  },
];

/** What an AWS action does, besides those that start with a read word. The first match decides. */
export const AWS_EFFECTS: readonly { action: RegExp; effect: Effect }[] = [
  {
    action: /^(ReceiveMessage|Get\w*Token|AssumeRole\w*|Decrypt|Encrypt|GenerateDataKey|PollFor\w+|\w+Heartbeat)$/,
    effect: 'harmless',
  },
  { action: /^(Scan|TransactGetItems|FilterLogEvents)$/, effect: 'read' },
  { action: /^((Put|Delete|BatchWrite)Item|(DeleteMessage|ChangeMessageVisibility)(Batch)?)$/, effect: 'idempotent' },
];

/** SQS and SNS accept a FIFO message without a deduplication id only where they deduplicate by content. */
export const FIFO_DESTINATION = { fields: ['QueueUrl', 'TopicArn'], suffix: '.fifo' };

/** Every JSON member that is read for more than its place in the payload. `plain-json.ts` leaves such bodies alone. */
export const NOTABLE_FIELDS = [
  ...KEY_FIELDS.keys(),
  ...FIFO_DESTINATION.fields,
  ...TRACE_FIELDS,
  ...'nonce signature sign X-Amz-Signature oauth_signature client_assertion grant_type'.split(' '),
  ...'jsonrpc params query extensions'.split(' '),
];

/** Paths that serve reads and writes alike, so that only the body tells which a request is. */
export const MULTIPLEXED_PATH = /^\/$|\/(graphql|gql|mcp|rpc|jsonrpc)(\.json)?$/i;

export interface EndpointQuirk {
  host?: RegExp;
  header?: string;
  path?: RegExp;
  /** Matches the operation's name. */
  operation?: RegExp;
  keyProtects?: KeyProtection;
  keyLifetimeMs?: number;
  outcomes?: Readonly<Record<string, Outcome>>;
}

/** Departures from the general rules. Every condition that is given must hold, and the first match decides. */
export const ENDPOINT_QUIRKS: readonly EndpointQuirk[] = [
  // At Binance every 5xx leaves the execution status unknown.
  { header: 'x-mbx-apikey', outcomes: { 501: 'unknown', 503: 'unknown' } },
  { host: /(^|\.)binance\.(com|us|vision):/, outcomes: { 501: 'unknown', 503: 'unknown' } },
  // Resend honours keys for sending only.
  { host: /^api\.resend\.com:/, path: /^(?!\/emails(\/batch)?$)/, keyProtects: 'never' },
  { host: /^api\.(resend|whop)\.com:/, keyLifetimeMs: DAY },
  // Stripe.
  { host: /^api\.stripe\.com:/, path: /^\/v2\//, keyLifetimeMs: 30 * DAY },
  { host: /^api\.stripe\.com:/, keyLifetimeMs: DAY },
  { header: 'stripe-version', path: /^\/v1\//, keyLifetimeMs: DAY },
  // PayPal, whose lifetimes differ by API.
  { header: 'paypal-request-id', path: /^\/v2\/checkout\/orders/, keyLifetimeMs: DAY / 4 },
  { header: 'paypal-request-id', path: /^\/v1\/billing\//, keyLifetimeMs: 3 * DAY },
  { header: 'paypal-request-id', path: /^\/v1\/payments\/payouts/, keyLifetimeMs: 30 * DAY },
  { header: 'paypal-request-id', path: /^\/v2\/payments\//, keyLifetimeMs: 45 * DAY },
  // DynamoDB.
  { operation: /^(TransactWriteItems|ExecuteTransaction)$/, keyLifetimeMs: 10 * MINUTE },
];

/** A 503 with such a body comes from a proxy that had passed the request on. */
export const PROXY_LOST_REPLY =
  /reset reason: (connection termination|remote reset|local reset|protocol error)|first byte timeout/i;

/** A refusal with such a body or error type is expected to pass: AWS throttles with 400, GitHub and Google with 403. */
export const TRANSIENT_REFUSAL =
  /throttl|rate.?limit|too.?many.?requests|(Request|Bandwidth|\b)LimitExceeded|ThroughputExceeded|slow_?down|authorization_pending|InProgress|PriorRequestNotComplete|RequestTimeout/i;

/** A refusal with such a body lasts until someone pays. */
export const OUT_OF_CREDIT =
  /insufficient[_ ](quota|credits?|balance|funds)|credit[_ ]balance|billing_(hard_limit|not_active)|(out of|no( more)?) credits?|credits?[_ ](is |are )?(exhausted|depleted|gone)/i;
/** OpenAI's words for the same. Google uses them too, for a quota that resets. */
export const OUT_OF_PLAN = /^(?!.*(RESOURCE_EXHAUSTED|retry)).*exceeded your current quota/is;

/** OAuth grants that redeem a token which may be good only once. */
export const SINGLE_USE_GRANT = /^(refresh_token|authorization_code)$/;

/** Verbs in a tool's name. */
export const TOOL_WRITE_WORD =
  /^(send|create|post|insert|add|append|charge|pay|refund|transfer|book|place|submit|checkout|buy|sell|issue|publish|schedule|notify|invite|reply|forward|cancel|delete|remove|update|write)$/;
export const TOOL_READ_WORD =
  /^(search|lookup|list|get|read|fetch|find|count|describe|retrieve|validate|preview|estimate|calculate|calculator|check|status|wait|poll|view|show|browse|grep|glob|think|weather|time|snapshot|screenshot)$/;
/** A tool that runs SQL does what its statement does. */
export const SQL_WRITE = /\b(insert\s+into|delete\s+from|update\s+\S+\s+set)\b/i;
export const SQL_READ = /(^|:\s*")\s*(select|explain)\s/i;
/** An error that a tool call gets before the tool runs. */
export const TOOL_NEVER_RAN =
  /-3260[012]|validation|invalid.?(param|argument|input)|ZodError|not.?found|unauthori[sz]ed|rate.?limit/i;

/** A 2xx whose body starts like this did nothing: Slack's `ok`, and GraphQL, JSON-RPC and MCP errors. */
export const DECLINED_IN_SUCCESS =
  /^\s*\{\s*(?:"(?:jsonrpc|id)":\s*[^,{[]{1,70},\s*|"data":\s*null,\s*){0,2}(?:"(?:ok|success)":\s*false|"errors":\s*\[\s*\{|"error":\s*(?:\{\s*"|"\w)|"result":.*"isError":\s*true)/s;

/** Actions that set a state, which a sibling action sets back: a second `start` after a `stop` is meant. */
export const SWITCH_ACTION =
  /[/:](start|stop|pause|resume|open|reopen|close|enable|disable|acquire|release|(de)?activate|(un)?(lock|suspend|archive|subscribe|publish|follow|mute|assign))$/;

/** Response headers in which an upstream tells its own SDK to try again. */
export const SHOULD_RETRY_HEADERS = ['x-should-retry', 'stripe-should-retry'];

/** Wait headers in milliseconds whose names do not say so. */
export const MILLISECOND_WAIT_HEADERS: ReadonlySet<string> = new Set(['x-amz-retry-after']);

/** Client libraries by User-Agent. The first match decides; `src/rules/advice.ts` has what is said to each. */
export const CLIENTS: readonly { id: string; userAgent: RegExp; retriesWrites?: true }[] = [
  { id: 'stripe', userAgent: /^Stripe\/v\d NodeBindings/, retriesWrites: true },
  { id: 'openai', userAgent: /^(Azure)?OpenAI\/JS/, retriesWrites: true },
  { id: 'anthropic', userAgent: /^Anthropic\w*\/JS/, retriesWrites: true },
  { id: 'aws', userAgent: /aws-sdk-js/, retriesWrites: true },
  { id: 'octokit', userAgent: /octokit[\w-]*\.js/ },
  { id: 'elasticsearch', userAgent: /^(elasticsearch|elastic-transport)-js/, retriesWrites: true },
  { id: 'axios', userAgent: /^axios\// },
  { id: 'got', userAgent: /^got / },
  { id: 'requests', userAgent: /^python-(requests|urllib3)/ },
];
