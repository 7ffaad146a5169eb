import { createServer } from 'node:http2';
import { gzipSync } from 'node:zlib';
import * as grpc from '@grpc/grpc-js';
import { describe, expect, test } from 'vitest';
import { decode, encode } from '../support/otlp-protobuf.mjs';
import { requestOf, resend, rootSpan } from '../support/scanning.mjs';
import {
  CONTENT_TYPES,
  eventually,
  exportOverGrpc,
  startGrpcCollector,
  startHttpCollector,
  startSidecar,
} from '../support/sidecar.mjs';
import { closedPort, listen } from '../support/upstream.mjs';

const RETRY = requestOf(resend());
const FOUND = [{ rule: 'unsafe-retry', as: 'event', on: 3 }];
const PARTIAL = { partialSuccess: { rejectedSpans: '1', errorMessage: 'too old' } };

async function pair(decide, options) {
  const collector = await startHttpCollector(decide);
  return { collector, sidecar: await startSidecar({ http: collector.url, ...options }) };
}

describe('over HTTP', () => {
  test.each([
    ['protobuf', false],
    ['protobuf', true],
    ['json', false],
    ['json', true],
  ])('%s (gzip: %s) leaves as it arrived, with its finding', async (encoding, gzip) => {
    const { collector, sidecar } = await pair();
    const plain = encoding === 'json' ? JSON.stringify(RETRY) : encode(RETRY);
    const headers = { authorization: 'Bearer t', 'x-scope-orgid': 'a', ...(gzip && { 'content-encoding': 'gzip' }) };
    const reply = await sidecar.post(gzip ? gzipSync(plain) : plain, { encoding, headers });

    expect([reply.status, reply.headers.get('content-type')]).toEqual([200, CONTENT_TYPES[encoding]]);
    expect(collector.received[0].headers).toMatchObject({ ...headers, 'content-type': CONTENT_TYPES[encoding] });
    expect(collector.findings()).toMatchObject(FOUND);
  });

  test('metrics, logs and a batch with nothing to audit pass byte for byte, below the base URL', async () => {
    const collector = await startHttpCollector();
    const sidecar = await startSidecar({ http: `${collector.url}/otlp/` });
    const bytes = encode({ ...requestOf([rootSpan(5)]), future: 'kept' });
    const paths = ['/v1/traces', '/v1/metrics', '/v1/logs'];
    for (const path of paths) await sidecar.post(bytes, { path });
    expect(collector.received.map(({ url, raw }) => [url, raw])).toEqual(paths.map((path) => [`/otlp${path}`, bytes]));
  });

  test('64-bit numbers in JSON keep every digit', async () => {
    const { collector, sidecar } = await pair();
    const text = JSON.stringify(RETRY).replace(/"(\d{13})000000"/g, '$1000001');
    await sidecar.post(text, { encoding: 'json' });
    expect(collector.findings()).toMatchObject(FOUND);
    for (const number of text.match(/:\d{19}/g)) expect(collector.received[0].body.toString()).toContain(number);
  });

  test.each([
    [200, {}, encode(PARTIAL, 'Response')],
    [401, {}, encode({ code: 16, message: 'who?' }, 'RpcStatus')],
    [429, { 'retry-after': '7' }, encode({ code: 8 }, 'RpcStatus')],
    [503, { 'retry-after': 'Fri, 01 Jan 2100 00:00:00 GMT' }, encode({ code: 14 }, 'RpcStatus')],
  ])("the collector's %i is relayed and not retried", async (status, headers, body) => {
    const { collector, sidecar } = await pair(() => ({
      status,
      body,
      headers: { ...headers, 'content-type': CONTENT_TYPES.protobuf },
    }));
    const reply = await sidecar.post(RETRY);
    expect(reply).toMatchObject({ status, body });
    expect(reply.headers.get('retry-after')).toBe(headers['retry-after'] ?? null);
    expect(collector.received).toHaveLength(1);
  });

  test('a dead or silent collector gives a retryable answer', async () => {
    const silent = await startHttpCollector(() => new Promise(() => {}));
    for (const http of [`http://127.0.0.1:${await closedPort()}`, silent.url]) {
      const reply = await (await startSidecar({ http, timeoutMs: 100 })).post(RETRY);
      expect([reply.status, reply.headers.get('retry-after')]).toEqual([503, '1']);
    }
  });

  test.each([
    [413, ''],
    [400, 'http: request body too large'],
  ])('when additions draw a %i, the original goes and the finding follows', async (status, body) => {
    const original = encode(requestOf([...resend(), { ...rootSpan(300), name: 'x'.repeat(3000) }]));
    const { collector, sidecar } = await pair(({ raw }) => raw.length > original.length && { status, body });
    expect((await sidecar.post(original)).status).toBe(200);
    expect(collector.received[1].raw).toEqual(original);
    await eventually(() => expect(collector.findings()).toMatchObject([{ ...FOUND[0], as: 'span' }]));
    expect(await sidecar.metrics()).toContain('retry_audit_sidecar_fallbacks_total{reason="too-large"} 1');
  });

  test('a batch that cannot be audited is for the collector to judge', async () => {
    const { collector, sidecar } = await pair();
    expect((await sidecar.post('{"resourceSpans":5}', { encoding: 'json' })).status).toBe(200);
    expect(collector.received[0].raw.toString()).toBe('{"resourceSpans":5}');
    expect(await sidecar.metrics()).toContain('retry_audit_sidecar_fallbacks_total{reason="audit-failed"} 1');

    await sidecar.post(requestOf([{ ...resend()[0], spanId: 'ab' }, ...resend({ trace: 2 })]));
    expect(collector.findings(({ raw }) => raw.length > 100)).toMatchObject(FOUND);
  });

  const gzipped = { headers: { 'content-encoding': 'gzip' } };
  test.each([
    ['cut protobuf', 400, encode(RETRY).subarray(0, 50), {}],
    ['cut JSON', 400, '{"resourceSpans":[', { encoding: 'json' }],
    ['cut metrics', 400, '{', { encoding: 'json', path: '/v1/metrics' }],
    ['false gzip', 400, 'plain', gzipped],
    ['a large body', 413, Buffer.alloc(200_000), {}],
    ['a body that unpacks too large', 413, gzipSync(Buffer.alloc(5_000_000)), gzipped],
    ['another content type', 415, 'x', { headers: { 'content-type': 'text/plain' } }],
    ['another path', 404, '', { path: '/v1/other' }],
  ])('%s gets %i and is not forwarded', async (_, status, body, settings) => {
    const { collector, sidecar } = await pair(undefined, { maxBodyBytes: 100_000 });
    expect((await sidecar.post(body, settings)).status).toBe(status);
    expect(collector.received).toEqual([]);
    expect((await sidecar.post('')).status).toBe(200);
  });

  test('overload gets 503 with Retry-After, and passes', async () => {
    let release;
    const gate = new Promise((resolve) => {
      release = resolve;
    });
    const { collector, sidecar } = await pair(() => gate, { maxBufferedBytes: 300_000 });
    const large = requestOf([{ ...rootSpan(5), name: 'x'.repeat(200_000) }]);
    const first = sidecar.post(large);
    await eventually(() => expect(collector.received).toHaveLength(1));
    const second = await sidecar.post(large);
    expect([second.status, second.headers.get('retry-after')]).toEqual([503, '1']);
    release();
    expect([(await first).status, (await sidecar.post(large)).status]).toEqual([200, 200]);
    expect(await sidecar.metrics()).toContain('retry_audit_sidecar_buffered_bytes 0');
  });
});

describe('over gRPC', () => {
  test.each([0, 2])('a batch (compression %i) and its partial success travel both ways', async (algorithm) => {
    const collector = await startGrpcCollector(() => ({ body: encode(PARTIAL, 'Response') }));
    const sidecar = await startSidecar({ grpc: collector.url });
    const { body } = await exportOverGrpc(sidecar.port, encode(RETRY), {
      headers: { authorization: 'Bearer t' },
      channel: { 'grpc.default_compression_algorithm': algorithm },
    });
    expect(decode(body, 'Response')).toEqual(PARTIAL);
    expect(collector.received[0].headers.authorization).toBe('Bearer t');
    expect(collector.findings()).toMatchObject(FOUND);
  });

  test.each([
    [200, undefined],
    [400, grpc.status.INVALID_ARGUMENT],
    [401, grpc.status.UNAUTHENTICATED],
    [413, grpc.status.RESOURCE_EXHAUSTED],
    [429, grpc.status.UNAVAILABLE],
    [502, grpc.status.UNAVAILABLE],
  ])("an HTTP collector's %i becomes code %s", async (status, code) => {
    const { sidecar } = await pair(() => ({ status }));
    expect((await exportOverGrpc(sidecar.port, encode(RETRY))).error?.code).toBe(code);
  });

  test('a retry delay is relayed to both kinds of sender', async () => {
    const value = encode({ retryDelay: { seconds: 3 } }, 'RetryInfo').toString('base64');
    const details = [{ typeUrl: 'type.googleapis.com/google.rpc.RetryInfo', value }];
    const metadata = new grpc.Metadata();
    metadata.set('grpc-status-details-bin', encode({ code: 8, message: 'slow down', details }, 'RpcStatus'));
    const collector = await startGrpcCollector(() => ({ error: { code: 8, details: 'slow down', metadata } }));
    const sidecar = await startSidecar({ grpc: collector.url });

    const { error } = await exportOverGrpc(sidecar.port, encode(RETRY));
    const [relayed] = decode(error.metadata.get('grpc-status-details-bin')[0], 'RpcStatus').details;
    expect([error.code, error.details]).toEqual([8, 'slow down']);
    expect(decode(Buffer.from(relayed.value, 'base64'), 'RetryInfo').retryDelay.seconds).toBe('3');
    const reply = await sidecar.post(RETRY);
    expect([reply.status, reply.headers.get('retry-after')]).toEqual([429, '3']);
  });

  test('more calls than a server allows resets for go over one connection', async () => {
    const [sessions, resets] = [new Set(), []];
    const server = createServer((incoming, outgoing) => {
      sessions.add(incoming.stream.session);
      incoming.stream.on('close', () => incoming.stream.rstCode && resets.push(incoming.stream.rstCode));
      incoming.resume().on('end', () => {
        outgoing.addTrailers({ 'grpc-status': 0 });
        outgoing.end(Buffer.alloc(5));
      });
    });
    const sidecar = await startSidecar({ grpc: `http://127.0.0.1:${await listen(server)}` });
    const statuses = new Set();
    for (let sent = 0; sent < 1500; sent += 10)
      for (const { status } of await Promise.all(Array.from({ length: 10 }, () => sidecar.post(''))))
        statuses.add(status);
    expect([[...statuses], sessions.size, resets]).toEqual([[200], 1, []]);
  });

  test("a server's size limit makes the original go instead", async () => {
    const original = encode(RETRY);
    const collector = await startGrpcCollector(undefined, { 'grpc.max_receive_message_length': original.length });
    const sidecar = await startSidecar({ grpc: collector.url });
    expect((await exportOverGrpc(sidecar.port, original)).error).toBeNull();
    expect(collector.received[0].body).toEqual(original);
  });

  test('bad data, an oversized message and a dead collector each get their code', async () => {
    const sidecar = await startSidecar({ grpc: `http://127.0.0.1:${await closedPort()}`, maxBodyBytes: 10_000 });
    const codeFor = async (bytes) => (await exportOverGrpc(sidecar.port, bytes)).error.code;
    expect(await codeFor(encode(RETRY).subarray(0, 50))).toBe(grpc.status.INVALID_ARGUMENT);
    expect(await codeFor(Buffer.alloc(20_000))).toBe(grpc.status.RESOURCE_EXHAUSTED);
    expect(await codeFor(encode(RETRY))).toBe(grpc.status.UNAVAILABLE);
  });
});
