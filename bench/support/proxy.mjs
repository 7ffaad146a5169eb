// One side of the sidecar's benchmark:  proxy.mjs sidecar|bytes HTTP_URL GRPC_URL
import { once } from 'node:events';
import { Agent, createServer, request } from 'node:http';
import { createRequire } from 'node:module';
import { cpuMicroseconds, serveAsWorker } from './measure.mjs';

const [kind, httpUrl, grpcUrl] = process.argv.slice(2);

async function startByteProxy() {
  const agent = new Agent({ keepAlive: true });
  const server = createServer({ keepAliveTimeout: 600_000 }, (incoming, outgoing) => {
    const { method, url, headers } = incoming;
    incoming.pipe(
      request(httpUrl + url, { method, headers, agent }, (answer) =>
        answer.pipe(outgoing.writeHead(answer.statusCode, answer.headers)),
      ),
    );
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return server.address().port;
}

/** With the command's defaults. */
function startSidecar() {
  const require = createRequire(import.meta.url);
  const { Sidecar } = require('../../dist/sidecar/sidecar.js');
  const { auditOptionsSchema } = require('../../dist/model/options.js');
  return new Sidecar({
    audit: auditOptionsSchema.parse({}),
    listen: { host: '127.0.0.1', port: 0 },
    forward: { http: new URL(httpUrl), grpc: grpcUrl && new URL(grpcUrl) },
    forwardTls: {},
    timeoutMs: 8000,
    tenantHeaders: [],
    maxBodyBytes: 64 * 2 ** 20,
    maxBufferedBytes: 256 * 2 ** 20,
    onProblem: console.error,
  }).start();
}

serveAsWorker(await (kind === 'sidecar' ? startSidecar() : startByteProxy()), cpuMicroseconds);
