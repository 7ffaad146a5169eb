import { randomBytes } from 'node:crypto';
import { chownSync, existsSync, readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { aptInstall, run } from './install-support.mjs';
import { freeEndpoint, startProcess, temporaryFolder } from './processes.mjs';

const VERSIONS = '/usr/lib/postgresql';
const NOBODY = 65_534;

function installedPrograms() {
  return (existsSync(VERSIONS) ? readdirSync(VERSIONS) : [])
    .map((version) => join(VERSIONS, version, 'bin'))
    .find((folder) => existsSync(join(folder, 'initdb')));
}

/** Starts Debian's PostgreSQL on loopback with a new cluster, installing it first if need be. */
export async function startPostgres() {
  if (!installedPrograms()) await aptInstall(['postgresql']);
  const programs = installedPrograms();
  const folder = temporaryFolder();
  const [data, passwordFile] = [join(folder, 'data'), join(folder, 'password')];
  const password = randomBytes(16).toString('hex');
  writeFileSync(passwordFile, password);

  // PostgreSQL refuses to run as root. setpriv becomes the program, so signals reach it.
  const isRoot = process.getuid() === 0;
  if (isRoot) chownSync(folder, NOBODY, NOBODY);
  const unprivileged = isRoot ? ['setpriv', `--reuid=${NOBODY}`, `--regid=${NOBODY}`, '--clear-groups'] : [];
  const command = (program, args) => {
    const [first, ...rest] = [...unprivileged, join(programs, program), ...args];
    return [first, rest];
  };

  const cluster = ['--username=guard', `--pwfile=${passwordFile}`, '--auth=scram-sha-256', '--encoding=UTF8'];
  await run(...command('initdb', ['-D', data, ...cluster, '--locale=C', '--no-sync']), { cwd: folder });
  const endpoint = await freeEndpoint();
  const [host, port] = endpoint.split(':');
  const server = await startProcess(...command('postgres', ['-D', data, '-h', host, '-p', port, '-k', '']), {
    ready: (output) => output.includes('ready to accept connections'),
  });
  return Object.assign(server, { url: `postgres://guard:${password}@${endpoint}/postgres` });
}
