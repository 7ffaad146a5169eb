// Which business action a call was made for, and how surely that is known.

/**
 * - `job`: a message or a job has an id
 * - `publish`: a message has none, and is known by the span that published it
 * - `conversation`: an agent's conversation or session has an id
 * - `guard`: the call was made under the execution guard
 * - `delivery`: an inbound request has a delivery id or a key, or is marked as a retry of an equal one
 * - `hang-up`: it is equal to one whose caller left before the answer
 * - `server-error`: it is equal to one that was answered with a 5xx
 * - `copy`: it is equal to one that was still being served, as after a double click, or to a signed event
 */
export const DECLARATION_SOURCES = [
  'job',
  'publish',
  'conversation',
  'guard',
  'delivery',
  'hang-up',
  'server-error',
  'copy',
] as const;

/**
 * Why another run under one id may be no repeat.
 * - `subscriber`: its span names no consumer group or queue, and each of those gets its own copy of a message
 * - `continued`: unless it failed, it may have asked to run again, as a job does to go on with its next step
 * - `reusable`: the same, and the application chose its id, which it may give to a later job
 * - `activity`: it may fail on purpose, since a workflow polls by retrying an activity
 */
export const RUN_CAVEATS = ['subscriber', 'continued', 'reusable', 'activity'] as const;
export type RunCaveat = (typeof RUN_CAVEATS)[number];

/** One run of a business action. */
export interface Declaration {
  /** A hash, or the trace id of the first run, where that one declared nothing. */
  id: string;
  run: string;
  /** What implies it. Missing when `withOperation` declared it. */
  source?: (typeof DECLARATION_SOURCES)[number] | undefined;
  caveat?: RunCaveat | undefined;
}

interface Call {
  declaration: Declaration | undefined;
}

/** The id that sets its action apart from all others. A consumer may publish a message again, under another span. */
export function actionIdOf({ declaration }: Call): string | undefined {
  return declaration?.source === 'publish' ? undefined : declaration?.id;
}

/** Whether the user named its action, with `withOperation`. */
export function isDeclaredByUser({ declaration }: Call): boolean {
  return declaration !== undefined && declaration.source === undefined;
}

export function isGuarded({ declaration }: Call): boolean {
  return declaration?.source === 'guard';
}

/** Whether its message has no id, and is taken for another because one span published both. */
export function isKnownByPublisher({ declaration }: Call): boolean {
  return declaration?.source === 'publish';
}

/** Whether its inbound request equals an earlier one with which nothing had gone wrong. */
export function servesCopy({ declaration }: Call): boolean {
  return declaration?.source === 'copy';
}

/** Whether its inbound request has no id, and is taken for a repeat because it equals another. */
export function wasAskedAgain(call: Call): boolean {
  return servesCopy(call) || call.declaration?.source === 'hang-up' || call.declaration?.source === 'server-error';
}

/** Whether its run is joined to others although nothing says that they are one action. */
export function isOnlyAlike(call: Call): boolean {
  return call.declaration?.source === 'conversation' || servesCopy(call) || isKnownByPublisher(call);
}
