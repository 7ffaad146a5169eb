import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { aptUnpack, cached } from './install-support.mjs';

async function program(name) {
  // The Debian release decides the version.
  const release = await readFile('/etc/os-release', 'utf8');
  const folder = await cached('prometheus', release, (target) => aptUnpack('prometheus', target));
  return join(folder, 'usr', 'bin', name);
}

/** The path of Debian's Prometheus, unpacked if it is missing. */
export const prometheusBinary = () => program('prometheus');

/** The path of Debian's promtool, unpacked if it is missing. */
export const promtoolBinary = () => program('promtool');
