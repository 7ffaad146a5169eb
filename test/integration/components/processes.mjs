import { spawn } from 'node:child_process';
import { randomInt } from 'node:crypto';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { readFile, writeFile } from 'node:fs/promises';
import { createServer, request } from 'node:http';
import { tmpdir } from 'node:os';
import { basename, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { collectorBinary } from './collector.mjs';
import { jaegerBinary, jaegerUiBinary } from './jaeger.mjs';
import { prometheusBinary } from './prometheus.mjs';

export const FILE_CONFIG = fileURLToPath(new URL('./collector-to-file.yaml', import.meta.url));
const JAEGER_CONFIG = fileURLToPath(new URL('./jaeger.yaml', import.meta.url));

/** Only a limit on hanging: generous, as the machine may be busy. */
const PATIENCE_MS = 120_000;

const givenPorts = new Set();
const running = new Set();
const folders = [];

process.on('exit', () => {
  for (const { pid } of running) {
    try {
      process.kill(pid, 'SIGKILL');
    } catch {}
  }
});

/** Stops all that was started here and removes the temporary folders. Call it in `afterEach` or `afterAll`. */
export async function stopAll() {
  await Promise.all([...running].map((server) => server.stop('SIGKILL')));
  for (const folder of folders.splice(0)) rmSync(folder, { recursive: true, force: true });
}

/** A new folder, which `stopAll` removes. */
export function temporaryFolder() {
  folders.push(mkdtempSync(join(tmpdir(), 'retry-audit-')));
  return folders.at(-1);
}

/** A free `127.0.0.1:PORT`, below the ephemeral range so that no outgoing connection takes it during a restart. */
export async function freeEndpoint() {
  for (;;) {
    const port = randomInt(20_000, 32_000);
    if (givenPorts.has(port)) continue;
    givenPorts.add(port);
    const server = createServer().listen(port, '127.0.0.1');
    try {
      await once(server, 'listening');
    } catch (error) {
      if (error.code === 'EADDRINUSE') continue;
      throw error;
    }
    await once(server.close(), 'close');
    return `127.0.0.1:${port}`;
  }
}

/** Calls `check` until it gives something truthy, and returns that. An exception counts as "not yet". */
export async function waitFor(what, check) {
  const deadline = Date.now() + PATIENCE_MS;
  let cause;
  do {
    try {
      const result = await check();
      if (result) return result;
    } catch (error) {
      cause = error;
    }
    await sleep(50);
  } while (Date.now() < deadline);
  throw new Error(`Gave up waiting for ${what}`, { cause });
}

export async function answersOk(url) {
  const response = await fetch(url);
  await response.arrayBuffer();
  return response.ok;
}

/**
 * Starts a server and waits until `ready(output)` is truthy. It inherits only PATH, so no proxy or OTEL_ setting
 * of the caller can send it elsewhere.
 */
export async function startProcess(command, args, { env = {}, ready }) {
  let child;
  let closed;
  let output = '';

  const server = {
    get pid() {
      return child.pid;
    },
    /** What the latest run wrote to stdout and stderr. */
    output: () => output,
    async start() {
      if (running.has(server)) throw new Error(`${basename(command)} is already running`);
      output = '';
      const collect = (text) => {
        output += text;
      };
      child = spawn(command, args, { env: { PATH: process.env.PATH, ...env }, stdio: ['ignore', 'pipe', 'pipe'] });
      child.stdout.setEncoding('utf8').on('data', collect);
      child.stderr.setEncoding('utf8').on('data', collect);
      child.on('error', (error) => collect(error.message));
      running.add(server);
      closed = new Promise((done) => {
        child.on('close', (code, signal) => {
          running.delete(server);
          done({ code, signal });
        });
      });
      try {
        await waitFor('it to be ready', () => !running.has(server) || ready(output));
        if (!running.has(server)) throw new Error('It exited');
      } catch (cause) {
        await server.stop('SIGKILL');
        throw new Error(`${basename(command)} did not start. ${cause.message}:\n${output.slice(-8000)}`, { cause });
      }
    },
    /** Resolves with `{ code, signal }` once the process has gone. */
    async stop(signal = 'SIGTERM') {
      child.kill(signal);
      const timer = setTimeout(() => child.kill('SIGKILL'), PATIENCE_MS);
      return closed.finally(() => clearTimeout(timer));
    },
    async restart(signal) {
      await server.stop(signal);
      await server.start();
    },
  };
  await server.start();
  return server;
}

const collectorIsReady = (output) => output.includes('Everything is ready');

/** Starts the Collector. It chooses where to listen; `env` must name every server that the configuration sends to. */
export async function startCollector(configPath, env = {}) {
  const settings = {
    OTLP_GRPC_ENDPOINT: await freeEndpoint(),
    OTLP_HTTP_ENDPOINT: await freeEndpoint(),
    METRICS_ENDPOINT: await freeEndpoint(),
    ...env,
  };
  // A default address may belong to a server that the test did not start.
  for (const [, name] of (await readFile(configPath, 'utf8')).matchAll(/\$\{env:(\w+_(?:ENDPOINTS?|HOST|PORT))\b/g)) {
    if (!(name in settings)) throw new Error(`${basename(configPath)} needs ${name}`);
  }
  // The Collector's own metrics would take a fixed port.
  const args = ['--config', configPath, '--set', 'service.telemetry.metrics.level=none'];
  const server = await startProcess(await collectorBinary(), args, { env: settings, ready: collectorIsReady });
  return Object.assign(server, {
    grpcEndpoint: settings.OTLP_GRPC_ENDPOINT,
    httpUrl: `http://${settings.OTLP_HTTP_ENDPOINT}`,
    metricsEndpoint: settings.METRICS_ENDPOINT,
  });
}

async function getData(url, parameters) {
  const response = await fetch(`${url}?${new URLSearchParams(parameters)}`);
  if (!response.ok) throw new Error(`${response.url} answered ${response.status}: ${await response.text()}`);
  return (await response.json()).data;
}

/** Starts Jaeger. It keeps traces in memory, so a restart empties it. */
export async function startJaeger() {
  const env = {
    OTLP_GRPC_ENDPOINT: await freeEndpoint(),
    OTLP_HTTP_ENDPOINT: await freeEndpoint(),
    QUERY_GRPC_ENDPOINT: await freeEndpoint(),
    QUERY_HTTP_ENDPOINT: await freeEndpoint(),
  };
  const queryUrl = `http://${env.QUERY_HTTP_ENDPOINT}`;
  const server = await startProcess(await jaegerBinary(), ['--config', JAEGER_CONFIG], {
    env,
    ready: (output) => collectorIsReady(output) && answersOk(`${queryUrl}/api/services`),
  });
  return Object.assign(server, {
    grpcEndpoint: env.OTLP_GRPC_ENDPOINT,
    httpUrl: `http://${env.OTLP_HTTP_ENDPOINT}`,
    queryUrl,
    /** The traces of `service` with a span that has all of `tags`, whatever their age, in Jaeger's JSON. */
    async search(service, tags = {}) {
      const end = (Date.now() + 86_400_000) * 1000;
      const parameters = { service, tags: JSON.stringify(tags), start: 1, end, limit: 100_000 };
      return (await getData(`${queryUrl}/api/traces`, parameters)) ?? [];
    },
  });
}

/** Serves Jaeger's UI at `url`, for screenshots: the pages come from the older Jaeger, the data from `jaeger`. */
export async function startJaegerUi(jaeger) {
  const pages = await freeEndpoint();
  const args = [`--query.http-server.host-port=${pages}`];
  // Each of these listens on every interface unless it is given an address.
  for (const flag of [
    'admin.http.host-port',
    'collector.grpc-server.host-port',
    'collector.http-server.host-port',
    'http-server.host-port',
    'processor.jaeger-binary.server-host-port',
    'processor.jaeger-compact.server-host-port',
    'processor.zipkin-compact.server-host-port',
    'query.grpc-server.host-port',
  ]) {
    args.push(`--${flag}=${await freeEndpoint()}`);
  }
  const server = await startProcess(await jaegerUiBinary(), args, {
    // Turns off its tracing of itself.
    env: { JAEGER_DISABLED: 'true' },
    ready: () => answersOk(`http://${pages}/`),
  });
  const proxy = createServer((incoming, outgoing) => {
    const origin = incoming.url.startsWith('/api/') ? jaeger.queryUrl : `http://${pages}`;
    // The pages ask another host for an icon font.
    outgoing.setHeader('content-security-policy', "default-src 'self' 'unsafe-inline' 'unsafe-eval' data: blob:");
    request(origin, { path: incoming.url }, (answer) =>
      answer.pipe(outgoing.writeHead(answer.statusCode, answer.headers)),
    )
      .on('error', () => outgoing.destroy())
      .end();
  });
  await once(proxy.listen(0, '127.0.0.1').unref(), 'listening');
  return {
    url: `http://127.0.0.1:${proxy.address().port}`,
    async stop() {
      proxy.close().closeAllConnections();
      await server.stop();
    },
  };
}

/** Starts Prometheus with `config`, the contents of a prometheus.yaml as an object. Rule files need absolute paths. */
export async function startPrometheus(config) {
  const folder = temporaryFolder();
  const configPath = join(folder, 'prometheus.yaml');
  await writeFile(configPath, JSON.stringify(config));
  const endpoint = await freeEndpoint();
  const url = `http://${endpoint}`;
  const server = await startProcess(
    await prometheusBinary(),
    [`--config.file=${configPath}`, `--storage.tsdb.path=${join(folder, 'data')}`, `--web.listen-address=${endpoint}`],
    { ready: () => answersOk(`${url}/-/ready`) },
  );
  return Object.assign(server, {
    url,
    /** The series of an instant query, as `{ labels, value }`. Rejects a query that Prometheus refuses. */
    async query(query) {
      const { result } = await getData(`${url}/api/v1/query`, { query });
      return result.map(({ metric, value }) => ({ labels: metric, value: Number(value[1]) }));
    },
  });
}
