// A LangChain tool that refunds an order once, under `withRetry`, a resumed graph or a model that asks twice.
import { tool } from '@langchain/core/tools';
import { deriveRequestId, GuardError } from 'retry-audit/guard';
import { z } from 'zod';

export function refundTool(guard, bank) {
  const refund = guard.wrap((order) => bank.refund(order, guard.context()), {
    action: 'refund',
    requestId: ({ orderId }) => deriveRequestId('refund', orderId),
  });

  return tool(
    async (order) => {
      try {
        return JSON.stringify(await refund(order));
      } catch (error) {
        if (!(error instanceof GuardError)) throw error;
        // Returned and not thrown, since an agent may wrap a tool's error in advice to try again.
        return error.message;
      }
    },
    {
      name: 'refund',
      description: 'Refunds an order. An order can be refunded once.',
      schema: z.object({ orderId: z.string(), cents: z.int().positive() }),
    },
  );
}
