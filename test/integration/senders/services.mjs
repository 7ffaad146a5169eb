// How to run the small services in this folder, and how to read what an audit made of them.
import { join } from 'node:path';
import { expect } from 'vitest';
import { attributesOf } from '../../support/otlp-receiver.mjs';
import { ROOT, runNode } from '../../support/processes.mjs';
import { cli } from '../../support/scanning.mjs';
import { senderPath } from './shop.mjs';

/** Runs a service to its end. `findings` are the processor's, if it has one. */
export async function runService(name, { exportTo, withProcessor = false, env }) {
  const flags = withProcessor ? ['--require', join(ROOT, 'dist/register.js')] : [];
  const { code, stdout, stderr } = await runNode(['--no-warnings', ...flags, senderPath(name)], {
    env: { OTEL_SERVICE_NAME: 'shop', OTEL_EXPORTER_OTLP_ENDPOINT: exportTo, RETRY_AUDIT_LOG: '1', ...env },
  });
  expect(code, stderr).toBe(0);
  const lines = stderr.split('\n').filter(Boolean);
  return { stdout, findings: lines.map((line) => JSON.parse(line)) };
}

/** The report of `retry-audit scan` on OTLP/JSON requests. */
export async function scanned(requests) {
  const input = requests.map((request) => JSON.stringify(request)).join('\n');
  const { stdout, stderr } = await cli(['scan', '--format', 'json', '-'], { input });
  expect(stderr).toBe('');
  return JSON.parse(stdout);
}

/** The findings among OTLP/JSON spans, whether they are events or spans. */
export function findingsAmong(spans) {
  return spans.flatMap((span) =>
    [span, ...(span.events ?? [])]
      .filter(({ name }) => name === 'retry_audit.finding')
      .map(attributesOf)
      .map((finding) => ({
        traceId: span.traceId,
        ...Object.fromEntries(
          ['rule', 'id', 'confidence', 'message'].map((name) => [name, finding[`retry_audit.${name}`]]),
        ),
      })),
  );
}
