import { join } from 'node:path';
import { afterEach, beforeAll, expect, test } from 'vitest';
import { ROOT } from '../support/processes.mjs';
import { clientSpan, requestOf, rootSpan } from '../support/scanning.mjs';
import { collectorBinary } from './components/collector.mjs';
import { startFileCollector } from './components/pipelines.mjs';
import { startCollector, stopAll, waitFor } from './components/processes.mjs';
import { startSidecar } from './components/sidecar.mjs';
import { findingsAmong } from './senders/services.mjs';

const keyed = (key) => ({ 'http.request.header.idempotency-key': key });

/** The two requests of a trace, as a status and attributes, under the rule that they break. */
const STORIES = Object.entries({
  'unsafe-retry': () => [[502], [200]],
  'key-changed': (trace) => [
    [502, keyed(`a${trace}`)],
    [200, keyed(`b${trace}`)],
  ],
  'retry-after-ignored': () => [[429, { 'http.response.header.retry-after': '600' }], [200]],
  'unresolved-outcome': (trace) => [
    [502, keyed(`a${trace}`)],
    [502, keyed(`a${trace}`)],
  ],
  none: (trace) => [
    [502, keyed(`a${trace}`)],
    [200, keyed(`a${trace}`)],
  ],
});

const TRACES = Array.from({ length: 100 }, (_, index) => {
  const trace = index + 1;
  const [rule, requests] = STORIES[index % STORIES.length];
  // An upstream of its own keeps each trace's findings apart from the others'.
  const url = { 'url.full': `https://api-${trace}.example/charges` };
  const attempts = requests(trace).map(([status, attributes], at) =>
    clientSpan(2 + at, 300 * at, status, { trace, attributes: { ...url, ...attributes } }),
  );
  return { rule, spans: [...attempts, rootSpan(400, trace)] };
});

beforeAll(async () => {
  await collectorBinary();
});
afterEach(stopAll);

/** Sends each trace in three batches, so that only routing can bring its spans together. Resolves to the findings. */
async function audit(entrance, sidecars, collector) {
  for (const round of [0, 1, 2]) {
    // Each round in another order, or taking turns would keep a trace together too.
    const spans = TRACES.map((_, at) => TRACES[(at + round) % TRACES.length].spans[round]);
    const response = await fetch(`${entrance.httpUrl}/v1/traces`, {
      method: 'POST',
      headers: { 'content-type': 'application/json' },
      body: JSON.stringify(requestOf(spans)),
    });
    expect(response.status, await response.text()).toBe(200);
    const sent = (round + 1) * TRACES.length;
    await waitFor(
      'the spans',
      () => collector.spans().filter(({ name }) => name !== 'retry_audit.finding').length === sent,
    );
  }
  const received = await Promise.all(sidecars.map((sidecar) => sidecar.metric('retry_audit_sidecar_spans_total')));
  for (const server of [...sidecars, collector]) await server.stop();

  const findings = findingsAmong(collector.spans());
  return { received, findings: findings.sort((a, b) => a.traceId.localeCompare(b.traceId)) };
}

async function throughOneSidecar() {
  const collector = await startFileCollector();
  const sidecar = await startSidecar(collector);
  return audit(sidecar, [sidecar], collector);
}

async function throughTheBalancer() {
  const collector = await startFileCollector();
  const sidecars = [await startSidecar(collector), await startSidecar(collector)];
  const balancer = await startCollector(join(ROOT, 'collector-config/load-balancer.yaml'), {
    SIDECAR_ENDPOINTS: `[${sidecars.map(({ endpoint }) => endpoint).join(', ')}]`,
  });
  return audit(balancer, sidecars, collector);
}

test('two sidecars behind the balancer give the findings that one gives', async () => {
  const one = await throughOneSidecar();
  expect(one.findings.map(({ rule }) => rule)).toEqual(
    TRACES.map(({ rule }) => rule).filter((rule) => rule !== 'none'),
  );

  const two = await throughTheBalancer();
  expect(two.findings).toEqual(one.findings);
  expect(Math.min(...two.received)).toBeGreaterThan(0);
  expect(two.received[0] + two.received[1]).toBe(one.received[0]);
});
