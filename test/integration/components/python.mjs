import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { cachedInPlace, run } from './install-support.mjs';

const REQUIREMENTS = fileURLToPath(new URL('./python-requirements.txt', import.meta.url));

/** The command that runs a Python script under the OpenTelemetry SDK, which is installed if it is missing. */
export async function instrumentedPython() {
  const { stdout: interpreter } = await run('python3', ['-c', 'import sys; print(sys.executable, sys.version)']);
  const folder = await cachedInPlace('python', interpreter + (await readFile(REQUIREMENTS, 'utf8')), async (target) => {
    await run('python3', ['-m', 'venv', target]);
    await run(join(target, 'bin', 'pip'), ['install', '--quiet', '--requirement', REQUIREMENTS]);
  });
  return [join(folder, 'bin', 'opentelemetry-instrument'), join(folder, 'bin', 'python')];
}
