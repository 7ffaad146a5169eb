import { join } from 'node:path';
import { micromambaCreate } from './install-support.mjs';

/** The path of Docker Compose, installed if it is missing. Its `config` command needs no Docker engine. */
export async function composeBinary() {
  return join(await micromambaCreate('compose', ['docker-compose=5']), 'bin', 'docker-compose');
}
