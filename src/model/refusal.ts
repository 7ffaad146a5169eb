/** What a non-success body can get wrong under Graceful Boundaries. */
export const STRUCTURE_FAULTS = [
  'not-json',
  'no-error',
  'no-detail',
  'no-why',
  'why-restates',
  'no-limit',
  'no-retry-after-seconds',
  'no-wait-in-detail',
  'html-without-wait',
] as const;

/** Against a security note. Of these, only an unsafe URL affects a level. */
const SECURITY_FAULTS = ['unsafe-url', 'why-names-mechanism', 'expected-lists-rejections'] as const;

export type StructureFault = (typeof STRUCTURE_FAULTS)[number];
export type RefusalFault = StructureFault | (typeof SECURITY_FAULTS)[number];

/** The verdicts on a non-success body. None of its text is kept. */
export interface Refusal {
  isHtml: boolean;
  /** `undefined` when too little of the body was seen to judge it. */
  faults: readonly RefusalFault[] | undefined;
  /** It offers a next step other than waiting. */
  guides: boolean;
}

export function structureFaults(refusal: Refusal | undefined): StructureFault[] {
  return STRUCTURE_FAULTS.filter((fault) => refusal?.faults?.includes(fault));
}

/** Each completes "The body …". */
export const FAULT_PHRASES: Record<RefusalFault, string> = {
  'not-json': 'is not a JSON object',
  'no-error': 'has no `error` in snake_case',
  'no-detail': 'has no `detail`',
  'no-why': 'has no `why`',
  'why-restates': 'has a `why` that repeats the error instead of giving a reason',
  'no-limit': 'has no `limit` that states the limit in words',
  'no-retry-after-seconds': 'has no `retryAfterSeconds` that is a whole number of zero or more',
  'no-wait-in-detail': 'does not state the wait in `detail`',
  'html-without-wait': 'is an HTML page with no `retry-after` meta tag, JSON alternate link or Retry-After header',
  'unsafe-url': 'points `cachedResultUrl`, `alternativeEndpoint` or `scanUrl` outside its own origin',
  'why-names-mechanism': 'has a `why` that names how the protection is built',
  'expected-lists-rejections': 'has an `expected` that lists what is rejected',
};
