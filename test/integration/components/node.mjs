import { join } from 'node:path';
import { micromambaCreate } from './install-support.mjs';

/** The path of a Node of this major version: the running one, or conda-forge's. */
export async function node(major) {
  if (process.versions.node.startsWith(`${major}.`)) return process.execPath;
  return join(await micromambaCreate(`node-${major}`, [`nodejs=${major}`]), 'bin', 'node');
}
