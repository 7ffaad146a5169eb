// Each client sends a write, gets a 502 and sends it again: unkeyed, then with a key in the body.
const http = require('node:http');
const { trace } = require('@opentelemetry/api');
const { dependencies } = require('./package.json');

const clients = {
  fetch: async (url, body) => (await fetch(url, { method: 'POST', body })).text(),
  http: (url, body) =>
    new Promise((resolve, reject) => {
      http
        .request(url, { method: 'POST' }, (response) => response.resume().on('end', resolve))
        .on('error', reject)
        .end(body);
    }),
};
if (dependencies.undici) {
  clients.undici = async (url, body) => (await require('undici').fetch(url, { method: 'POST', body })).text();
}

module.exports = () =>
  trace.getTracer('app').startActiveSpan('job', async (job) => {
    for (const [name, send] of Object.entries(clients)) {
      for (const body of ['{"amount":5}', '{"amount":6,"idempotency_key":"KEY"}']) {
        for (const _ of [1, 2]) await send(`${process.env.UPSTREAM_URL}/${name}/charges`, body.replace('KEY', name));
      }
    }
    job.end();
  });

if (require.main === module) module.exports();
