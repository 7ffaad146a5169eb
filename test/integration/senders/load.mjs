// Steady traffic over OTLP/HTTP and OTLP/gRPC, which keeps account of what was acknowledged.
import { setTimeout as sleep } from 'node:timers/promises';
import { Client, credentials, status } from '@grpc/grpc-js';
import { onTestFinished } from 'vitest';
import { encode } from '../../support/otlp-protobuf.mjs';
import { requestOf, resend, rootSpan } from '../../support/scanning.mjs';

const SENDERS_PER_TRANSPORT = 4;
const MAX_REQUESTS_PER_SENDER = 5000;
const MAX_MS = 300_000;
const PAUSE_MS = 20;
const GRPC_EXPORT = '/opentelemetry.proto.collector.trace.v1.TraceService/Export';

async function overHttp(url, body) {
  try {
    const headers = { 'content-type': 'application/x-protobuf' };
    const response = await fetch(`${url}/v1/traces`, { method: 'POST', headers, body });
    await response.arrayBuffer();
    if (response.ok) return 'acknowledged';
    return [429, 502, 503, 504].includes(response.status) ? 'refused' : `final ${response.status}`;
  } catch (error) {
    return error.cause?.code === 'ECONNREFUSED' ? 'unreachable' : 'cut';
  }
}

async function overGrpc(client, body) {
  const asIs = (bytes) => bytes;
  const error = await new Promise((done) => client.makeUnaryRequest(GRPC_EXPORT, asIs, asIs, body, done));
  if (!error) return 'acknowledged';
  if (![status.UNAVAILABLE, status.DEADLINE_EXCEEDED, status.CANCELLED].includes(error.code))
    return `final ${error.message}`;
  // The client gives a broken connection the same code as a refusal.
  if (/No connection established/.test(error.details)) return 'unreachable';
  return /^(Connection dropped|Call cancelled|(read|write) E[A-Z]+)/.test(error.details) ? 'cut' : 'refused';
}

/**
 * Each batch is one trace with an unsafe retry, and is sent until it is acknowledged. A request's outcome is
 * `acknowledged`, `refused`, `cut`, `unreachable`, or `final ...` for an answer that an exporter would not retry.
 */
export function startLoad({ httpUrl, endpoint }) {
  const grpc = new Client(endpoint, credentials.createInsecure(), {
    'grpc.enable_http_proxy': 0,
    'grpc.max_reconnect_backoff_ms': 1000,
  });
  const transports = { http: (body) => overHttp(httpUrl, body), grpc: (body) => overGrpc(grpc, body) };
  const outcomes = { http: [], grpc: [] };
  const acknowledged = [];
  let traces = 0;
  let deadline = Date.now() + MAX_MS;

  async function keepSending(transport) {
    let spans;
    for (let sent = 0; sent < MAX_REQUESTS_PER_SENDER && Date.now() < deadline; sent++) {
      spans ??= [...resend({ trace: ++traces, path: `/orders/${traces}/charges` }), rootSpan(300, traces)];
      const outcome = await transports[transport](encode(requestOf(spans, 'shop')));
      outcomes[transport].push(outcome);
      if (outcome === 'acknowledged') {
        acknowledged.push(...spans);
        spans = undefined;
      }
      await sleep(PAUSE_MS);
    }
  }

  const senders = Object.keys(transports).flatMap((transport) =>
    Array.from({ length: SENDERS_PER_TRANSPORT }, () => keepSending(transport)),
  );
  async function stop() {
    deadline = 0;
    await Promise.all(senders);
    grpc.close();
  }
  onTestFinished(stop);
  return { outcomes, acknowledged, senderCount: senders.length, spansPerBatch: 3, stop };
}
