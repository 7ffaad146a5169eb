import { join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { attributesOf, findingEventsIn, startOtlpReceiver } from '../support/otlp-receiver.mjs';
import { ROOT, run } from '../support/processes.mjs';
import { explained, ok, startUpstream } from '../support/upstream.mjs';
import { gitUrl, packed, SDK_LINES, userProject } from './user-project.mjs';

const brief = (holder) =>
  ['rule', 'confidence', 'route'].map((name) => attributesOf(holder)[`retry_audit.${name}`]).join(' ');

describe.each(Object.entries(SDK_LINES))('%s', (_, line) => {
  describe.each([
    ['the packed package', packed],
    ['a git URL', gitUrl],
  ])('installed from %s', (_, source) => {
    let project;
    beforeAll(async () => {
      project = await userProject(await source(), line);
    });

    test.each(['with-require.cjs', 'with-import.mjs'])('%s finds the unkeyed resend of each client', async (entry) => {
      const [main, side] = [await startOtlpReceiver(), await startOtlpReceiver()];
      const upstream = await startUpstream(
        Array(6)
          .fill([explained(502), ok])
          .flat(),
      );
      const env = {
        UPSTREAM_URL: upstream.url,
        OTEL_EXPORTER_OTLP_ENDPOINT: main.url,
        FINDINGS_URL: `${side.url}/v1/traces`,
      };
      expect(await project.runNode([entry], env)).toMatchObject({ code: 0, stderr: '' });

      const routes = line.dependencies.undici ? ['/fetch', '/http', '/undici'] : ['/fetch', '/http'];
      const expected = routes.map((route) => `unsafe-retry confirmed ${route}/charges`);
      expect(findingEventsIn(main.spans()).map(brief).sort()).toEqual(expected);
      expect(side.spans().map(brief).sort()).toEqual(expected);
      const marked = main.spans().filter((span) => attributesOf(span)['retry_audit.severity']);
      expect(
        side
          .spans()
          .map((span) => span.parentSpanId)
          .sort(),
      ).toEqual(marked.map((span) => span.spanId).sort());
    });

    test.each([
      ['retry-audit/boundaries', ['probe']],
      ['retry-audit/guard', ['GuardError', 'NotExecuted', 'deriveRequestId', 'openGuard']],
    ])('import and require give the same functions of %s', async (entry, names) => {
      const { code, stdout, stderr } = await project.runNode(['both-ways.mjs', entry]);
      expect({ code, stderr }).toEqual({ code: 0, stderr: '' });
      expect(JSON.parse(stdout)).toEqual(names);
    });

    test("its types fit the SDK's", async () => {
      const flags = ['--noEmit', '--strict', '--skipLibCheck', '--module', 'nodenext', 'typed.mts'];
      const result = await run(join(ROOT, 'node_modules/.bin/tsc'), flags, { cwd: project.cwd });
      expect(result).toMatchObject({ code: 0, stdout: '' });
    });
  });
});
