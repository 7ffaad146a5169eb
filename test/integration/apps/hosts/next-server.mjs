// Does what Next.js does with an instrumentation file, and flushes as Vercel does after a request.
import { trace } from '@opentelemetry/api';
import { register } from './instrumentation.js';
import { job } from './job.mjs';

await register();
await job();
// A span may end just after its response has been read.
await new Promise(setImmediate);
await trace.getTracerProvider().getDelegate().forceFlush();
