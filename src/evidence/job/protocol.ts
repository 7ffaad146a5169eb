// Spans that say which business action the requests below them belong to.

import { ATTRIBUTE } from '../../model/attribute-names.js';
import type { Declaration, RunCaveat } from '../../model/declaration.js';
import { placeOf } from '../../model/facts.js';
import { type Attributes, SPAN_KIND, type SpanView } from '../../model/span-view.js';
import type { Hasher } from '../hasher.js';
import { attributeText, headersOf, urlOf } from '../http/conventions.js';
import { linkedMessagesOf } from '../messaging/batch.js';
import { hasOwnJobId } from '../messaging/protocol.js';
import { processesMessages, receivesMessages } from '../messaging/receipt.js';
import type { Protocol } from '../protocol.js';
import {
  ACTIVITY,
  BULLMQ_JOB_ID,
  CONSUMER_GROUPS,
  INVOCATION_IDS,
  JOB_IDS,
  JOB_NAMESPACES,
  MESSAGE_ID,
  OFFSETS,
  OTHER_JOB_NAMESPACES,
  PARTITIONS,
  RETRY_WITHOUT_ERROR,
} from '../providers/jobs.js';
import { EXCHANGES, ROUTING_KEYS } from '../providers/messaging.js';
import { deliveryIdIn } from './delivery.js';

type JobSpan = Pick<SpanView, 'attributes' | 'links' | 'name' | 'spanId' | 'parentSpanId'>;

/** One event may be delivered to several endpoints, each of which has its own work to do. */
export function deliveryOf(id: string, path: string, spanId: string, hasher: Hasher): Declaration {
  return { id: hasher.hash('job', `${path} ${id}`), run: spanId, source: 'delivery' };
}

/** For a server span that has its request's headers among its attributes. */
export function deliveryInAttributes(attributes: Attributes, spanId: string, hasher: Hasher): Declaration | undefined {
  const id = deliveryIdIn(headersOf(attributes).request);
  return id === undefined ? undefined : deliveryOf(id, urlOf(attributes)?.path ?? '', spanId, hasher);
}

function offsetOf(attributes: Attributes): string | undefined {
  return attributeText(attributes, ...PARTITIONS) === undefined ? undefined : attributeText(attributes, ...OFFSETS);
}

/** A batch of one is its message's job. In a larger one, a rerun may skip some messages and go on with others. */
function onlyMessageOf(span: JobSpan): string | undefined {
  return span.links?.length === 1 && processesMessages(span.attributes) ? linkedMessagesOf(span)[0] : undefined;
}

const isFromExchange = (attributes: Attributes) => attributes['messaging.system'] === EXCHANGES.system;

function caveatOf({ attributes }: JobSpan): RunCaveat | undefined {
  const { attribute, value } = RETRY_WITHOUT_ERROR;
  if (BULLMQ_JOB_ID in attributes) return hasOwnJobId(attributes) ? 'reusable' : 'continued';
  if (value.test(attributeText(attributes, attribute) ?? '')) return 'continued';
  const lacksGroup =
    attributeText(attributes, ...PARTITIONS) !== undefined && !attributeText(attributes, ...CONSUMER_GROUPS);
  // pika's and aio-pika's spans are of receiving, and name the exchange alone.
  return lacksGroup || (isFromExchange(attributes) && receivesMessages(attributes)) ? 'subscriber' : undefined;
}

/** All that an id is unique within. An exchange gives a copy of one message to each of its queues. */
function namespaceOf({ attributes, name = '' }: JobSpan): (string | undefined)[] {
  const namespace = JOB_NAMESPACES.map((each) => attributeText(attributes, each));
  namespace.push(...OTHER_JOB_NAMESPACES.flatMap((each) => attributeText(attributes, each) ?? []));
  return isFromExchange(attributes) && EXCHANGES.queueInSpanName.test(name) ? [...namespace, name] : namespace;
}

/** RabbitMQ gives a message no id, but each delivery of it carries the context of the span that published it. */
function publisherOf(span: JobSpan, hasher: Hasher): Declaration | undefined {
  const { attributes, parentSpanId, spanId } = span;
  if (!parentSpanId || !isFromExchange(attributes)) return undefined;
  if (!processesMessages(attributes) && !receivesMessages(attributes)) return undefined;
  const address = [parentSpanId, attributeText(attributes, ...ROUTING_KEYS), namespaceOf(span)];
  return { id: hasher.hash('job', JSON.stringify(address)), run: spanId, source: 'publish' };
}

function activityOf({ attributes, name, spanId }: JobSpan, hasher: Hasher): Declaration | undefined {
  if (!name?.startsWith(ACTIVITY.name)) return undefined;
  const [id, run] = [ACTIVITY.ids, ACTIVITY.runs].map((names) => attributeText(attributes, ...names));
  return id && run
    ? { id: hasher.hash('job', `${run} ${id}`), run: spanId, source: 'job', caveat: 'activity' }
    : undefined;
}

/** Whether the work of a local root ended in an error. */
export function runFailed({
  isError,
  attributes,
  events,
}: Pick<SpanView, 'isError' | 'attributes' | 'events'>): boolean {
  return (
    isError || (events.length > 0 && BULLMQ_JOB_ID in attributes && events.some(({ name }) => name === 'exception'))
  );
}

/** `undefined` unless the span processes one message, runs one job or function, or is a guarded call. */
export function declarationOf(span: JobSpan, hasher: Hasher): Declaration | undefined {
  const { attributes, spanId } = span;
  // The guard runs an id again only on evidence, so no two of its calls are one operation.
  if (ATTRIBUTE.guardAction in attributes) return { id: spanId, run: spanId, source: 'guard' };
  const id = attributeText(attributes, ...JOB_IDS) ?? offsetOf(attributes) ?? onlyMessageOf(span);
  if (id !== undefined) {
    const hash = hasher.hash('job', JSON.stringify([id, namespaceOf(span)]));
    return { id: hash, run: spanId, source: 'job', caveat: caveatOf(span) };
  }
  const invocation = attributeText(attributes, ...INVOCATION_IDS);
  if (invocation !== undefined) return deliveryOf(invocation, '', spanId, hasher);
  return activityOf(span, hasher) ?? publisherOf(span, hasher);
}

export const job: Protocol = {
  marks: [
    { name: MESSAGE_ID, kinds: [SPAN_KIND.internal, SPAN_KIND.server] },
    ...[...JOB_IDS, ...OFFSETS].map((name) => ({ name, kinds: [SPAN_KIND.consumer] })),
    ...[...INVOCATION_IDS, ...ACTIVITY.ids].map((name) => ({
      name,
      kinds: [SPAN_KIND.internal, SPAN_KIND.server, SPAN_KIND.consumer],
    })),
  ],
  factOf(span, kind, { hasher }) {
    if (kind === SPAN_KIND.client || kind === SPAN_KIND.producer) return undefined;
    const { attributes, spanId } = span;
    const declaration =
      declarationOf(span, hasher) ??
      (kind === SPAN_KIND.server ? deliveryInAttributes(attributes, spanId, hasher) : undefined);
    return declaration && { kind: 'job', ...placeOf(span), declaration };
  },
};
