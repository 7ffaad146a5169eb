// What real tools write of a live run gives that run's findings under `scan`, each once.
import { join } from 'node:path';
import { afterEach, beforeAll, expect, test } from 'vitest';
import { ROOT, scratch } from '../support/processes.mjs';
import { cli } from '../support/scanning.mjs';
import { buildCollectorAndJaeger, startCollectorAndJaeger, startFileCollector } from './components/pipelines.mjs';
import { stopAll } from './components/processes.mjs';
import { nodeShop, rulesAndRoutes, runShop, SHOP_FINDINGS } from './senders/shop.mjs';

beforeAll(buildCollectorAndJaeger);
afterEach(stopAll);

const byId = (findings) => findings.toSorted((a, b) => a.id.localeCompare(b.id));

/** The processor's own findings. Each reaches the Collector as an event, as a side span and as evidence. */
async function liveRun(collector) {
  const log = await runShop(nodeShop('fetch', '--require', join(ROOT, 'dist/register.js')), collector, {
    RETRY_AUDIT_LOG: '1',
    RETRY_AUDIT_EXPORTER_URL: `${collector.httpUrl}/v1/traces`,
  });
  const findings = log.trim().split('\n').map(JSON.parse);
  // Only the processor sees the bodies of the refusals.
  expect(rulesAndRoutes(findings)).toEqual([...SHOP_FINDINGS, 'unstructured-refusal /charges']);
  return byId(findings);
}

async function scan(...paths) {
  const { code, stdout, stderr } = await cli(['scan', '--format', 'json', ...paths]);
  expect({ code, stderr }).toEqual({ code: 1, stderr: '' });
  const { findings, blindSpots } = JSON.parse(stdout);
  // There would be some, had the evidence been damaged on the way.
  expect(blindSpots).toEqual([]);
  return byId(findings);
}

test.each(['json', 'proto'])("the Collector's file exporter, with format %s", async (format) => {
  const collector = await startFileCollector(format);
  const live = await liveRun(collector);
  await collector.stop();
  expect(await scan(collector.file)).toEqual(live);
});

test("Jaeger's own JSON and its OTLP JSON, apart and together", async () => {
  const { collector, jaeger } = await startCollectorAndJaeger();
  const live = await liveRun(collector);

  const file = scratch();
  const download = async (name, path) => file(name, await (await fetch(jaeger.queryUrl + path)).text());
  const results = await download('results.json', '/api/traces?service=shop');
  const otlp = await Promise.all(live.map(({ traceId }) => download(`${traceId}.json`, `/api/v3/traces/${traceId}`)));
  expect(await scan(results)).toEqual(live);
  expect(await scan(...otlp)).toEqual(live);
  expect(await scan(file.folder)).toEqual(live);
});
