import { randomUUID } from 'node:crypto';
import { writeFile } from 'node:fs/promises';
import { delimiter, dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { cached, run } from './install-support.mjs';
import { node } from './node.mjs';
import { startPostgres } from './postgres.mjs';
import { freeEndpoint, startProcess, temporaryFolder } from './processes.mjs';

const N8N = 'n8n@2.41.1';
const LOOPBACK_ONLY = fileURLToPath(new URL('./n8n-loopback-only.cjs', import.meta.url));

const NO_CALLS_HOME = {
  N8N_DIAGNOSTICS_ENABLED: 'false',
  N8N_VERSION_NOTIFICATIONS_ENABLED: 'false',
  N8N_VERSION_NOTIFICATIONS_WHATS_NEW_ENABLED: 'false',
  N8N_TEMPLATES_ENABLED: 'false',
  N8N_DYNAMIC_BANNERS_ENABLED: 'false',
  N8N_PERSONALIZATION_ENABLED: 'false',
  N8N_LICENSE_AUTO_RENEW_ENABLED: 'false',
  N8N_COMMUNITY_PACKAGES_ENABLED: 'false',
  N8N_VERIFIED_PACKAGES_ENABLED: 'false',
  N8N_AI_GATEWAY_ENABLED: 'false',
  N8N_DISABLED_MODULES: 'mcp-registry,community-packages,instance-ai,agents,chat-hub,otel',
};

const pathWithNode24 = async () => `${dirname(await node(24))}${delimiter}${process.env.PATH}`;

/** With no install scripts, nothing is compiled or fetched from elsewhere. That leaves n8n without its SQLite. */
export async function n8nScript() {
  const PATH = await pathWithNode24();
  const folder = await cached('n8n', N8N, async (cwd) => {
    await writeFile(join(cwd, 'package.json'), '{ "private": true }');
    const flags = ['--ignore-scripts', '--no-audit', '--no-fund', '--prefer-offline', '--legacy-peer-deps'];
    await run('npm', ['install', ...flags, N8N], { cwd, env: { PATH } });
  });
  return join(folder, 'node_modules/n8n/bin/n8n');
}

/** Starts a new n8n on loopback and PostgreSQL, with the credentials and the workflow imported and published. */
export async function startN8n({ credentials, workflow }) {
  const binary = await node(24);
  const PATH = await pathWithNode24();
  const command = ['--require', LOOPBACK_ONLY, await n8nScript()];
  const database = new URL((await startPostgres()).url);
  const folder = temporaryFolder();
  const [url, broker] = [new URL(`http://${await freeEndpoint()}`), new URL(`http://${await freeEndpoint()}`)];
  const env = {
    ...NO_CALLS_HOME,
    PATH,
    HOME: folder,
    N8N_ENCRYPTION_KEY: randomUUID(),
    N8N_LISTEN_ADDRESS: url.hostname,
    N8N_PORT: url.port,
    N8N_RUNNERS_BROKER_LISTEN_ADDRESS: broker.hostname,
    N8N_RUNNERS_BROKER_PORT: broker.port,
    // No node here needs a runner, so none is started.
    N8N_RUNNERS_MODE: 'external',
    N8N_RUNNERS_AUTH_TOKEN: randomUUID(),
    N8N_DISABLE_UI: 'true',
    DB_TYPE: 'postgresdb',
    DB_POSTGRESDB_HOST: database.hostname,
    DB_POSTGRESDB_PORT: database.port,
    DB_POSTGRESDB_USER: database.username,
    DB_POSTGRESDB_PASSWORD: database.password,
    DB_POSTGRESDB_DATABASE: database.pathname.slice(1),
  };
  // `env -i`, so that no proxy or N8N_ setting of the caller's applies.
  const settings = Object.entries(env).map(([name, value]) => `${name}=${value}`);
  let setUpOutput = '';
  const n8n = async (...args) => {
    const { stdout, stderr } = await run('env', ['-i', ...settings, binary, ...command, ...args], { cwd: folder });
    setUpOutput += stdout + stderr;
  };
  for (const [kind, content] of Object.entries({ credentials, workflow })) {
    await writeFile(join(folder, `${kind}.json`), JSON.stringify(content));
    await n8n(`import:${kind}`, `--input=${kind}.json`);
  }
  await n8n('publish:workflow', `--id=${workflow.id}`);
  const server = await startProcess(binary, [...command, 'start'], {
    env,
    ready: (output) => output.includes('Editor is now accessible'),
  });
  return Object.assign(server, { url: url.origin, allOutput: () => setUpOutput + server.output() });
}
