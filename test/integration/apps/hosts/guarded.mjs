import { openGuard } from 'retry-audit/guard';

export async function handler() {
  const guard = await openGuard({ path: 'receipts.db' });
  let runs = 0;
  const refund = () => guard.execute({ requestId: 'refund:7', action: 'refund', payload: {}, run: () => ++runs });
  const receipts = [await refund(), await refund()];
  await guard.close();
  return receipts.map(({ result, replayed }) => ({ result, replayed }));
}
