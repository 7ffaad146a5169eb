import { createServer } from 'node:http';
import { pathToFileURL } from 'node:url';
import { gzipSync } from 'node:zlib';
import express from 'express';
import fc from 'fast-check';
import MarkdownIt from 'markdown-it';
import { describe, expect, test } from 'vitest';
import { readDiscovery } from '../../src/boundaries/discovery.ts';
import { probe } from '../../src/boundaries.ts';
import { discoveryOf, json, LIMIT, PROACTIVE, recordTraffic, SOUND_429, startService } from '../support/boundaries.mjs';
import { scratch } from '../support/processes.mjs';
import { cli } from '../support/scanning.mjs';
import { answer, closedPort, listen } from '../support/upstream.mjs';

const WAIT = { 'retry-after': '42' };
const BARE = answer(429, {}, 'Slow down');
const WAITING = json(429, SOUND_429, WAIT);
const GUIDING = json(429, { ...SOUND_429, cachedResultUrl: '/api/result' }, WAIT);
const UNSAFE = json(429, { ...SOUND_429, cachedResultUrl: 'https://other.example/' }, WAIT);
const NA = 'not-applicable';

const levelsOf = ({ confirmedLevel, declaredLevel, likelyLevel }) => [confirmedLevel, declaredLevel, likelyLevel];
const publishing = (document) => ({ '/api/limits': json(200, document) });
const pathsAskedOf = ({ received }) => received.map(({ method, url }) => `${method} ${url}`);

test.each([
  ['level 0', undefined, {}, BARE, [0, null, 0], [0, null, 0]],
  ['level 1', undefined, {}, WAITING, [0, null, 0], [1, null, 1]],
  ['level 2', discoveryOf('level-2'), {}, WAITING, [2, 2, 2], [2, 2, 2]],
  ['level 3', discoveryOf('level-3'), {}, GUIDING, [2, 3, 3], [3, 3, 3]],
  ['level 4', discoveryOf('level-4'), PROACTIVE, GUIDING, [4, 4, 4], [4, 4, 4]],
  ['level 4 with only a wait to offer', discoveryOf(undefined), PROACTIVE, WAITING, [4, null, 4], [4, null, 4]],
  ['a claim of 4 with bare refusals', discoveryOf('level-4'), PROACTIVE, BARE, [4, 4, 4], [0, 4, 0]],
  ['a claim of 4 with no headers', discoveryOf('level-4'), {}, GUIDING, [2, 4, 3], [3, 4, 3]],
  [
    'a claim of 4 with no policy',
    discoveryOf('level-4'),
    { ratelimit: PROACTIVE.ratelimit },
    GUIDING,
    [2, 4, 3],
    [3, 4, 3],
  ],
  ['a claim of 4 with unsafe guidance', discoveryOf('level-4'), PROACTIVE, UNSAFE, [4, 4, 4], [2, 4, 2]],
  ['a claim of 2 with no Retry-After', discoveryOf('level-2'), {}, json(429, SOUND_429), [2, 2, 2], [0, 2, 0]],
  ['a claim of no API', discoveryOf(NA, []), {}, BARE, [NA, NA, NA], [0, NA, 0]],
  ['a declaration of none', discoveryOf('none', []), {}, BARE, [0, 0, 0], [0, 0, 0]],
])('%s', async (_, document, headers, refusal, withoutTraffic, withTraffic) => {
  const routes = { ...(document && publishing(document)), '/api/scan': json(200, {}, headers), '/busy': refusal };
  const { url } = await startService(routes);
  const { traces } = await recordTraffic([`${url}/api/scan`, `${url}/busy`]);
  expect(levelsOf(await probe(url))).toEqual(withoutTraffic);
  const assessment = await probe(url, { traces });
  expect(levelsOf(assessment)).toEqual(withTraffic);
  const [confirmed, declared] = withTraffic;
  expect(assessment.contradiction !== null).toBe(declared !== null && declared !== confirmed);
});

test("another upstream's refusals and an earlier probe's 404s count for nothing", async () => {
  const service = await startService({ '/.well-known/limits': json(200, discoveryOf('level-2')) });
  const other = await startService({ '/busy': BARE });
  const { traces } = await recordTraffic([`${other.url}/busy`, `${service.url}/api/limits`]);
  expect(await probe(service.url, { traces })).toMatchObject({ confirmedLevel: 2, traffic: { refusals: 0 } });
});

test.each([
  [
    'an unlimited endpoint comes first',
    { ...publishing(discoveryOf('level-4', [{ endpoint: '/free', limits: [] }, '/api/scan'])), '/free': json(200, {}) },
  ],
  [
    'the first endpoint redirects to a login',
    {
      ...publishing(discoveryOf('level-4', ['/private', '/api/scan'])),
      '/private': answer(302, { location: '/login' }),
      '/login': json(200, {}),
    },
  ],
  [
    'it compresses unasked',
    { '/api/limits': answer(200, { 'content-encoding': 'gzip' }, gzipSync(JSON.stringify(discoveryOf('level-4')))) },
  ],
  [
    'its home page is at every path',
    { '/api/limits': answer(200, {}, '<html>'), '/.well-known/limits': json(200, discoveryOf('level-4')) },
  ],
])('a service is level 4 although %s', async (_, routes) => {
  const service = await startService({ ...routes, '/api/scan': json(200, {}, PROACTIVE) });
  expect(levelsOf(await probe(service.url))).toEqual([4, 4, 4]);
  expect(pathsAskedOf(service)).not.toContain('GET /login');
});

test('headers on some other path do not make up for the documented endpoint', async () => {
  const { url } = await startService({
    ...publishing(discoveryOf('level-4')),
    '/api/scan': json(200, {}),
    '/other': json(200, {}, PROACTIVE),
  });
  const { traces } = await recordTraffic([`${url}/other`]);
  expect(levelsOf(await probe(url, { traces }))).toEqual([2, 4, 3]);
});

describe('the probe is gentle', () => {
  test('it sends five GETs at most, and only to plain documented GET endpoints of its origin', async () => {
    const other = await startService({});
    const unsafe = [
      '/a/:id',
      '/a/{id}',
      '/a/<id>',
      '/a/*',
      '/a?url={url}',
      `${other.url}/x`,
      `//127.0.0.1:${other.port}/x`,
    ];
    const writes = ['POST', 'DELETE', 'PUT', '*'].map((method) => ({ endpoint: '/write', method }));
    const document = discoveryOf('level-4', [...unsafe, ...writes, '/1', '/2', '/3', '/4']);
    const service = await startService({ '/.well-known/limits': json(200, document) });
    expect(levelsOf(await probe(service.url))).toEqual([2, 4, 4]);
    expect(pathsAskedOf(service)).toEqual(
      ['/api/limits', '/.well-known/limits', '/1', '/2', '/3'].map((path) => `GET ${path}`),
    );
    expect(other.received).toEqual([]);
  });

  test('it follows redirects within its origin only, and they count', async () => {
    const other = await startService(publishing(discoveryOf('level-2')));
    const to = (location) => answer(302, { location });
    const leaving = await startService({ '/api/limits': to(`${other.url}/api/limits`) });
    expect(await probe(leaving.url)).toMatchObject({
      confirmedLevel: 0,
      notes: [expect.stringContaining('another origin')],
    });
    expect(other.received).toEqual([]);

    const staying = await startService({ '/api/limits': to('/v2'), '/v2': json(200, discoveryOf('level-2')) });
    expect((await probe(staying.url)).confirmedLevel).toBe(2);
    const chain = Object.fromEntries([...Array(9).keys()].map((at) => [`/${at}`, to(`/${at + 1}`)]));
    const endless = await startService({ '/api/limits': to('/0'), ...chain });
    await probe(endless.url);
    expect(endless.received).toHaveLength(5);
  });

  test.each([
    [{ '/api/limits': WAITING }, 1, 1],
    [{ ...publishing(discoveryOf('level-3', ['/1', '/2'])), '/1': GUIDING }, 2, 3],
    [{ ...publishing(discoveryOf('level-3', ['/1', '/2'])), '/1': BARE }, 2, 0],
  ])('it stops at a 429 and judges it (%#)', async (routes, requests, level) => {
    const service = await startService(routes);
    expect((await probe(service.url)).confirmedLevel).toBe(level);
    expect(service.received).toHaveLength(requests);
  });

  test('an endless document is cut off, and an endless success is not read', async () => {
    const endless = (_, response) => {
      const write = () => response.destroyed || response.write(' '.repeat(65_536), write);
      response.writeHead(200, PROACTIVE);
      write();
    };
    const { gaps } = await probe((await startService({ '/api/limits': endless })).url);
    expect(gaps[0].text).toContain('larger than the 1 MiB');
    const service = await startService({ ...publishing(discoveryOf('level-4')), '/api/scan': endless });
    expect((await probe(service.url)).confirmedLevel).toBe(4);
  });
});

describe('bad services and input', () => {
  test.each([
    ['{"service":', 'it is not JSON'],
    ['<html>home</html>', 'Publish the limits'],
    ['null', 'not a JSON object'],
    ['{"limits":[]}', 'it has no service'],
    ['{"service":"a","description":"b","limits":{"x":null}}', 'limits.x has no endpoint'],
    [
      JSON.stringify(discoveryOf('level-2', [{ endpoint: '/a', limits: [{ ...LIMIT, maxRequests: '10' }] }])),
      'no usable maxRequests',
    ],
  ])('the document %s gives a gap', async (body, words) => {
    const { confirmedLevel, gaps } = await probe((await startService({ '/api/limits': answer(200, {}, body) })).url);
    expect(confirmedLevel).toBe(0);
    expect(gaps[0]).toMatchObject({ level: 2, sections: ['1'], text: expect.stringContaining(words) });
  });

  test('a document with any value in any place is read', () => {
    const sound = JSON.stringify({ ...discoveryOf('level-2'), extensions: {} });
    const places = ['service', 'conformance', 'extensions', 'limits', '0', 'endpoint', 'method', 'type', 'maxRequests'];
    fc.assert(
      fc.property(fc.constantFrom(...places), fc.jsonValue(), (place, value) => {
        const text = JSON.stringify(JSON.parse(sound, (key, each) => (key === place ? value : each)));
        const { endpoints, problems } = readDiscovery(text, new Map(), new URL('http://127.0.0.1'));
        const isEmpty = JSON.stringify(value) === '{}';
        expect(problems.length + endpoints.length > 0 || isEmpty).toBe(true);
      }),
      { seed: 2, numRuns: 500 },
    );
  });

  test('a service that is down or silent is an error with its cause', async () => {
    const down = await cli(['probe', `127.0.0.1:${await closedPort()}`]);
    expect(down).toMatchObject({ code: 2, stdout: '', stderr: expect.stringMatching(/cannot reach .*ECONNREFUSED/) });
    const gateway = await startService({ '/api/limits': answer(502), '/.well-known/limits': answer(502) });
    await expect(probe(gateway.url)).rejects.toThrow('answers 502');
    const silent = await startService({ '/api/limits': () => {} });
    await expect(probe(silent.url, { timeoutMs: 50 })).rejects.toMatchObject({
      code: 'UNREACHABLE',
      message: expect.stringContaining('no complete answer within 0.05 s'),
    });
  });

  test.each([
    [['ftp://127.0.0.1'], 'not an http or https URL'],
    [['http://user:secret@127.0.0.1:1'], 'without credentials'],
    [['127.0.0.1:1', '--limits-path', '//127.0.0.1:2/limits'], 'must be a path at http://127.0.0.1:1'],
    [['127.0.0.1:1', '--endpoint', '//127.0.0.1:2/a'], 'the endpoint must be a path at http://127.0.0.1:1'],
    [['127.0.0.1:1', '--traces', 'missing.json'], 'missing.json: no such file'],
    [['127.0.0.1:1', '--min-level', '5'], 'Allowed choices'],
  ])('%j exits 2', async (args, words) => {
    expect(await cli(['probe', ...args])).toMatchObject({ code: 2, stderr: expect.stringContaining(words) });
  });
});

describe('the command', () => {
  test('it takes a bare address and another path, and gates on the confirmed level', async () => {
    const { port } = await startService({ '/v1/limits': json(200, discoveryOf('level-3')) });
    const run = (level) =>
      cli(['probe', `127.0.0.1:${port}/`, '--limits-path', '/v1/limits', '--format', 'json', '--min-level', level]);
    const [passing, failing] = [await run('2'), await run('3')];
    expect([passing.code, failing.code]).toEqual([0, 1]);
    expect(levelsOf(JSON.parse(failing.stdout))).toEqual([2, 3, 3]);
  });

  test("a service's text stays text in the document", async () => {
    const text = '\n```\n# owned <img src=x> [a](b) \u001b[2J `';
    const document = { ...discoveryOf('level-2'), service: text, limits: { [text]: { endpoint: text, method: text } } };
    const { url, port } = await startService(publishing(document));
    const { stdout } = await cli(['probe', url]);
    const page = new MarkdownIt({ html: true }).render(stdout);
    expect(page.match(/(?<=<h[12]>)[^<]*/g)).toEqual([
      `Graceful Boundaries assessment: 127.0.0.1:${port}`,
      ...['Summary', 'What was checked', 'Gaps', 'Implementation plan', 'Security notes'],
    ]);
    expect(page).not.toMatch(/<img|<a /);
    expect(stdout).not.toContain('\u001b');
  });
});

test.each([
  ['with traffic', true],
  ['with nothing known', false],
])('a service built from the plan, %s, is level 4', async (_, withTraffic) => {
  const quota = { 'x-ratelimit-limit': '3', 'x-ratelimit-remaining': '1', 'x-ratelimit-reset': '900' };
  const before = await startService({ '/orders/1234': json(200, {}, quota), '/busy': BARE });
  const recorded = await recordTraffic([`${before.url}/orders/1234`, `${before.url}/busy`]);
  const { stdout } = await cli(['probe', before.url, ...(withTraffic ? ['--traces', recorded.traces] : [])]);
  const blocks = new MarkdownIt().parse(stdout, {}).filter(({ type }) => type === 'fence');
  const file = scratch();
  file('limits.json', blocks.find(({ info }) => info === 'json').content);
  const source = file('boundaries.mjs', blocks.find(({ info }) => info === 'js').content);
  const { boundaries, notFound, failed } = await import(pathToFileURL(source));
  const app = express()
    .use(boundaries)
    .get('/orders/:id', (_, response) => response.end())
    .get('/other/:id', () => {})
    .use(notFound, failed);
  const url = `http://127.0.0.1:${await listen(createServer(app))}`;

  expect(levelsOf(await probe(url))).toEqual([4, 4, 4]);
  if (!withTraffic) return;
  const { traces, findings } = await recordTraffic([
    ...Array(4).fill(`${url}/orders/77`),
    `${url}/nothing`,
    `${url}/other/%zz`,
  ]);
  const { checks, traffic } = await probe(url, { traces });
  expect(traffic).toEqual({ requests: 6, refusals: 3, rateLimited: 1 });
  expect(checks.map(({ status }) => status)).toEqual(Array(4).fill('met'));
  expect(findings.map(({ rule }) => rule)).toEqual(['quota-ignored']);
});
