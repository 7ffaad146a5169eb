import { createServer } from 'node:http';
import { buffer } from 'node:stream/consumers';
import { gunzipSync } from 'node:zlib';
import * as grpc from '@grpc/grpc-js';
import { onTestFinished, vi } from 'vitest';
import { z } from 'zod';
import { auditSchema } from '../../src/audit/options.ts';
import { Sidecar } from '../../src/hosts/sidecar/sidecar.ts';
import { SIGNALS } from '../../src/otlp/export.ts';
import { decode, encode } from './otlp-protobuf.mjs';
import { attributesOf, spansIn } from './otlp-receiver.mjs';
import { listen } from './upstream.mjs';

export const CONTENT_TYPES = { protobuf: 'application/x-protobuf', json: 'application/json' };
export const eventually = (check) => vi.waitFor(check, { timeout: 30_000, interval: 20 });

/** What a stand-in collector has been sent, with the spans of the requests that it accepted. */
function collectorRecord() {
  const received = [];
  const read = ({ body, headers }) =>
    headers['content-type'] === CONTENT_TYPES.json ? JSON.parse(body) : decode(body);
  const spans = (wanted = () => true) =>
    received
      .filter((each) => each.accepted && each.url !== SIGNALS.logs.http && wanted(each))
      .flatMap((each) => spansIn(read(each)));
  return { received, spans, findings: (wanted) => findingsIn(spans(wanted)) };
}

/** Each finding's attributes, with the way it travels and the span that it hangs on. */
export function findingsIn(spans) {
  return spans.flatMap((span) =>
    [span, ...(span.events ?? [])]
      .filter(({ name }) => name === 'retry_audit.finding')
      .map((holder) => ({
        rule: attributesOf(holder)['retry_audit.rule'],
        id: attributesOf(holder)['retry_audit.id'],
        as: holder === span ? 'span' : 'event',
        on: Number.parseInt(holder === span ? span.parentSpanId : span.spanId, 16),
      })),
  );
}

/** `decide` gets each request and may return `{ status, headers, body }`, or a promise of it. */
export async function startHttpCollector(decide = () => undefined, makeServer = createServer, scheme = 'http') {
  const record = collectorRecord();
  const server = makeServer(async (request, response) => {
    const { url, headers } = request;
    const raw = await buffer(request);
    const entry = { url, headers, raw, body: headers['content-encoding'] === 'gzip' ? gunzipSync(raw) : raw };
    record.received.push(entry);
    const { status = 200, body, ...answer } = (await decide(entry)) ?? {};
    entry.accepted = status === 200;
    response.writeHead(status, answer.headers).end(body);
  });
  return { ...record, server, url: `${scheme}://127.0.0.1:${await listen(server)}` };
}

const raw = (bytes) => bytes;
const METHOD = { requestSerialize: raw, requestDeserialize: raw, responseSerialize: raw, responseDeserialize: raw };

/** `decide` may return `{ error }` or `{ body }`. */
export async function startGrpcCollector(decide = () => undefined, options = {}) {
  const record = collectorRecord();
  const server = new grpc.Server(options);
  server.addService(
    { export: { ...METHOD, path: SIGNALS.traces.grpc } },
    {
      export({ request: body, metadata }, reply) {
        const entry = { body, headers: metadata.getMap() };
        const { error, body: answer = Buffer.alloc(0) } = decide(entry) ?? {};
        record.received.push(Object.assign(entry, { accepted: !error }));
        reply(error, answer);
      },
    },
  );
  const port = await new Promise((resolve, reject) => {
    server.bindAsync('127.0.0.1:0', grpc.ServerCredentials.createInsecure(), (error, bound) =>
      error ? reject(error) : resolve(bound),
    );
  });
  onTestFinished(() => server.forceShutdown());
  return { ...record, url: `http://127.0.0.1:${port}` };
}

/** Resolves to `{ error }` or `{ body }`. */
export function exportOverGrpc(port, bytes, { headers = {}, credentials, channel = {} } = {}) {
  const client = new grpc.Client(`127.0.0.1:${port}`, credentials ?? grpc.credentials.createInsecure(), {
    'grpc.enable_http_proxy': 0,
    ...channel,
  });
  const metadata = grpc.Metadata.fromHttp2Headers(headers);
  return new Promise((resolve) => {
    client.makeUnaryRequest(SIGNALS.traces.grpc, raw, raw, bytes, metadata, (error, body) => resolve({ error, body }));
  }).finally(() => client.close());
}

/** Posts an OTLP request given as an object, or as bytes that go as they are. */
export async function post(url, request, { encoding = 'protobuf', headers, path = '/v1/traces', ...rest } = {}) {
  const isBytes = request instanceof Uint8Array || typeof request === 'string';
  const body = isBytes ? request : { json: JSON.stringify, protobuf: encode }[encoding](request);
  const response = await fetch(url + path, {
    method: 'POST',
    body,
    headers: { 'content-type': CONTENT_TYPES[encoding], ...headers },
    ...rest,
  });
  return { status: response.status, headers: response.headers, body: Buffer.from(await response.arrayBuffer()) };
}

/** A sidecar in this process, until the test ends. */
export async function startSidecar({ http, grpc: grpcUrl, audit = {}, ...options }) {
  const problems = [];
  const sidecar = new Sidecar({
    audit: auditSchema(z).parse(audit),
    listen: { host: '127.0.0.1', port: 0 },
    forward: { http: http && new URL(http), grpc: grpcUrl && new URL(grpcUrl) },
    forwardTls: {},
    timeoutMs: 20_000,
    tenantHeaders: [],
    maxBodyBytes: 4 * 1024 * 1024,
    maxBufferedBytes: 64 * 1024 * 1024,
    onProblem: (problem) => problems.push(problem),
    ...options,
  });
  const port = await sidecar.start();
  onTestFinished(() => sidecar.drain(0));
  const url = `http://127.0.0.1:${port}`;
  return {
    url,
    port,
    problems,
    drain: () => sidecar.drain(20_000),
    post: (request, settings) => post(url, request, settings),
    metrics: async () => (await fetch(`${url}/metrics`)).text(),
  };
}
