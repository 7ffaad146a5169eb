import type { Json } from './values.js';

export type Entry = { event: string } & Record<string, Json | Record<string, Json | undefined> | undefined>;

/** A record after a transition, with the history entries that tell of it: at least one. */
export interface Step<State> {
  record: State;
  entries: Entry[];
}
