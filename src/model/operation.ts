import type { Attempt } from './attempt.js';

/** The attempts of one logical action, as rules see them. */
export interface Operation {
  readonly id: string;
  /** In start order. A long operation keeps a bounded selection. */
  readonly attempts: readonly Attempt[];
  /** How many attempts there were, kept or not. */
  readonly attemptCount: number;
  /** When the first successful read of the resource ended after this attempt's unknown outcome. */
  checkedAt(attempt: Attempt): number | undefined;
  /** A later request could have been a resend, and the evidence could not tell. */
  readonly mayHaveBeenResent: boolean;
}

/** One of several retry loops that run inside each other. */
export interface RetryLayer {
  first: Attempt;
  /** For each attempt of the layer around it. */
  attempts: number;
}
