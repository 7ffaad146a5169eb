import { JsonTraceSerializer } from '@opentelemetry/otlp-transformer';
import { get } from './clients.mjs';
import { scratch } from './processes.mjs';
import { startAudit } from './tracing.mjs';
import { answer, startUpstream } from './upstream.mjs';

export const SOUND_429 = {
  error: 'rate_limit_exceeded',
  detail: 'Try again in 42 seconds.',
  limit: '10 scans per IP per hour',
  retryAfterSeconds: 42,
  why: 'Limits keep the service available for everyone.',
};
export const PROACTIVE = { ratelimit: 'limit=10, remaining=7, reset=2400', 'ratelimit-policy': '10;w=3600' };
export const LIMIT = { type: 'ip-rate', maxRequests: 10, windowSeconds: 3600, description: '10 per hour.' };

export const json = (status, body, headers) => answer(status, headers, JSON.stringify(body));

export function discoveryOf(conformance, endpoints = ['/api/scan']) {
  const entries = endpoints.map((each) => ({
    method: 'GET',
    limits: [LIMIT],
    ...(typeof each === 'string' ? { endpoint: each } : each),
  }));
  return { service: 'Scanner', description: 'Scans sites.', conformance, limits: { ...entries } };
}

/** Serves the given paths, and a bare 404 for all others. */
export function startService(routes) {
  const route = (request, response) => (routes[request.url] ?? answer(404, {}, 'Not found'))(request, response);
  return startUpstream(Array(200).fill(route));
}

/** Calls the URLs under the processor. Returns the audit and a trace file of its spans. */
export async function recordTraffic(urls, options) {
  const audit = startAudit(options, { judgeUpstreams: true });
  for (const url of urls) await audit.job(() => get(url));
  const verdicts = await audit.verdicts();
  return { ...audit, verdicts, traces: scratch()('traces.json', JsonTraceSerializer.serializeRequest(audit.spans)) };
}
