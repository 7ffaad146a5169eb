import * as Sentry from '@sentry/node';
import job from '../job.cjs';

await Sentry.startSpan({ name: 'checkout' }, job);
await Sentry.close(5000);
