// Sends each of ORDERS orders once, in a trace of its own, and never retries. AS_MESSAGES makes each a message.
const sdk = require('./tracing.cjs');
const { SpanKind, trace } = require('@opentelemetry/api');

const { UPSTREAM_URL, ORDERS = '1', AS_MESSAGES } = process.env;

async function main() {
  for (let order = 0; order < Number(ORDERS); order++) {
    const options = AS_MESSAGES ? { kind: SpanKind.CONSUMER, attributes: { 'messaging.message.id': `m${order}` } } : {};
    await trace.getTracer('shop').startActiveSpan('checkout', options, async (span) => {
      const response = await fetch(`${UPSTREAM_URL}/charges`, { method: 'POST', body: JSON.stringify({ order }) });
      await response.text();
      span.end();
    });
  }
  await sdk.shutdown();
}

main();
