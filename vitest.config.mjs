import { defineConfig } from 'vitest/config';
import { BaseSequencer } from 'vitest/node';

/** The tests of what `test/integration/components/prepare.mjs` installs, in the order in which it does so. */
const SLOW_TO_INSTALL = [
  /integration\/guard-n8n\./,
  /integration\/(components|sidecar-balancer|sidecar-routing)\./,
  /integration\/(collector-config|exported-traces|sidecar-outages|sidecar-senders)\./,
];

class SlowInstallsLast extends BaseSequencer {
  async sort(files) {
    const turn = ({ moduleId }) => SLOW_TO_INSTALL.findIndex((pattern) => pattern.test(moduleId));
    return (await super.sort(files)).sort((a, b) => turn(a) - turn(b));
  }
}

export default defineConfig({
  test: {
    // Most tests wait on a process or a socket, so no core is kept free.
    maxWorkers: '100%',
    sequence: { sequencer: SlowInstallsLast },
    projects: [
      {
        test: { name: 'unit', include: ['test/**/*.test.mjs'], exclude: ['test/integration/**'], testTimeout: 60_000 },
      },
      {
        test: {
          name: 'integration',
          include: ['test/integration/**/*.test.mjs'],
          testTimeout: 600_000,
          // The first run builds the Collector and Jaeger.
          hookTimeout: 3_600_000,
          fileParallelism: false,
        },
      },
    ],
  },
});
