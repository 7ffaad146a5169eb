import { DELIVERY_HEADERS } from '../evidence/providers/deliveries.js';

/** Never Authorization: a header captured in a span attribute is not hashed. */
const REQUEST_HEADERS =
  'idempotency-key,x-idempotency-key,content-length,x-stainless-retry-count,amz-sdk-invocation-id,amz-sdk-request,x-amz-target';
const RESPONSE_HEADERS = [
  'retry-after,retry-after-ms,date,idempotent-replayed,location,ratelimit,ratelimit-policy',
  ...['limit', 'remaining', 'reset'].map((field) => `ratelimit-${field},x-ratelimit-${field}`),
].join();

const DELIVERY_IDS = [
  'idempotency-key',
  ...DELIVERY_HEADERS.flatMap(({ name, within }) => [name, within ?? []].flat()),
].join();

/** Used unless the user has set them. */
const DEFAULTS = {
  OTEL_EXPORTER_OTLP_PROTOCOL: 'http/protobuf',
  // A program that exits without flushing loses less.
  OTEL_BSP_SCHEDULE_DELAY: '200',
  // Python, then Java.
  OTEL_INSTRUMENTATION_HTTP_CAPTURE_HEADERS_CLIENT_REQUEST: REQUEST_HEADERS,
  OTEL_INSTRUMENTATION_HTTP_CAPTURE_HEADERS_CLIENT_RESPONSE: RESPONSE_HEADERS,
  OTEL_INSTRUMENTATION_HTTP_CAPTURE_HEADERS_SERVER_REQUEST: DELIVERY_IDS,
  OTEL_INSTRUMENTATION_HTTP_SERVER_CAPTURE_REQUEST_HEADERS: DELIVERY_IDS,
  OTEL_INSTRUMENTATION_HTTP_CLIENT_CAPTURE_REQUEST_HEADERS: REQUEST_HEADERS,
  OTEL_INSTRUMENTATION_HTTP_CLIENT_CAPTURE_RESPONSE_HEADERS: RESPONSE_HEADERS,
  OTEL_INSTRUMENTATION_GRPC_CAPTURE_METADATA_CLIENT_REQUEST: 'idempotency-key,x-idempotency-key',
  OTEL_INSTRUMENTATION_JDBC_EXPERIMENTAL_TRANSACTION_ENABLED: 'true',
};

/** The environment in which any OpenTelemetry SDK sends every span to the receiver. */
export function runEnvironment(receiverUrl: string, secret: string, configPath: string | undefined): NodeJS.ProcessEnv {
  const { OTEL_EXPORTER_OTLP_TRACES_ENDPOINT: _overriding, ...inherited } = process.env;
  const noProxy = [inherited.no_proxy ?? inherited.NO_PROXY, '127.0.0.1'].filter(Boolean).join();
  return {
    ...DEFAULTS,
    ...inherited,
    OTEL_EXPORTER_OTLP_ENDPOINT: receiverUrl,
    OTEL_TRACES_EXPORTER: 'otlp',
    OTEL_TRACES_SAMPLER: 'always_on',
    RETRY_AUDIT_SECRET: secret,
    ...(configPath && { RETRY_AUDIT_CONFIG: configPath }),
    ...(!noProxy.startsWith('*') && { no_proxy: noProxy, NO_PROXY: noProxy }),
  };
}
