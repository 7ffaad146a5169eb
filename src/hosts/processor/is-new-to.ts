import { Recent } from '../../audit/recent.js';
import { slotsOf } from '../../capture/slot.js';

/** Processors reach a finding at about the same time, so a short memory is enough. */
const REMEMBERED_FINDINGS = 1024;
/** Shared by every copy of this package. */
const GIVEN = Symbol.for('retry-audit.given.v1');

/** Whether no processor has given this finding to this meter or logger provider yet. Asking counts as giving. */
export function isNewTo(destination: object, findingId: string): boolean {
  const slots = slotsOf<Recent<true>>(destination);
  slots[GIVEN] ??= new Recent(REMEMBERED_FINDINGS);
  if (slots[GIVEN].get(findingId)) return false;
  slots[GIVEN].set(findingId, true);
  return true;
}
