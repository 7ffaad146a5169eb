import * as Sentry from '@sentry/node';
import { checkout } from './checkout.mjs';

await Sentry.startSpan({ name: 'checkout' }, checkout);
await Sentry.close(30_000);
