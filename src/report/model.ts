// A report as data. `--format json` prints it as it is, so names here are public.

import type { RuleId } from '../audit/rules/index.js';
import type { Gap } from '../boundaries/model.js';
import type { Dialect, Failure, Outcome } from '../model/attempt.js';
import type { BlindSpot } from '../model/blind-spot.js';
import type { Site } from '../model/drill.js';
import type { Code, Confidence, Finding, Place, Severity } from '../model/finding.js';
import type { RouteOptions } from '../model/options.js';

/** One attempt in an example's timeline. Times are milliseconds from the start of the first. */
export interface Step {
  spanId: string;
  request: string;
  startMs: number;
  endMs: number;
  outcome: Outcome;
  status?: number | undefined;
  /** An RPC's code. */
  code?: string | undefined;
  failure?: Failure | undefined;
  /** The wait that its response asked for. */
  waitMs?: number | undefined;
  /** For how long its response said that no quota remained. */
  quotaSpentMs?: number | undefined;
  /** `A`, `B` and so on for distinct keys, `none`, or missing when not captured. */
  key?: string | undefined;
}

/** How a drill brought a finding about. */
export interface Provocation {
  injected: string;
  /** The text of the finding's line of code. */
  excerpt?: string | undefined;
  callerExcerpt?: string | undefined;
  /** The frames above that line, nearest first. */
  callers: Code[];
}

export interface DrillSummary {
  /** The runs with faults. */
  rounds: number;
  plainRunMs: number;
  totalMs: number;
  /** Why the gate cannot pass, although nothing may fail it. */
  incomplete?: string | undefined;
}

export interface Example {
  traceId: string;
  spanId: string;
  /** In the user's tracing UI. */
  url?: string | undefined;
  confidence: Confidence;
  message: string;
  /** Empty for a finding that was read from the traces without its attempts. */
  timeline: Step[];
  drill?: Provocation | undefined;
}

/** The findings that share a fingerprint and a line of code. Severity and confidence are the highest among them. */
export interface FindingGroup extends Place {
  fingerprint: string;
  rule: RuleId;
  severity: Severity;
  confidence: Confidence;
  count: number;
  fix: string;
  /** The rule's section of the manual, relative to the working folder. */
  docs: string;
  failsGate: boolean;
  code?: Code | undefined;
  caller?: Code | undefined;
  /** The baseline's reason, if it accepts these findings. */
  accepted?: string | undefined;
  examples: Example[];
}

export interface WriteEndpoint extends Place {
  operation?: string | undefined;
  calls: number;
  retries: number;
  unknownOutcomes: number;
  key: 'carries' | 'lacks' | 'sometimes' | 'ineffective' | 'unknown';
  /** Nothing stops a repeat from executing, and the client is known to retry. */
  atRisk: boolean;
  /** Why it is at risk, or why it needs no key. */
  note?: string | undefined;
}

export interface Upstream {
  upstream: string;
  /** The Graceful Boundaries level that traffic alone confirms. */
  level: 0 | 1;
  /** False when no refusal has settled level 1 either way. */
  levelVerified: boolean;
  requests: number;
  /** Responses with a status of 400 or more, and the 429s among them. */
  refusals: number;
  rateLimited: number;
  unknownOutcomes: number;
  dialect: Dialect | null;
  lowestRemaining: number | null;
  /** The pauses between a limit's refusal and the resend, added up. */
  waitedMs: number;
  /** What its responses were seen to get wrong. */
  gaps: Gap[];
}

export interface Gate {
  failOn: Severity | 'never';
  minConfidence: Confidence;
}

export interface AcceptedFinding extends Place {
  rule: string;
  /** With a file, the entry accepts only that file's findings in this function, or in none that has a name. */
  file?: string | undefined;
  function?: string | undefined;
  /** For a shared helper: the entry accepts only the findings that come through this function. */
  caller?: string | undefined;
  reason: string;
  /** The route is as a version 1 baseline had it, when other segments were masked. */
  routeVersion?: 1 | undefined;
}

export interface Summary {
  spansRead: number;
  attempts: number;
  /** The calls that were not audited, or not wholly, by kind. Missing when there were none. */
  unaudited?: Record<string, number> | undefined;
  services: string[];
  /** The span time that the attempts cover, in ISO 8601. */
  from?: string | undefined;
  to?: string | undefined;
  findings: number;
  /** Findings that the baseline does not accept, by severity. */
  open: Record<Severity, number>;
  accepted: number;
  gate: Gate & { passed: boolean; failing: number };
  /** What went uncounted or unlisted because a limit was reached, and input that was left out. */
  notes: string[];
  drill?: DrillSummary | undefined;
}

export interface Report {
  version: 1;
  summary: Summary;
  /** Worst first. */
  groups: FindingGroup[];
  findings: Finding[];
  /** In a drill's report: one for each place that writes. */
  sites?: Site[] | undefined;
  writes: WriteEndpoint[];
  upstreams: Upstream[];
  blindSpots: BlindSpot[];
  /** Baseline entries that matched nothing. */
  unusedBaseline: AcceptedFinding[];
  /** Route options that matched no call. */
  unusedRoutes: RouteOptions[];
}
