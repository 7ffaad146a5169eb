// A server that is told to stop while its spans are still in the batch.
import { job } from './job.mjs';

await job();
setInterval(() => {}, 1000);
setImmediate(() => process.kill(process.pid, 'SIGTERM'));
