import { beforeAll, describe, expect, test } from 'vitest';
import { cli } from '../support/scanning.mjs';
import { answer, ok, startUpstream } from '../support/upstream.mjs';
import { instrumentedPython } from './components/python.mjs';
import { pythonShop, rulesAndRoutes, SHOP_FINDINGS, senderPath, shopEnvironment } from './senders/shop.mjs';
import { packed, SDK_LINES, userProject, zeroCode } from './user-project.mjs';

const RUN = ['run', '--format', 'json', '--'];

describe('a Node program with the auto-instrumentations', () => {
  let project;
  beforeAll(async () => {
    project = await userProject(await packed(), zeroCode(SDK_LINES['SDK 2.x on Node 20']));
  });

  async function audit(...flags) {
    const upstream = await startUpstream(Array.from({ length: 8 }, (_, at) => (at % 2 ? ok : answer(502))));
    const command = ['node', '--require', '@opentelemetry/auto-instrumentations-node/register', ...flags, 'job.cjs'];
    const { code, stdout, stderr } = await project.runNode(['node_modules/.bin/retry-audit', ...RUN, ...command], {
      UPSTREAM_URL: upstream.url,
      // The default detectors call cloud metadata addresses.
      OTEL_NODE_RESOURCE_DETECTORS: 'env',
    });
    expect(code, stderr).toBe(1);
    return JSON.parse(stdout);
  }

  test('with register, the unkeyed resends are confirmed and nothing is unseen', async () => {
    const { findings, blindSpots } = await audit('--import', 'retry-audit/register');
    expect(rulesAndRoutes(findings)).toEqual([
      'unsafe-retry /fetch/charges',
      'unsafe-retry /http/charges',
      'unstructured-refusal /fetch/charges',
    ]);
    expect(findings.map(({ confidence }) => confidence)).toEqual(['confirmed', 'confirmed', 'confirmed']);
    expect(blindSpots).toEqual([]);
  });

  test('without register, they are only likely, and the report says what was not captured', async () => {
    const { findings, blindSpots } = await audit();
    expect(new Set(findings.map(({ rule, confidence, route }) => `${rule} ${confidence} ${route}`))).toEqual(
      new Set(['unsafe-retry likely /fetch/charges', 'unsafe-retry likely /http/charges']),
    );
    expect(blindSpots.map(({ reason }) => reason).sort()).toEqual([
      'key-not-captured',
      'payload-not-captured',
      'refusal-body-not-captured',
    ]);
  });
});

describe('a Python program', () => {
  beforeAll(async () => {
    await instrumentedPython();
  });

  test.each(['http/protobuf', 'grpc'])('is audited over %s, with its headers captured unasked', async (protocol) => {
    const env = { ...(await shopEnvironment()), OTEL_EXPORTER_OTLP_PROTOCOL: protocol };
    const { code, stdout, stderr } = await cli([...RUN, ...(await pythonShop())], { env });
    expect(code, stderr).toBe(1);
    expect(rulesAndRoutes(JSON.parse(stdout).findings)).toEqual(SHOP_FINDINGS);
    expect(stderr).toBe('');
  });

  // docs/header-capture.md warns of this.
  test.each(['requests', 'urllib3'])("hides urllib3's own retries, also with %s uninstrumented", async (library) => {
    const upstream = await startUpstream([answer(502), ok]);
    const env = { UPSTREAM_URL: upstream.url, OTEL_PYTHON_DISABLED_INSTRUMENTATIONS: library };
    const { stdout } = await cli([...RUN, ...(await instrumentedPython()), senderPath('adapter_retry.py')], { env });
    expect(upstream.received).toHaveLength(2);
    expect(JSON.parse(stdout)).toMatchObject({ summary: { attempts: 1 }, findings: [] });
  });
});
