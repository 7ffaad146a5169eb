import { OTLPTraceExporter } from '@opentelemetry/exporter-trace-otlp-http';
import { HttpInstrumentation } from '@opentelemetry/instrumentation-http';
import { UndiciInstrumentation } from '@opentelemetry/instrumentation-undici';
import { NodeSDK } from '@opentelemetry/sdk-node';
import { BatchSpanProcessor } from '@opentelemetry/sdk-trace-base';
import { RetryAuditProcessor } from 'retry-audit';

const { RetryAuditProcessor: Second } = await import(process.env.SECOND_COPY);
const sdk = new NodeSDK({
  autoDetectResources: false,
  spanProcessors: [new RetryAuditProcessor(), new Second(), new BatchSpanProcessor(new OTLPTraceExporter())],
  instrumentations: [new HttpInstrumentation(), new UndiciInstrumentation()],
});
sdk.start();
process.once('beforeExit', () => sdk.shutdown());
