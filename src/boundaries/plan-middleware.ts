/** The plan's middleware. Each value is a JavaScript string literal. */
export function middlewareSource({
  discoveryPath,
  humanUrl,
  why,
}: Record<'discoveryPath' | 'humanUrl' | 'why', string>): string {
  return `import { readFileSync } from 'node:fs';

const DISCOVERY_PATH = ${discoveryPath};
const GUIDANCE = { humanUrl: ${humanUrl} };
const WHY = ${why};

const discovery = JSON.parse(readFileSync(new URL('./limits.json', import.meta.url), 'utf8'));
const segmentsOf = (path) => path.split('?')[0].split('/').filter(Boolean);

// Counts requests by IP address. A limit of another type needs a check of its own.
const counters = Object.values(discovery.limits).flatMap(({ endpoint, method, limits }) =>
  limits
    .filter(({ type, windowSeconds }) => /-rate$|^quota$/.test(type) && windowSeconds > 0)
    .map((limit) => ({ limit, method: method.toUpperCase(), pattern: segmentsOf(endpoint), endsAt: 0, used: new Map() })),
);

function applies({ method, pattern }, request) {
  const segments = segmentsOf(request.url);
  const fits = (part, at) => /^[:{]/.test(part) || part === segments[at];
  return method === request.method && pattern.length === segments.length && pattern.every(fits);
}

function spend(counter, caller) {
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

export function boundaries(request, response, next) {
  const caller = request.ip ?? request.socket.remoteAddress;
  const quotas = counters.filter((counter) => applies(counter, request)).map((counter) => spend(counter, caller));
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
  if (request.method !== 'GET' || request.url.split('?')[0] !== DISCOVERY_PATH) return next();
  response.setHeader('Cache-Control', 'public, s-maxage=3600');
  sendJson(response, 200, discovery);
}`;
}
