import { job } from './job.mjs';

await job();
