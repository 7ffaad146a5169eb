import { z } from 'zod';
import { describeResponse } from '../evidence/http/response.js';
import { upstreamOfUrl } from '../evidence/http/same-origin.js';
import { InputError } from '../model/input-error.js';
import { describeProblems } from '../model/validation.js';
import { basePathOf, DISCOVERY_PATHS, isUnder, movedUnder } from './base-path.js';
import type { Discovery } from './checks.js';
import { readDiscovery, unreadableDocument } from './discovery.js';
import { grade } from './grade.js';
import type { Assessment } from './model.js';
import { planFor } from './plan.js';
import { MAX_BODY_BYTES, ProbeClient, type Reply, UnreachableError } from './probe-client.js';
import { callableEndpoints, sampleEndpoints } from './sampling.js';
import { securityNotes } from './security-notes.js';
import { UpstreamEvidence } from './traffic.js';

export interface ProbeOptions {
  /** Trace files or folders, as `retry-audit scan` reads them. Their refusals settle levels 1 and 3. */
  traces?: string | readonly string[] | undefined;
  /** Where the discovery document is, in place of the two standard paths. */
  limitsPath?: string | undefined;
  /** A GET request that succeeds without credentials, such as `/orders/42`, in place of the documented endpoints. */
  endpoint?: string | undefined;
  /** For each request. Default: 10,000. */
  timeoutMs?: number | undefined;
}

const optionsSchema = z.strictObject({
  traces: z.union([z.string().min(1), z.array(z.string().min(1))]).default([]),
  limitsPath: z.string().min(1).optional(),
  endpoint: z.string().min(1).optional(),
  timeoutMs: z.number().min(1).max(600_000).default(10_000),
});

const SPECIFICATION = '1.5.0';
const GATEWAY_FAILURES = [502, 503, 504];
const LOOPBACK = /^(localhost|127(\.\d+){3}|\[::1\])([:/]|$)/i;

function parseTarget(given: string | URL): URL {
  const text = String(given).trim();
  const withScheme = /^[a-z][\w+.-]*:\/\//i.test(text) ? text : `${LOOPBACK.test(text) ? 'http' : 'https'}://${text}`;
  const url = URL.canParse(withScheme) ? new URL(withScheme) : undefined;
  if (url?.username || url?.password) throw new InputError('give the URL without credentials: the probe sends none');
  if (!url || !/^https?:$/.test(url.protocol)) throw new InputError(`${text.slice(0, 200)}: not an http or https URL`);
  return url;
}

/** A path that the user gave starts from the root, or else from the base path. */
function placesOf(client: ProbeClient, target: URL, path: string, name: string): [URL, ...URL[]] {
  const url = client.resolve(path);
  if (!url) throw new InputError(`the ${name} must be a path at ${target.origin}`);
  const moved = movedUnder(basePathOf(target), url);
  return moved ? [url, moved] : [url];
}

/** Where the document may be. Each group could belong to another service behind the same gateway. */
function discoveryPlaces(client: ProbeClient, target: URL, limitsPath: string | undefined): URL[][] {
  if (limitsPath) return placesOf(client, target, limitsPath, 'limits path').map((url) => [url]);
  const bases = new Set([basePathOf(target), '']);
  return [...bases].map((base) => DISCOVERY_PATHS.map((path) => new URL(target.origin + base + path)));
}

async function discover(client: ProbeClient, groups: URL[][], witness: (reply: Reply) => void): Promise<Discovery> {
  const answers: string[] = [];
  let malformed: Extract<Discovery, { state: 'found' }> | undefined;
  let isSettled = true;
  for (const url of groups.flat()) {
    // Another service's sound document must not cover for this one's faulty document.
    if (malformed?.document.service && groups.some(([first]) => first === url)) break;
    const reply = client.maySend ? await client.get(url, true) : undefined;
    if (reply?.status === 429) witness(reply);
    // A missing or closed path settles it. A redirect that was not followed, or a failure, does not.
    if (!reply || reply.status === 429 || reply.status >= 500 || Math.floor(reply.status / 100) === 3)
      isSettled = false;
    const isPage = reply !== undefined && reply.status < 300 && reply.isWhole && /^\s*(<|$)/.test(reply.body);
    answers.push(
      `${url.pathname} ${reply ? `answers ${reply.status}` : 'was not asked'}${isPage ? ' with no JSON' : ''}`,
    );
    if (!reply || reply.status >= 300 || isPage) continue;
    const document = reply.isWhole
      ? readDiscovery(reply.body, reply.headers, reply.url)
      : unreadableDocument(`it is larger than the ${MAX_BODY_BYTES / 1024 / 1024} MiB that the probe reads`);
    const found = { state: 'found' as const, path: url.pathname, document };
    if (!document.problems.length) return found;
    // A site that answers every path with its home page must not hide a real document at the other.
    if (!malformed || document.service) malformed = found;
  }
  if (client.sent.every(({ status }) => GATEWAY_FAILURES.includes(status ?? 0)))
    throw new UnreachableError(`cannot reach the service behind ${groups[0]?.[0]?.origin}: ${answers.join(', and ')}`);
  return malformed ?? { state: isSettled ? 'absent' : 'unknown', detail: `${answers.join(', and ')}.` };
}

function responseOf({ status, headers, body, isWhole }: Reply, upstream: string) {
  const seen = { status, headers, headersComplete: true, receivedAt: Date.now(), sent: true, cut: false, open: false };
  return describeResponse({ ...seen, errorText: '', body: { upstream, text: body, isWhole } }, undefined);
}

/** What the traces at these paths show of an upstream. Reading them is a host's job. */
export type TrafficReader = (
  paths: readonly string[],
  upstream: string,
  notes: string[],
) => Promise<Pick<Assessment, 'traffic'> & { evidence: UpstreamEvidence }>;

export async function assess(url: string | URL, options: ProbeOptions, trafficIn: TrafficReader): Promise<Assessment> {
  const parsed = optionsSchema.safeParse(options);
  if (!parsed.success) throw new InputError(describeProblems(parsed.error).join('; '));
  const { traces, limitsPath, endpoint, timeoutMs } = parsed.data;
  const target = parseTarget(url);
  const upstream = upstreamOfUrl(target);
  const client = new ProbeClient(target.origin, timeoutMs);
  const base = basePathOf(target);
  const documentPlaces = discoveryPlaces(client, target, limitsPath);
  const namedEndpoints = endpoint ? [placesOf(client, target, endpoint, 'endpoint')] : undefined;

  const paths = [traces].flat();
  const { evidence, traffic } = paths.length
    ? await trafficIn(paths, upstream, client.notes)
    : { evidence: new UpstreamEvidence(), traffic: null };
  const witness = (reply: Reply) => {
    const route = reply.url.pathname;
    const response = responseOf(reply, upstream);
    evidence.add({ method: 'GET', route, response, allHeadersSeen: true });
    if (reply.status < 300 && !response.limits?.proactive) evidence.lacksHeadersWhereDocumented = true;
    if (reply.status === 429) client.notes.push(`${route} answered 429, so the probe stopped and judged that answer.`);
  };
  const discovery = await discover(client, documentPlaces, witness);
  if (discovery.state === 'found' && !limitsPath && !isUnder(base, discovery.path))
    client.notes.push(`${base} has no discovery document of its own, so the one at ${discovery.path} was judged.`);
  const sample = await sampleEndpoints(client, namedEndpoints ?? callableEndpoints(client, discovery, base));
  if (sample) witness(sample);

  const result = grade(evidence, discovery);
  const needsPlan = result.gaps.length > 0 && result.confirmedLevel !== 'not-applicable';
  const plan = needsPlan ? planFor(target, discovery, evidence) : [];
  return {
    version: 1,
    specification: SPECIFICATION,
    origin: target.origin,
    ...result,
    requests: client.sent,
    traffic,
    // Once every check is met, what is left concerns only the first step, the discovery document.
    plan: result.checks.every(({ status }) => status === 'met') ? plan.slice(0, 1) : plan,
    securityNotes: securityNotes(evidence),
    notes: client.notes,
  };
}
