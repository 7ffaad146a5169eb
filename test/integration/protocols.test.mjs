// Real clients with stock instrumentation, against real servers whose ledgers count what was executed.
import grpc from '@grpc/grpc-js';
import amqp from 'amqplib';
import pg from 'pg';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { startLossyProxy } from '../support/lossy-proxy.mjs';
import { spansIn, startOtlpReceiver } from '../support/otlp-receiver.mjs';
import { startUpstream } from '../support/upstream.mjs';
import { startPostgres } from './components/postgres.mjs';
import { stopAll } from './components/processes.mjs';
import { startRabbitMq } from './components/rabbitmq.mjs';
import PAYMENTS from './senders/payments-service.cjs';
import { runService, scanned } from './senders/services.mjs';

afterAll(stopAll);

const verdicts = (findings) =>
  findings
    .flatMap(({ rule, severity, confidence }) => (severity === 'info' ? [] : `${rule} ${severity} ${confidence}`))
    .sort();

/** The verdicts on one run. With the processor, a scan of its stamps must give the same by itself. */
async function audited(service, env, withProcessor) {
  const receiver = await startOtlpReceiver();
  const { findings } = await runService(service, { exportTo: receiver.url, withProcessor, env });
  const requests = receiver.requests();
  const spans = requests.flatMap(spansIn);
  for (const span of spans) span.events = span.events.filter(({ name }) => name !== 'retry_audit.finding');
  const report = await scanned(requests);
  if (withProcessor) expect(verdicts(findings)).toEqual(verdicts(report.findings));
  const added = spans.flatMap(({ attributes }) => attributes.filter(({ key }) => key.startsWith('retry_audit')));
  expect(JSON.stringify([findings, report, added])).not.toMatch(/(customer|seller|payout)-ada|VALUES/);
  return verdicts(report.findings);
}

const bothWays = (rows) =>
  rows.flatMap((row) => [
    [...row, true],
    [...row, false],
  ]);
const LIKELY_RESENT = ['unsafe-retry error likely'];

describe('grpc-js', () => {
  /** It honours a key or a request id. Its first answer never comes, unless the proxy is to lose it. */
  async function startPayments(loss) {
    const ledger = new Set();
    let calls = 0;
    const answer = (done) => (loss === 'deadline' && calls++ === 0) || done(null, {});
    const server = new grpc.Server();
    server.addService(PAYMENTS, {
      CreateCharge({ request, metadata }, done) {
        ledger.add(metadata.get('idempotency-key')[0] ?? request.requestId ?? Symbol());
        answer(done);
      },
      GetCharge: (_, done) => answer(done),
    });
    const port = await new Promise((resolve) =>
      server.bindAsync('127.0.0.1:0', grpc.ServerCredentials.createInsecure(), (_, bound) => resolve(bound)),
    );
    onTestFinished(() => server.forceShutdown());
    return { ledger, endpoint: await startLossyProxy(`127.0.0.1:${port}`, loss === 'reset' && 'customer-ada') };
  }

  test.each([
    ['retry', 'deadline', true, 2, ['unsafe-retry error confirmed']],
    ['retry', 'deadline', false, 2, LIKELY_RESENT],
    ['retry', 'reset', true, 2, ['unsafe-retry error confirmed']],
    ['retry', 'reset', false, 2, LIKELY_RESENT],
    ['policy', 'reset', true, 2, ['unsafe-retry error confirmed']],
    ['newKeys', 'deadline', true, 2, ['key-changed error confirmed']],
    ['keyed', 'deadline', true, 1, []],
    ['requestId', 'deadline', true, 1, ['unsafe-retry warning likely']],
    ['next', 'deadline', true, 2, ['unresolved-outcome warning likely']],
    ['read', 'deadline', true, 0, []],
  ])('%s after a %s, with the processor: %s', async (SCENARIO, loss, withProcessor, charges, expected) => {
    const { ledger, endpoint } = await startPayments(loss);
    expect(await audited('grpc-client.cjs', { SCENARIO, ENDPOINT: endpoint }, withProcessor)).toEqual(expected);
    expect(ledger.size).toBe(charges);
  });
});

let url;
beforeAll(async () => {
  ({ url } = await startPostgres());
});

/** Empties the table of payouts, and gives a function that counts its rows. */
async function startLedger() {
  const ledger = new pg.Client(url);
  await ledger.connect();
  onTestFinished(() => ledger.end());
  await ledger.query('DROP TABLE IF EXISTS payouts; CREATE TABLE payouts (seller text, cents int, ref text UNIQUE)');
  return async () => (await ledger.query('SELECT * FROM payouts')).rowCount;
}

describe('pg on PostgreSQL', () => {
  test.each(
    bothWays([
      ['insert', 'seller-ada', 2, LIKELY_RESENT],
      ['upsert', 'seller-ada', 1, []],
      ['checked', 'INSERT', 1, []],
      ['transaction', 'COMMIT', 2, LIKELY_RESENT],
      ['transaction', 'seller-ada', 1, []],
      ['rerun', undefined, 2, ['duplicate-execution error likely']],
      ['rolledBack', undefined, 1, []],
      ['bulk', undefined, 300, []],
    ]),
  )(
    '%s, losing the answer to %s: %i rows, %j, with the processor: %s',
    async (SCENARIO, marker, rows, expected, withProcessor) => {
      const countRows = await startLedger();
      const { host } = new URL(url);
      const DATABASE_URL = url.replace(host, await startLossyProxy(host, marker));
      expect(await audited('pg-client.cjs', { SCENARIO, DATABASE_URL }, withProcessor)).toEqual(expected);
      expect(await countRows()).toBe(rows);
    },
  );
});

describe('amqplib on RabbitMQ', () => {
  let endpoint;
  beforeAll(async () => {
    ({ endpoint } = await startRabbitMq());
  });

  test.each(
    bothWays([
      ['retry', 'seller-ada', 2, LIKELY_RESENT],
      ['withId', 'seller-ada', 1, []],
      ['fanOut', undefined, 200, []],
    ]),
  )(
    '%s, losing the answer to %s: %i payouts, %j, with the processor: %s',
    async (SCENARIO, marker, payouts, expected, withProcessor) => {
      const connection = await amqp.connect(`amqp://${endpoint}`);
      onTestFinished(() => connection.close());
      const channel = await connection.createChannel();
      await channel.assertQueue('payouts');
      const env = { SCENARIO, QUEUE: 'payouts', ENDPOINT: await startLossyProxy(endpoint, marker) };
      expect(await audited('amqp-client.cjs', env, withProcessor)).toEqual(expected);

      // The consumer drops a message whose id it has seen.
      const ledger = new Set();
      const next = () => channel.get('payouts', { noAck: true });
      for (let message = await next(); message; message = await next())
        ledger.add(message.properties.messageId ?? Symbol());
      expect(ledger.size).toBe(payouts);
    },
  );

  test.each(
    bothWays([
      ['requeued', 4, ['duplicate-execution warning likely']],
      ['requeuedWithId', 2, ['duplicate-execution error likely']],
      ['upserted', 3, []],
      ['several', 3, []],
      ['twoQueues', 2, []],
    ]),
  )('a consumer, %s: %i rows, %j, with the processor: %s', async (SCENARIO, rows, expected, withProcessor) => {
    const countRows = await startLedger();
    const env = { SCENARIO, ENDPOINT: endpoint, DATABASE_URL: url };
    expect(await audited('amqp-consumer.cjs', env, withProcessor)).toEqual(expected);
    expect(await countRows()).toBe(rows);
  });
});

describe('the AWS SDK', () => {
  test.each([
    ['sdk', '', true, ['unsafe-retry error confirmed']],
    ['sdk', '', false, LIKELY_RESENT],
    ['loop', '', true, ['unsafe-retry error confirmed']],
    ['loop', 'hidden', true, LIKELY_RESENT],
    ['loop', 'hidden', false, LIKELY_RESENT],
  ])(
    'a resend by the %s is reported once, HTTP spans %j, with the processor: %s',
    async (SCENARIO, HIDE_AWS_HTTP, withProcessor, expected) => {
      const upstream = await startUpstream();
      const ENDPOINT = `http://${await startLossyProxy(new URL(upstream.url).host, 'seller-ada')}`;
      const env = { SCENARIO, ENDPOINT, HIDE_AWS_HTTP, AWS_EC2_METADATA_DISABLED: 'true' };
      expect(await audited('sqs-client.cjs', env, withProcessor)).toEqual(expected);
      expect(upstream.received).toHaveLength(2);
    },
  );
});
