// An MCP server whose tool refunds an order once, however often a client or a model calls it.
import { McpServer } from '@modelcontextprotocol/sdk/server/mcp.js';
import { deriveRequestId } from 'retry-audit/guard';
import { z } from 'zod';

export function refundServer(guard, bank) {
  const refund = guard.wrap((order) => bank.refund(order, guard.context()), {
    action: 'refund',
    // Not the JSON-RPC id, which is new each time that the model tries.
    requestId: ({ orderId }) => deriveRequestId('refund', orderId),
  });

  const server = new McpServer({ name: 'refunds', version: '1.0.0' });
  server.registerTool(
    'refund',
    {
      description: 'Refunds an order. An order can be refunded once.',
      inputSchema: { orderId: z.string(), cents: z.int().positive() },
      annotations: { idempotentHint: true },
    },
    // The SDK gives the message of a thrown error to the model, and the guard's say "Do not try again".
    async (order) => ({ content: [{ type: 'text', text: JSON.stringify(await refund(order)) }] }),
  );
  return server;
}
