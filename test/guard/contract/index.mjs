// What every store must do. `newStore` gives an empty one: see support/stores.mjs.
import { describe } from 'vitest';
import { deduplication } from './deduplication.mjs';
import { finality } from './finality.mjs';
import { model } from './model.mjs';
import { processes } from './processes.mjs';
import { receipts } from './receipts.mjs';
import { reconciliation } from './reconciliation.mjs';

export function contract(newStore) {
  for (const part of [deduplication, reconciliation, finality, receipts, processes, model]) {
    describe(part.name, () => part(newStore));
  }
}
