import { type Attempt, isWrite } from '../model/attempt.js';
import type { SpanView } from '../model/span-view.js';
import { activityOf } from '../projection/activity-spans.js';
import { methodOf } from '../projection/conventions.js';
import { type Job, jobOf } from '../projection/job-spans.js';
import type { Projector } from '../projection/projector.js';
import { SPAN_KIND } from './spans.js';

/** What an exported span is to the audit. A guarded call is both an attempt and a job. */
export interface SpanRoles {
  attempt: Attempt | undefined;
  /** The server's side of a write. */
  delivery: Attempt | undefined;
  job: Job | undefined;
}

export function rolesOf(span: SpanView, kind: number, projector: Projector): SpanRoles {
  if (kind === SPAN_KIND.client) return { attempt: projector.project(span), delivery: undefined, job: undefined };
  const method = methodOf(span.attributes);
  const isDelivery = kind === SPAN_KIND.server && span.parentSpanId && (method === 'POST' || method === 'PATCH');
  const delivery = isDelivery ? projector.project(span) : undefined;
  return {
    attempt: method === undefined && activityOf(span.attributes) ? projector.project(span) : undefined,
    delivery: delivery && isWrite(delivery.request) ? delivery : undefined,
    job: kind === SPAN_KIND.producer ? undefined : jobOf(span, projector.hasher),
  };
}
