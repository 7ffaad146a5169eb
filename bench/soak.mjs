// Soaks the processor and the sidecar side by side, each under a capped heap:  node bench/soak.mjs [SPANS]
import { execFile } from 'node:child_process';
import { promisify } from 'node:util';

const HEAP_MB = 256;
const spans = process.argv[2] ?? '10000000';

async function soak(mode) {
  const args = ['--expose-gc', `--max-old-space-size=${HEAP_MB}`, 'test/support/soak.mjs', mode, spans];
  const { stdout } = await promisify(execFile)(process.execPath, args);
  const tenths = stdout
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
  const { planted, blindSpots } = tenths.pop();
  const each = (field) => tenths.map((tenth) => tenth[field]).join(' ');
  console.log(`${mode}, ${tenths.at(-1).spans} spans, by tenths:`);
  console.log(`  MB held: ${each('heldMb')}`);
  console.log(`  µs of CPU per span, making them included: ${each('microsecondsPerSpan')}`);
  console.log(
    `  evicted: ${blindSpots.evicted}; findings not exported: ${blindSpots['export-dropped']}; found at the end: ${planted}`,
  );
  if (planted.length !== 2) process.exitCode = 1;
}

await Promise.all(['processor', 'sidecar'].map(soak));
