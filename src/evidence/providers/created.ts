// Where an answer names what a write created. Names are in lower case, with `_` and `-` removed.

/** Names under which a resource gives its own id. Twilio's is `sid`, and Asana's `gid`. */
export const OWN_ID = /^(id|sid|gid|uid|uuid|guid)$/;

/** What follows a noun in the name of its id: `orderId`, `executionArn`, Adyen's `pspReference`. */
export const ID_SUFFIX = /(uuid|guid|id|arn|(?<=^psp)reference)$/;

/** Members that hold the answer proper, so that an `id` beside them may be the envelope's. */
export const WRAPPERS = ['data', 'result', 'response', 'payload', 'body', 'd', 'structuredContent'];

/** AWS wraps an answer in XML as `<SendEmailResponse><SendEmailResult>`, and SOAP in an envelope. */
export const XML_WRAPPER = /.(response|result)$|^envelope$/;

/** Members that hold the resource, unless it has an id of its own beside them. PayPal's is `batch_header`. */
export const HOLDERS = /^(items?|results|records?|resource|object|entity|node|value|created|successful|batchheader)$/;

/**
 * Things whose ids count where the route does not name them. An answer also cites things that existed before, as a
 * payment cites its order, so those that are more often cited come later.
 */
export const CREATED_THINGS = [
  'refund',
  'payout',
  'payoutbatch',
  'transfer',
  'charge',
  'payment',
  'psp',
  'transaction',
  'shipment',
  'booking',
  'reservation',
  'ticket',
  'invoice',
  'subscription',
  'order',
  'message',
];

/** What a write creates, where its route has no word for it. */
export const CREATED_AT_ROUTE: readonly { route: RegExp; noun: string; source: string }[] = [
  { route: /\/_matrix\/client\//, noun: 'event', source: 'matrix-org/matrix-spec' },
];

/** Words for what an upstream makes anew for each call, replayed or not. */
export const PER_CALL =
  /^(req|request|trace|correlation|call|attempt|log|debug|meta|metadata|extension|error|usererror|warning)s?$/;

/** Words for the place where the progress of a request is shown. */
export const PROGRESS = /status|^(op|operation|operationresult|job|task|queue|monitor|poll|progress|async.*|result)s?$/;

/** An id that says what it is, such as `pi_3Mtw`, with its prefix. */
export const PREFIXED_ID = /^([a-z]{2,16})[_-](?![\da-f]{4}-)/i;

/** A field with which a body says that it answers a repeat, when it is `true`. */
export const REPEAT_FLAG = /^(is|was)?(duplicate|deduplicated|deduped|replay|replayed|idempotentreplay(ed)?)$/;

/** FIFO queues and topics accept a repeat and then drop it, so the id in their answer is only a receipt. */
export const ACCEPTS_THEN_DROPS = /^(SendMessage|Publish)(Batch)?$/;
