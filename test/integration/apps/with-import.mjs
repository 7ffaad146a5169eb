import { RetryAuditProcessor } from 'retry-audit';
import startTracing from './tracing.cjs';

const stop = startTracing(RetryAuditProcessor);
const { default: job } = await import('./job.cjs');
await job();
await stop();
