// When and where each request was made. A request is read later, by which time the active context may be another's.
import { type Span, trace } from '@opentelemetry/api';
import type { Creation } from './hub.js';

/** Only requests that are never sent could fill it. */
const MAX_UNREAD = 20_000;
const RENEWED_EVERY = 128;

let unread = new Set<Creation>();
let created = 0;
let activeSpan: () => Span | undefined = () => trace.getActiveSpan();

/** For a tracer that keeps its active span outside OpenTelemetry's context. */
export function findActiveSpanWith(find: () => Span | undefined): void {
  activeSpan = () => trace.getActiveSpan() ?? find();
}

const allUnread = () => unread;

export function noteCreation(method: string, origin: unknown, target: string): Creation {
  // The discarded tables of a long-lived Set keep what they held alive until a full collection.
  if (++created % RENEWED_EVERY === 0 && unread.size < RENEWED_EVERY) unread = new Set(unread);
  if (unread.size >= MAX_UNREAD) unread.clear();
  const creation = { method, origin, target, at: performance.now(), activeSpan: activeSpan(), allUnread };
  unread.add(creation);
  return creation;
}

export function noteRead(creation: Creation): void {
  unread.delete(creation);
}
