const { OTLPTraceExporter } = require('@opentelemetry/exporter-trace-otlp-http');
const { HttpInstrumentation } = require('@opentelemetry/instrumentation-http');
const { UndiciInstrumentation } = require('@opentelemetry/instrumentation-undici');
const { NodeSDK } = require('@opentelemetry/sdk-node');

const { dependencies } = require('./package.json');
const sdkPackage = '@opentelemetry/sdk-trace' in dependencies ? 'sdk-trace' : 'sdk-trace-base';
const { BatchSpanProcessor } = require(`@opentelemetry/${sdkPackage}`);

/** Starts tracing, and returns the function that stops it. */
module.exports = function startTracing(RetryAuditProcessor) {
  const exporter = new OTLPTraceExporter();
  const sdk = new NodeSDK({
    serviceName: 'checkout',
    autoDetectResources: false,
    spanProcessors: [
      new RetryAuditProcessor({ exporter: new OTLPTraceExporter({ url: process.env.FINDINGS_URL }) }),
      new BatchSpanProcessor(sdkPackage === 'sdk-trace' ? { exporter } : exporter),
    ],
    instrumentations: [new HttpInstrumentation(), new UndiciInstrumentation()],
  });
  sdk.start();
  return () => sdk.shutdown();
};
