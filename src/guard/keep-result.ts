import { LIMITS } from './limits.js';
import type { KeptResult } from './receipt-machine.js';
import type { CallSettings } from './types.js';
import { encode, UnfitValue } from './values.js';

/** What the store keeps of a result. It never throws: the action has executed, whatever is wrong with its result. */
export async function keepResult(
  holder: { result?: unknown },
  { requestId, action }: { requestId: string; action: string },
  redact: CallSettings['redact'],
): Promise<KeptResult> {
  if (!('result' in holder)) return { resultOmitted: 'not-given' };
  let { result } = holder;
  try {
    if (redact && result !== undefined) result = await redact(result, { requestId, action });
  } catch {
    return { resultOmitted: 'redaction-failed' };
  }
  try {
    return result === undefined ? {} : { result: encode(result, LIMITS.storedValueBytes) };
  } catch (error) {
    return { resultOmitted: error instanceof UnfitValue ? error.reason : 'unserialisable' };
  }
}
