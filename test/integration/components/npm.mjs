import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { cached, run } from './install-support.mjs';

/** The path of a `node_modules` that holds `dependencies`, installed if it is missing. No install script is run. */
export async function npmPackages(name, dependencies) {
  const manifest = JSON.stringify({ private: true, dependencies });
  const folder = await cached(name, manifest, async (cwd) => {
    await writeFile(join(cwd, 'package.json'), manifest);
    await run('npm', ['install', '--ignore-scripts', '--no-audit', '--no-fund', '--prefer-offline'], { cwd });
  });
  return join(folder, 'node_modules');
}
