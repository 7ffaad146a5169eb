// A Node service with stock instrumentation, set up as in docs/header-capture.md. Its argument names its HTTP client.
const { randomUUID } = require('node:crypto');
const { setTimeout: sleep } = require('node:timers/promises');
const { trace } = require('@opentelemetry/api');
const { HttpInstrumentation } = require('@opentelemetry/instrumentation-http');
const { UndiciInstrumentation } = require('@opentelemetry/instrumentation-undici');
const { NodeSDK } = require('@opentelemetry/sdk-node');

const requestHeaders = ['idempotency-key', 'content-length'];
const responseHeaders = ['retry-after', 'date'];

const sdk = new NodeSDK({
  instrumentations: [
    new UndiciInstrumentation({ headersToSpanAttributes: { requestHeaders, responseHeaders } }),
    new HttpInstrumentation({
      headersToSpanAttributes: { client: { requestHeaders, responseHeaders } },
      // The setting above records nothing for a request that gets no response.
      requestHook(span, request) {
        for (const name of requestHeaders) {
          const value = request.getHeader?.(name);
          if (value !== undefined) span.setAttribute(`http.request.header.${name}`, [String(value)]);
        }
      },
    }),
  ],
});
sdk.start();

const PAUSE_MS = 300;

const clients = {
  async fetch(url, { method, body, makeHeaders, retries }) {
    for (let attempt = 0; attempt <= retries; attempt++) {
      if (attempt) await sleep(PAUSE_MS);
      const response = await fetch(url, { method, body, headers: makeHeaders() }).catch(() => undefined);
      await response?.text();
      if (response?.ok) return;
    }
  },
  async axios(url, { method, body, makeHeaders, retries }) {
    const client = require('axios').create();
    client.interceptors.request.use((request) => ({ ...request, headers: request.headers.set(makeHeaders()) }));
    require('axios-retry').default(client, { retries, retryCondition: () => true, retryDelay: () => PAUSE_MS });
    await client.request({ url, method, data: body }).catch(() => {});
  },
};

function job(name, method, path, { makeHeaders = () => ({}), retries = 2 } = {}) {
  const body = method === 'POST' ? '{"amount":5}' : undefined;
  return trace.getTracer('shop').startActiveSpan(name, async (span) => {
    await clients[process.argv[2]](process.env.UPSTREAM_URL + path, { method, body, makeHeaders, retries });
    span.end();
  });
}

async function main() {
  const key = randomUUID();
  await job('charge', 'POST', '/charges');
  await job('refund', 'POST', '/refunds', { makeHeaders: () => ({ 'idempotency-key': key }) });
  await job('transfer', 'POST', '/transfers', { makeHeaders: () => ({ 'idempotency-key': randomUUID() }) });
  await job('ship', 'POST', '/shipments', { retries: 0 });
  await job('quote', 'GET', '/prices');
  await sdk.shutdown();
}

main();
