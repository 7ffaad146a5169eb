import { expect, onTestFinished, test, vi } from 'vitest';
import { attributesOf } from '../support/otlp-receiver.mjs';
import { clientSpan, requestOf, resend } from '../support/scanning.mjs';
import { eventually, startHttpCollector, startSidecar } from '../support/sidecar.mjs';

/** @param answerLogs Decides the collector's answer to each logs request. */
async function start(answerLogs) {
  const warnings = [];
  const collector = await startHttpCollector((request) => request.url === '/v1/logs' && answerLogs?.(request));
  const sidecar = await startSidecar({ http: collector.url, logs: { warn: (text) => warnings.push(text) } });
  const requests = () => collector.received.filter(({ url }) => url === '/v1/logs');
  const records = () =>
    requests()
      .filter(({ accepted }) => accepted)
      .flatMap(({ body }) => JSON.parse(body).resourceLogs)
      .flatMap(({ scopeLogs }) => scopeLogs[0].logRecords);
  let traces = 0;
  const fault = (tenant = 'a') =>
    sidecar.post(requestOf(resend({ trace: ++traces })), { encoding: 'json', headers: { 'x-scope-orgid': tenant } });
  return { collector, sidecar, warnings, requests, records, fault };
}

test("each finding is one event on its span, under its tenant's headers, also at shutdown", async () => {
  const { sidecar, requests, records, warnings } = await start();
  const batch = requestOf([...resend(), clientSpan(2, 900, 502, { trace: 2, path: '/refunds' })]);
  for (const _ of [1, 2]) await sidecar.post(batch, { encoding: 'json', headers: { authorization: 'Bearer a' } });
  await sidecar.drain();
  expect(records().map((record) => ({ ...record, attributes: attributesOf(record) }))).toMatchObject([
    {
      eventName: 'retry_audit.finding',
      severityNumber: 17,
      traceId: resend()[1].traceId,
      spanId: resend()[1].spanId,
      timeUnixNano: resend()[1].endTimeUnixNano,
      attributes: { 'retry_audit.rule': 'unsafe-retry' },
    },
    { severityNumber: 13, attributes: { 'retry_audit.rule': 'unresolved-outcome' } },
  ]);
  expect([...new Set(requests().map(({ headers }) => headers.authorization)), ...warnings]).toEqual(['Bearer a']);
});

test('a tenant that is refused is asked once in ten minutes, and no other is affected', async () => {
  let refuses = true;
  const { collector, sidecar, requests, records, warnings, fault } = await start(
    ({ headers }) => refuses && headers['x-scope-orgid'] === 'a' && { status: 404 },
  );
  await fault('a');
  await eventually(() => expect(warnings).toHaveLength(1));
  for (const tenant of 'aaab') await fault(tenant);
  await eventually(async () => expect(await sidecar.metrics()).toContain('log_events_total{result="sent"} 1'));
  expect(await sidecar.metrics()).toContain('log_events_total{result="dropped"} 4');
  expect([requests().length, collector.findings().length]).toEqual([2, 5]);

  refuses = false;
  const now = performance.now.bind(performance);
  const clock = vi.spyOn(performance, 'now').mockImplementation(() => now() + 600_000);
  onTestFinished(() => clock.mockRestore());
  await fault('a');
  expect(await sidecar.drain()).toEqual({ requests: 0, findings: 0 });
  expect([records().length, warnings, sidecar.problems]).toEqual([2, [expect.stringContaining('--no-logs')], []]);
});

test('a busy collector is asked again', async () => {
  let refusals = 1;
  const { records, warnings, fault } = await start(() => refusals-- > 0 && { status: 503 });
  await fault();
  await eventually(() => expect(records()).toHaveLength(1));
  expect(warnings).toEqual([]);
});

test('failing logs hold up neither spans nor the shutdown, which says what is left', async () => {
  const { sidecar, requests, warnings, fault } = await start(() => ({
    status: 503,
    headers: { 'retry-after': '200' },
  }));
  await fault();
  await eventually(() => expect(requests()).toHaveLength(1));
  expect((await fault()).status).toBe(200);
  expect(await sidecar.drain()).toEqual({ requests: 0, findings: 0 });
  expect([requests().length, warnings]).toEqual([1, ['stopped with 2 log events unsent']]);
});
