import * as Sentry from '@sentry/node';

Sentry.init({ dsn: process.env.SENTRY_DSN, ...(process.env.TRACING !== 'off' && { tracesSampleRate: 1 }) });
