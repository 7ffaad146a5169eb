// Keeps making faults that every panel of the dashboard counts. With AUDIT=processor it audits them itself.
import { createServer } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { trace } from '@opentelemetry/api';
import { OTLPTraceExporter } from '@opentelemetry/exporter-trace-otlp-http';
import { UndiciInstrumentation } from '@opentelemetry/instrumentation-undici';
import { NodeSDK } from '@opentelemetry/sdk-node';
import { SimpleSpanProcessor } from '@opentelemetry/sdk-trace-base';
import { RetryAuditProcessor } from '../../../dist/index.js';

const processor =
  process.env.AUDIT === 'processor'
    ? new RetryAuditProcessor({ window: JSON.parse(process.env.WINDOW) })
    : new SimpleSpanProcessor(new OTLPTraceExporter());
new NodeSDK({
  serviceName: 'shop',
  autoDetectResources: false,
  spanProcessors: [processor],
  instrumentations: [new UndiciInstrumentation()],
}).start();

const bank = createServer((request, response) => {
  const isLost = request.headers['x-attempt'] === '1';
  request.resume().on('end', () => (isLost ? request.socket.resetAndDestroy() : response.end()));
});
await new Promise((resolve) => bank.listen(0, '127.0.0.1', resolve));

const post = (path, attempt) =>
  fetch(`http://127.0.0.1:${bank.address().port}${path}`, {
    method: 'POST',
    headers: { 'x-attempt': attempt },
    body: '{"cents":500}',
  });
const inSpan = (work) => trace.getTracer('shop').startActiveSpan('job', (span) => work().finally(() => span.end()));

console.log('started');
for (let order = 1; ; order++) {
  const [charge, refund] = [`/orders/${order}/charges`, `/orders/${order}/refunds`];
  await inSpan(() => post(charge, '1').catch(() => post(charge, '2')));
  await inSpan(() => post(refund, '1').catch(() => undefined));
  await post(`/orders/${order}/notes`, '2');
  await sleep(20);
}
