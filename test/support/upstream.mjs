import { once } from 'node:events';
import { createServer } from 'node:http';
import { buffer } from 'node:stream/consumers';
import { onTestFinished } from 'vitest';

/** Listens on a free loopback port until the test ends. */
export async function listen(server) {
  const sockets = new Set();
  server.on('connection', (socket) => sockets.add(socket));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => {
    server.close();
    for (const socket of sockets) socket.destroy();
  });
  return server.address().port;
}

/** A port on which nothing listens. */
export async function closedPort() {
  const server = createServer();
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const { port } = server.address();
  await once(server.close(), 'close');
  return port;
}

export const answer =
  (status, headers = {}, body = '{}') =>
  (_, response) =>
    response.writeHead(status, { 'content-type': 'application/json', ...headers }).end(body);
export const ok = answer(200);
/** A failure with a body that gives the rules about upstreams nothing to report. */
export const explained = (status) =>
  answer(status, {}, '{"error":"failed","detail":"It failed.","why":"Storage is down."}');
export const reset = (request) => request.socket.resetAndDestroy();

/** A step that leaves its request open. `arrived` resolves once it has the request, and `release` answers it. */
export function held() {
  let arrive;
  const step = (request, response) => {
    step.release = (next = ok) => next(request, response);
    arrive();
  };
  step.arrived = new Promise((resolve) => {
    arrive = resolve;
  });
  return step;
}

/** Answers its first requests with the given steps and all later ones with 200, and keeps what it received. */
export async function startUpstream(steps = [], makeServer = createServer, scheme = 'http') {
  const received = [];
  const plan = [...steps];
  const server = makeServer(async (request, response) => {
    const step = plan.shift() ?? ok;
    const body = await buffer(request).catch(() => undefined);
    received.push({ method: request.method, url: request.url, headers: request.headers, body });
    step(request, response);
  });
  const port = await listen(server);
  return { url: `${scheme}://127.0.0.1:${port}`, port, received };
}
