// Queues JOBS equal payments and works them off. The first FAILURES runs throw after their payment has gone through.
const sdk = require('./tracing.cjs');
const { Queue, Worker } = require('bullmq');
const { BullMQOtel } = require('bullmq-otel');
const { deriveRequestId, openGuard } = require('retry-audit/guard');

const { REDIS_ENDPOINT, UPSTREAM_URL, GUARD_PATH, JOBS, FAILURES } = process.env;

async function pay({ data }, signal) {
  const response = await fetch(`${UPSTREAM_URL}/charges`, { method: 'POST', body: JSON.stringify(data), signal });
  return response.json();
}

function payOnce(guard, job) {
  const requestId = deriveRequestId('pay', job.id);
  return guard.execute({ requestId, action: 'pay', payload: job.data, run: ({ signal }) => pay(job, signal) });
}

async function main() {
  const [host, port] = REDIS_ENDPOINT.split(':');
  const options = { connection: { host, port: Number(port) }, telemetry: new BullMQOtel({ tracerName: 'payments' }) };
  const guard = GUARD_PATH && (await openGuard({ path: GUARD_PATH }));

  const queue = new Queue('payments', options);
  for (let n = 0; n < Number(JOBS); n++) await queue.add('pay', { customer: 'cus_1', cents: 500 }, { attempts: 2 });

  let runs = 0;
  async function work(job) {
    await (guard ? payOnce(guard, job) : pay(job));
    if (++runs <= Number(FAILURES)) throw new Error('The confirmation could not be mailed');
  }
  const worker = new Worker('payments', work, options);
  let completed = 0;
  await new Promise((done) => worker.on('completed', () => ++completed === Number(JOBS) && done()));

  await worker.close();
  await queue.close();
  await guard?.close();
  await sdk.shutdown();
  console.log(JSON.stringify({ runs }));
}

main();
