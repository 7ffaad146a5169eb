// The examples, with the real packages. The model is a script that ignores every "do not try again".
import { once } from 'node:events';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { InMemoryTransport } from '@modelcontextprotocol/sdk/inMemory.js';
import OpenAI from 'openai';
import { expect, onTestFinished, test } from 'vitest';
import { bankClient } from '../../examples/guard/bank.mjs';
import { refundTool } from '../../examples/guard/langchain-tool.mjs';
import { refundServer } from '../../examples/guard/mcp-server.mjs';
import { runAgent } from '../../examples/guard/openai-loop.mjs';
import { sqliteStore } from './support/stores.mjs';

for (const name of Object.keys(process.env)) {
  if (/^(LANGCHAIN|LANGSMITH|OPENAI)_|proxy$/i.test(name)) delete process.env[name];
}

async function serve(answer) {
  const server = createServer(async (request, response) => {
    const body = answer(await json(request), response.setHeader('content-type', 'application/json'));
    response.end(JSON.stringify(body));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}

/** Each makes the tool calls in a new session, and gives what the model reads in answer. */
const FRAMEWORKS = {
  async 'an MCP tool'(guard, bank, orders) {
    const [near, far] = InMemoryTransport.createLinkedPair();
    const client = new Client({ name: 'agent', version: '1.0.0' });
    await Promise.all([refundServer(guard, bank).connect(far), client.connect(near)]);
    const read = [];
    for (const order of orders)
      read.push((await client.callTool({ name: 'refund', arguments: order })).content[0].text);
    await client.close();
    return read;
  },

  async 'an OpenAI tool-call loop'(guard, bank, orders) {
    let read;
    const baseURL = await serve(({ messages }) => {
      read = messages.filter(({ role }) => role === 'tool').map(({ content }) => content);
      const order = orders[read.length];
      const call = { id: `call_${read.length}`, type: 'function' };
      const calls = order && [{ ...call, function: { name: 'refund', arguments: JSON.stringify(order) } }];
      return { choices: [{ message: { role: 'assistant', content: order ? null : 'Done.', tool_calls: calls } }] };
    });
    const openai = new OpenAI({ baseURL, apiKey: 'unused' });
    expect(await runAgent({ openai, model: 'scripted', guard, bank }, 'Refund the orders.')).toBe('Done.');
    return read;
  },

  async 'a LangChain tool'(guard, bank, orders) {
    const tool = refundTool(guard, bank).withRetry({ stopAfterAttempt: 3 });
    const read = [];
    for (const args of orders) {
      read.push((await tool.invoke({ type: 'tool_call', id: `call_${read.length}`, name: 'refund', args })).content);
    }
    return read;
  },
};

test.each(Object.keys(FRAMEWORKS))('%s refunds each order once', async (framework) => {
  const ledger = [];
  const url = await serve(({ orderId }, response) => {
    if (orderId === 'declined') response.statusCode = 402;
    else ledger.push(orderId);
    if (orderId === 'lost') response.destroy();
    return { refund: `re_${ledger.length}` };
  });
  const store = sqliteStore();
  const session = async (...orders) => FRAMEWORKS[framework](await store.open(), bankClient(url), orders);
  const [fine, lost, declined] = ['fine', 'lost', 'declined'].map((orderId) => ({ orderId, cents: 500 }));

  expect(await session(fine, fine, lost, lost, { ...lost, cents: 499 }, declined)).toEqual([
    '{"refund":"re_1"}',
    '{"refund":"re_1"}',
    expect.stringContaining('Do not try again'),
    expect.stringContaining('Do not try again'),
    expect.stringContaining('Do not try again'),
    expect.stringContaining('declined'),
  ]);
  await (await store.open()).reconcile('refund:lost', { executed: true, result: { refund: 're_2' }, evidence: 'seen' });
  expect(await session(fine, lost)).toEqual(['{"refund":"re_1"}', '{"refund":"re_2"}']);
  expect(ledger).toEqual(['fine', 'lost']);
});
