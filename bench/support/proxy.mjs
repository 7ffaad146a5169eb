// One side of the sidecar's benchmark:  proxy.mjs sidecar|bytes HTTP_URL GRPC_URL [FLAG...]
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { Agent, createServer, request } from 'node:http';
import { answersOk, freeEndpoint, waitFor } from '../../test/integration/components/processes.mjs';
import { cpuMicroseconds, serveAsWorker } from './measure.mjs';

const [kind, httpUrl, grpcUrl, ...flags] = process.argv.slice(2);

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

/** The command itself, in this process so that its CPU time and peak memory can be asked for. */
async function startSidecar() {
  const address = await freeEndpoint();
  process.argv.splice(
    2,
    Number.POSITIVE_INFINITY,
    'sidecar',
    '--listen',
    address,
    '--forward',
    httpUrl,
    '--forward-grpc',
    grpcUrl,
    ...flags,
  );
  await import('../../dist/cli/main.js');
  await waitFor('the sidecar', () => answersOk(`http://${address}/healthz`));
  return Number(address.split(':')[1]);
}

/** From Linux itself, since `maxRSS` starts at the parent's. */
function peakMegabytes() {
  return Math.round((/VmHWM:\s*(\d+)/.exec(readFileSync('/proc/self/status', 'utf8'))[1] * 1024) / 1e6);
}

serveAsWorker(await (kind === 'sidecar' ? startSidecar() : startByteProxy()), (question) =>
  question === 'cpu' ? cpuMicroseconds() : peakMegabytes(),
);
