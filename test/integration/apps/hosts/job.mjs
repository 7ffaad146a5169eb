import { trace } from '@opentelemetry/api';
import { checkout } from './checkout.mjs';

export const job = () =>
  trace.getTracer('shop').startActiveSpan('checkout', (span) => checkout().finally(() => span.end()));
