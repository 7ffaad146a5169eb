// Findings as spans of their own, sent to a second endpoint, for all traffic whether sampled or not:
//   FINDINGS_URL=http://localhost:4318/v1/traces node --import ./examples/side-exporter.mjs app.js
import { OTLPTraceExporter } from '@opentelemetry/exporter-trace-otlp-http';
import { HttpInstrumentation } from '@opentelemetry/instrumentation-http';
import { UndiciInstrumentation } from '@opentelemetry/instrumentation-undici';
import { NodeSDK } from '@opentelemetry/sdk-node';
import { BatchSpanProcessor, ParentBasedSampler, TraceIdRatioBasedSampler } from '@opentelemetry/sdk-trace-base';
import { RetryAuditProcessor } from 'retry-audit';
import { recordingEverything } from './record-only-sampler.mjs';

const exportedShare = Number(process.env.SAMPLE_RATIO ?? 0.1);

const sdk = new NodeSDK({
  serviceName: 'checkout',
  autoDetectResources: false,
  sampler: recordingEverything(new ParentBasedSampler({ root: new TraceIdRatioBasedSampler(exportedShare) })),
  spanProcessors: [
    new RetryAuditProcessor({
      exporter: new OTLPTraceExporter({ url: process.env.FINDINGS_URL }),
      onFinding: ({ rule, message }) => console.warn(`${rule}: ${message}`),
    }),
    new BatchSpanProcessor(new OTLPTraceExporter()),
  ],
  instrumentations: [new HttpInstrumentation(), new UndiciInstrumentation()],
});
sdk.start();

process.once('beforeExit', () => sdk.shutdown().catch(console.error));
