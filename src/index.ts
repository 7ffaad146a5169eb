export type { LimitHeaders } from './model/attempt.js';
export type { BlindSpot } from './model/blind-spot.js';
export type { Finding } from './model/finding.js';
export type { RetryAuditOptions } from './processor/options.js';
export { RetryAuditProcessor } from './processor/processor.js';
export { withOperation } from './processor/with-operation.js';
export { parseLimitHeaders } from './projection/limit-headers.js';
