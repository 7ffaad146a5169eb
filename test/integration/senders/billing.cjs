// Listens on each of ENDPOINTS and executes every request. FAULT names what then happens to the first one's reply.
const sdk = require('./tracing.cjs');
const { once } = require('node:events');
const { createServer } = require('node:http');

const FAULTS = {
  dropped: (response) => response.destroy(),
  'a 502': (response) => response.writeHead(502).end(),
  withheld() {},
  none: (response) => response.end('{}'),
};

let executed = 0;

function charge(request, response) {
  request.resume().on('end', () => {
    console.log('executed');
    if (++executed === 1) FAULTS[process.env.FAULT](response);
    else response.end('{}');
  });
}

const servers = process.env.ENDPOINTS.split(',').map((endpoint) => {
  const [host, port] = endpoint.split(':');
  return createServer(charge).listen(Number(port), host);
});
Promise.all(servers.map((server) => once(server, 'listening'))).then(() => console.log('listening'));

process.once('SIGTERM', async () => {
  await Promise.all(servers.map((server) => once(server.close(), 'close')));
  await sdk.shutdown();
});
