import { OTLPTraceExporter } from '@opentelemetry/exporter-trace-otlp-http';
import { NodeSDK } from '@opentelemetry/sdk-node';
import { type Finding, parseLimitHeaders, RetryAuditProcessor, withOperation } from 'retry-audit';

const findings: Finding[] = [];
const processor = new RetryAuditProcessor({
  exporter: new OTLPTraceExporter(),
  onFinding: (finding) => findings.push(finding),
  rules: { 'no-backoff': { minGapMs: 20 } },
});
export const sdk = new NodeSDK({ spanProcessors: [processor] });
export const waitMs: number | undefined = withOperation('id', () => parseLimitHeaders({}, new Date()).waitMs);

// @ts-expect-error A misspelt rule does not compile.
new RetryAuditProcessor({ rules: { 'no-back-off': 'off' } });
