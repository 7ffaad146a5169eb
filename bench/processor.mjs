// What the processor costs its host:  node bench/processor.mjs [requests] [spans] [heap] [upload]
import { interleaved, median, printPair, startSink, startWorker } from './support/measure.mjs';

const sink = await startSink();
const CLIENTS = ['fetch', 'node:http'];

/** Runs `measure` with two services, one with the processor and one without. */
async function withServices(measure) {
  const services = await Promise.all(
    ['with', 'without'].map((side) => startWorker('service.mjs', [sink, side], ['--expose-gc'])),
  );
  await measure(services);
  await Promise.all(services.map((service) => service.stop()));
}

function compareCpu(name, task, warmUp) {
  return withServices(async (services) => {
    const sides = services.map((service) => async () => {
      const { cpu, blindSpots = [] } = await service.ask(task);
      const unseen = blindSpots.filter((reason) => reason !== 'evicted');
      if (unseen.length) throw new Error(`the processor did not see everything: ${unseen}`);
      return cpu / task.count;
    });
    printPair(name, 'µs', ...(await interleaved(sides, { warmUp })));
  });
}

const PARTS = {
  async requests() {
    for (const client of CLIENTS) {
      const task = { task: 'postPayments', client, count: 1000 };
      await compareCpu(`CPU per POST, ${client}, eight at a time`, task, 14);
      await compareCpu(
        `CPU per POST, ${client}, one at a time, each in a trace`,
        { ...task, lanes: 1, perTrace: 1 },
        14,
      );
    }
  },

  spans: () => compareCpu('CPU per span that is not audited', { task: 'makeOtherSpans', count: 20_000 }),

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
