import { setTimeout as sleep } from 'node:timers/promises';
import { SpanKind, SpanStatusCode } from '@opentelemetry/api';
import { expect, test } from 'vitest';
import { post } from '../support/clients.mjs';
import { rulesInExported, verdictsEverywhere } from '../support/everywhere.mjs';
import { startAudit } from '../support/tracing.mjs';
import { startUpstream } from '../support/upstream.mjs';

const CONFIRMED = ['duplicate-tool-call confirmed'];
const LIKELY = ['duplicate-tool-call likely'];
const ARGUMENTS = '{"to":"canary@example.com","subject":"Hi"}';

const genAi = (name = 'send_email', given = ARGUMENTS, more = {}) => ({
  'gen_ai.operation.name': 'execute_tool',
  'gen_ai.tool.name': name,
  'gen_ai.tool.call.arguments': given,
  ...more,
});
const mcp = () => ({
  'mcp.method.name': 'tools/call',
  'gen_ai.tool.name': 'send_email',
  'gen_ai.tool.call.arguments': ARGUMENTS,
});

function call({ tracer }, { attributes = genAi(), kind, error, late, work = () => sleep(3) } = {}) {
  return tracer.startActiveSpan('a tool', { kind, attributes: late ? {} : attributes }, async (span) => {
    span.setAttributes(attributes);
    await work();
    if (error) span.setStatus({ code: SpanStatusCode.ERROR, message: error });
    span.end();
  });
}

const twice = (details) => [details, details];

test.each([
  [
    'equal arguments in another order',
    [{}, { attributes: genAi(undefined, '{ "subject":"Hi", "to":"canary@example.com" }') }],
    CONFIRMED,
  ],
  ['an MCP client', twice({ attributes: mcp(), kind: SpanKind.CLIENT }), CONFIRMED],
  ['an MCP server', twice({ attributes: mcp(), kind: SpanKind.SERVER }), CONFIRMED],
  [
    "Vercel's spans",
    twice({ attributes: { 'ai.toolCall.name': 'createTicket', 'ai.toolCall.args': ARGUMENTS } }),
    CONFIRMED,
  ],
  ['attributes that come late', twice({ late: true }), CONFIRMED],
  ['a repeat after a timeout', [{ error: 'timed out' }, {}], CONFIRMED],
  ['a repeat after some error', [{ error: 'boom' }, {}], LIKELY],
  ['a tool whose name says nothing', twice({ attributes: genAi('crm') }), LIKELY],
  ['an INSERT', twice({ attributes: genAi('query', '{"sql":"INSERT INTO t VALUES (1)"}') }), CONFIRMED],
  ['a SELECT', twice({ attributes: genAi('execute_sql', '{"sql":"SELECT 1"}') }), []],
  ['other arguments', [{}, { attributes: genAi(undefined, '{"to":"b@example.com"}') }], []],
  ['another tool', [{}, { attributes: genAi('send_fax') }], []],
  ['a tool that only asks', twice({ attributes: genAi('web_search') }), []],
  ['a read-only hint', twice({ attributes: genAi('crm', ARGUMENTS, { 'mcp.tool.read_only_hint': true }) }), []],
  ['a repeat after invalid arguments', [{ error: 'Input validation error' }, {}], []],
  ['one idempotency key', twice({ attributes: genAi(undefined, '{"to":"a","idempotency_key":"k"}') }), []],
  ['arguments that a length limit has cut', twice({ attributes: genAi(undefined, '{"body":"Dear') }), []],
])('%s', async (_, calls, verdicts) => {
  const audit = startAudit();
  await audit.job(async () => {
    for (const details of calls) await call(audit, details);
  });
  expect(audit.events()).toHaveLength(verdicts.length);
  expect(await verdictsEverywhere(audit)).toEqual(verdicts);
  expect(JSON.stringify([audit.findings, audit.attribute('evidence')])).not.toContain('canary');
});

test.each([
  [1, []],
  [2, CONFIRMED],
])('%i calls, each with the spans of a framework, an MCP client and its server', async (count, verdicts) => {
  const audit = startAudit();
  const server = () => call(audit, { attributes: mcp(), kind: SpanKind.SERVER });
  const client = () => call(audit, { attributes: mcp(), kind: SpanKind.CLIENT, work: server });
  await audit.job(async () => {
    for (let n = 0; n < count; n++) await call(audit, { work: client });
  });
  expect(await verdictsEverywhere(audit)).toEqual(verdicts);
});

test('two equal calls at once are a repeat', async () => {
  const audit = startAudit();
  await audit.job(() => Promise.all([call(audit), call(audit)]));
  expect(await verdictsEverywhere(audit)).toEqual(CONFIRMED);
});

test.each([
  ['one conversation', ['c1', 'c1'], LIKELY],
  ['two conversations', ['c1', 'c2'], []],
  ['no conversation', [undefined, undefined], []],
])('in two traces of %s', async (_, ids, verdicts) => {
  const audit = startAudit();
  for (const id of ids)
    await audit.job(() => call(audit, { attributes: genAi(undefined, undefined, { 'gen_ai.conversation.id': id }) }));
  expect(await verdictsEverywhere(audit)).toEqual(verdicts);
});

test('a route option marks a tool read-only, and a tool whose request repeats its key is covered', async () => {
  const options = { routes: [{ operation: 'tools/call crm', readOnly: true }] };
  const audit = startAudit(options);
  const { url } = await startUpstream();
  const work = () => post(url, undefined, { 'idempotency-key': 'k' });
  await audit.job(async () => {
    for (const details of [...twice({ attributes: genAi('crm') }), ...twice({ work })]) await call(audit, details);
  });
  expect(await verdictsEverywhere(audit, options)).toEqual([]);
});

test('missing arguments are a blind spot', async () => {
  const audit = startAudit();
  const { 'gen_ai.tool.call.arguments': _, ...attributes } = genAi();
  await audit.job(() => call(audit, { attributes }).then(() => call(audit, { attributes })));
  expect([await audit.verdicts(), audit.blindSpots()]).toEqual([[], { 'tool-arguments-not-captured': 2 }]);
});

test('without the processor, a scan and the sidecar find it', async () => {
  const audit = startAudit();
  await audit.processor.shutdown();
  await audit.job(() => call(audit).then(() => call(audit)));
  expect(await rulesInExported(audit.spans)).toEqual(['duplicate-tool-call']);
});
