// An assessment as data. `probe --format json` prints it as it is, so names here are public.
export type NumericLevel = 0 | 1 | 2 | 3 | 4;
export type Level = NumericLevel | 'not-applicable';

/** Whether a level's own requirement holds, whatever the levels below it do. */
export interface Check {
  level: 1 | 2 | 3 | 4;
  name: string;
  status: 'met' | 'failed' | 'unverifiable';
  detail: string;
}

export interface Gap {
  /** The level that it belongs to. */
  level: 1 | 2 | 3 | 4;
  /** `advised` never lowers a level, nor does a fault in `extensions`. `unverified` needs more evidence, not a change. */
  kind: 'required' | 'unverified' | 'advised';
  /** Of the specification: section numbers, and security notes such as `SC-6`. */
  sections: string[];
  text: string;
}

export interface Grade {
  /** What the evidence supports. */
  confirmedLevel: Level;
  declaredLevel: Level | null;
  /** The best estimate, counting what could not be verified. */
  likelyLevel: Level;
  /** How the evidence contradicts the declared level, if it does. */
  contradiction: string | null;
  checks: Check[];
  /** In order of priority. */
  gaps: Gap[];
}

export interface PlanStep {
  title: string;
  text: string;
  language: 'json' | 'http' | 'js';
  /** Where the code goes, for the steps that make up a working service. */
  file?: string;
  code: string;
}

export interface Assessment extends Grade {
  version: 1;
  /** Of Graceful Boundaries. */
  specification: string;
  origin: string;
  /** Every request that the probe sent. The status is null where no answer came. */
  requests: { path: string; status: number | null }[];
  /** What the given traces held for this origin. */
  traffic: { requests: number; refusals: number; rateLimited: number } | null;
  plan: PlanStep[];
  securityNotes: { id: string; text: string }[];
  /** Why something was not checked. */
  notes: string[];
}
