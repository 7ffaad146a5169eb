// What is known of brokers and their clients.
import type { ErrorSign } from '../call-result.js';
import { BULLMQ_JOB_ID, MESSAGE_ID } from './jobs.js';

/** Operations that hand a message to a broker. */
export const SENDING_OPERATION = /(^|[ ._])(send|publish|produce|add|enqueue|schedule)/i;

/** Pub/Sub's clients send in batches, and a message's `create` span lasts until the broker has answered for it. */
export const SENDS_IN_CREATE = { system: 'gcp_pubsub', operation: 'create' };

export const RECEIVING_OPERATION = /^(receive|ReceiveMessage)$/;

/** The spans with which Java's RabbitMQ client hands a message back. Its consumer's span shows no error. */
export const RETURNING_SPAN = /^basic\.(nack|reject|recover)$/;

/** Systems that deliver a message again unless a call with a span of its own deletes it, and those calls. */
export const DELETES_TO_ACKNOWLEDGE = /sqs/i;
export const ACKNOWLEDGEMENT = /^DeleteMessage(Batch)?$/;

/** Systems in which the broker makes an id for each send, so that a copy has another. */
export const ID_FOR_EACH_SEND = /sqs|sns|pubsub|jms|activemq|pulsar|redis|bullmq/i;

/** Ids that a queue draws for each new task. Two sends get the same one only if they are for one task. */
export const DRAWN_IDS: readonly { attribute: string; beside: string; value: RegExp }[] = [
  // A task that retries itself keeps its id.
  { attribute: MESSAGE_ID, beside: 'celery.action', value: /^[\da-f]{8}-[\da-f]{4}-4[\da-f-]{21}$/ },
  // An add that `deduplication` drops gets the number of the job that is there.
  { attribute: BULLMQ_JOB_ID, beside: 'bullmq.queue.name', value: /^\d+$/ },
];

/** Systems whose producers can send in a transaction that has no spans. */
export const TRANSACTIONAL_SYSTEM = /kafka|jms|activemq/i;

/** Unless it is given a name, Java's producer is called `producer-7`, or `producer-` and its transactional id. */
export const TRANSACTIONAL_CLIENT = {
  attributes: ['messaging.client.id', 'messaging.client_id'],
  value: /^producer-(?!\d+$)/,
};

/** Where a failed message is put again on purpose, and where a second copy does no harm. */
export const HARMLESS_DESTINATION =
  /(^|[-_.:/])(dlq|dlt|dlx|dead[-_.]?letters?|retry|retries|logs?|metrics|telemetry|heartbeats?)([-_.:/]\d+\w*)?$|^amq\.(gen-|rabbitmq\.reply-to)/i;

/** RabbitMQ's destination is an exchange. The instrumentations of amqplib and Java put the queue only in a span's name. */
export const EXCHANGES = { system: 'rabbitmq', queueInSpanName: / process$/ };
export const ROUTING_KEYS = ['messaging.rabbitmq.destination.routing_key', 'messaging.rabbitmq.routing_key'];

/** The attributes that tell one message to a destination from another. */
export const MESSAGE_ADDRESS = [
  ...ROUTING_KEYS,
  'messaging.kafka.message.key',
  'messaging.kafka.message_key',
  'messaging.gcp_pubsub.message.ordering_key',
  'celery.task_name',
  'bullmq.job.name',
];

export const MESSAGING_ERRORS: readonly ErrorSign[] = [
  {
    sign: /AfterAppend|AFTER_APPEND|written to the log/,
    outcome: 'unknown',
    reason: 'server-error',
    source: "Kafka's protocol errors",
  },
  {
    sign: /producer is disconnected|not present in metadata|Failed to update metadata|NoBrokersAvailable|BrokerNotFound|Connection timeout|Queue.?full|BufferError|BufferExhausted|Serializ|IllegalOperationError|WrongStateError|Stream isn't writeable|no responders/i,
    outcome: 'not_sent',
    reason: 'connect',
    source: 'kafkajs, kafka-clients, kafka-python, librdkafka, amqplib, pika, ioredis, nats',
  },
  {
    sign: /not.?(the.)?leader|leader.?not.?available|no leader|not.?enough.?replicas|fewer in-sync|ServerBusy|ServiceBusy|Quota.?Exceeded|Resource.?Exhausted|throttl/i,
    outcome: 'refused',
    reason: 'unavailable',
    source: "Kafka's protocol errors, Azure Service Bus, Pub/Sub",
  },
  {
    sign: /too.?large|larger than|authoriz|ACCESS.REFUSED|unknown.?topic|does not host this topic|NOT.FOUND|Unroutable|NO_ROUTE|invalid|fenced/i,
    outcome: 'refused',
    reason: 'rejected',
    source: "Kafka's protocol errors, AMQP's reply codes",
  },
  { sign: /TIMED_OUT/, outcome: 'unknown', reason: 'timeout', source: "Kafka's protocol errors, librdkafka" },
  {
    // The instrumentation says this of every publish that a closing channel leaves unconfirmed, too.
    sign: /has been nack'ed/,
    outcome: 'unknown',
    reason: 'unanswered',
    source: '@opentelemetry/instrumentation-amqplib',
  },
  {
    sign: /Closed connection|(connection|channel) (is |was )?(closed|lost)|StreamLost|NetworkException|disconnected|Unexpected close/i,
    outcome: 'unknown',
    reason: 'reset',
    source: 'kafkajs, kafka-clients, amqplib, pika, ioredis',
  },
];
