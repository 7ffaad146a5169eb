import { join } from 'node:path';
import { micromambaCreate } from './install-support.mjs';
import { freeEndpoint, startProcess, temporaryFolder } from './processes.mjs';

/** The path of conda-forge's Redis, installed if it is missing. */
export async function redisBinary() {
  return join(await micromambaCreate('redis', ['redis-server=8']), 'bin', 'redis-server');
}

/** Starts an empty Redis on loopback that saves nothing. */
export async function startRedis() {
  const endpoint = await freeEndpoint();
  const [host, port] = endpoint.split(':');
  const args = ['--bind', host, '--port', port, '--dir', temporaryFolder(), '--save', ''];
  const server = await startProcess(await redisBinary(), args, {
    ready: (output) => output.includes('Ready to accept connections'),
  });
  return Object.assign(server, { endpoint });
}
