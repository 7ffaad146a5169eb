import { beforeAll, describe, expect, test } from 'vitest';
import { attributesOf, findingEventsIn, startOtlpReceiver } from '../support/otlp-receiver.mjs';
import { explained, ok, startUpstream } from '../support/upstream.mjs';
import { packed, SDK_LINES, userProject, zeroCode } from './user-project.mjs';

const AUTO = '@opentelemetry/auto-instrumentations-node/register';
const OURS = 'retry-audit/register';
const REQUESTS = 8;
const EXPECTED = ['unsafe-retry confirmed /fetch/charges', 'unsafe-retry confirmed /http/charges'];

const brief = (holder) =>
  ['rule', 'confidence', 'route'].map((name) => attributesOf(holder)[`retry_audit.${name}`]).join(' ');

describe.each([
  ['SDK 2.x on Node 20', /^2\./],
  ['SDK 3.x on Node 24', /^3\./],
])('beside the auto-instrumentations, %s', (name, sdkVersion) => {
  let project;
  beforeAll(async () => {
    project = await userProject(await packed(), zeroCode(SDK_LINES[name]));
  });

  /** Resolves to the spans that the user's own exporter sent. */
  async function runJob(flags, env) {
    const receiver = await startOtlpReceiver();
    const upstream = await startUpstream(Array.from({ length: REQUESTS }, (_, at) => (at % 2 ? ok : explained(502))));
    const result = await project.runNode([...flags, 'job.cjs'], {
      UPSTREAM_URL: upstream.url,
      OTEL_EXPORTER_OTLP_ENDPOINT: receiver.url,
      OTEL_EXPORTER_OTLP_PROTOCOL: 'http/json',
      // The default detectors call cloud metadata addresses.
      OTEL_NODE_RESOURCE_DETECTORS: 'env',
      ...env,
    });
    expect(result).toMatchObject({ code: 0, stderr: '' });
    expect(attributesOf(receiver.requests()[0].resourceSpans[0].resource)['telemetry.sdk.version']).toMatch(sdkVersion);
    const spans = receiver.spans();
    expect(spans.filter((span) => span.name === 'POST')).toHaveLength(REQUESTS);
    expect(spans.filter((span) => span.name === 'job')).toHaveLength(1);
    return spans;
  }

  test.each([
    ['--require after them', ['--require', AUTO, '--require', OURS]],
    ['--require before them', ['--require', OURS, '--require', AUTO]],
    ['--import after them', ['--require', AUTO, '--import', OURS]],
    ['--import before them', ['--import', OURS, '--import', AUTO]],
  ])("with %s, the user's exporter sends every span and the findings", async (_, flags) => {
    expect(
      findingEventsIn(await runJob(flags))
        .map(brief)
        .sort(),
    ).toEqual(EXPECTED);
  });

  test('from NODE_OPTIONS, with a side exporter named in the environment', async () => {
    const side = await startOtlpReceiver();
    const spans = await runJob([], {
      NODE_OPTIONS: `--require ${AUTO} --import ${OURS}`,
      RETRY_AUDIT_EXPORTER_URL: `${side.url}/v1/traces`,
    });
    expect(findingEventsIn(spans).map(brief).sort()).toEqual(EXPECTED);
    expect(side.spans().map(brief).sort()).toEqual(EXPECTED);
  });
});
