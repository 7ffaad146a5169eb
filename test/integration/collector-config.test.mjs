import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { afterAll, afterEach, beforeAll, describe, expect, test } from 'vitest';
import { parse } from 'yaml';
import { ATTRIBUTE, FINDING_NAME } from '../../dist/model/attribute-names.js';
import { SEVERITIES } from '../../dist/model/finding.js';
import { collectorBinary } from './components/collector.mjs';
import { composeBinary } from './components/compose.mjs';
import { run } from './components/install-support.mjs';
import { jaegerBinary } from './components/jaeger.mjs';
import { startKubernetesApi } from './components/kubernetes.mjs';
import {
  FILE_CONFIG,
  startCollector,
  startJaeger,
  startPrometheus,
  stopAll,
  temporaryFolder,
  waitFor,
} from './components/processes.mjs';
import { promtoolBinary } from './components/prometheus.mjs';

const config = (path) => fileURLToPath(new URL(`../../collector-config/${path}`, import.meta.url));
const read = (path) => readFileSync(config(path), 'utf8');
const range = (length) => Array.from({ length }, (_, index) => index);

const idOf = (name, length) => createHash('sha256').update(name).digest('hex').slice(0, length);
const keyValues = (values) => Object.entries(values).map(([key, stringValue]) => ({ key, value: { stringValue } }));

/** An OTLP/JSON span. Its ids follow from `trace` and `id`. */
function span(trace, id, { name = id, attributes = {}, events = [], ageMs = 0 } = {}) {
  const time = `${Date.now() - ageMs}000000`;
  return {
    traceId: idOf(trace, 32),
    spanId: idOf(`${trace}/${id}`, 16),
    name,
    startTimeUnixNano: time,
    endTimeUnixNano: time,
    attributes: keyValues(attributes),
    events: events.map((event) => ({ name: event.name, timeUnixNano: time, attributes: keyValues(event.attributes) })),
  };
}

const finding = (rule, severity) => ({
  [ATTRIBUTE.rule]: rule,
  [ATTRIBUTE.severity]: severity,
  [ATTRIBUTE.confidence]: 'confirmed',
});
const UNSAFE_RETRY = finding('unsafe-retry', 'error');
const NO_BACKOFF = finding('no-backoff', 'warning');

/** `findings` come worst first. */
const summary = (findings) => ({
  [ATTRIBUTE.severity]: findings[0][ATTRIBUTE.severity],
  [ATTRIBUTE.rules]: findings.map((each) => each[ATTRIBUTE.rule]).join(','),
});

function spanWithEvents(trace, findings, options) {
  const events = findings.map((attributes) => ({ name: FINDING_NAME, attributes }));
  return span(trace, 'POST', { attributes: summary(findings), events, ...options });
}

function findingSpan(trace, attributes, options) {
  return span(trace, FINDING_NAME, { attributes: { ...attributes, ...summary([attributes]) }, ...options });
}

async function post(collector, spans, resource = { 'service.name': 'shop' }) {
  const response = await fetch(`${collector.httpUrl}/v1/traces`, {
    method: 'POST',
    headers: { 'content-type': 'application/json' },
    body: JSON.stringify({
      resourceSpans: [{ resource: { attributes: keyValues(resource) }, scopeSpans: [{ spans }] }],
    }),
  });
  await response.arrayBuffer();
  return response.status;
}

async function send(collector, spans, resource) {
  expect(await post(collector, spans, resource)).toBe(200);
}

/** A Collector that stands in for whatever comes next, and keeps what it receives. */
async function startSink() {
  const file = join(temporaryFolder(), 'received.json');
  const sink = await startCollector(FILE_CONFIG, { OUTPUT_FILE: file });
  const spans = () =>
    readFileSync(file, 'utf8')
      .split('\n')
      .slice(0, -1)
      .flatMap((line) => JSON.parse(line).resourceSpans)
      .flatMap((resource) => resource.scopeSpans)
      .flatMap((scope) => scope.spans);
  return Object.assign(sink, { spans });
}

const spanIds = (spans) => spans.map(({ spanId }) => spanId).sort();
const arrival = (sink, spans) =>
  waitFor('the spans to arrive', () => {
    const arrived = new Set(spanIds(sink.spans()));
    return spans.every(({ spanId }) => arrived.has(spanId));
  });

// From an empty cache, the two builds together can outlast the usual limit on a hook.
beforeAll(async () => {
  await collectorBinary();
  await jaegerBinary();
}, 3_600_000);

describe('validation', () => {
  const files = readdirSync(config('.')).filter((file) => file.endsWith('.yaml') && file !== 'kustomization.yaml');
  const validate = async (file, ...args) =>
    run(await collectorBinary(), ['validate', '--config', config(file), ...args]);

  test.each(files)('the Collector accepts %s', async (file) => {
    await expect(validate(file)).resolves.toMatchObject({ stdout: '' });
  });

  test('the Collector refuses a misspelt setting', async () => {
    await expect(validate('jaeger.yaml', '--set', 'processors.memory_limiter.limt_mib=1')).rejects.toThrow(
      /invalid keys/,
    );
  });

  test('promtool accepts the scrape configuration and the rules', async () => {
    const { stdout } = await run(await promtoolBinary(), ['check', 'config', config('prometheus/prometheus.yaml')]);
    expect(stdout).toContain('4 rules found');
  });

  test('the alerts pass their promtool test', async () => {
    const { stdout } = await run(await promtoolBinary(), ['test', 'rules', config('prometheus/alerts.test.yaml')]);
    expect(stdout).toContain('SUCCESS');
  });
});

describe('jaeger.yaml', () => {
  afterEach(stopAll);

  test('makes findings searchable, as events and as spans', async () => {
    const jaeger = await startJaeger();
    const collector = await startCollector(config('jaeger.yaml'), { JAEGER_ENDPOINT: jaeger.grpcEndpoint });
    await send(collector, [
      spanWithEvents('event', [UNSAFE_RETRY]),
      spanWithEvents('two rules', [UNSAFE_RETRY, NO_BACKOFF]),
      findingSpan('late', UNSAFE_RETRY),
      spanWithEvents('warning', [NO_BACKOFF]),
      span('clean', 'POST'),
    ]);

    const found = async (tags) => (await jaeger.search('shop', tags)).map(({ traceID }) => traceID).sort();
    const traces = (...names) => names.map((name) => idOf(name, 32)).sort();
    expect(await found({})).toHaveLength(5);
    expect(await found({ 'retry_audit.severity': 'error' })).toEqual(traces('event', 'two rules', 'late'));
    expect(await found({ 'retry_audit.rule': 'no-backoff' })).toEqual(traces('two rules', 'warning'));
    expect(await found({ 'retry_audit.rules': 'no-backoff' })).toEqual(traces('warning'));
  });

  test('acknowledges nothing while Jaeger is down, and asks for a retry', async () => {
    const jaeger = await startJaeger();
    const collector = await startCollector(config('jaeger.yaml'), { JAEGER_ENDPOINT: jaeger.grpcEndpoint });
    const spans = [spanWithEvents('event', [UNSAFE_RETRY])];
    await jaeger.stop();
    expect(await post(collector, spans)).toBe(503);

    await jaeger.start();
    await waitFor('an acknowledgement', async () => (await post(collector, spans)) === 200);
    await collector.stop('SIGKILL');
    expect(await jaeger.search('shop')).toHaveLength(1);
  });
});

describe('findings-metrics.yaml', () => {
  let prometheus;
  let sink;
  const sent = [];

  /** Answers as a sidecar that has counted the same findings, which prometheus.yaml must drop. */
  let scrapes = 0;
  const sidecar = createServer((_, response) => {
    scrapes += 1;
    const series = [
      'retry_audit_findings_total{rule="unsafe-retry",severity="error",confidence="confirmed",service="shop"}',
      'retry_audit_sidecar_spans_total',
    ];
    response.setHeader('content-type', 'text/plain; version=0.0.4');
    response.end(series.map((name) => `${name} ${scrapes}\n`).join(''));
  });

  beforeAll(async () => {
    sink = await startSink();
    const collector = await startCollector(config('findings-metrics.yaml'), { JAEGER_ENDPOINT: sink.grpcEndpoint });
    const record = (spans, resource) => {
      sent.push(...spans);
      return send(collector, spans, resource);
    };

    // Concurrent requests from several instances, each with older spans than the last.
    await Promise.all(
      range(100).map((n) =>
        record(
          [
            spanWithEvents(`event ${n}`, [UNSAFE_RETRY, NO_BACKOFF], { ageMs: n * 1000 }),
            findingSpan(`late ${n}`, UNSAFE_RETRY, { ageMs: n * 1000 }),
            span(`other ${n}`, 'GET', { events: [{ name: 'exception', attributes: UNSAFE_RETRY }] }),
          ],
          { 'service.name': 'shop', 'service.instance.id': `instance-${n % 3}` },
        ),
      ),
    );
    await record([findingSpan('only one', finding('key-changed', 'error'))], { 'service.name': 'billing' });
    await record([spanWithEvents('nameless', [NO_BACKOFF])], {});

    await once(sidecar.listen(0, '127.0.0.1'), 'listening');
    const targets = {
      'collector:8889': collector.metricsEndpoint,
      'sidecar:4319': `127.0.0.1:${sidecar.address().port}`,
    };
    const settings = parse(read('prometheus/prometheus.yaml'));
    for (const group of settings.scrape_configs.flatMap((job) => job.static_configs)) {
      group.targets = group.targets.map((target) => targets[target]);
    }
    prometheus = await startPrometheus({
      ...settings,
      global: { scrape_interval: '1s', evaluation_interval: '1s' },
      rule_files: settings.rule_files.map((file) => config(`prometheus/${file}`)),
    });
    const has = async (query) => (await prometheus.query(query)).length > 0;
    await waitFor('the last finding', () => has('retry_audit_findings_total{service="unknown_service"}'));
    await waitFor('two scrapes of the sidecar', () => has('rate(retry_audit_sidecar_spans_total[1m])'));
  });

  afterAll(async () => {
    await stopAll();
    sidecar.close();
  });

  test('counts each finding once, whatever its form and order', async () => {
    const series = await prometheus.query('sum without (job, instance) (retry_audit_findings_total)');
    const row = (service, rule, severity, value) => ({
      labels: { service, rule, severity, confidence: 'confirmed' },
      value,
    });
    expect(new Set(series)).toEqual(
      new Set([
        row('shop', 'unsafe-retry', 'error', 200),
        row('shop', 'no-backoff', 'warning', 100),
        row('billing', 'key-changed', 'error', 1),
        row('unknown_service', 'no-backoff', 'warning', 1),
      ]),
    );
  });

  test('passes the traces on', async () => {
    await arrival(sink, sent);
    expect(spanIds(sink.spans())).toEqual(spanIds(sent));
  });

  test('raises the alert for a single finding', async () => {
    const alert = await waitFor('the alert', async () => (await prometheus.query('ALERTS{service="billing"}'))[0]);
    expect(alert.labels).toMatchObject({ alertname: 'RetryAuditError', rule: 'key-changed', severity: 'critical' });
  });

  test('the dashboard totals the errors of the chosen services', async () => {
    const { panels } = JSON.parse(read('grafana/dashboard.json'));
    const [{ expr }] = panels.find(({ title }) => title === 'Errors').targets;
    const errorsOf = (service) => prometheus.query(expr.replaceAll('$__range', '6h').replaceAll('$service', service));
    expect(await errorsOf('.+')).toEqual([{ labels: {}, value: 201 }]);
    expect(await errorsOf('billing')).toEqual([{ labels: {}, value: 1 }]);
  });
});

describe('tail-sampling.yaml', () => {
  afterEach(stopAll);

  async function startSampler(env) {
    const sink = await startSink();
    const collector = await startCollector(config('tail-sampling.yaml'), {
      JAEGER_ENDPOINT: sink.grpcEndpoint,
      ...env,
    });
    // A Collector that stops decides its pending traces and empties its queue, so what is absent then was dropped.
    const finish = async () => {
      await collector.stop();
      await sink.stop();
      return sink.spans();
    };
    return { sink, collector, finish };
  }

  test('keeps the whole of every trace with a finding, each span once, and drops the rest', async () => {
    const { collector, finish } = await startSampler({ BASELINE_PERCENT: '0', DECISION_WAIT: '10m' });
    const findings = SEVERITIES.flatMap((severity) => [
      spanWithEvents(`event ${severity}`, [finding('rule', severity)]),
      findingSpan(`span ${severity}`, finding('rule', severity)),
    ]);
    const roots = SEVERITIES.flatMap((severity) => [
      span(`event ${severity}`, 'root'),
      span(`span ${severity}`, 'root'),
    ]);
    const clean = range(50).map((n) =>
      span(`clean ${n}`, 'POST', { attributes: { [ATTRIBUTE.outcome]: 'succeeded' } }),
    );
    await send(collector, [...roots, ...clean]);
    await send(collector, findings);
    expect(spanIds(await finish())).toEqual(spanIds([...roots, ...findings]));
  });

  test('keeps a finding that arrives after its trace was dropped', async () => {
    const { sink, collector, finish } = await startSampler({ BASELINE_PERCENT: '0', DECISION_WAIT: '1s' });
    await send(collector, [span('late', 'root')]);
    // Traces are decided in order, so the arrival of this one shows that the first has been dropped.
    const marker = [span('marker', 'root'), spanWithEvents('marker', [UNSAFE_RETRY])];
    await send(collector, marker);
    await arrival(sink, marker);

    const late = findingSpan('late', UNSAFE_RETRY);
    await send(collector, [late]);
    expect(spanIds(await finish())).toEqual(spanIds([...marker, late]));
  });

  test('keeps about 5% of the other traces by default', async () => {
    const { collector, finish } = await startSampler();
    const clean = range(2000).map((n) => span(`clean ${n}`, 'root'));
    await send(collector, clean);
    const kept = (await finish()).length;
    expect(kept).toBeGreaterThan(60);
    expect(kept).toBeLessThan(140);
  });
});

describe('the balancer', () => {
  afterEach(stopAll);

  async function startBalancer(env) {
    const sinks = [await startSink(), await startSink()];
    const SIDECAR_ENDPOINTS = JSON.stringify(sinks.map((sink) => sink.grpcEndpoint));
    const balancer = await startCollector(config('load-balancer.yaml'), { SIDECAR_ENDPOINTS, ...env });
    const all = { spans: () => sinks.flatMap((sink) => sink.spans()) };
    return { sinks, balancer, all };
  }
  const batch = (id) => range(60).map((n) => span(`trace ${n}`, id));

  test('spreads traces over the sidecars and keeps each together', async () => {
    const { sinks, balancer, all } = await startBalancer();
    const batches = ['first', 'second', 'root'].map(batch);
    for (const spans of batches) await send(balancer, spans);
    await arrival(all, batches.flat());

    const [left, right] = sinks.map((sink) => new Set(sink.spans().map(({ traceId }) => traceId)));
    expect(Math.min(left.size, right.size)).toBeGreaterThan(0);
    expect([...left].filter((trace) => right.has(trace))).toEqual([]);
    expect(spanIds(all.spans())).toEqual(spanIds(batches.flat()));
  });

  test('keeps a service together when it routes by service', async () => {
    const { sinks, balancer, all } = await startBalancer({ ROUTING_KEY: 'service' });
    const spans = batch('root');
    await send(balancer, spans);
    await arrival(all, spans);
    expect(sinks.map((sink) => sink.spans().length).sort()).toEqual([0, 60]);
  });

  test('holds the spans of a sidecar that is down until it is back', async () => {
    const { sinks, balancer, all } = await startBalancer();
    const spans = batch('root');
    await sinks[0].stop();
    await send(balancer, spans);
    await waitFor('a failed export', () => balancer.output().includes('Will retry'));
    await sinks[0].start();
    await arrival(all, spans);
    expect(sinks[0].spans()).not.toEqual([]);
    expect(spanIds(all.spans())).toEqual(spanIds(spans));
  });

  test('finds a sidecar through the DNS resolver, and waits for it', async () => {
    const sink = await startSink();
    const [SIDECAR_HOST, SIDECAR_PORT] = sink.grpcEndpoint.split(':');
    const balancer = await startCollector(config('load-balancer-dns.yaml'), { SIDECAR_HOST, SIDECAR_PORT });
    const spans = batch('root');
    await sink.stop();
    await send(balancer, spans);
    await waitFor('a failed export', () => balancer.output().includes('Will retry'));
    await sink.start();
    await arrival(sink, spans);
    expect(spanIds(sink.spans())).toEqual(spanIds(spans));
  });
});

describe('deployment examples', () => {
  afterEach(stopAll);

  /** In a container, an address left at its loopback default reaches nothing. */
  const addressesIn = (text) => [...text.matchAll(/\$\{env:(\w+_(?:ENDPOINT|HOST))\b/g)].map(([, name]) => name).sort();

  test('Compose accepts its file, whose paths exist and whose Collector has every address', async () => {
    const args = ['-f', config('compose/compose.yaml'), 'config', '--format', 'json'];
    const { services } = JSON.parse((await run(await composeBinary(), args)).stdout);
    const paths = Object.values(services).flatMap(({ volumes = [] }) => volumes.map(({ source }) => source));
    paths.push(join(services.sidecar.build.context, services.sidecar.build.dockerfile));
    expect(paths.filter((path) => !existsSync(path))).toEqual([]);

    const { environment, volumes } = services.collector;
    expect(Object.keys(environment).sort()).toEqual(addressesIn(readFileSync(volumes[0].source, 'utf8')));
  });

  test('a Kubernetes API server accepts the manifests, whose Collectors have every address', async () => {
    const { kubectl } = await startKubernetesApi();
    const { stdout, stderr } = await kubectl('apply', '--validate=strict', '-k', config('.'));
    expect(stderr).toBe('');
    expect(stdout.match(/ created$/gm)).toHaveLength(9);

    const get = async (kind, name) => JSON.parse((await kubectl('get', kind, name, '-o', 'json')).stdout);
    for (const name of ['retry-audit-collector', 'retry-audit-balancer']) {
      const pod = (await get('deployment', name)).spec.template.spec;
      const { data } = await get('configmap', pod.volumes[0].configMap.name);
      expect(pod.containers[0].env.map((each) => each.name).sort()).toEqual(addressesIn(data['collector.yaml']));
    }
  });
});
