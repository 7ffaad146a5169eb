// A NodeSDK set-up that keeps its exporter:  node --import ./examples/node-sdk.mjs app.js
import { OTLPTraceExporter } from '@opentelemetry/exporter-trace-otlp-http';
import { HttpInstrumentation } from '@opentelemetry/instrumentation-http';
import { UndiciInstrumentation } from '@opentelemetry/instrumentation-undici';
import { NodeSDK } from '@opentelemetry/sdk-node';
import { BatchSpanProcessor } from '@opentelemetry/sdk-trace-base';
import { RetryAuditProcessor } from 'retry-audit';

const sdk = new NodeSDK({
  serviceName: 'checkout',
  autoDetectResources: false,
  // Once `spanProcessors` is given, NodeSDK ignores `traceExporter` and the exporter named in the
  // environment, so the exporter has to be in this list too.
  spanProcessors: [new RetryAuditProcessor(), new BatchSpanProcessor(new OTLPTraceExporter())],
  instrumentations: [new HttpInstrumentation(), new UndiciInstrumentation()],
});
sdk.start();

// Sends the last spans. If the app handles SIGTERM itself, it decides when to exit.
const stop = () => sdk.shutdown().catch(console.error);
process.once('beforeExit', stop);
process.once('SIGTERM', () => process.listenerCount('SIGTERM') || stop().then(() => process.exit(143)));
