// A table of services, each with the level that the text of Graceful Boundaries 1.5.0 gives it, and the level that the
// specification's checker gives it. To check the last column again, set BOUNDARIES_CHECKER to its evals/check.js.
import { execFile } from 'node:child_process';
import { createServer } from 'node:http';
import { pathToFileURL } from 'node:url';
import { promisify } from 'node:util';
import express from 'express';
import { describe, expect, test } from 'vitest';
import { probe } from '../../src/boundaries.ts';
import { discoveryOf, json, LIMIT, PROACTIVE, recordTraffic, SOUND_429, startService } from '../support/boundaries.mjs';
import { scratch } from '../support/processes.mjs';
import { answer, listen } from '../support/upstream.mjs';

const NA = 'not-applicable';
const OK = json(200, {}, PROACTIVE);
const INVALID = { error: 'invalid_input', detail: 'A parameter is missing.', why: 'A scan needs a target.' };
const DRAFT_8 = { ratelimit: '"hour";r=7;t=2400', 'ratelimit-policy': '"hour";q=10;w=3600' };
const X_RATELIMIT = { 'x-ratelimit-limit': '10', 'x-ratelimit-remaining': '7', 'x-ratelimit-reset': '60' };
const URL_SAMPLE = '?url=https://example.com';

const documentWith = (fields, endpoints) => json(200, { ...discoveryOf('level-4', endpoints), ...fields });
/** A level 4 service, but for the given fields of its document. */
const declaring = (fields) => ({ '/api/limits': documentWith(fields), '/api/scan': OK });
const listing = (endpoints, routes = { '/api/scan': OK }) => ({
  '/api/limits': documentWith({}, endpoints),
  ...routes,
});
const answering = (reply) => listing(['/api/scan'], { '/api/scan': reply });
const needing = (query, refusal = json(400, INVALID)) => ({ ...answering(refusal), [`/api/scan${query}`]: OK });
const under = (base, routes) => Object.fromEntries(Object.entries(routes).map(([path, reply]) => [base + path, reply]));
const pathsOf = ({ requests }) => requests.map(({ path }) => path);

async function checkerLevel(url) {
  const { stdout } = await promisify(execFile)(process.execPath, [process.env.BOUNDARIES_CHECKER, url, '--json']);
  return JSON.parse(stdout).conformanceLevel;
}

// biome-ignore format: one service a line
const SERVICES = [
  // What it is, its base path, its routes, its level, the checker's level.
  ['nothing published', '', {}, 0, 0],
  ['everything in order', '', declaring({}), 4, 4],
  ['the well-known path', '', { '/.well-known/limits': documentWith({}), '/api/scan': OK }, 4, 4],
  ['a faulty document first and a sound one second', '', { ...declaring({ service: '' }), '/.well-known/limits': documentWith({}) }, 4, 0],

  ['a base path', '/v1', under('/v1', declaring({})), 4, 4],
  ['a base path with a trailing slash', '/v1/', under('/v1', declaring({})), 4, 4],
  ['a base path and the well-known path', '/v1', under('/v1', { '/.well-known/limits': documentWith({}), '/api/scan': OK }), 4, 4],
  ['a base path that its endpoints repeat', '/v1', under('/v1', listing(['/v1/api/scan'])), 4, 2],
  ['a base path and an endpoint outside it', '/v1', { '/v1/api/limits': documentWith({}), '/api/scan': OK }, 4, 2],
  ['a base path and the document at the root', '/v1', listing(['/v1/scan'], { '/v1/scan': OK }), 4, 0],
  ['a base path with a faulty document, and a sound one at the root', '/v1', { ...declaring({}), '/v1/api/limits': documentWith({ limits: [] }) }, 0, 0],
  ['a base path without headers, and a root with them', '/v1', { ...declaring({}), ...under('/v1', answering(json(200, {}))) }, 2, 2],

  ['the methods "GET, POST"', '', listing([{ endpoint: '/api/scan', method: 'GET, POST' }]), 4, 4],
  ['the methods "post|get"', '', listing([{ endpoint: '/api/scan', method: 'post|get' }]), 4, 4],
  ['the methods as an array', '', listing([{ endpoint: '/api/scan', method: ['GET'] }]), 0, 0],
  ['only a POST', '', listing([{ endpoint: '/api/scan', method: 'POST' }]), 2, 2],
  ['only a PUT, whose path also answers a GET', '', listing([{ endpoint: '/api/scan', method: 'PUT' }]), 2, 4],

  ['an endpoint that needs url', '', needing(URL_SAMPLE), 4, 4],
  ['an endpoint that needs id', '', needing('?id=example.com', answer(422, {}, 'No id')), 4, 4],
  ['an endpoint that names the field it needs', '', needing('?domain=example.com', json(400, { ...INVALID, field: 'domain' })), 4, 2],
  ['an endpoint that documents its query', '', listing(['/api/scan?url={url}'], { [`/api/scan${URL_SAMPLE}`]: OK }), 4, 2],
  ['many endpoints that need url', '', listing(['/1', '/2', '/3', '/4'], { ...Object.fromEntries([1, 2, 3, 4].map((at) => [`/${at}`, json(400, INVALID)])), [`/1${URL_SAMPLE}`]: OK }), 4, 4],
  ['a base path and an endpoint that needs url', '/v1', under('/v1', needing(URL_SAMPLE)), 4, 4],
  ['an endpoint that takes no sample, and a plain one', '', listing(['/a', '/api/scan'], { '/a': json(400, INVALID), '/api/scan': OK }), 4, 4],
  ['a parameter in the path', '', listing(['/results/:id'], { '/results/7': OK }), 2, 2],
  ['an endpoint that needs credentials', '', answering(json(401, INVALID, PROACTIVE)), 2, 2],

  ['no service', '', declaring({ service: undefined }), 0, 0],
  ['no description', '', declaring({ description: undefined }), 0, 0],
  ['no conformance', '', declaring({ conformance: undefined }), 4, 4],
  ['a conformance of null', '', declaring({ conformance: null }), 4, 4],
  ['a conformance of "level-5"', '', declaring({ conformance: 'level-5' }), 0, 0],
  ['a conformance that is a number', '', declaring({ conformance: 4 }), 0, 4],
  ['a limit with no window', '', listing([{ endpoint: '/api/scan', limits: [{ ...LIMIT, windowSeconds: undefined }] }]), 0, 0],
  ['a negative limit', '', listing([{ endpoint: '/api/scan', limits: [{ ...LIMIT, maxRequests: -1 }] }]), 0, 4],
  ['a limit of its own type', '', listing([{ endpoint: '/api/scan', limits: [{ ...LIMIT, type: 'gpu' }] }]), 4, 4],
  ['not-applicable', '', declaring({ conformance: NA, limits: {} }), NA, NA],
  ['not-applicable and no description', '', declaring({ conformance: NA, limits: {}, description: undefined }), NA, NA],
  ['not-applicable beside limits', '', declaring({ conformance: NA }), 0, 0],
  ['not-applicable beside a faulty entry', '', declaring({ conformance: NA, limits: { scan: {} } }), 0, 0],
  ['none and no limits', '', declaring({ conformance: 'none', limits: {} }), 0, 2],
  ['none beside limits', '', declaring({ conformance: 'none' }), 4, 4],
  ['a relative extension', '', declaring({ extensions: { actionBoundaries: '/actions' } }), 4, 4],
  ['an extension on another origin', '', declaring({ extensions: { actionBoundaries: 'https://other.example/a' } }), 4, 0],

  ['no headers', '', answering(json(200, {})), 2, 2],
  ['X-RateLimit headers', '', answering(json(200, {}, X_RATELIMIT)), 2, 2],
  ['the newer IETF headers', '', answering(json(200, {}, DRAFT_8)), 4, 2],
  ['no RateLimit-Policy', '', answering(json(200, {}, { ratelimit: PROACTIVE.ratelimit })), 2, 4],
  ['more remaining than the limit', '', answering(json(200, {}, { ...PROACTIVE, ratelimit: 'limit=1, remaining=7, reset=9' })), 2, 2],
  ['headers on its second endpoint only', '', listing(['/a', '/api/scan'], { '/a': json(200, {}), '/api/scan': OK }), 2, 4],
  ['a bare 429', '', answering(answer(429, {}, 'Slow down')), 0, 2],
  ['a 429 with a next step', '', answering(json(429, { ...SOUND_429, humanUrl: '/help' }, { 'retry-after': '42' })), 3, 2],
];

test.each(SERVICES)('a service with %s', async (_, base, routes, level, levelByChecker) => {
  const service = await startService(routes);
  expect((await probe(service.url + base)).confirmedLevel).toBe(level);
  expect(service.received.length).toBeLessThanOrEqual(5);
  expect(service.received.filter(({ method }) => method !== 'GET')).toEqual([]);
  if (process.env.BOUNDARIES_CHECKER) expect(await checkerLevel(service.url + base)).toBe(levelByChecker);
});

test.each([
  [{ description: undefined }, 'it has no description'],
  [{ conformance: 'Level 4' }, 'its conformance is not one of not-applicable, none, level-1'],
  [{ conformance: NA }, 'it declares not-applicable but lists limits'],
  [{ conformance: NA, limits: {}, description: '' }, 'it has no description'],
  [{ extensions: ['/a'] }, 'extensions is not an object'],
  ...['https://other.example/a', '//other.example/a', '/\\other.example', 'javascript:void(0)', '', 7].map((url) => [
    { extensions: { sound: '/a', other: url } },
    'extensions.other is not a relative path or a URL on the same origin. This does not lower the level.',
  ]),
])('the fields %j give one required gap', async (fields, words) => {
  const { gaps } = await probe((await startService(declaring(fields))).url);
  expect(gaps.filter(({ kind }) => kind === 'required')).toEqual([
    { level: 2, kind: 'required', sections: ['1'], text: expect.stringContaining(words) },
  ]);
});

test('the plan keeps the extensions on the origin, and the probe fetches none', async () => {
  const routes = {};
  const { url, port } = await startService(routes);
  const sound = { relative: 'actions', absolute: `${url}/actions` };
  Object.assign(routes, declaring({ extensions: { ...sound, otherScheme: `https://127.0.0.1:${port}/actions` } }));
  const assessment = await probe(url);
  expect(JSON.parse(assessment.plan[0].code).extensions).toEqual(sound);
  expect(pathsOf(assessment)).toEqual(['/api/limits', '/api/scan']);
});

describe('parameters', () => {
  test('a field that is not a plain name never enters a request', async () => {
    const { url } = await startService(answering(json(400, { ...INVALID, field: 'a=1&delete' })));
    expect(pathsOf(await probe(url)).slice(2)).toEqual([`/api/scan${URL_SAMPLE}`, '/api/scan?id=example.com']);
  });

  test('an endpoint that the user names confirms what the probe cannot guess', async () => {
    const { url } = await startService(listing(['/results/:id'], { '/results/7?full=1': OK }));
    expect((await probe(url)).gaps.find(({ level }) => level === 4).text).toContain('--endpoint');
    expect((await probe(url, { endpoint: '/results/7?full=1' })).confirmedLevel).toBe(4);
  });

  test('the assessment says when the requests ran out', async () => {
    const { url } = await startService(listing(['/1', '/2', '/3', '/4', '/api/scan']));
    expect(await probe(url)).toMatchObject({ confirmedLevel: 2, notes: [expect.stringContaining('had to stop')] });
  });
});

describe('a base path', () => {
  test.each([
    ['/v1/api/limits', {}],
    ['/v1', { limitsPath: '/api/limits' }],
    ['/v1', { limitsPath: '/v1/api/limits' }],
    ['/v1', { endpoint: '/api/scan' }],
  ])('is understood from %s with %j', async (path, options) => {
    const { url } = await startService(under('/v1', declaring({})));
    expect((await probe(url + path, options)).confirmedLevel).toBe(4);
  });

  test('the assessment says when it judged the document at the root', async () => {
    const { notes } = await probe(`${(await startService(declaring({}))).url}/v1`);
    expect(notes).toEqual(['/v1 has no discovery document of its own, so the one at /api/limits was judged.']);
  });

  test("an earlier probe's 404s under it count for nothing", async () => {
    const { url } = await startService({ '/v1/.well-known/limits': documentWith({}) });
    const { traces } = await recordTraffic([`${url}/v1/api/limits`]);
    expect(await probe(`${url}/v1`, { traces })).toMatchObject({ confirmedLevel: 2, traffic: { refusals: 0 } });
  });

  test("the plan's middleware limits each method of an endpoint under it", async () => {
    const endpoints = [{ endpoint: '/api/scan', method: 'GET, POST', limits: [{ ...LIMIT, maxRequests: 2 }] }];
    const before = await startService(under('/v1', listing(endpoints, { '/api/scan': json(200, {}) })));
    const file = scratch();
    const { plan } = await probe(`${before.url}/v1`);
    const [document, source] = plan.filter((step) => step.file).map((step) => file(step.file, step.code));
    expect(Object.keys((await import(document)).default.limits)).toEqual(['0', 'GET /v1/api/limits']);
    const { boundaries } = await import(pathToFileURL(source));
    const app = express()
      .use(boundaries)
      .all('/v1/api/scan', (_, response) => response.end());
    const url = `http://127.0.0.1:${await listen(createServer(app))}/v1`;

    expect((await probe(url)).confirmedLevel).toBe(4);
    const post = async () => (await fetch(`${url}/api/scan`, { method: 'POST' })).status;
    expect([await post(), await post()]).toEqual([200, 429]);
  });
});
