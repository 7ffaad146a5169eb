import { once } from 'node:events';
import { Agent, request } from 'node:http';
import { connect, createServer } from 'node:http2';

const agent = new Agent({ keepAlive: true, timeout: 4000 });

const refusal = (status) => Object.assign(new Error(`got ${status}`), { status });

export function httpSender(url, headers) {
  return (body) =>
    new Promise((resolve, reject) => {
      const sent = request(`${url}/v1/traces`, { method: 'POST', agent, headers }, (response) => {
        response
          .resume()
          .on('end', () => (response.statusCode === 200 ? resolve() : reject(refusal(response.statusCode))));
      });
      sent.on('error', reject).end(body);
    });
}

function grpcFrame(bytes) {
  const header = Buffer.alloc(5);
  header.writeUInt32BE(bytes.length, 1);
  return Buffer.concat([header, bytes]);
}

export function grpcSender(url) {
  const session = connect(url).on('error', () => {});
  const path = '/opentelemetry.proto.collector.trace.v1.TraceService/Export';
  return async (body) => {
    const stream = session.request({ ':method': 'POST', ':path': path, 'content-type': 'application/grpc' });
    const [trailers] = await once(stream.end(grpcFrame(body)).resume(), 'trailers');
    if (trailers['grpc-status'] !== '0') throw new Error(`got code ${trailers['grpc-status']}`);
  };
}

export async function startGrpcSink() {
  const server = createServer({ settings: { initialWindowSize: 2 ** 24 } }, (incoming, outgoing) => {
    incoming.resume().on('end', () => {
      outgoing.writeHead(200, { 'content-type': 'application/grpc' }).addTrailers({ 'grpc-status': 0 });
      outgoing.end(grpcFrame(Buffer.alloc(0)));
    });
  });
  await once(server.listen(0, '127.0.0.1').unref(), 'listening');
  return `http://127.0.0.1:${server.address().port}`;
}
