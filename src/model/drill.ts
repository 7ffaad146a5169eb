import type { Code, Place } from './finding.js';

/**
 * The first four let a request through and lose its reply. `429` answers in place of the upstream. `redelivery` gives
 * the project's own server a request twice, if that has a delivery id or a key.
 */
export const FAULTS = ['reset', '502', '500', 'timeout', '429', 'redelivery'] as const;
export type Fault = (typeof FAULTS)[number];

/** A place in the project that writes, with what the drill learnt of it. */
export interface Site extends Omit<Place, 'service'> {
  /** GraphQL operation, JSON-RPC method or AWS action. */
  operation?: string | undefined;
  code?: Code | undefined;
  /** The frames above `code`, nearest first. */
  callers?: Code[] | undefined;
  /** About this site's own write, wherever the fault was. */
  verdict: 'repeats' | 'holds' | 'not-drilled';
  /** Those that were injected here. */
  faults: Fault[];
  reason?: string | undefined;
}
