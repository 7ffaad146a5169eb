// Installs the slowest components. `.ci/run` starts this at the lowest priority, beside the tests that need none of them.
import { collectorBinary } from './collector.mjs';
import { jaegerBinary } from './jaeger.mjs';
import { n8nScript } from './n8n.mjs';

await n8nScript();
await collectorBinary();
await jaegerBinary();
