// The client that the examples guard. It makes one attempt, and says NotExecuted only when it is sure.
import { NotExecuted } from 'retry-audit/guard';

export function bankClient(url) {
  return {
    async refund(order, { idempotencyKey, signal }) {
      const response = await fetch(`${url}/refunds`, {
        method: 'POST',
        headers: { 'content-type': 'application/json' },
        body: JSON.stringify({ ...order, reference: idempotencyKey }),
        signal,
      });
      if (response.status === 402) throw new NotExecuted('The bank declined the refund.');
      if (!response.ok) throw new Error(`The bank answered ${response.status}.`);
      return response.json();
    },
  };
}
