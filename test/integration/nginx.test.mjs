// An instrumented client that sends one POST -> a real nginx -> an instrumented server that mishandles its first reply.
import { afterEach, beforeAll, describe, expect, test } from 'vitest';
import { startOtlpReceiver } from '../support/otlp-receiver.mjs';
import { nginxBinary, startNginx } from './components/nginx.mjs';
import { freeEndpoint, startProcess, stopAll } from './components/processes.mjs';
import { startSidecar } from './components/sidecar.mjs';
import { findingsAmong, runService, scanned } from './senders/services.mjs';
import { senderPath } from './senders/shop.mjs';

const RESEND_WRITES = 'proxy_next_upstream error timeout http_502 non_idempotent;';

beforeAll(async () => {
  await nginxBinary();
});
afterEach(stopAll);

async function order({ fault, firstIsDown = false, directives, exportTo, withProcessor }) {
  const backends = [await freeEndpoint(), await freeEndpoint()];
  const billing = await startProcess(process.execPath, [senderPath('billing.cjs')], {
    env: {
      ENDPOINTS: backends.slice(firstIsDown ? 1 : 0).join(),
      FAULT: fault,
      OTEL_SERVICE_NAME: 'billing',
      OTEL_EXPORTER_OTLP_ENDPOINT: exportTo,
    },
    ready: (output) => output.includes('listening'),
  });
  const nginx = await startNginx(backends, `${directives} ${fault === 'withheld' ? 'proxy_read_timeout 2s;' : ''}`);
  await runService('orders.cjs', { exportTo, withProcessor, env: { UPSTREAM_URL: nginx.url } });
  expect(await billing.stop()).toEqual({ code: 0, signal: null });
  await nginx.stop();
  return { hop: nginx.endpoint, log: nginx.output(), executions: billing.output().match(/^executed$/gm).length };
}

async function byScan(details) {
  const receiver = await startOtlpReceiver();
  const outcome = await order({ ...details, exportTo: receiver.url });
  return { ...outcome, findings: (await scanned(receiver.requests())).findings };
}

async function bySidecar(details) {
  const receiver = await startOtlpReceiver();
  const sidecar = await startSidecar({ httpUrl: receiver.url });
  const outcome = await order({ ...details, exportTo: sidecar.httpUrl });
  await sidecar.stop();
  return { ...outcome, findings: findingsAmong(receiver.spans()) };
}

describe.each([
  ['a scan', byScan],
  ['the sidecar', bySidecar],
])('%s', (_, audit) => {
  test.each([
    ['dropped', 'likely', false],
    ['a 502', 'likely', false],
    ['withheld', 'likely', false],
    ['dropped', 'confirmed', true],
  ])('names the hop that resent a POST whose reply was %s, as %s', async (fault, confidence, withProcessor) => {
    const { hop, executions, findings } = await audit({ fault, directives: RESEND_WRITES, withProcessor });
    expect(executions).toBe(2);
    expect(findings).toMatchObject([{ rule: 'unsafe-retry', confidence }]);
    expect(findings[0].message).toContain('left shop once and arrived at billing twice');
    expect(findings[0].message).toContain(`a proxy or load balancer at ${hop}`);
  });

  test("sees no resend under nginx's default, only the 502 that the client left unresolved", async () => {
    const { executions, findings } = await audit({ fault: 'dropped', directives: '' });
    expect(executions).toBe(1);
    expect(findings.map(({ rule }) => rule)).toEqual(['unresolved-outcome']);
  });

  test("is silent when nginx's default passes over a backend that is down", async () => {
    expect(await audit({ fault: 'none', firstIsDown: true, directives: '' })).toMatchObject({
      log: expect.stringContaining('Connection refused'),
      executions: 1,
      findings: [],
    });
  });
});
