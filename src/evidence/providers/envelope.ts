// The parts of a request that say who sends it or which attempt it is, and not what it asks for.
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
/** The same by its value, under any name: W3C's `traceparent`, and X-Ray's header. */
export const TRACE_VALUE = /^00-[\da-f]{32}-[\da-f]{16}-[\da-f]{2}$|^Root=1-[\da-f]{8}-/;
export const SESSION_COOKIE = /sess|sid$|auth|token|jwt|logged_in/i;
export const CALLER_PARAMETER =
  /^(key|api_?key|(access|auth|api)_token|AWSAccessKeyId|X-Amz-Credential|oauth_(token|consumer_key))$/i;

/** Parameters that only defeat caches. */
export const CACHE_BUSTER = /^(_|cachebust(er)?)$/i;

/** A signed query or form is signed again for each attempt, and these parameters change with it. */
export const SIGNATURE_PARAMETER = /^(signature|sign|X-Amz-Signature|oauth_signature)$/i;
export const SIGNATURE_HEADER = /-sign(ature)?$|^signature$/;
export const SIGNING_PARAMETER =
  /^(timestamp|nonce|expires|recvWindow|X-Amz-(Date|Security-Token)|oauth_(nonce|timestamp))$/i;

// The names below are matched in lower case, without `-` and `_`, and without a leading `x`.

/** A field that is new for each attempt, whatever it holds. */
export const FRESH_FIELD = /^(?!.*(payment|card|source)).*nonce(str)?$|^(sig|sign|hmac|passworddigest)$|signature$/;
/** It names the transmission and not the business object, provided that its value looks random. */
export const TRANSMISSION_ID =
  /^(client|api|http)?(request|req|rq|query|event|correlation|trace|span|mutation|interaction|transmission|attempt)(id|uid|uuid|guid)$/;
/** When a request lapses, which is counted from when it was made. */
export const EXPIRY = /^(exp|ttl|deadline|validuntil|expir(es|y|e|ation)(at|time|date|after)?)$/;
/** DynamoDB writes a number as `{ "N": "5" }`, so the member above it has its name. */
export const TYPED_NUMBER = 'N';
/** When a request was made. Such a time may lie further from the sender's clock than any other. */
export const SENDING_TIME =
  /timestamp|^(ts|time|date(time)?|now|iat|created)$|^(sent|requested|issued|created|generated|signed|submitted|request|client|event)(at|time|date|dt|ts)$/;

/** A field that is envelope where a certain other stands beside it. */
export const FIELDS_IN_COMPANY: readonly { field: string; beside: string; source: string }[] = [
  { field: 'id', beside: 'specversion', source: 'cloudevents/spec' },
  { field: 'nanos', beside: 'seconds', source: 'google/protobuf/timestamp.proto' },
  { field: 'MessageID', beside: 'Action', source: 'w3.org/TR/ws-addr-core' },
];

/** A card gets a new token each time that it is entered, so beside its order or its payer the token tells nothing apart. */
export const CARD_TOKENS = {
  /** Braintree's field, and the prefixes of Square's and Stripe's tokens. */
  field: /^payment.?method.?nonce$/i,
  value: /^(cnon:|tok_)/,
  beside: ['order-id', 'order_id', 'orderId', 'reference_id', 'customer_id', 'buyer_email_address', 'receipt_email'],
};

/** Slack names a message by its time, which it writes in this way, beside the field `channel`. */
export const MESSAGE_TIME = { value: /^\d{10}\.\d{6}$/, beside: 'channel' };

/** Request headers that are envelope whatever they hold. */
export const ENVELOPE_HEADER =
  /nonce|timestamp|-(date|time|ts|sign|signature)$|(request|correlation)-?id$|^(signature|ce-id)$/;
/** Request headers that describe the transfer, the client or the trace. */
export const TRANSFER_HEADER =
  /^(host|connection|keep-alive|te|expect|date|origin|referer|pragma|cache-control|priority|transfer-encoding|baggage|b3|dpop|digest|newrelic)$|^(accept|content|sec|proxy|x-b3|x-stainless|x-datadog|x-forwarded|x-envoy|x-amz-content)(-|$)|trace|user-agent|telemetry|api-client|retry|attempt|timeout|deadline|csrf|xsrf/;

/** A field in which a provider has the merchant name one payment. */
export interface BusinessReference {
  host: RegExp;
  /** A field that only this provider's requests have, which shows it behind a proxy too. */
  beside?: string;
  field: string;
  source: string;
}

export const PAYMENT_PATH = /\/(payments|payment_intents|charges|authorise|orders)$/;
export const BUSINESS_REFERENCES: readonly BusinessReference[] = [
  { host: /\.adyen(payments)?\.com:/, beside: 'merchantAccount', field: 'reference', source: 'Adyen/adyen-openapi' },
  {
    host: /\.checkout\.com:/,
    beside: 'processing_channel_id',
    field: 'reference',
    source: 'api-reference.checkout.com',
  },
  {
    host: /\.paypal\.com:/,
    beside: 'purchase_units',
    field: 'invoice_id',
    source: 'paypal/paypal-rest-api-specifications',
  },
  { host: /\.squareup(sandbox)?\.com:/, field: 'reference_id', source: 'square/connect-api-specification' },
  { host: /\.mercadopago\.com:/, field: 'external_reference', source: 'mercadopago/sdk-nodejs' },
  {
    host: /^api\.stripe\.com:/,
    beside: 'payment_method',
    field: 'metadata[order_id]',
    source: 'docs.stripe.com/payments/payment-intents',
  },
];
/** Under one reference, these still tell two payments apart, as in a split or an instalment. */
export const PAYMENT_TERM =
  /amount|currency|^metadata\[|destination|^(value|merchantAccount|shopperReference|customer(_id)?|payee|on_behalf_of|confirm)$/;
