// Reads a limits discovery document (section 1). Whatever it holds gives problems, never an exception.
import { isSameOrigin, upstreamOfUrl } from '../evidence/http/same-origin.js';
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
  /** Of the extensions, only the sound ones. */
  links?: { changelog: string | undefined; feed: string | undefined; extensions: object | undefined };
  endpoints: DocumentedEndpoint[];
  /** It has entries under `limits`, well formed or not. */
  hasEntries: boolean;
  /** What keeps it from being well formed. */
  problems: string[];
  /** These break a MUST, but section 1 keeps extensions out of the levels. */
  extensionProblems: string[];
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

/** Many serialisers write null for an optional field that is not set. */
const isUnset = (value: unknown) => value === undefined || value === null;

/** Services that limit several methods together write them as `GET, POST` or `GET|POST`. */
export const methodsOf = (method: string): string[] => method.toUpperCase().match(/[A-Z]+|\*/g) ?? [];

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

function readExtensions(value: unknown, home: URL): { sound?: object; problems: string[] } {
  if (isUnset(value)) return { problems: [] };
  if (!isObject(value)) return { problems: ['extensions is not an object'] };
  const isSound = (url: unknown) =>
    typeof url === 'string' &&
    url.trim() !== '' &&
    isSameOrigin(url, upstreamOfUrl(home)) &&
    URL.canParse(url, home.href) &&
    new URL(url, home).origin === home.origin;
  const entries = Object.entries(value);
  return {
    sound: Object.fromEntries(entries.filter(([, url]) => isSound(url))),
    problems: entries.flatMap(([name, url]) =>
      isSound(url) ? [] : `extensions.${name.slice(0, MAX_QUOTED)} is not a relative path or a URL on the same origin`,
    ),
  };
}

function capped(problems: string[]): string[] {
  const more = problems.length - MAX_PROBLEMS;
  return more > 0 ? [...problems.slice(0, MAX_PROBLEMS), `it has ${more} more faults`] : problems;
}

function adviceOn(fields: Record<string, unknown>, endpoints: DocumentedEndpoint[], headers: HeaderMap) {
  const cacheSeconds = Number(/s-maxage=(\d+)/i.exec(headers.get('cache-control') ?? '')?.[1] ?? 0);
  const refusesRepeats = endpoints.some(({ limits }) =>
    limits?.some(({ type, returnsCached }) => type === 'resource-dedup' && returnsCached !== true),
  );
  const candidates: [applies: boolean, section: string, text: string][] = [
    [cacheSeconds < ADVISED_CACHE_SECONDS, '1', 'Serve it with Cache-Control: s-maxage=300 or more.'],
    [
      !textOf(fields.changelog) && !textOf(fields.feed),
      '1',
      'Link a changelog or a feed, so that agents notice changes.',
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
    hasEntries: false,
    problems: [problem],
    extensionProblems: [],
    advice: [],
  };
}

export function readDiscovery(body: string, headers: HeaderMap, url: URL): DiscoveryDocument {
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
  // The format in section 1 and the schema require it, although one of the specification's examples has none.
  if (!textOf(fields.description)) problems.push('it has no description');
  if (!isUnset(fields.conformance) && declaredLevel === null)
    problems.push(`its conformance is not one of ${[...DECLARATIONS.keys()].join(', ')}`);
  // Level 2 asks for an accurate document, and an agent that believes this one would not look at its limits.
  if (entries?.length && declaredLevel === 'not-applicable')
    problems.push('it declares not-applicable but lists limits');
  if (!entries) problems.push('it has no limits object');
  if (entries?.length === 0 && declaredLevel === 0) problems.push('it declares none and lists no limits');
  const endpoints = (entries ?? []).flatMap((entry) => readEndpoint(entry, problems));
  const extensions = readExtensions(fields.extensions, url);
  return {
    service: textOf(fields.service),
    description: textOf(fields.description),
    declaredLevel,
    links: { changelog: textOf(fields.changelog), feed: textOf(fields.feed), extensions: extensions.sound },
    endpoints,
    hasEntries: Boolean(entries?.length),
    problems: capped(problems),
    extensionProblems: capped(extensions.problems),
    advice: adviceOn(fields, endpoints, headers),
  };
}
