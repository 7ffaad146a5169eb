export type { Assessment, Level } from './model.js';
export { type ProbeOptions, probe } from './probe.js';
