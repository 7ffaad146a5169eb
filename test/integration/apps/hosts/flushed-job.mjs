// For a set-up that gives no handle on its provider.
import { trace } from '@opentelemetry/api';
import job from '../job.cjs';

await job();
// A span may end just after its response has been read.
await new Promise(setImmediate);
await trace.getTracerProvider().getDelegate().forceFlush();
