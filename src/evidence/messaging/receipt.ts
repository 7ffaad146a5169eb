// A polling consumer has a span for each receive, and none for the work that follows it.

import { placeOf, type Receipt } from '../../model/facts.js';
import { type Attributes, SPAN_KIND, type SpanView } from '../../model/span-view.js';
import type { Hasher } from '../hasher.js';
import { attributeText, wholeNumber } from '../http/conventions.js';
import type { Protocol } from '../protocol.js';
import { DELETES_TO_ACKNOWLEDGE, RECEIVING_OPERATION } from '../providers/messaging.js';

const OPERATIONS = ['messaging.operation.type', 'messaging.operation', 'messaging.operation.name', 'rpc.method'];
/** A receive from SQS gets no more. */
const MAX_MESSAGES = 10;

/** `undefined` unless it received a message that could be known again. @param links The attributes of its links. */
export function receiptOf(span: SpanView, hasher: Hasher, links: readonly Attributes[] = []): Receipt | undefined {
  const { attributes } = span;
  const system = attributeText(attributes, 'messaging.system');
  if (!system || !RECEIVING_OPERATION.test(attributeText(attributes, ...OPERATIONS) ?? '')) return undefined;
  const queue = attributeText(attributes, 'messaging.destination.name', 'messaging.destination');
  const ids = [attributes, ...links.slice(0, MAX_MESSAGES)].flatMap(
    (each) => attributeText(each, 'messaging.message.id', 'messaging.message_id') || [],
  );
  const count = wholeNumber(attributeText(attributes, 'messaging.batch.message_count')) ?? ids.length;
  if (!ids.length && !(count && DELETES_TO_ACKNOWLEDGE.test(system))) return undefined;
  return { kind: 'receipt', ...placeOf(span), count, messages: ids.map((id) => hasher.hash('job', `${queue} ${id}`)) };
}

export const receipt: Protocol = {
  marks: [{ name: 'messaging.operation', kinds: [SPAN_KIND.consumer], values: ['receive'] }],
  factOf: (span, kind, { hasher }) =>
    kind === SPAN_KIND.consumer || kind === SPAN_KIND.client ? receiptOf(span, hasher) : undefined,
};
