// Gets one success out of a documented endpoint, whose headers settle level 4.
import { isObject } from '../otlp/json-values.js';
import { isUnder, movedUnder } from './base-path.js';
import type { Discovery } from './checks.js';
import { methodsOf } from './discovery.js';
import { BAD_INPUT, type ProbeClient, type Reply, UnreachableError } from './probe-client.js';

/** Any of the ways in which frameworks write a parameter or a wildcard. */
const PLACEHOLDER = /[{}<>[\]()*$\s]|(^|[/=]):|%7b|\.\.\./i;
/** The parameters of the specification's examples. */
const USUAL_PARAMETERS = ['url', 'id'];
/** An endpoint that needs no parameter is the better witness, but a long list of them must not use up the requests. */
const PLAIN_BEFORE_GUESSING = 2;

/** The places where one endpoint may be, the likelier first. */
type Places = [URL, ...URL[]];

/** The domain is reserved for examples, so the value names nobody's data. */
const sampleFor = (parameter: string) => (/ur[li]$/i.test(parameter) ? 'https://example.com' : 'example.com');

function withSample(url: URL, parameter: string): URL {
  return new URL(`${url.search ? `${url.search}&` : '?'}${parameter}=${sampleFor(parameter)}`, url);
}

/** A refusal of input names the parameter in `field` (section 6). */
function parametersWantedBy({ body }: Reply): string[] {
  try {
    const refusal: unknown = JSON.parse(body);
    const field = isObject(refusal) ? refusal.field : undefined;
    return typeof field === 'string' && /^[\w.-]{1,40}$/.test(field) ? [field] : USUAL_PARAMETERS;
  } catch {
    return USUAL_PARAMETERS;
  }
}

/** Turns `/scan?url={url}` into a request. A parameter in the path names a resource, which cannot be made up. */
function filled(endpoint: string): string {
  return endpoint.replace(/(?<=[?&])([\w.-]+)=([^&]*)/g, (pair, name: string, value: string) =>
    !value || PLACEHOLDER.test(value) ? `${name}=${sampleFor(name)}` : pair,
  );
}

/** The limited GET endpoints that can be called, those that need no sample value first. */
export function callableEndpoints(client: ProbeClient, discovery: Discovery, base: string): Places[] {
  if (discovery.state !== 'found') return [];
  const documented = discovery.document.endpoints
    .filter(({ limits, method }) => limits?.length !== 0 && methodsOf(method).includes('GET'))
    .map(({ endpoint }) => endpoint);
  const paths = new Set([...documented.filter((each) => filled(each) === each), ...documented.map(filled)]);
  return [...paths].flatMap((path): Places[] => {
    const url = PLACEHOLDER.test(path) ? undefined : client.resolve(path);
    if (!url) return [];
    const moved = URL.canParse(path) ? undefined : movedUnder(base, url);
    if (!moved) return [[url]];
    return [isUnder(base, discovery.path) ? [moved, url] : [url, moved]];
  });
}

async function ask(client: ProbeClient, [url, elsewhere]: Places): Promise<Reply> {
  const reply = await client.get(url, false);
  return reply.status === 404 && elsewhere && client.maySend ? client.get(elsewhere, false) : reply;
}

async function firstTellingReply(client: ProbeClient, endpoints: readonly Places[]): Promise<Reply | undefined> {
  const guesses: Places[] = [];
  let asked = 0;
  while (asked < endpoints.length || guesses.length) {
    if (!client.maySend) return void client.notes.push('The probe had to stop before an endpoint succeeded.');
    const guess = asked >= Math.min(PLAIN_BEFORE_GUESSING, endpoints.length) ? guesses.shift() : undefined;
    const reply = await ask(client, guess ?? (endpoints[asked++] as Places));
    if (reply.status < 300 || reply.status === 429) return reply;
    if (guess || !BAD_INPUT.includes(reply.status)) continue;
    const lacking = parametersWantedBy(reply).filter((name) => !reply.url.searchParams.has(name));
    guesses.push(...lacking.map((name): Places => [withSample(reply.url, name)]));
  }
  return undefined;
}

/** Asks until an endpoint succeeds or answers 429. Other refusals follow from what the probe lacks, and say nothing. */
export async function sampleEndpoints(client: ProbeClient, endpoints: readonly Places[]): Promise<Reply | undefined> {
  try {
    return await firstTellingReply(client, endpoints);
  } catch (error) {
    if (!(error instanceof UnreachableError)) throw error;
    return void client.notes.push(`An endpoint was not checked: ${error.message}.`);
  }
}
