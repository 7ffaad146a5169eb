// The Collector together with the place where its spans end up.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { spansIn } from '../../support/otlp-receiver.mjs';
import { ROOT } from '../../support/processes.mjs';
import { collectorBinary } from './collector.mjs';
import { jaegerBinary } from './jaeger.mjs';
import { FILE_CONFIG, startCollector, startJaeger, temporaryFolder } from './processes.mjs';

/** For `beforeAll`: from an empty cache, the builds outlast the limit on a test. */
export async function buildCollectorAndJaeger() {
  await collectorBinary();
  await jaegerBinary();
}

export async function startCollectorAndJaeger() {
  const jaeger = await startJaeger();
  const config = join(ROOT, 'collector-config/jaeger.yaml');
  return { jaeger, collector: await startCollector(config, { JAEGER_ENDPOINT: jaeger.grpcEndpoint }) };
}

/** A Collector that writes what it receives to `file`. `spans` reads that back, if the format is `json`. */
export async function startFileCollector(format = 'json') {
  const file = join(temporaryFolder(), 'received');
  const collector = await startCollector(FILE_CONFIG, { OUTPUT_FILE: file, OUTPUT_FORMAT: format });
  const finishedLines = () => readFileSync(file, 'utf8').split('\n').slice(0, -1);
  return Object.assign(collector, { file, spans: () => finishedLines().flatMap((line) => spansIn(JSON.parse(line))) });
}
