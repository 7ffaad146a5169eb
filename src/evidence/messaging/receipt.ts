// A polling consumer has a span for each receive, and none for the work that follows it. One that is handed a batch has
// a span for the batch, and none for each message.

import { placeOf, type Receipt } from '../../model/facts.js';
import { type Attributes, SPAN_KIND, type SpanView } from '../../model/span-view.js';
import type { Hasher } from '../hasher.js';
import { attributeText, wholeNumber } from '../http/conventions.js';
import type { Protocol } from '../protocol.js';
import { BATCH_SIZE, MESSAGE_IDS } from '../providers/jobs.js';
import { DELETES_TO_ACKNOWLEDGE, RECEIVING_OPERATION, RETURNING_SPAN } from '../providers/messaging.js';
import { linkedMessagesOf } from './batch.js';

const OPERATIONS = ['messaging.operation.type', 'messaging.operation', 'messaging.operation.name', 'rpc.method'];
/** Ids are compared only between two receipts, so a short hash tells them apart. */
const ID_LENGTH = 10;

/** Whether the span covers the work on its messages, and not only getting them. */
export function processesMessages(attributes: Attributes): boolean {
  return attributeText(attributes, ...OPERATIONS) === 'process';
}

export function receivesMessages(attributes: Attributes): boolean {
  return RECEIVING_OPERATION.test(attributeText(attributes, ...OPERATIONS) ?? '');
}

/** `undefined` unless it got a message that could be known again, or returned one. */
export function receiptOf(span: SpanView, hasher: Hasher): Receipt | undefined {
  const { attributes } = span;
  const system = attributeText(attributes, 'messaging.system');
  if (!system) return undefined;
  if (RETURNING_SPAN.test(span.name ?? ''))
    return { kind: 'receipt', ...placeOf(span), act: 'returned', count: 1, messages: [] };
  const isBatch = processesMessages(attributes);
  if (!isBatch && !receivesMessages(attributes)) return undefined;
  const own = attributeText(attributes, ...MESSAGE_IDS);
  const ids = own ? [own] : linkedMessagesOf(span);
  // A span that processes one message under its id is a job.
  if (isBatch && (own || !ids.length)) return undefined;
  const count = wholeNumber(attributeText(attributes, BATCH_SIZE)) ?? ids.length;
  if (!ids.length && !(count && DELETES_TO_ACKNOWLEDGE.test(system))) return undefined;
  const queue = attributeText(attributes, 'messaging.destination.name', 'messaging.destination');
  const messages = ids.map((id) => hasher.hash('job', `${queue} ${id}`).slice(0, ID_LENGTH));
  const [act, end] = isBatch ? (['batch', span.start] as const) : (['received', span.end] as const);
  return { kind: 'receipt', ...placeOf(span), end, act, count, messages };
}

export const receipt: Protocol = {
  marks: [{ name: 'messaging.operation', kinds: [SPAN_KIND.consumer], values: ['receive', 'process'] }],
  factOf: (span, kind, { hasher }) =>
    kind === SPAN_KIND.consumer || kind === SPAN_KIND.client ? receiptOf(span, hasher) : undefined,
};
