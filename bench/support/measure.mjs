import { fork } from 'node:child_process';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { fileURLToPath } from 'node:url';

export const ROUNDS = Number(process.env.BENCH_ROUNDS ?? 15);

export const quantile = (values, share) => values.toSorted((a, b) => a - b)[Math.round((values.length - 1) * share)];
export const median = (values) => quantile(values, 0.5);

/** The median, and the range of the middle half. */
export function withSpread(values, digits = 2) {
  const [low, middle, high] = [0.25, 0.5, 0.75].map((share) => quantile(values, share).toFixed(digits));
  return `${middle} (${low} to ${high})`;
}

/** Runs the sides by turns, reversing their order each round. Returns each side's figures. */
export async function interleaved(sides, { warmUp = 3, rounds = ROUNDS } = {}) {
  const figures = sides.map(() => []);
  for (let round = -warmUp; round < rounds; round++) {
    const order = [...sides.keys()];
    for (const at of round % 2 ? order.reverse() : order) {
      const figure = await sides[at]();
      if (round >= 0) figures[at].push(figure);
    }
  }
  return figures;
}

export function printPair(name, unit, ours, theirs) {
  const ratios = ours.map((figure, at) => figure / theirs[at]);
  const [a, b] = [ours, theirs].map((figures) => Number(median(figures).toPrecision(3)));
  console.log(`${name}: ${withSpread(ratios)} times, ${a} beside ${b} ${unit}`);
}

/** A process of its own for one side, since instrumentation and capture patch the whole process. */
export async function startWorker(file, args = [], execArgv = []) {
  const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => !/^(OTEL|RETRY_AUDIT)_/.test(name)));
  const profiling = process.env.BENCH_PROFILE ? ['--cpu-prof', `--cpu-prof-dir=${process.env.BENCH_PROFILE}`] : [];
  const child = fork(fileURLToPath(new URL(file, import.meta.url)), args, {
    env,
    execArgv: [...execArgv, ...profiling],
  });
  const exited = once(child, 'exit');
  const failed = exited.then(([code]) => Promise.reject(new Error(`${file} ended with ${code}`)));
  failed.catch(() => {});
  const reply = async () => (await Promise.race([once(child, 'message'), failed]))[0];
  return {
    ready: await reply(),
    ask: (message) => child.send(message) && reply(),
    stop: () => child.disconnect() ?? exited,
  };
}

/** The other end of `startWorker`. */
export function serveAsWorker(ready, handle) {
  process.on('message', async (message) => process.send(await handle(message)));
  process.on('disconnect', () => process.exit());
  process.send(ready);
}

export function cpuMicroseconds() {
  const { user, system } = process.cpuUsage();
  return user + system;
}

/** Accepts anything: it stands for the upstream and for the collector. */
export async function startSink() {
  const server = createServer({ keepAliveTimeout: 600_000 }, (request, response) => {
    const isOtlp = request.url.startsWith('/v1/traces');
    const headers = { 'content-type': isOtlp ? request.headers['content-type'] : 'application/json' };
    const status = Number(request.headers['x-status'] ?? 200);
    const isProtobuf = headers['content-type'].includes('protobuf');
    request.resume().on('end', () => response.writeHead(status, headers).end(isProtobuf ? '' : '{"id":"pay_1"}'));
  });
  await once(server.listen(0, '127.0.0.1').unref(), 'listening');
  server.on('connection', (socket) => socket.unref());
  return `http://127.0.0.1:${server.address().port}`;
}

/** Runs `count` pieces of work, so many at a time. */
export function inParallel(count, lanes, work) {
  let next = 0;
  return Promise.all(
    Array.from({ length: lanes }, async () => {
      while (next < count) await work(next++);
    }),
  );
}
