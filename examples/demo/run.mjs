// A trading client whose acknowledgement times out: first as it is often written, then fixed.
import { execFileSync } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { mkdirSync, writeFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { UndiciInstrumentation } from '@opentelemetry/instrumentation-undici';
import { JsonTraceSerializer } from '@opentelemetry/otlp-transformer';
import { resourceFromAttributes } from '@opentelemetry/resources';
import { InMemorySpanExporter, NodeTracerProvider, SimpleSpanProcessor } from '@opentelemetry/sdk-trace-node';
import { RetryAuditProcessor } from 'retry-audit';
import { startBroker } from './broker.mjs';

const exported = new InMemorySpanExporter();
const provider = new NodeTracerProvider({
  resource: resourceFromAttributes({ 'service.name': 'trading-bot' }),
  spanProcessors: [new RetryAuditProcessor(), new SimpleSpanProcessor(exported)],
});
provider.register();
new UndiciInstrumentation().setTracerProvider(provider);

async function buyShares(brokerUrl, headers) {
  for (let attempt = 1; ; attempt++) {
    try {
      const response = await fetch(`${brokerUrl}/v2/orders`, {
        method: 'POST',
        headers: { 'content-type': 'application/json', ...headers },
        body: JSON.stringify({ side: 'buy', quantity: 100, symbol: 'ACME' }),
        signal: AbortSignal.timeout(1000),
      });
      return await response.json();
    } catch (error) {
      if (attempt === 3) throw error;
      console.log(`  attempt ${attempt}: ${error.name}, sending it again`);
      await sleep(200 * attempt);
    }
  }
}

function printWrapped(text) {
  console.log(text.replace(/(.{1,96})(?: |$)/g, '    $1\n').trimEnd());
}

async function act(title, headers) {
  console.log(`\n${title}\n`);
  const broker = await startBroker();
  const traceId = await provider.getTracer('trading-bot').startActiveSpan('buy 100 ACME', async (span) => {
    await buyShares(broker.url, headers).finally(() => span.end());
    return span.spanContext().traceId;
  });
  broker.stop();
  await provider.forceFlush();

  console.log("\n  The broker's ledger:");
  for (const { id, side, quantity, symbol } of broker.ledger) console.log(`    ${id}  ${side} ${quantity} ${symbol}`);
  console.log(`    ${broker.ledger.reduce((sum, fill) => sum + fill.quantity, 0)} shares bought, 100 wanted`);

  const spans = exported.getFinishedSpans().filter((span) => span.spanContext().traceId === traceId);
  const findings = spans.flatMap((span) => span.events).filter((event) => event.name === 'retry_audit.finding');
  console.log(`\n  Findings in the exported trace:${findings.length ? '' : ' none'}`);
  for (const { attributes } of findings) {
    const field = (name) => attributes[`retry_audit.${name}`];
    printWrapped(`${field('rule')} (${field('severity')}, ${field('confidence')})`);
    printWrapped(field('message'));
    printWrapped(`Fix: ${field('fix')}`);
  }
}

await act('1. The order fills, its acknowledgement is lost, and the loop resends it.', {});
await act('2. The same, with one idempotency key made before the loop.', { 'idempotency-key': randomUUID() });

const folder = 'demo-output';
mkdirSync(folder, { recursive: true });
writeFileSync(`${folder}/traces.json`, JsonTraceSerializer.serializeRequest(exported.getFinishedSpans()));
await provider.shutdown();

const scan = [
  'scan',
  `${folder}/traces.json`,
  '--format',
  'html',
  '--output',
  `${folder}/report.html`,
  '--fail-on',
  'never',
];
console.log(`\n3. The same traces as a report:\n\n  retry-audit ${scan.join(' ')}\n`);
execFileSync(process.execPath, [fileURLToPath(new URL('../../dist/cli/main.js', import.meta.url)), ...scan], {
  stdio: 'pipe',
});
console.log(`  Open ${pathToFileURL(`${folder}/report.html`)}`);
