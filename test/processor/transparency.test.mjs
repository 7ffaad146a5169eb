import { createHash } from 'node:crypto';
import { createServer } from 'node:net';
import { gzipSync } from 'node:zlib';
import { InMemorySpanExporter } from '@opentelemetry/sdk-trace-base';
import { expect, test } from 'vitest';
import { withOperation } from '../../src/index.ts';
import { clients, ignore } from '../support/clients.mjs';
import { startAudit } from '../support/tracing.mjs';
import { answer, listen, reset, startUpstream } from '../support/upstream.mjs';

const sha256 = (bytes) => createHash('sha256').update(bytes).digest('hex');
const binary = Buffer.from(Array.from({ length: 300_000 }, (_, n) => (n * 31) % 256));
const EXCHANGES = [
  { body: '{"b":1,  "a":"é", "idempotency_key":"k"}', status: 200, reply: Buffer.from('{"ok":true}') },
  { body: binary, status: 502, reply: binary },
  { body: 'a=1&b=2', status: 429, reply: gzipSync(binary), headers: 'content-encoding: gzip\r\nretry-after: 0\r\n' },
];

/** A bare TCP server, so that the comparison is of the bytes on the wire. */
async function startWire() {
  const wire = { requests: [], next: undefined };
  const server = createServer((socket) => {
    let bytes = Buffer.alloc(0);
    socket.on('data', (chunk) => {
      bytes = Buffer.concat([bytes, chunk]);
      const { body, status, reply, headers = '' } = wire.next;
      if (bytes.length < bytes.indexOf('\r\n\r\n') + 4 + Buffer.byteLength(body)) return;
      wire.requests.push(bytes.toString('latin1').replace(/00-[\da-f]{32}-[\da-f]{16}/, 'trace ids'));
      socket.write(`HTTP/1.1 ${status} X\r\nconnection: close\r\n${headers}content-length: ${reply.length}\r\n\r\n`);
      socket.end(reply);
    });
  });
  wire.url = `http://127.0.0.1:${await listen(server)}/pay?x=1`;
  return wire;
}

test.each(Object.entries(clients))(
  '%s sends and receives the same bytes with capture on and off',
  async (_, client) => {
    const wire = await startWire();
    async function record(capture) {
      const audit = startAudit({ capture });
      const replies = [];
      for (wire.next of EXCHANGES) {
        const { status, body } = await audit.job(() =>
          client(wire.url, { body: wire.next.body, headers: { 'X-Mixed-Case': 'v' } }),
        );
        replies.push([status, sha256(body)]);
      }
      await audit.verdicts();
      const hashed = audit.attribute('evidence').filter((stamp) => stamp.includes('|p=')).length;
      return { hashed, requests: wire.requests.splice(0).map(sha256), replies };
    }

    const [off, on] = [await record(false), await record(true)];
    expect([off.hashed, on.hashed]).toEqual([0, 3]);
    expect(on.requests).toEqual(off.requests);
    expect(on.replies).toEqual(off.replies);
    expect(on.replies[1]).toEqual([502, sha256(binary)]);
  },
);

test.each(Object.entries(clients))('nothing private that %s sends or receives is emitted', async (_, client) => {
  const exporter = new InMemorySpanExporter();
  const audit = startAudit({ exporter, secret: 'canary-secret' });
  const refusal = answer(422, { 'set-cookie': 'sid=canary-cookie' }, '{"error":"canary-reply"}');
  const { url } = await startUpstream([reset, refusal, refusal, answer(429, { 'retry-after': '600' })]);
  const paths = ['/hooks/canary-hook/users/canary@example.com', '/bot1:canary/sendMessage', '/orders/canary42/pay'];
  await audit.job(() =>
    withOperation('canary-operation', async () => {
      for (const [n, path] of [0, 0, 0, 0, 0, 1, 2].map((index) => paths[index]).entries()) {
        await client(`${url}${path}?token=canary-query&canary-name=1`, {
          body: JSON.stringify({ card: 'canary-body', 'canary-field': 1, client_order_id: 'canary-reference' }),
          headers: {
            authorization: 'Bearer canary-token',
            cookie: 'sid=canary',
            'user-agent': 'canary-agent',
            'idempotency-key': `canary-key-${Math.min(n, 1)}`,
          },
        }).catch(ignore);
      }
    }),
  );
  await audit.processor.forceFlush();

  const ours = ({ attributes }) => Object.entries(attributes).filter(([name]) => name.startsWith('retry_audit'));
  const emitted = JSON.stringify([
    audit.findings,
    audit.processor.blindSpots(),
    audit.spans.map((span) => [ours(span), span.events.filter((event) => event.name.startsWith('retry_audit'))]),
    exporter.getFinishedSpans(),
  ]);
  expect(audit.findings.map(({ rule }) => rule)).toEqual(
    expect.arrayContaining(['key-changed', 'futile-retry', 'retry-after-ignored', 'key-reused']),
  );
  expect(exporter.getFinishedSpans()).toHaveLength(audit.findings.length);
  expect(emitted).not.toMatch(/canary/i);
});
