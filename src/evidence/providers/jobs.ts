// How the span of a job, a message or a function names its work, so that a second run can be told.

export const MESSAGE_ID = 'messaging.message.id';
/** In today's conventions, and in the old ones. */
export const MESSAGE_IDS = [MESSAGE_ID, 'messaging.message_id'];
/** BullMQ runs a job again for each of its steps, and frees its id once it is removed. A failure sets no status. */
export const BULLMQ_JOB_ID = 'bullmq.job.id';
export const BATCH_SIZE = 'messaging.batch.message_count';

/** Each stays the same when a message is redelivered or a job is run again. */
export const JOB_IDS = [...MESSAGE_IDS, BULLMQ_JOB_ID, 'messaging.masstransit.message_id', 'nservicebus.message_id'];

/** An offset names a record only together with its partition. */
export const OFFSETS = ['messaging.kafka.offset', 'messaging.kafka.message.offset'];
export const PARTITIONS = [
  'messaging.destination.partition.id',
  'messaging.kafka.destination.partition',
  'messaging.kafka.source.partition',
  'messaging.kafka.partition',
];

/** An id is unique only within these. Their order is part of a stamp's hash. */
export const JOB_NAMESPACES = [
  'messaging.destination.name',
  'messaging.destination',
  'messaging.destination.partition.id',
  'messaging.kafka.destination.partition',
  'messaging.destination.subscription.name',
  'messaging.consumer.group.name',
  'bullmq.queue.name',
];
/** The same in older conventions, and in frameworks' own. */
export const OTHER_JOB_NAMESPACES = [
  'messaging.source.name',
  'messaging.kafka.source.partition',
  'messaging.kafka.partition',
  'messaging.kafka.consumer.group',
  'messaging.kafka.consumer_group',
  'messaging.masstransit.input_address',
];

export const CONSUMER_GROUPS = [
  'messaging.consumer.group.name',
  'messaging.kafka.consumer.group',
  'messaging.kafka.consumer_group',
];

/** Celery keeps a task's id when it retries, also with new arguments. After an error, the reason goes on to quote it. */
export const RETRY_WITHOUT_ERROR = { attribute: 'celery.retry.reason', value: /^Retry (in [\d.]+s|at [\d :.+-]+)$/ };

/** Temporal tries an activity again under its id, which counts within one run of a workflow. Source: its SDKs' interceptors. */
export const ACTIVITY = {
  name: 'RunActivity',
  ids: ['temporalActivityID', 'temporalActivityId'],
  runs: ['temporalRunID', 'run_id'],
};

/** A platform that invokes a function again for one event keeps this id. */
export const INVOCATION_IDS = ['faas.invocation_id', 'faas.execution'];
