/** The plan's middleware. Each value is a JavaScript string literal. */
export function middlewareSource({
  basePath,
  discoveryPath,
  humanUrl,
  why,
}: Record<'basePath' | 'discoveryPath' | 'humanUrl' | 'why', string>): string {
  return `import { readFileSync } from 'node:fs';

const BASE_PATH = ${basePath};
const DISCOVERY_PATH = ${discoveryPath};
const GUIDANCE = { humanUrl: ${humanUrl} };
const WHY = ${why};

const discovery = JSON.parse(readFileSync(new URL('./limits.json', import.meta.url), 'utf8'));
// An endpoint may be written with or without the base path.
const withoutBase = (path) => (path.startsWith(BASE_PATH + '/') ? path.slice(BASE_PATH.length) : path);
const segmentsOf = (path) => withoutBase(path).split('?')[0].toLowerCase().split('/').filter(Boolean);

// Whose requests count together, by the limit's type. A type that is not here needs a check of its own.
const address = (request) => request.ip ?? request.socket.remoteAddress;
// Put the id of the authenticated account here: anyone can make up a header.
const account = (request) => request.headers.authorization ?? request.headers['x-api-key'] ?? address(request);
const CALLERS = new Map([
  ['ip-rate', address],
  ['burst-rate', address],
  ['cooldown', address],
  ['key-rate', account],
  ['user-rate', account],
  ['quota', account],
  ['global-rate', () => 'everyone'],
]);

const counters = Object.values(discovery.limits).flatMap(({ endpoint, method, limits }) =>
  limits
    .filter(({ type, windowSeconds }) => CALLERS.has(type) && windowSeconds > 0)
    .map((limit) => ({ limit, methods: method.toUpperCase().split(/[^A-Z*]+/), pattern: segmentsOf(endpoint), endsAt: 0, used: new Map() })),
);

const methodOf = (request) => (request.method === 'HEAD' ? 'GET' : request.method);

function applies({ methods, pattern }, request) {
  const segments = segmentsOf(request.url);
  const isLongEnough = pattern.at(-1) === '*' ? segments.length >= pattern.length : segments.length === pattern.length;
  const fits = (part, at) => /^[:{*]/.test(part) || part === segments[at];
  const hasMethod = methods.some((method) => [methodOf(request), '*', 'ANY', 'ALL'].includes(method));
  return hasMethod && isLongEnough && pattern.every(fits);
}

function spend(counter, request) {
  const caller = CALLERS.get(counter.limit.type)(request);
  const now = Date.now();
  if (now >= counter.endsAt) {
    counter.endsAt = now + counter.limit.windowSeconds * 1000;
    counter.used.clear();
  }
  counter.used.set(caller, (counter.used.get(caller) ?? 0) + 1);
  const left = counter.limit.maxRequests - counter.used.get(caller);
  return { ...counter.limit, left, reset: Math.ceil((counter.endsAt - now) / 1000) };
}

function sendJson(response, status, body) {
  response.writeHead(status, { 'Content-Type': 'application/json' }).end(JSON.stringify(body));
}

// Use this for every response of 400 and above.
export function refuse(response, status, { error, detail, why, ...more }) {
  sendJson(response, status, { error, detail, why, ...GUIDANCE, ...more });
}

export function notFound(request, response) {
  refuse(response, 404, {
    error: 'not_found',
    detail: 'Nothing is served at this path. ' + DISCOVERY_PATH + ' lists the endpoints.',
    why: 'Only documented endpoints are public.',
  });
}

export function failed(error, request, response, next) {
  if (response.headersSent) return next(error);
  if (error.status >= 400 && error.status < 500) {
    return refuse(response, error.status, {
      error: 'invalid_input',
      detail: 'The request could not be read.',
      why: 'Input is checked before it is acted on.',
    });
  }
  console.error(error);
  refuse(response, 500, {
    error: 'internal_error',
    detail: 'The request failed on our side, and may have taken effect.',
    why: 'An unexpected fault occurred in the service.',
  });
}

export function boundaries(request, response, next) {
  const quotas = counters.filter((counter) => applies(counter, request)).map((counter) => spend(counter, request));
  const [tightest] = quotas.sort((a, b) => a.left - b.left);
  if (tightest) {
    const { maxRequests, windowSeconds, description, left, reset } = tightest;
    response.setHeader('RateLimit', 'limit=' + maxRequests + ', remaining=' + Math.max(0, left) + ', reset=' + reset);
    response.setHeader('RateLimit-Policy', maxRequests + ';w=' + Math.ceil(windowSeconds));
    if (left < 0) {
      response.setHeader('Retry-After', reset);
      return refuse(response, 429, {
        error: 'rate_limit_exceeded',
        detail: 'This limit is used up. Try again in ' + reset + ' seconds.',
        why: WHY,
        limit: description,
        retryAfterSeconds: reset,
      });
    }
  }
  if (methodOf(request) !== 'GET' || request.url.split('?')[0] !== DISCOVERY_PATH) return next();
  response.setHeader('Cache-Control', 'public, s-maxage=3600');
  sendJson(response, 200, discovery);
}`;
}
