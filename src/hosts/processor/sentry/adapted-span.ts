import { type Attributes, type AttributeValue, type HrTime, SpanKind, SpanStatusCode } from '@opentelemetry/api';
import { isDatabaseCall } from '../../../evidence/database/protocol.js';
import { methodOf } from '../../../evidence/http/conventions.js';
import type { ReadableSdkSpan, SdkResource } from '../sdk-span.js';
import type { NativeSpan } from './internals.js';

const KINDS_BY_NAME: Record<string, SpanKind | undefined> = {
  client: SpanKind.CLIENT,
  server: SpanKind.SERVER,
  producer: SpanKind.PRODUCER,
  consumer: SpanKind.CONSUMER,
  'http.client': SpanKind.CLIENT,
  'http.server': SpanKind.SERVER,
  'queue.publish': SpanKind.PRODUCER,
  'queue.process': SpanKind.CONSUMER,
};

/** Sentry's spans have no kind of their own. It is in an attribute, or has to be told from the others. */
function kindIn(attributes: Attributes): SpanKind {
  const name = attributes['sentry.kind'] ?? attributes['otel.kind'] ?? attributes['sentry.op'];
  const named = KINDS_BY_NAME[String(name).toLowerCase()];
  if (typeof named === 'number') return named;
  const isRequest = name === undefined && methodOf(attributes) !== undefined && 'url.full' in attributes;
  return isRequest || isDatabaseCall(attributes) ? SpanKind.CLIENT : SpanKind.INTERNAL;
}

function hrTime(seconds: number): HrTime {
  return [Math.floor(seconds), Math.round((seconds % 1) * 1e9)];
}

/** One of Sentry's own spans, with as much of an OpenTelemetry SDK's span as the processor uses. */
export class AdaptedSpan implements ReadableSdkSpan {
  readonly name: string;
  readonly startTime: HrTime;
  endTime: HrTime = [0, 0];
  readonly parentSpanId: string | undefined;
  /** The span's own object, so later changes show. */
  readonly attributes: Attributes;
  /** Sentry sends no events. */
  readonly events = [];
  readonly resource: SdkResource;
  readonly #span: NativeSpan;
  readonly #kindAtStart: SpanKind;
  readonly #openedAt = performance.now();
  readonly #startSeconds: number;
  #hasEnded = false;

  constructor(span: NativeSpan, resource: SdkResource) {
    const json = span.getSpanJSON();
    this.name = json.name ?? json.description ?? '';
    this.#startSeconds = json.start_timestamp;
    this.startTime = hrTime(json.start_timestamp);
    this.parentSpanId = json.parent_span_id;
    this.attributes = json.attributes ?? json.data ?? {};
    this.resource = resource;
    this.#span = span;
    this.#kindAtStart = kindIn(this.attributes);
  }

  get kind(): SpanKind {
    return this.#span.kind || this.#kindAtStart;
  }

  get status() {
    const { status = 'ok' } = this.#span.getSpanJSON();
    return { code: status === 'ok' ? SpanStatusCode.UNSET : SpanStatusCode.ERROR };
  }

  spanContext() {
    return this.#span.spanContext();
  }

  isRecording(): boolean {
    return !this.#hasEnded;
  }

  setAttribute(name: string, value: AttributeValue): void {
    this.#span.setAttributes({ [name]: value });
  }

  setAttributes(attributes: Attributes): void {
    this.#span.setAttributes(attributes);
  }

  addEvent(): void {}

  /** Called once Sentry has ended its span, which can still be changed until Sentry's listeners have run. */
  end(): void {
    this.#hasEnded = true;
    this.endTime = hrTime(this.#startSeconds + (performance.now() - this.#openedAt) / 1000);
  }
}
