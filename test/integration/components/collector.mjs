import { readFile, rename, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { cached, go } from './install-support.mjs';

const BUILDER = 'go.opentelemetry.io/collector/cmd/builder@v0.165.0';
const MANIFEST = fileURLToPath(new URL('./collector-manifest.yaml', import.meta.url));

/** The path of an OpenTelemetry Collector with the components of collector-manifest.yaml, built if it is missing. */
export async function collectorBinary() {
  const folder = await cached('collector', BUILDER + (await readFile(MANIFEST, 'utf8')), async (target) => {
    await go(['run', BUILDER, '--config', MANIFEST], { cwd: target });
    await rename(join(target, 'source', 'otelcol'), join(target, 'otelcol'));
    await rm(join(target, 'source'), { recursive: true });
  });
  return join(folder, 'otelcol');
}
