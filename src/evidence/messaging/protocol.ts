// The messages that a producer hands to a broker.

import { type Attributes, SPAN_KIND, type SpanView } from '../../model/span-view.js';
import type { StampedEvidence } from '../../model/stamp.js';
import { evidenceOf, hashOfAttributes, peerOfCall, responseOf } from '../call-result.js';
import { attributeText, wholeNumber } from '../http/conventions.js';
import { endpointOf } from '../http/endpoint.js';
import { requestNamed } from '../named-call.js';
import type { Projector } from '../projector.js';
import { outgoingCalls } from '../protocol.js';
import { BULLMQ_JOB_ID, MESSAGE_IDS } from '../providers/jobs.js';
import { FIFO_DESTINATION } from '../providers/keys.js';
import {
  DRAWN_IDS,
  HARMLESS_DESTINATION,
  ID_FOR_EACH_SEND,
  MESSAGE_ADDRESS,
  MESSAGING_ERRORS,
  ROUTING_KEYS,
  SENDING_OPERATION,
  SENDS_IN_CREATE,
  TRANSACTIONAL_CLIENT,
  TRANSACTIONAL_SYSTEM,
} from '../providers/messaging.js';

const METHOD = 'PUBLISH';
const OPERATIONS = [
  'messaging.operation.type',
  'messaging.operation',
  'messaging.operation.name',
  'bullmq.queue.operation',
];
/** RabbitMQ's default exchange has no name, and routes by the name of a queue. */
const DESTINATIONS = ['messaging.destination.name', 'messaging.destination', 'bullmq.queue.name', ...ROUTING_KEYS];
const SIZES = [
  'messaging.message.body.size',
  'messaging.message.payload_size_bytes',
  'messaging.message_payload_size_bytes',
];

function methodOf(attributes: Attributes): string | undefined {
  const sign =
    attributes['messaging.system'] ??
    attributes['messaging.destination.name'] ??
    attributes['messaging.destination'] ??
    attributes['bullmq.queue.name'];
  return sign === undefined ? undefined : METHOD;
}

/** BullMQ numbers its jobs, and drops one whose id the application chose and has used before. */
export function hasOwnJobId(attributes: Attributes): boolean {
  return /\D/.test(attributeText(attributes, BULLMQ_JOB_ID) ?? '');
}

function drawnIdOf(attributes: Attributes): string | undefined {
  for (const { attribute, beside, value } of DRAWN_IDS) {
    const id = beside in attributes ? attributeText(attributes, attribute) : undefined;
    if (id && value.test(id)) return id;
  }
  return undefined;
}

function namesTransaction(attributes: Attributes): boolean {
  return TRANSACTIONAL_CLIENT.value.test(attributeText(attributes, ...TRANSACTIONAL_CLIENT.attributes) ?? '');
}

function describe(span: SpanView, { hasher }: Projector, isOpen: boolean): StampedEvidence | undefined {
  const { attributes } = span;
  const destination = attributeText(attributes, ...DESTINATIONS) ?? '';
  // In the old conventions, a client span with no operation can be an ack or the declaring of a queue.
  const operation =
    attributeText(attributes, ...OPERATIONS) ?? (span.kind === SPAN_KIND.producer ? 'send' : (span.name ?? ''));
  const sends =
    SENDING_OPERATION.test(operation) ||
    (operation === SENDS_IN_CREATE.operation && attributes['messaging.system'] === SENDS_IN_CREATE.system);
  if (!sends || HARMLESS_DESTINATION.test(destination)) return undefined;

  const system =
    attributeText(attributes, 'messaging.system') ?? ('bullmq.queue.name' in attributes ? 'bullmq' : 'broker');
  const request = requestNamed(METHOD, peerOfCall(attributes, system), 'message', hasher);
  const { route, resource } = endpointOf(`/${destination}`, hasher, []);
  request.route = route;
  request.resource = resource;
  request.query = hashOfAttributes(attributes, MESSAGE_ADDRESS, hasher);
  request.size = wholeNumber(attributeText(attributes, ...SIZES));
  if (destination.endsWith(FIFO_DESTINATION.suffix) || hasOwnJobId(attributes)) request.effect = 'deduplicated';
  if (TRANSACTIONAL_SYSTEM.test(system))
    request.caveat = namesTransaction(attributes) ? 'named-transaction' : 'transaction';

  // An id that the application chose names the message, and lets its consumers drop a copy.
  const drawn = drawnIdOf(attributes);
  const id = drawn ?? (ID_FOR_EACH_SEND.test(system) ? undefined : attributeText(attributes, ...MESSAGE_IDS));
  if (id !== undefined) {
    const hash = hasher.hash('key', `${resource} ${request.query} ${id}`);
    request.key = { hash, kind: drawn ? 'uncertain' : 'reference', protects: 'always' };
    if (!drawn) request.payload = hash;
  }
  return evidenceOf(span, hasher, request, responseOf(span, MESSAGING_ERRORS, isOpen));
}

export const messaging = outgoingCalls({ id: 'messaging', methodOf, describe }, ['messaging.system']);
