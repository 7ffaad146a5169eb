// What the processor costs its host:  node bench/processor.mjs [requests] [outage] [spans] [heap] [hashing] [upload] [loading]
import { execFileSync } from 'node:child_process';
import { Hasher } from '../dist/evidence/hasher.js';
import { digestBody } from '../dist/evidence/payload/body-digester.js';
import { interleaved, median, printPair, startSink, startWorker } from './support/measure.mjs';

const sink = await startSink();
const CLIENTS = ['fetch', 'node:http'];

/** Runs `measure` with a service for each `stamp` mode, and last one without the processor. */
async function withServices(measure, modes = ['all']) {
  const services = await Promise.all(
    [...modes, 'without'].map((side) => startWorker('service.mjs', [sink, side], ['--expose-gc'])),
  );
  await measure(services);
  await Promise.all(services.map((service) => service.stop()));
}

function compareCpu(name, task, { warmUp, modes = ['all', 'notable'], expected = [] } = {}) {
  return withServices(async (services) => {
    const sides = services.map((service) => async () => {
      const { cpu, blindSpots = [] } = await service.ask(task);
      const unseen = blindSpots.filter((reason) => !['evicted', ...expected].includes(reason));
      if (unseen.length) throw new Error(`the processor did not see everything: ${unseen}`);
      return cpu / task.count;
    });
    const figures = await interleaved(sides, { warmUp });
    for (const [at, mode] of modes.entries()) printPair(`${name}, stamp ${mode}`, 'µs', figures[at], figures.at(-1));
  }, modes);
}

const LOAD_PACKAGE = `
  require('@opentelemetry/api');
  const heap = () => (gc(), process.memoryUsage().heapUsed);
  const [before, started] = [heap(), performance.now()];
  require('retry-audit');
  console.log(JSON.stringify({ ms: performance.now() - started, bytes: heap() - before }));`;

const PARTS = {
  async requests() {
    for (const client of CLIENTS) {
      const task = { task: 'postPayments', client, count: 1000 };
      await compareCpu(`CPU per POST, ${client}, eight at a time`, task, { warmUp: 14 });
    }
  },

  async outage() {
    const task = { task: 'postPayments', client: 'fetch', count: 1000, perTrace: 1, status: 504 };
    await compareCpu('CPU per POST, fetch, when every write fails', task, { warmUp: 14, modes: ['all'] });
    await withServices(async (services) => {
      const held = [];
      for (const service of services) {
        for (let n = 0; n < 20; n++) await service.ask({ ...task, client: 'node:http', count: 5000, withId: true });
        held.push((await service.ask({ task: 'heldBytes' })).result);
      }
      console.log(`Heap added after 100,000 failed writes: ${((held[0] - held[1]) / 2 ** 20).toFixed(1)} MiB`);
    });
  },

  async spans() {
    await compareCpu('CPU per span that is not audited', { task: 'makeOtherSpans', count: 20_000 }, { modes: ['all'] });
    const expected = ['payload-not-captured', 'key-not-captured'];
    await compareCpu(
      'CPU per statement of a database-heavy service',
      { task: 'runTransactions', count: 8000 },
      { expected },
    );
  },

  async hashing() {
    const context = { hasher: new Hasher('bench'), contentType: 'application/json', sentAt: Date.now() };
    for (const [name, size] of Object.entries({ '16 KB': 16_000, '900 KB': 900_000, '200 MB': 200_000_000 })) {
      const row = '{"order_id":"0123456789abc","n":12},';
      const rows = Buffer.alloc(size - (size % row.length), row);
      const body = Buffer.concat([Buffer.from('['), rows, Buffer.from('0]')]);
      const timed = () => {
        const started = performance.now();
        digestBody(body, context);
        return performance.now() - started;
      };
      const [times] = await interleaved([timed], { warmUp: 50 });
      console.log(`Hashing a JSON body of ${name}: ${median(times).toFixed(2)} ms`);
    }
  },

  async loading() {
    const load = () => JSON.parse(execFileSync(process.execPath, ['--expose-gc', '-e', LOAD_PACKAGE]));
    const [loads] = await interleaved([load]);
    const [ms, bytes] = ['ms', 'bytes'].map((field) => median(loads.map((each) => each[field])));
    console.log(`require('retry-audit'): ${Math.round(ms)} ms, ${(bytes / 1e6).toFixed(1)} MB`);
  },

  async heap() {
    const KINDS = {
      'a write': {},
      'a keyed write to a path with an id': { keyed: true, withId: true },
      'a write of unknown outcome': { status: 500 },
    };
    for (const [name, details] of Object.entries(KINDS)) {
      await withServices(async ([service]) => {
        const task = { task: 'postPayments', client: 'node:http', count: 6000, perTrace: 1, ...details };
        const held = async () => (await service.ask(task)) && service.ask({ task: 'heldBytes' });
        const [before, after] = [await held(), await held()];
        if (after.blindSpots.includes('evicted')) throw new Error('the window is too small for this measure');
        console.log(`Heap per tracked attempt, ${name}: ${Math.round((after.result - before.result) / task.count)} B`);
      });
    }
  },

  upload: () =>
    withServices(async (services) => {
      for (const client of CLIENTS) {
        const measured = async (whole, field) => {
          const sides = services.map(
            (service) => async () => (await service.ask({ task: 'upload', client, whole })).result[field],
          );
          return (await interleaved(sides, { rounds: 7 })).map(median);
        };
        const stalls = async (whole) => (await measured(whole, 'stallMs')).map((ms) => ms.toFixed(1)).join(' beside ');
        const held = (await measured(undefined, 'held')).map((bytes) => Math.round(bytes / 1024)).join(' beside ');
        console.log(
          `10 MB upload, ${client}: longest stall ${await stalls(false)} ms as a stream and ${await stalls(true)} ms as one buffer; ${held} KB held at the stream's end`,
        );
      }
    }),
};

for (const part of process.argv.length > 2 ? process.argv.slice(2) : Object.keys(PARTS)) await PARTS[part]();
