import { expect, test } from 'vitest';
import { runNode } from './support/processes.mjs';

test.each(['processor', 'sidecar'])(
  'the %s levels off under hostile traffic, counts what it drops, and still finds a duplicate',
  async (mode) => {
    const flags = ['--expose-gc', '--max-old-space-size=200'];
    const { code, stdout, stderr } = await runNode([...flags, 'test/support/soak.mjs', mode, '400000', '2000000']);
    expect({ code, stderr }).toEqual({ code: 0, stderr: '' });
    const lines = stdout
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line));
    const { planted, blindSpots } = lines.pop();
    expect(planted).toEqual(['duplicate-execution', 'unsafe-retry']);
    expect(blindSpots.evicted).toBeGreaterThan(60_000);
    expect(blindSpots['audit-error']).toBeUndefined();
    expect(Math.max(...lines.map(({ heldMb }) => heldMb))).toBeLessThan(100);
  },
  300_000,
);
