import { CLI } from '../../support/scanning.mjs';
import { freeEndpoint, startProcess } from './processes.mjs';

/** Starts `retry-audit sidecar` in front of a Collector. It takes the same port again after a restart. */
export async function startSidecar({ httpUrl, grpcEndpoint }, flags = []) {
  const endpoint = await freeEndpoint();
  const url = `http://${endpoint}`;
  const forward = ['--forward', httpUrl, ...(grpcEndpoint ? ['--forward-grpc', `http://${grpcEndpoint}`] : [])];
  const server = await startProcess(process.execPath, [CLI, 'sidecar', '--listen', endpoint, ...forward, ...flags], {
    ready: (output) => output.includes(url),
  });
  return Object.assign(server, {
    endpoint,
    httpUrl: url,
    /** The value of a metric that has no labels. */
    async metric(name) {
      const page = await (await fetch(`${url}/metrics`)).text();
      return Number(new RegExp(`^${name} (.+)$`, 'm').exec(page)[1]);
    },
  });
}
