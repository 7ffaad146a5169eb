import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { afterEach, beforeAll, expect, test, vi } from 'vitest';
import { collectorBinary } from './components/collector.mjs';
import { cached, cacheFolder } from './components/install-support.mjs';
import { FILE_CONFIG, startCollector, stopAll, temporaryFolder } from './components/processes.mjs';

beforeAll(() => collectorBinary().then(() => {}), 3_600_000);

afterEach(async () => {
  vi.unstubAllEnvs();
  await stopAll();
});

test('a failed install leaves nothing in the cache, and a finished one is not repeated', async () => {
  vi.stubEnv('RETRY_AUDIT_CACHE', temporaryFolder());
  const install = vi.fn((folder) => writeFileSync(join(folder, 'tool'), ''));
  const failing = (folder) => {
    install(folder);
    throw new Error('cut short');
  };
  await expect(cached('tool', 'v1', failing)).rejects.toThrow('cut short');
  expect(readdirSync(cacheFolder())).toEqual([]);

  const folder = await cached('tool', 'v1', install);
  expect(existsSync(join(folder, 'tool'))).toBe(true);
  expect(await cached('tool', 'v1', failing)).toBe(folder);
  expect(await cached('tool', 'v2', install)).not.toBe(folder);
});

test('a Collector is not started with a default address', async () => {
  const config = fileURLToPath(new URL('../../collector-config/jaeger.yaml', import.meta.url));
  await expect(startCollector(config)).rejects.toThrow('jaeger.yaml needs JAEGER_ENDPOINT');
});

test('a Collector that cannot start says why', async () => {
  const env = { OUTPUT_FILE: join(temporaryFolder(), 'out'), OUTPUT_FORMAT: 'csv' };
  await expect(startCollector(FILE_CONFIG, env)).rejects.toThrow(/did not start.*format type is not supported/s);
});

test('the protobuf file holds one framed request for each export, across a restart', async () => {
  const file = join(temporaryFolder(), 'out');
  const collector = await startCollector(FILE_CONFIG, { OUTPUT_FILE: file, OUTPUT_FORMAT: 'proto' });
  const send = (name) =>
    fetch(`${collector.httpUrl}/v1/traces`, {
      method: 'POST',
      headers: { 'content-type': 'application/json', connection: 'close' },
      body: JSON.stringify({ resourceSpans: [{ scopeSpans: [{ spans: [{ name }] }] }] }),
    }).then((response) => response.text());
  await send('before');
  await collector.restart();
  await send('after');
  expect(await collector.stop()).toEqual({ code: 0, signal: null });

  const bytes = readFileSync(file);
  const second = 4 + bytes.readUInt32BE(0);
  expect(bytes.subarray(4, second).includes('before')).toBe(true);
  expect(bytes.subarray(second + 4).includes('after')).toBe(true);
  expect(bytes.readUInt32BE(second)).toBe(bytes.length - second - 4);
});
