import { once } from 'node:events';
import { symlinkSync } from 'node:fs';
import { createServer } from 'node:http2';
import { join } from 'node:path';
import grpc from '@grpc/grpc-js';
import { expect, onTestFinished, test } from 'vitest';
import { drill, project } from '../support/drilling.mjs';
import { ROOT } from '../support/processes.mjs';

const CLIENT = `const grpc = require('@grpc/grpc-js');
const same = (bytes) => bytes;
const retryPolicy = { maxAttempts: 2, initialBackoff: '5s', maxBackoff: '5s', backoffMultiplier: 1, retryableStatusCodes: [14] };
const config = JSON.stringify({ methodConfig: [{ name: [{ service: 'bank.Bank', method: 'CreatePayout' }], retryPolicy }] });
const client = new grpc.Client(process.env.BANK, grpc.credentials.createInsecure(), { 'grpc.service_config': config, 'grpc.enable_http_proxy': 0 });
const call = (method, key) => new Promise((resolve, reject) => {
  const metadata = grpc.Metadata.fromHttp2Headers(key ? { 'idempotency-key': key } : {});
  const options = { deadline: Date.now() + 60_000 };
  client.makeUnaryRequest('/bank.Bank/' + method, same, same, Buffer.from([8, 5]), metadata, options, (error) => (error ? reject(error) : resolve()));
});
const again = (code, send) => send().catch((error) => (error.code === code ? send() : Promise.reject(error)));
module.exports = [
  () => again(grpc.status.DEADLINE_EXCEEDED, () => call('CreateCharge')),
  () => again(grpc.status.UNAVAILABLE, () => call('CreateRefund', 'refund-1')),
  () => call('CreatePayout'),
  () => call('CreateNote'),
  () => again(grpc.status.UNAVAILABLE, () => call('GetBalance')),
];
module.exports.close = () => client.close();`;

const SUITE = `const app = require('./app.cjs');
(async () => { for (const act of app) await act().catch((error) => { process.exitCode = 1; }); app.close(); })();`;

test('the replies of gRPC calls are lost', async () => {
  const ledger = [];
  const server = new grpc.Server();
  const same = (bytes) => bytes;
  for (const method of ['CreateCharge', 'CreateRefund', 'CreatePayout', 'CreateNote', 'GetBalance'])
    server.register(
      `/bank.Bank/${method}`,
      (_, done) => done(null, Buffer.from([8, ledger.push(method) % 100])),
      same,
      same,
      'unary',
    );
  const port = await new Promise((resolve) =>
    server.bindAsync('127.0.0.1:0', grpc.ServerCredentials.createInsecure(), (_, bound) => resolve(bound)),
  );
  onTestFinished(() => server.forceShutdown());
  const cwd = project({ 'app.cjs': CLIENT, 'app.test.cjs': SUITE });
  symlinkSync(join(ROOT, 'node_modules'), join(cwd, 'node_modules'));

  const { code, report } = await drill(cwd, ['--', 'node', 'app.test.cjs'], { BANK: `127.0.0.1:${port}` });
  expect(
    report.sites.map(
      ({ method, route, verdict, faults, reason }) => `${method} ${route} ${verdict} ${faults}: ${reason}`,
    ),
  ).toEqual([
    'RPC /bank.Bank/CreateCharge repeats reset,502,timeout: it resent a write whose reply was lost',
    'RPC /bank.Bank/CreatePayout repeats reset: it resent a write whose reply was lost',
    'RPC /bank.Bank/CreateNote holds reset,502,500,timeout: it gave up',
    'RPC /bank.Bank/CreateRefund holds reset,502,timeout: it resent under the same key',
  ]);
  expect(report.findings.map(({ code, caller }) => [code.line, caller.line]).sort()).toEqual([
    [9, 13],
    [9, 15],
  ]);
  const runs = report.summary.drill.rounds + 1;
  const times = (method) => ledger.filter((each) => each === method).length;
  expect(['CreateCharge', 'CreatePayout', 'CreateNote'].map(times)).toEqual([runs + 1, runs + 1, runs]);
  expect(report.summary.notes).toEqual([]);
  expect(code).toBe(1);
});

test.each(['reset', '502', 'timeout'])('a plain HTTP/2 request meets %s', async (fault) => {
  const server = createServer((request, response) => request.resume().on('end', () => response.end('{}')));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());
  const app = `const session = require('http2').connect(process.env.BANK);
    const send = () => new Promise((resolve) => {
      const stream = session.request({ ':method': 'POST', ':path': '/charges' }, { signal: AbortSignal.timeout(60_000) });
      let status;
      stream.on('response', (headers) => (status = headers[':status'])).on('error', () => {}).on('close', () => resolve(status));
      stream.resume().end('{}');
    });
    send().then((status) => status === 200 || send()).then(() => session.close());`;
  const env = { BANK: `http://127.0.0.1:${server.address().port}` };
  const { verdicts, report } = await drill(
    project({ 'app.cjs': app }),
    ['--faults', fault, '--', 'node', 'app.cjs'],
    env,
  );
  expect(verdicts).toEqual(['/charges repeats app.cjs:3']);
  expect(report.summary.notes).toEqual([]);
});
