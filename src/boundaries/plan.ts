// The implementation plan. Text from the service enters its code only as JSON.
import { visible } from '../model/wording.js';
import { basePathOf, DISCOVERY_PATHS, isUnder } from './base-path.js';
import type { Discovery } from './checks.js';
import { type DocumentedEndpoint, methodsOf, type PublishedLimit } from './discovery.js';
import type { PlanStep } from './model.js';
import { middlewareSource } from './plan-middleware.js';
import type { ObservedEndpoint, UpstreamEvidence } from './traffic.js';

const MAX_ENDPOINTS = 200;
const ASSUMED = { maxRequests: 60, windowSeconds: 60 };
const WHY = 'Limits keep the service responsive for every caller.';

function asJson(value: unknown): string {
  return JSON.stringify(value, null, 2).split('\n').map(visible).join('\n');
}

function perCaller({ maxRequests, windowSeconds }: typeof ASSUMED): PublishedLimit {
  const description = `${maxRequests} requests per IP address per ${windowSeconds} seconds.`;
  return { type: 'ip-rate', maxRequests, windowSeconds, description };
}

function observedLimit({ limit, windowSeconds, longestResetMs }: ObservedEndpoint): PublishedLimit | undefined {
  if (limit === undefined) return undefined;
  return perCaller({
    maxRequests: limit,
    windowSeconds: windowSeconds || Math.ceil(longestResetMs / 1000) || ASSUMED.windowSeconds,
  });
}

/** What two spellings of one endpoint have in common, once for each of its methods. */
function shapesOf(method: string, path: string, base: string): string[] {
  const pattern = path.slice(isUnder(base, path) ? base.length : 0).replace(/:\w+|\{\w+\}/g, '*');
  return methodsOf(method).map((each) => `${each} ${pattern}`);
}

/** What the service documents, then what it was seen to serve, then the discovery document itself. */
function endpointsOf(
  documented: readonly DocumentedEndpoint[],
  evidence: UpstreamEvidence,
  discoveryPath: string,
  base: string,
) {
  const observed = new Map(
    [...evidence.endpoints.values()].map((each) => [shapesOf(each.method, each.route, base)[0], each]),
  );
  const anyObserved = [...observed.values()].map(observedLimit).find(Boolean);
  const endpoints: DocumentedEndpoint[] = [];
  const covered = new Set<string>();
  const assumed: string[] = [];
  const add = (name: string, method: string, endpoint: string, published?: PublishedLimit[], note?: string) => {
    const shapes = shapesOf(method, endpoint, base);
    if (shapes.every((shape) => covered.has(shape))) return;
    for (const shape of shapes) covered.add(shape);
    const seen = shapes.map((shape) => observed.get(shape)).find(Boolean);
    const own = seen && observedLimit(seen);
    if (!published && !own) assumed.push(name);
    const limits = published ?? [own ?? anyObserved ?? perCaller(ASSUMED)];
    endpoints.push({ name, endpoint, method, limits, note });
  };
  for (const { name, method, endpoint, limits, note } of documented.slice(0, MAX_ENDPOINTS))
    add(name, method, endpoint, limits, note);
  for (const { method, route } of observed.values()) add(`${method} ${route}`, method, route);
  add(`GET ${discoveryPath}`, 'GET', discoveryPath, [perCaller(ASSUMED)]);
  return { endpoints, assumed };
}

export function planFor(target: URL, discovery: Discovery, evidence: UpstreamEvidence): PlanStep[] {
  const found = discovery.state === 'found' ? discovery : undefined;
  const base = basePathOf(target);
  const discoveryPath = found?.document.service ? found.path : base + DISCOVERY_PATHS[0];
  const { endpoints, assumed } = endpointsOf(found?.document.endpoints ?? [], evidence, discoveryPath, base);
  const { maxRequests, windowSeconds, description } =
    endpoints.flatMap(({ limits = [] }) => limits)[0] ?? perCaller(ASSUMED);
  const wait = Math.ceil(windowSeconds);
  const humanUrl = target.origin + discoveryPath;
  const toCheck = assumed.length
    ? ` No limit was seen for ${assumed.slice(0, 10).join(', ')}: put in your own numbers.`
    : '';

  return [
    {
      title: 'The discovery document (level 2)',
      text: `Serve this at ${discoveryPath} with \`Cache-Control: public, s-maxage=3600\`. A limit taken from headers is assumed to be per IP address, and its window, if not stated, to be the longest reset seen. Add a changelog or a feed once you have one.${toCheck}`,
      language: 'json',
      file: 'limits.json',
      code: asJson({
        service: found?.document.service ?? target.hostname,
        description: found?.document.description ?? `The API at ${target.host}.`,
        conformance: 'level-4',
        ...found?.document.links,
        limits: Object.fromEntries(endpoints.map(({ name, ...entry }) => [name, entry])),
      }),
    },
    {
      title: 'The refusal body and its guidance (levels 1 and 3)',
      text: `Send this with status 429 and \`Retry-After: ${wait}\`, with the real wait in both. Every other non-success needs \`error\`, \`detail\` and \`why\`. Point \`humanUrl\` at your help page, and add \`cachedResultUrl\`, \`alternativeEndpoint\` or \`upgradeUrl\` where you have one.`,
      language: 'json',
      code: asJson({
        error: 'rate_limit_exceeded',
        detail: `This limit is used up. Try again in ${wait} seconds.`,
        limit: description,
        retryAfterSeconds: wait,
        why: WHY,
        humanUrl,
      }),
    },
    {
      title: 'The headers (level 4)',
      text: 'Send these with every success, for the limit that has the least left.',
      language: 'http',
      code: `RateLimit: limit=${maxRequests}, remaining=${Math.max(0, maxRequests - 1)}, reset=${wait}\nRateLimit-Policy: ${maxRequests};w=${wait}`,
    },
    {
      title: 'All of it as Node middleware',
      text: 'Save this beside `limits.json`. With Express, call `app.use(boundaries)` before your routes and `app.use(notFound, failed)` after them. With node:http, call `boundaries(request, response, next)`. It counts in memory and for each endpoint apart. If you have a limiter already, keep it, and take only `refuse` and the headers from here.',
      language: 'js',
      file: 'boundaries.mjs',
      code: middlewareSource({
        basePath: asJson(base),
        discoveryPath: asJson(discoveryPath),
        humanUrl: asJson(humanUrl),
        why: asJson(WHY),
      }),
    },
  ];
}
