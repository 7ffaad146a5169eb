// What two sidecars behind the real balancer can and cannot see, as docs/collector.md states it.
import { join } from 'node:path';
import { afterEach, beforeAll, describe, expect, test } from 'vitest';
import { ROOT } from '../support/processes.mjs';
import { clientSpan, keyValues, requestOf, rootSpan } from '../support/scanning.mjs';
import { explained, startUpstream } from '../support/upstream.mjs';
import { collectorBinary } from './components/collector.mjs';
import { startFileCollector } from './components/pipelines.mjs';
import { startCollector, stopAll, waitFor } from './components/processes.mjs';
import { startSidecar } from './components/sidecar.mjs';
import { findingsAmong, runService } from './senders/services.mjs';

const BY_UPSTREAM = ['load-balancer-upstream.yaml'];
const BY_TRACE = ['load-balancer.yaml'];
const BY_SERVICE = ['load-balancer.yaml', { ROUTING_KEY: 'service' }];

const [SECRET, OTHER_SECRET] = ['a', 'b'].map((letter) => letter.repeat(32));

/** So many that chance neither keeps every pair together nor parts them all. */
const CASES = 60;
const cases = Array.from({ length: CASES }, (_, index) => index + 1);

beforeAll(async () => {
  await collectorBinary();
});
afterEach(stopAll);

async function startPool([config, env]) {
  const collector = await startFileCollector();
  const sidecars = [await startSidecar(collector), await startSidecar(collector)];
  const balancer = await startCollector(join(ROOT, 'collector-config', config), {
    SIDECAR_ENDPOINTS: `[${sidecars.map(({ endpoint }) => endpoint).join(', ')}]`,
    ...env,
  });
  const audited = () => collector.spans().filter(({ name }) => name !== 'retry_audit.finding');
  return {
    url: balancer.httpUrl,
    arrival: (count) => waitFor(`${count} spans`, () => audited().length === count),
    findings: () => findingsAmong(collector.spans()),
    async stop() {
      for (const server of [...sidecars, collector]) await server.stop();
    },
  };
}

const ofRule = (findings, wanted) => findings.filter(({ rule }) => rule === wanted);
const share = ({ length }) => ({ 0: 'none', [CASES]: 'all' })[length] ?? (length < CASES ? 'some' : 'too many');

describe('two replicas with the processor, which send the same orders in traces of their own', () => {
  async function onTwoReplicas(routing, { secrets = [SECRET, SECRET], asMessages = false } = {}) {
    const pool = await startPool(routing);
    const upstream = await startUpstream(asMessages ? [] : cases.map(() => explained(502)));
    for (const [replica, secret] of secrets.entries()) {
      const env = {
        UPSTREAM_URL: upstream.url,
        ORDERS: String(CASES),
        RETRY_AUDIT_SECRET: secret,
        ...(asMessages && { AS_MESSAGES: '1' }),
      };
      const { findings } = await runService('orders.cjs', { exportTo: pool.url, withProcessor: true, env });
      expect(findings.filter(({ severity }) => severity === 'error')).toEqual([]);
      await pool.arrival(2 * CASES * (replica + 1));
    }
    await pool.stop();
    return pool.findings();
  }

  test.each([
    ['upstream', 'all', BY_UPSTREAM],
    ['service', 'all', BY_SERVICE],
    ['trace', 'some', BY_TRACE],
  ])('of the resends after a 502, routed by %s, %s are found', async (_, found, routing) => {
    expect(share(ofRule(await onTwoReplicas(routing), 'unsafe-retry'))).toBe(found);
  });

  test('under two secrets, none is', async () => {
    expect(ofRule(await onTwoReplicas(BY_UPSTREAM, { secrets: [SECRET, OTHER_SECRET] }), 'unsafe-retry')).toEqual([]);
  });

  test('redeliveries, routed by upstream, are all found, as each request names its message', async () => {
    const all = await onTwoReplicas(BY_UPSTREAM, { asMessages: true });
    expect(share(ofRule(all, 'duplicate-execution'))).toBe('all');
  });
});

describe('stock spans', () => {
  /** Each case has a host and services of its own, so that the cases fall on both sidecars. */
  function post(n, id, start, status, details) {
    const host = `api-${n}.example`;
    const attributes = { 'url.full': `https://${host}/charges`, 'server.address': host };
    return clientSpan(id, start, status, { trace: n, attributes, ...details });
  }

  /** Every trace starts with a call to one other host, by which the exporter alone would route all of it. */
  function retryAfterAnotherCall(n) {
    const attributes = { 'url.full': 'https://flags.example/flags', 'server.address': 'flags.example' };
    const other = clientSpan(9, 0, 200, { trace: n, method: 'GET', attributes });
    return [
      requestOf([other, post(n, 2, 20, 502)], `shop-${n}`),
      requestOf([post(n, 3, 300, 200), rootSpan(400, n)], `shop-${n}`),
    ];
  }

  function redelivery(n) {
    return [n, n + CASES].map((trace, run) => {
      const { spanId } = clientSpan(10 + run, 0);
      const job = {
        ...rootSpan(1000, trace),
        spanId,
        kind: 5,
        attributes: keyValues({ 'messaging.message.id': `m${n}` }),
      };
      return requestOf([post(n, 2, 300 * run, 200, { trace, parentSpanId: spanId }), job], `shop-${n}`);
    });
  }

  const proxyResend = (hostAtServer) => (n) => {
    const arrival = (id, start, status) => ({
      ...clientSpan(id, start, status, { trace: n }),
      kind: 2,
      parentSpanId: post(n, 2, 0).spanId,
      attributes: keyValues({
        'http.request.method': 'POST',
        'url.path': '/charges',
        'server.address': hostAtServer(n),
        'http.response.status_code': status,
      }),
    });
    const sent = { ...post(n, 2, 0, 200), endTimeUnixNano: rootSpan(300).endTimeUnixNano };
    return [requestOf([arrival(3, 5, 502), arrival(4, 100, 200)], `billing-${n}`), requestOf([sent], `shop-${n}`)];
  };
  const hostKept = proxyResend((n) => `api-${n}.example`);
  const hostRewritten = proxyResend(() => 'backends');

  /** Sends the first request of every case, then the second, and so on. */
  async function send(pool, story) {
    const stories = cases.map(story);
    let sent = 0;
    for (const step of stories[0].keys()) {
      const resourceSpans = stories.flatMap((requests) => requests[step].resourceSpans);
      const response = await fetch(`${pool.url}/v1/traces`, {
        method: 'POST',
        headers: { 'content-type': 'application/json' },
        body: JSON.stringify({ resourceSpans }),
      });
      expect(response.status, await response.text()).toBe(200);
      sent += resourceSpans.flatMap(({ scopeSpans }) => scopeSpans[0].spans).length;
      await pool.arrival(sent);
    }
  }

  test.each([
    ['retries in traces that call two hosts', 'upstream', 'all', retryAfterAnotherCall, BY_UPSTREAM, 'unsafe-retry'],
    ['redeliveries', 'service', 'all', redelivery, BY_SERVICE, 'duplicate-execution'],
    ['redeliveries', 'upstream', 'some', redelivery, BY_UPSTREAM, 'duplicate-execution'],
    ['redeliveries', 'trace', 'some', redelivery, BY_TRACE, 'duplicate-execution'],
    ['resends by a proxy', 'trace', 'all', hostRewritten, BY_TRACE, 'unsafe-retry'],
    ['resends by a proxy', 'service', 'some', hostRewritten, BY_SERVICE, 'unsafe-retry'],
    ['resends by a proxy that rewrites Host', 'upstream', 'some', hostRewritten, BY_UPSTREAM, 'unsafe-retry'],
    ['resends by a proxy that keeps Host', 'upstream', 'all', hostKept, BY_UPSTREAM, 'unsafe-retry'],
  ])('of %s, routed by %s, %s are found', async (_, __, found, story, routing, rule) => {
    const pool = await startPool(routing);
    await send(pool, story);
    await pool.stop();
    expect(share(ofRule(pool.findings(), rule))).toBe(found);
  });

  test('routed by upstream, an unresolved write whose root went elsewhere is reported late, and not lost', async () => {
    const pool = await startPool(BY_UPSTREAM);
    await send(pool, (n) => [requestOf([post(n, 2, 0, 502), rootSpan(400, n)], `shop-${n}`)]);
    expect(share(ofRule(pool.findings(), 'unresolved-outcome'))).toBe('some');
    await pool.stop();
    expect(share(ofRule(pool.findings(), 'unresolved-outcome'))).toBe('all');
  });
});
