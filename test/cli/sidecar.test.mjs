import { createServer } from 'node:https';
import * as grpc from '@grpc/grpc-js';
import selfsigned from 'selfsigned';
import { Agent, fetch as undiciFetch } from 'undici';
import { expect, onTestFinished, test } from 'vitest';
import { encode } from '../support/otlp-protobuf.mjs';
import { attributesOf } from '../support/otlp-receiver.mjs';
import { scratch, start } from '../support/processes.mjs';
import { CLI, cli, clientSpan, requestOf, resend } from '../support/scanning.mjs';
import { eventually, exportOverGrpc, post, startHttpCollector } from '../support/sidecar.mjs';

async function startCommand(...flags) {
  const running = start(process.execPath, [CLI, 'sidecar', '--listen', '0', ...flags]);
  onTestFinished(() => running.child.kill('SIGKILL'));
  const [, url, port] = await eventually(() => [...running.output.stderr.match(/listening on (\S+:(\d+))/)]);
  return { ...running, url, port };
}

test('it listens on loopback, and on SIGTERM finishes its requests and sends what was open', async () => {
  let release;
  const gate = new Promise((resolve) => {
    release = resolve;
  });
  const collector = await startHttpCollector(() => gate);
  const sidecar = await startCommand('--forward', collector.url);
  expect(sidecar.url).toMatch(/^http:\/\/127\.0\.0\.1:/);
  expect((await fetch(`${sidecar.url}/healthz`)).status).toBe(200);

  const inProgress = post(sidecar.url, requestOf([clientSpan(2, 0, 502)]));
  await eventually(() => expect(collector.received).toHaveLength(1));
  sidecar.child.kill('SIGTERM');
  await eventually(async () => expect((await fetch(`${sidecar.url}/healthz`)).status).toBe(503));
  release();
  expect((await inProgress).status).toBe(200);
  expect(await sidecar.done).toMatchObject({ code: 0, stdout: '' });
  expect(collector.findings()).toMatchObject([{ rule: 'unresolved-outcome', as: 'span' }]);
});

test.each([
  ['is too slow for', 503],
  ['refuses', 400],
])('when the collector %s the last findings, it says how many are left and exits 1', async (_, status) => {
  const collector = await startHttpCollector(() => collector.received.length > 1 && { status });
  const sidecar = await startCommand('--forward', collector.url, '--drain-timeout', '0.3');
  await post(sidecar.url, requestOf([clientSpan(2, 0, 502), clientSpan(2, 0, 502, { trace: 2, path: '/refunds' })]));
  sidecar.child.kill('SIGTERM');
  expect(await sidecar.done).toMatchObject({ code: 1, stderr: expect.stringContaining('2 findings unsent') });
});

test('with --stamp notable, only failures, repeats and findings are stamped', async () => {
  const collector = await startHttpCollector();
  const sidecar = await startCommand('--forward', collector.url, '--stamp', 'notable');
  const plain = ['GET', 'POST'].map((method, at) => clientSpan(4 + at, 300, 200, { method, path: '/notes' }));
  await post(sidecar.url, requestOf([...resend(), ...plain]));
  expect(collector.spans().map((span) => 'retry_audit.evidence' in attributesOf(span))).toEqual([
    true,
    true,
    false,
    false,
  ]);
  expect(collector.findings()).toMatchObject([{ rule: 'unsafe-retry', as: 'event' }]);
});

test('TLS with client certificates works on both sides, for HTTP and gRPC', async () => {
  const altNames = [
    { type: 7, ip: '127.0.0.1' },
    { type: 2, value: 'localhost' },
  ];
  const { cert, private: key } = await selfsigned.generate([{ name: 'commonName', value: 'localhost' }], {
    keyType: 'ec',
    algorithm: 'sha256',
    extensions: [{ name: 'subjectAltName', altNames }],
  });
  const file = scratch();
  const [certPath, keyPath] = [file('cert.pem', cert), file('key.pem', key)];
  const mutual = { cert, key, ca: cert, requestCert: true };
  const collector = await startHttpCollector(undefined, (handler) => createServer(mutual, handler), 'https');
  const serving = ['--tls-cert', certPath, '--tls-key', keyPath, '--tls-client-ca', certPath];
  const forwarding = ['--forward-ca', certPath, '--forward-cert', certPath, '--forward-key', keyPath];
  const sidecar = await startCommand('--forward', collector.url, ...serving, ...forwarding);

  const postWith = (connect) =>
    undiciFetch(`${sidecar.url}/v1/traces`, {
      method: 'POST',
      body: encode(requestOf(resend())),
      headers: { 'content-type': 'application/x-protobuf' },
      dispatcher: new Agent({ connect }),
    });
  await expect(postWith({ ca: cert })).rejects.toThrow();
  expect((await postWith({ ca: cert, cert, key })).status).toBe(200);
  const overGrpc = await exportOverGrpc(sidecar.port, encode(requestOf(resend({ trace: 2, path: '/refunds' }))), {
    credentials: grpc.credentials.createSsl(...[cert, key, cert].map((pem) => Buffer.from(pem))),
    channel: { 'grpc.ssl_target_name_override': 'localhost' },
  });
  expect(overGrpc.error).toBeNull();
  expect(collector.findings()).toHaveLength(2);

  const untrusting = await startCommand('--forward', collector.url);
  expect((await post(untrusting.url, requestOf(resend()))).status).toBe(503);
});

test.each([
  [[], 'give --forward'],
  [['--forward', 'localhost:4318'], 'Expected an http:// or https:// URL'],
  [['--forward', 'http://127.0.0.1:1/v1/traces'], 'Give the base URL'],
  [['--forward', 'http://localhost:4319'], 'is the sidecar itself'],
  [['--forward', 'http://127.0.0.1:1', '--listen', 'nowhere'], 'Expected HOST:PORT'],
  [['--forward', 'http://127.0.0.1:1', '--lateness', '10s'], 'Expected a number of seconds from 0 to 600'],
  [['--forward', 'http://127.0.0.1:1', '--tls-cert', 'package.json'], '--tls-cert and --tls-key go together'],
  [['--forward', 'http://127.0.0.1:1', '--forward-ca', 'package.json'], 'package.json: not a PEM file'],
])('%j exits 2 with the cause', async (flags, cause) => {
  const { code, stderr } = await cli(['sidecar', ...flags]);
  expect([code, stderr]).toEqual([2, expect.stringContaining(cause)]);
});

test('a port that is taken exits 2', async () => {
  const { url } = await startHttpCollector();
  const { code, stderr } = await cli(['sidecar', '--listen', new URL(url).host, '--forward', 'http://127.0.0.1:1']);
  expect([code, stderr]).toEqual([2, expect.stringContaining('cannot listen on')]);
});
