export const UNKNOWN_SERVICE = 'unknown_service';

export type Attributes = Readonly<Record<string, unknown>>;

/** The parts of a client span that projection reads, whether it came from an SDK or from OTLP. */
export interface SpanView {
  traceId: string;
  spanId: string;
  parentSpanId: string | undefined;
  service: string;
  /** Epoch milliseconds. */
  start: number;
  end: number;
  attributes: Attributes;
  events: readonly { name: string; attributes?: Attributes | undefined }[];
  isError: boolean;
  statusMessage: string | undefined;
}

/** Header names in lower case; repeated values joined by a comma. */
export type HeaderMap = ReadonlyMap<string, string>;
