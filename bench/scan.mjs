// Time and peak memory of `retry-audit scan` on generated traces:  node bench/scan.mjs [SPANS...]
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { text } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import { encode, framed } from '../test/support/otlp-protobuf.mjs';
import { FAULTY_TRACES_PER_BATCH, SPANS_PER_BATCH, templateBatch, withBatchNumber } from './support/traffic.mjs';

const REPORT_USAGE =
  'data:text/javascript,process.on("exit",()=>console.error(JSON.stringify(process.resourceUsage())))';
const FORMATS = {
  'JSON Lines': Buffer.from(`${JSON.stringify(templateBatch(0.5))}\n`),
  protobuf: framed(encode(templateBatch(0.5))),
};

for (const spans of process.argv.length > 2 ? process.argv.slice(2).map(Number) : [1e6, 1e7]) {
  for (const [format, template] of Object.entries(FORMATS)) {
    const batches = Math.ceil(spans / SPANS_PER_BATCH);
    const numbered = withBatchNumber(template, format === 'protobuf');
    const started = performance.now();
    const scan = spawn(process.execPath, [
      '--import',
      REPORT_USAGE,
      'dist/cli/main.js',
      'scan',
      '-',
      '--format',
      'json',
    ]);
    // A prime stride visits every batch once, far out of order.
    const shuffled = function* () {
      for (let n = 0; n < batches; n++) yield numbered((n * 1_000_003) % batches);
    };
    const [stdout, stderr] = await Promise.all([
      text(scan.stdout),
      text(scan.stderr),
      pipeline(shuffled, scan.stdin),
      once(scan, 'close'),
    ]);

    const { summary } = JSON.parse(stdout);
    const { maxRSS, userCPUTime, systemCPUTime } = JSON.parse(stderr);
    if (summary.open.error !== batches * FAULTY_TRACES_PER_BATCH)
      throw new Error(`found ${summary.open.error} of the planted faults`);
    const gigabytes = ((batches * template.length) / 1e9).toFixed(1);
    const [wall, cpu] = [(performance.now() - started) / 1000, (userCPUTime + systemCPUTime) / 1e6].map((seconds) =>
      seconds.toFixed(0),
    );
    console.log(
      `${format}: ${summary.spansRead} spans (${gigabytes} GB) in ${wall} s, ${cpu} s of CPU, peak ${Math.round(maxRSS / 1024)} MB`,
    );
  }
}
