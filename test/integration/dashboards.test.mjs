// The shipped dashboard and alerts, in a real Prometheus that scrapes a real processor or a real sidecar.
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterEach, expect, test } from 'vitest';
import { ROOT } from '../support/processes.mjs';
import { post, startHttpCollector } from '../support/sidecar.mjs';
import {
  freeEndpoint,
  startProcess,
  startPrometheus,
  stopAll,
  temporaryFolder,
  waitFor,
} from './components/processes.mjs';
import { startSidecar } from './components/sidecar.mjs';

const { panels } = JSON.parse(readFileSync(join(ROOT, 'collector-config/grafana/dashboard.json'), 'utf8'));
/** So small that it soon evicts. */
const WINDOW = { maxBytes: 65_536 };
const SHARED_ALERTS = ['RetryAuditError', 'RetryAuditEvictions', 'RetryAuditWarning'];

afterEach(stopAll);

const startShop = (env) =>
  startProcess(process.execPath, [join(ROOT, 'test/integration/apps/faulty-shop.mjs')], {
    env: { OTEL_LOGS_EXPORTER: 'none', OTEL_METRICS_EXPORTER: 'none', WINDOW: JSON.stringify(WINDOW), ...env },
    ready: (output) => output.includes('started'),
  });

async function expectToWork(endpoint, shownPanels, alertNames) {
  const prometheus = await startPrometheus({
    global: { scrape_interval: '1s', evaluation_interval: '1s' },
    rule_files: [join(ROOT, 'collector-config/prometheus/alerts.yaml')],
    scrape_configs: [{ job_name: 'audit', static_configs: [{ targets: [endpoint] }] }],
  });
  const show = ({ targets: [{ expr }] }, service = 'shop') =>
    prometheus.query(
      expr.replaceAll('$__range', '21600s').replaceAll('$__rate_interval', '1m').replaceAll('$service', service),
    );

  for (const panel of shownPanels) {
    // The buffers are empty between batches.
    const least = panel.title === 'Sidecar buffers' ? 0 : Number.MIN_VALUE;
    await waitFor(`the panel ${panel.title}`, async () => (await show(panel)).some(({ value }) => value >= least));
    // Without its label, a panel would show one nameless line.
    const labels = /sum by \((.*?)\)/.exec(panel.targets[0].expr)?.[1].split(', ') ?? [];
    for (const series of await show(panel)) expect(Object.keys(series.labels).sort()).toEqual(labels.sort());
  }
  const errors = panels.find(({ title }) => title === 'Errors');
  expect(await show(errors, 'billing')).toEqual([]);

  const alerts = await waitFor('every alert', async () => {
    const raised = (await prometheus.query('ALERTS')).map(({ labels }) => labels);
    return alertNames.every((name) => raised.some(({ alertname }) => alertname === name)) && raised;
  });
  expect(alerts).toContainEqual(
    expect.objectContaining({ alertname: 'RetryAuditError', service: 'shop', rule: 'unsafe-retry' }),
  );
}

test("the processor's metrics fill every panel and alert that is not about a sidecar", async () => {
  const endpoint = await freeEndpoint();
  const [host, port] = endpoint.split(':');
  await startShop({
    AUDIT: 'processor',
    OTEL_METRICS_EXPORTER: 'prometheus',
    OTEL_EXPORTER_PROMETHEUS_HOST: host,
    OTEL_EXPORTER_PROMETHEUS_PORT: port,
  });
  const shared = panels.filter(({ targets: [{ expr }] }) => !expr.includes('retry_audit_sidecar_'));
  expect(shared).toHaveLength(8);
  await expectToWork(endpoint, shared, SHARED_ALERTS);
});

test("the sidecar's metrics fill every panel and alert", async () => {
  const config = join(temporaryFolder(), 'config.json');
  writeFileSync(config, JSON.stringify({ window: WINDOW }));
  const collector = await startHttpCollector();
  const sidecar = await startSidecar({ httpUrl: collector.url }, ['--config', config]);
  await startShop({ OTEL_EXPORTER_OTLP_ENDPOINT: sidecar.httpUrl });
  // A batch that cannot be audited is a fallback.
  await post(sidecar.httpUrl, { resourceSpans: 5 }, { encoding: 'json' });
  await expectToWork(sidecar.endpoint, panels, [...SHARED_ALERTS, 'RetryAuditFallback']);
});
