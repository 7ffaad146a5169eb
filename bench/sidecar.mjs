// What the sidecar costs:  node bench/sidecar.mjs [protobuf] [collector] [latency] [others]
import { readdirSync, readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { gzipSync } from 'node:zlib';
import { startCollector } from '../test/integration/components/processes.mjs';
import { encode } from '../test/support/otlp-protobuf.mjs';
import {
  inParallel,
  interleaved,
  median,
  printPair,
  quantile,
  startSink,
  startWorker,
  withSpread,
} from './support/measure.mjs';
import { grpcSender, httpSender, startGrpcSink } from './support/otlp-senders.mjs';
import { SPANS_PER_BATCH, templateBatch, withBatchNumber } from './support/traffic.mjs';

const BATCHES_PER_ROUND = 200;
const LANES = 4;
const PROTOBUF = { 'content-type': 'application/x-protobuf' };
const template = templateBatch(0.2);
const protobufBatch = withBatchNumber(encode(template), true);
const jsonBatch = withBatchNumber(Buffer.from(JSON.stringify(template)), false);
const [sink, grpcSink] = [await startSink(), await startGrpcSink()];
let serial = 0;

async function startProxy(kind) {
  const worker = await startWorker('proxy.mjs', [kind, sink, grpcSink]);
  return { url: `http://127.0.0.1:${worker.ready}`, cpu: () => worker.ask('cpu'), stop: worker.stop };
}

/** Its CPU time is read from Linux's scheduler statistics. */
async function startRealCollector() {
  const {
    httpUrl: url,
    pid,
    stop,
  } = await startCollector(fileURLToPath(new URL('support/collector.yaml', import.meta.url)), { SINK_URL: sink });
  const nanoseconds = (task) => Number(readFileSync(`/proc/${pid}/task/${task}/schedstat`, 'utf8').split(' ')[0]);
  return {
    url,
    stop,
    cpu: () => readdirSync(`/proc/${pid}/task`).reduce((sum, task) => sum + nanoseconds(task), 0) / 1000,
  };
}

function cpuPerSpan(proxy, send, batchOf, count = BATCHES_PER_ROUND) {
  return async () => {
    const batches = Array.from({ length: count }, () => batchOf(serial++));
    const started = await proxy.cpu();
    await inParallel(count, LANES, (at) => send(batches[at]));
    return ((await proxy.cpu()) - started) / (count * SPANS_PER_BATCH);
  };
}

async function compare(name, other, { headers = PROTOBUF, batchOf = protobufBatch, count, overGrpc } = {}) {
  const [sidecar, beside] = [await startProxy('sidecar'), await other];
  const ours = cpuPerSpan(
    sidecar,
    overGrpc ? grpcSender(sidecar.url) : httpSender(sidecar.url, headers),
    batchOf,
    count,
  );
  const theirs = cpuPerSpan(beside, httpSender(beside.url, headers), batchOf, count);
  printPair(name, 'µs per span', ...(await interleaved([ours, theirs], { warmUp: 10 })));
  if (!/findings_total\{rule="unsafe-retry"/.test(await (await fetch(`${sidecar.url}/metrics`)).text()))
    throw new Error('the planted fault was not found');
  await Promise.all([sidecar.stop(), beside.stop()]);
}

/** Sends on a fixed schedule whatever the answers, so that a pause counts against every batch that it delays. */
async function latencies(send, perSecond, count) {
  const started = performance.now();
  const answers = [];
  for (let n = 0; n < count; n++) {
    const batch = protobufBatch(serial++);
    const due = started + (1000 * n) / perSecond;
    if (due > performance.now()) await sleep(due - performance.now());
    answers.push(send(batch).then(() => performance.now() - due));
  }
  return Promise.all(answers);
}

const PARTS = {
  protobuf: () => compare('Sidecar CPU, protobuf, beside a byte proxy', startProxy('bytes')),
  collector: () => compare('Sidecar CPU, protobuf, beside the Collector', startRealCollector()),

  async latency() {
    const sidecar = await startProxy('sidecar');
    const [through, direct] = [sidecar.url, sink].map((url) => httpSender(url, PROTOBUF));
    const rate = async () => {
      const started = performance.now();
      await inParallel(BATCHES_PER_ROUND, LANES, () => through(protobufBatch(serial++)));
      return (1000 * BATCHES_PER_ROUND) / (performance.now() - started);
    };
    const fullLoad = median((await interleaved([rate], { warmUp: 10, rounds: 7 }))[0]);
    const sides = [through, direct].map((send) => () => latencies(send, fullLoad / 2, 600));
    const [ours, theirs] = await interleaved(sides, { warmUp: 1, rounds: 9 });
    const added = (a, b) => quantile(a, 0.99) - quantile(b, 0.99);
    console.log(`Full load: ${Math.round(fullLoad * SPANS_PER_BATCH)} spans a second`);
    console.log(
      `p99 latency added per batch at half of that: ${added(ours.flat(), theirs.flat()).toFixed(1)} ms over all rounds, ${withSpread(
        ours.map((each, at) => added(each, theirs[at])),
        1,
      )} by round`,
    );
    await sidecar.stop();
  },

  async others() {
    const json = { headers: { 'content-type': 'application/json' }, batchOf: jsonBatch, count: 50 };
    const gzip = {
      headers: { ...PROTOBUF, 'content-encoding': 'gzip' },
      batchOf: (n) => gzipSync(protobufBatch(n)),
      count: 100,
    };
    await compare('Sidecar CPU, JSON, beside a byte proxy', startProxy('bytes'), json);
    await compare('Sidecar CPU, protobuf in gzip, beside a byte proxy', startProxy('bytes'), gzip);
    await compare('Sidecar CPU, gRPC, beside an HTTP byte proxy', startProxy('bytes'), { overGrpc: true, count: 100 });
  },
};

for (const part of process.argv.length > 2 ? process.argv.slice(2) : Object.keys(PARTS)) await PARTS[part]();
process.exit();
