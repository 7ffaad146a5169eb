// With `stamp: 'notable'`, a call that simply succeeded gets no attributes.
import { JsonTraceSerializer } from '@opentelemetry/otlp-transformer';
import { expect, test } from 'vitest';
import { UPSTREAM_RULES_OFF } from '../support/attempts.mjs';
import { get, post } from '../support/clients.mjs';
import { scan } from '../support/scanning.mjs';
import { startAudit } from '../support/tracing.mjs';
import { answer, ok, startUpstream } from '../support/upstream.mjs';

async function play(steps, work) {
  const audit = startAudit({ stamp: 'notable' });
  const { url } = await startUpstream(steps);
  await audit.job(() => work(url));
  const verdicts = await audit.verdicts();
  const isStamped = ({ attributes }) => Object.keys(attributes).some((name) => name.startsWith('retry_audit.'));
  return { audit, verdicts, stamped: audit.spans.filter(({ kind }) => kind === 2).map(isStamped) };
}

test('a failure and its resend are stamped, and the successes around them are not', async () => {
  const { verdicts, stamped } = await play([ok, ok, answer(502)], async (url) => {
    await get(`${url}/prices`);
    await post(`${url}/orders`);
    await post(`${url}/charges`);
    await post(`${url}/charges`);
    await post(`${url}/receipts`);
    await get(`${url}/prices`);
  });
  expect(stamped).toEqual([false, false, true, true, false, false]);
  expect(verdicts).toEqual(['unsafe-retry confirmed']);
});

test('a success that got no stamp is still remembered', async () => {
  const { verdicts, stamped } = await play([], async (url) => {
    for (const amount of [5, 6]) await post(`${url}/charges`, { amount }, { 'idempotency-key': 'order-1' });
  });
  expect(stamped).toEqual([false, true]);
  expect(verdicts).toEqual(['key-reused confirmed']);
});

test('the read that settles a lost write is stamped, so a scan raises no alarm either', async () => {
  const { audit, verdicts, stamped } = await play([answer(504)], async (url) => {
    await post(`${url}/orders/1234/charges`);
    await get(`${url}/orders/1234/charges`);
    await post(`${url}/orders/1234/charges`);
  });
  expect(stamped).toEqual([true, true, true]);
  expect(verdicts).toEqual([]);
  const file = JsonTraceSerializer.serializeRequest(audit.spans);
  expect((await scan([file], { options: { rules: UPSTREAM_RULES_OFF } })).findings).toEqual([]);
});
