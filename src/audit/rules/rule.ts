import type { z } from 'zod';
import type { Attempt, ProtocolId } from '../../model/attempt.js';
import type { Need } from '../../model/blind-spot.js';
import type { Severity } from '../../model/finding.js';
import type { Zod } from '../../model/validation.js';
import type { Operation } from '../entry.js';
import type { Partition } from '../partition.js';
import type { Topic } from '../topics.js';

/** The protocols whose clients get a status for each try. */
export const WITH_STATUS: readonly ProtocolId[] = ['http', 'rpc', 'aws'];
export const REMOTE: readonly ProtocolId[] = [...WITH_STATUS, 'messaging', 'mail', 'database'];

export interface Verdict {
  /** The request at fault. */
  attempt: Attempt;
  /** Its operation, if that is not the one being judged. */
  operation?: Operation;
  related?: Attempt[];
  /** What happened, with the numbers. */
  happened: string;
  /** What it can cost. */
  cost: string;
  fix: string;
  /** What was inferred rather than seen. With none, the finding is confirmed. */
  unseen?: string[];
  /** What is missing for this to be a fault. It makes the finding a `likely` warning, which a firm one may follow. */
  doubt?: string | undefined;
}

export interface Rule<Id extends string = string, Thresholds extends z.ZodRawShape = Record<never, never>> {
  id: Id;
  severity: Severity;
  summary: string;
  needs: readonly Need[];
  /** Default: on each attempt, unless it simply succeeded and met no other. `settled` is once no more are expected. */
  runs?: readonly ('each-attempt' | 'settled')[];
  /** Default: those whose attempts are requests. */
  protocols?: readonly ProtocolId[];
  /** The numbers that a user can set. */
  thresholds?(z: Zod): Thresholds;
  /** The partitions that only this rule asks about. */
  topics?: readonly Topic[];
  /** The rule is about executing twice, so a request that only costs money is at most a warning. */
  aboutDuplicates?: true;
  /** The rule faults the upstream, and reports once for each upstream and window. */
  aboutUpstream?: true;
  check(
    partition: Partition,
    thresholds: { [Name in keyof Thresholds]?: z.output<Thresholds[Name]> | undefined },
  ): Verdict | undefined;
}

export function defineRule<const Id extends string, Thresholds extends z.ZodRawShape = Record<never, never>>(
  rule: Rule<Id, Thresholds>,
): Rule<Id, Thresholds> {
  return rule;
}
