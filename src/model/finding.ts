/** Lowest first. */
export const SEVERITIES = ['info', 'warning', 'error'] as const;
export type Severity = (typeof SEVERITIES)[number];

/** Lowest first. */
export const CONFIDENCES = ['likely', 'confirmed'] as const;
export type Confidence = (typeof CONFIDENCES)[number];

/** A place in the system. */
export interface Place {
  service: string;
  method: string;
  upstream: string;
  route: string;
}

export interface SpanReference {
  traceId: string;
  spanId: string;
}

/** A line of the project's own code. */
export interface Code {
  /** Relative to the working folder, in forward slashes. */
  file: string;
  line: number;
  function?: string | undefined;
}

export interface Finding<Rule extends string = string> {
  /** Follows from rule, trace and span, so one finding has one id wherever it turns up. */
  id: string;
  rule: Rule;
  severity: Severity;
  /** `confirmed` when all that the finding rests on was seen. A `likely` one says in its message what was not. */
  confidence: Confidence;
  /** What happened and what it can cost. */
  message: string;
  fix: string;
  /** Names the place in the system (rule, service, method, upstream, route) and is the same in every run. */
  fingerprint: string;
  traceId: string;
  /** The request at fault. */
  spanId: string;
  /** The other requests that show the fault. */
  related: SpanReference[];
  service: string;
  method: string;
  /** Host and port. */
  upstream: string;
  /** The path, with ids and secrets masked. */
  route: string;
  operationId: string;
  /** The innermost line of the project's own code that led to the request, where that is known. */
  code?: Code | undefined;
  /** In a drill, where `code` is in a shared helper: the frame above it that tells this use from the others. */
  caller?: Code | undefined;
  /** How many earlier findings with this fingerprint were held back by `warningLimit` since the last such count. */
  heldBack?: number | undefined;
}

export function severityRank(severity: Severity): number {
  return SEVERITIES.indexOf(severity);
}

export type Weight = Pick<Finding, 'severity' | 'confidence'>;

/** A rule reports once for an operation, except that an error may follow a warning that was in doubt. */
export function removesDoubt(later: Weight, earlier: Weight): boolean {
  return later.severity === 'error' && earlier.severity === 'warning' && earlier.confidence === 'likely';
}
