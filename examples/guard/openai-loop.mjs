// A tool-call loop that refunds an order once, even if the model asks twice or the whole job runs again.
import { deriveRequestId, GuardError } from 'retry-audit/guard';
import { z } from 'zod';

const MOST_TURNS = 10;
const Order = z.object({ orderId: z.string(), cents: z.int().positive() });
const TOOL = { name: 'refund', description: 'Refunds an order, once.', parameters: z.toJSONSchema(Order) };

export async function runAgent({ openai, model, guard, bank }, task) {
  const refund = guard.wrap((order) => bank.refund(order, guard.context()), {
    action: 'refund',
    // Not the tool call's id, which is new each time that the model tries.
    requestId: ({ orderId }) => deriveRequestId('refund', orderId),
  });

  async function answer(call) {
    try {
      return await refund(Order.parse(JSON.parse(call.function.arguments)));
    } catch (error) {
      if (!(error instanceof GuardError)) throw error;
      return { error: error.code, message: error.message };
    }
  }

  const messages = [{ role: 'user', content: task }];
  const tools = [{ type: 'function', function: TOOL }];
  for (let turn = 0; turn < MOST_TURNS; turn++) {
    const { message } = (await openai.chat.completions.create({ model, messages, tools })).choices[0];
    if (!message.tool_calls?.length) return message.content;
    messages.push(message);
    for (const call of message.tool_calls) {
      messages.push({ role: 'tool', tool_call_id: call.id, content: JSON.stringify(await answer(call)) });
    }
  }
  throw new Error(`The model did not finish in ${MOST_TURNS} turns.`);
}
