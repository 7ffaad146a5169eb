// SET_UP chooses how the audit is added: by an integration, by a span processor, or not here at all.
import * as Sentry from '@sentry/node';

const setUps = {
  integration: async () => ({ integrations: [(await import('retry-audit/sentry')).retryAuditIntegration()] }),
  processor: async () => ({ openTelemetrySpanProcessors: [new (await import('retry-audit')).RetryAuditProcessor()] }),
  none: () => ({}),
};

Sentry.init({
  dsn: process.env.SENTRY_DSN,
  tracesSampleRate: 1,
  ...(await setUps[process.env.SET_UP ?? 'none']()),
  ...JSON.parse(process.env.SENTRY_OPTIONS ?? '{}'),
});
