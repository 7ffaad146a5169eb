// What the sidecar costs:  node bench/sidecar.mjs [protobuf] [collector] [notable] [large] [latency] [others] [load]
import { readdirSync, readFileSync } from 'node:fs';
import { get } from 'node:http';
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
import { outageBatch, SPANS_PER_BATCH, templateBatch, withBatchNumber } from './support/traffic.mjs';

const BATCHES_PER_ROUND = 200;
const LANES = 4;
const PROTOBUF = { 'content-type': 'application/x-protobuf' };
const JSON_TYPE = { 'content-type': 'application/json' };
const template = templateBatch(0.2);
const protobufBatch = numbered(template, PROTOBUF);
const jsonBatch = numbered(template, JSON_TYPE);
const [sink, grpcSink] = [await startSink(), await startGrpcSink()];
let serial = 0;

async function startProxy(kind, flags = []) {
  const { ready: port, ask, stop } = await startWorker('proxy.mjs', [kind, sink, grpcSink, ...flags]);
  return { url: `http://127.0.0.1:${port}`, cpu: () => ask('cpu'), peak: () => ask('peak'), stop };
}

function numbered(request, headers) {
  const isProtobuf = headers === PROTOBUF;
  return withBatchNumber(isProtobuf ? encode(request) : Buffer.from(JSON.stringify(request)), isProtobuf);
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

function cpuPerSpan(proxy, send, { batchOf = protobufBatch, count = BATCHES_PER_ROUND, spans = SPANS_PER_BATCH }) {
  return async () => {
    const batches = Array.from({ length: count }, () => batchOf(serial++));
    const started = await proxy.cpu();
    await inParallel(count, LANES, (at) => send(batches[at]));
    return ((await proxy.cpu()) - started) / (count * spans);
  };
}

async function compare(name, other, { headers = PROTOBUF, overGrpc, flags, ...traffic } = {}) {
  const [sidecar, beside] = [await startProxy('sidecar', flags), await other];
  const ours = cpuPerSpan(sidecar, overGrpc ? grpcSender(sidecar.url) : httpSender(sidecar.url, headers), traffic);
  const theirs = cpuPerSpan(beside, httpSender(beside.url, headers), traffic);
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

/** Asks as a probe does, on a new connection each time, until `isDone()`. Resolves to the longest wait. */
async function slowestHealthCheck(url, isDone) {
  let slowest = 0;
  while (!isDone()) {
    const started = performance.now();
    await new Promise((resolve, reject) => {
      get(`${url}/healthz`, { agent: false }, (response) => response.resume().on('end', resolve)).on('error', reject);
    });
    slowest = Math.max(slowest, performance.now() - started);
    await sleep(50);
  }
  return slowest;
}

/** So many senders at once, each of which sends its batches in turn and waits a second after a 503. */
async function underLoad(name, request, headers, { senders, batches }) {
  const sidecar = await startProxy('sidecar');
  const [send, batchOf] = [httpSender(sidecar.url, headers), numbered(request, headers)];
  const bodies = Array.from({ length: senders * batches }, () => batchOf(serial++));
  let [refused, seconds] = [0, undefined];
  const deliver = (body) =>
    send(body).catch(async (error) => {
      if (error.status !== 503) throw error;
      refused++;
      return deliver(await sleep(1000, body));
    });
  const started = performance.now();
  const health = slowestHealthCheck(sidecar.url, () => seconds);
  await inParallel(bodies.length, senders, (at) => deliver(bodies[at]));
  seconds = (performance.now() - started) / 1000;
  console.log(
    `${name} (${(bodies[0].length / 1e6).toFixed(1)} MB each): peak ${await sidecar.peak()} MB, /healthz within ${Math.round(await health)} ms, ${bodies.length} delivered in ${seconds.toFixed(1)} s after ${refused} refusals`,
  );
  await sidecar.stop();
}

const PARTS = {
  protobuf: () => compare('Sidecar CPU, protobuf, beside a byte proxy', startProxy('bytes')),
  collector: () => compare('Sidecar CPU, protobuf, beside the Collector', startRealCollector()),

  notable: () =>
    compare('Sidecar CPU, protobuf with --stamp notable, beside the Collector', startRealCollector(), {
      flags: ['--stamp', 'notable'],
    }),

  async large() {
    const spans = 10 * SPANS_PER_BATCH;
    const traffic = { batchOf: numbered(templateBatch(0.2, spans), PROTOBUF), count: BATCHES_PER_ROUND / 10, spans };
    await compare(`Sidecar CPU, protobuf in batches of ${spans}, beside the Collector`, startRealCollector(), traffic);
  },

  async load() {
    const [many, few] = [
      { senders: 30, batches: 3 },
      { senders: 6, batches: 1 },
    ];
    await underLoad('30 senders of 8,000 spans in JSON', templateBatch(0.5, 8000), JSON_TYPE, many);
    await underLoad('6 senders of 44,000 spans in JSON', templateBatch(0.5, 44_000), JSON_TYPE, few);
    await underLoad('30 senders of 8,000 failed writes in protobuf', outageBatch(8000), PROTOBUF, {
      ...many,
      batches: 1,
    });
  },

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
    const json = { headers: JSON_TYPE, batchOf: jsonBatch, count: 50 };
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
