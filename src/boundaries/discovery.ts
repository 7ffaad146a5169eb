// Reads a limits discovery document (section 1). Whatever it holds gives problems, never an exception.
import type { HeaderMap } from '../model/span-view.js';
import { isObject } from '../otlp/json-values.js';
import type { Level } from './model.js';

export interface PublishedLimit {
  type: string;
  maxRequests: number;
  windowSeconds: number;
  description: string;
  [optional: string]: unknown;
}

export interface DocumentedEndpoint {
  name: string;
  endpoint: string;
  method: string;
  /** Those that are well formed. Empty for an endpoint without limits; missing if none could be read. */
  limits: PublishedLimit[] | undefined;
  note: string | undefined;
}

export interface DiscoveryDocument {
  service: string | undefined;
  description: string | undefined;
  declaredLevel: Level | null;
  links?: Record<'changelog' | 'feed', string | undefined>;
  endpoints: DocumentedEndpoint[];
  /** What keeps it from being well formed. */
  problems: string[];
  /** What the specification only advises. */
  advice: { section: string; text: string }[];
}

const MAX_PROBLEMS = 10;
const MAX_QUOTED = 60;
const ADVISED_CACHE_SECONDS = 300;
const DECLARATIONS = new Map<unknown, Level>([
  ['not-applicable', 'not-applicable'],
  ['none', 0],
  ['level-1', 1],
  ['level-2', 2],
  ['level-3', 3],
  ['level-4', 4],
]);

const textOf = (value: unknown) => (typeof value === 'string' && value.trim() ? value : undefined);
const isAmount = (value: unknown) => typeof value === 'number' && Number.isFinite(value) && value >= 0;

const LIMIT_FIELDS = { type: textOf, maxRequests: isAmount, windowSeconds: isAmount, description: textOf };

function readLimit(value: unknown, place: string, problems: string[]): PublishedLimit[] {
  const fields = isObject(value) ? value : {};
  const lacking = Object.entries(LIMIT_FIELDS).flatMap(([name, isUsable]) => (isUsable(fields[name]) ? [] : name));
  if (lacking.length) problems.push(`${place} has no usable ${lacking.join(', ')}`);
  const plain = Object.entries(fields).filter(([, each]) => typeof each !== 'object');
  return lacking.length ? [] : [Object.fromEntries(plain) as PublishedLimit];
}

function readEndpoint([name, value]: [string, unknown], problems: string[]): DocumentedEndpoint[] {
  const place = `limits.${name.slice(0, MAX_QUOTED)}`;
  const fields = isObject(value) ? value : {};
  const [endpoint, method] = [textOf(fields.endpoint), textOf(fields.method)];
  if (!endpoint) problems.push(`${place} has no endpoint`);
  if (!method) problems.push(`${place} has no method`);
  if (!Array.isArray(fields.limits)) problems.push(`${place} has no list of limits`);
  const limits = (Array.isArray(fields.limits) ? fields.limits : []).flatMap((limit: unknown, at) =>
    readLimit(limit, `${place}.limits[${at}]`, problems),
  );
  const isUnlimited = Array.isArray(fields.limits) && !fields.limits.length;
  const usable = limits.length || isUnlimited ? limits : undefined;
  return endpoint && method ? [{ name, endpoint, method, limits: usable, note: textOf(fields.note) }] : [];
}

function adviceOn(fields: Record<string, unknown>, endpoints: DocumentedEndpoint[], headers: HeaderMap) {
  const cacheSeconds = Number(/s-maxage=(\d+)/i.exec(headers.get('cache-control') ?? '')?.[1] ?? 0);
  const refusesRepeats = endpoints.some(({ limits }) =>
    limits?.some(({ type, returnsCached }) => type === 'resource-dedup' && returnsCached !== true),
  );
  const candidates: [applies: boolean, section: string, text: string][] = [
    [!textOf(fields.description), '1', 'Give the discovery document a description.'],
    [cacheSeconds < ADVISED_CACHE_SECONDS, '1', 'Serve it with Cache-Control: s-maxage=300 or more.'],
    [
      !textOf(fields.changelog) && !textOf(fields.feed),
      '1',
      'Link a changelog or a feed, so that agents notice changes.',
    ],
    [
      fields.conformance !== undefined && !DECLARATIONS.has(fields.conformance),
      '1',
      `Set conformance to one of ${[...DECLARATIONS.keys()].join(', ')}.`,
    ],
    [
      refusesRepeats,
      '5',
      'Answer a resource-dedup limit with 200 and the cached result, and publish returnsCached: true.',
    ],
  ];
  return candidates.flatMap(([applies, section, text]) => (applies ? { section, text } : []));
}

export function unreadableDocument(problem: string): DiscoveryDocument {
  return {
    service: undefined,
    description: undefined,
    declaredLevel: null,
    endpoints: [],
    problems: [problem],
    advice: [],
  };
}

export function readDiscovery(body: string, headers: HeaderMap): DiscoveryDocument {
  let fields: unknown;
  try {
    fields = JSON.parse(body);
  } catch {
    return unreadableDocument('it is not JSON');
  }
  if (!isObject(fields)) return unreadableDocument('it is not a JSON object');

  const problems: string[] = [];
  const declaredLevel = DECLARATIONS.get(fields.conformance) ?? null;
  const entries = isObject(fields.limits) ? Object.entries(fields.limits) : undefined;
  if (!textOf(fields.service)) problems.push('it has no service');
  if (!entries) problems.push('it has no limits object');
  if (entries?.length === 0 && declaredLevel === 0) problems.push('it declares none and lists no limits');
  const endpoints = (entries ?? []).flatMap((entry) => readEndpoint(entry, problems));
  const more = problems.length - MAX_PROBLEMS;
  return {
    service: textOf(fields.service),
    description: textOf(fields.description),
    declaredLevel,
    links: { changelog: textOf(fields.changelog), feed: textOf(fields.feed) },
    endpoints,
    problems: more > 0 ? [...problems.slice(0, MAX_PROBLEMS), `it has ${more} more faults`] : problems,
    advice: adviceOn(fields, endpoints, headers),
  };
}
