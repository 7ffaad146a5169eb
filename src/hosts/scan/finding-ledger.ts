import { isAboutUpstream } from '../../audit/rules/index.js';
import { type Finding, removesDoubt } from '../../model/finding.js';
import type { LedgerEntry } from '../../report/build.js';
import { LineSorter } from './line-sorter.js';

const BUFFER_CHARACTERS = 8 * 1024 * 1024;
const ID_LENGTH = 32;
/** Sorts ahead of every rule's name. */
const OVERRULED = '!';
/** So does this. */
const TOTALS = '#';

function addTotalsTo(finding: Finding, totals: string): void {
  const [attempts = 0, successes] = totals.split(' ').map(Number);
  if (attempts > finding.related.length + 1)
    finding.message += ` In all, the operation had ${attempts} attempts, of which ${successes || 'none'} succeeded.`;
}

/** Brings the scan's own findings together with those already in the traces, so that each is counted once. */
export class FindingLedger {
  readonly #sorter = new LineSorter(BUFFER_CHARACTERS);

  add(source: 'attached' | 'own', entry: LedgerEntry): void {
    const { operationId, rule, fingerprint, upstream } = entry.finding;
    // Two audits can first see an upstream's fault in different operations.
    const subject = isAboutUpstream(rule) ? fingerprint + rule + JSON.stringify(upstream) : operationId + rule;
    this.#sorter.add([subject, source, JSON.stringify(entry)].join('\t'));
  }

  /** The scan's route options judge this operation differently, so what was attached to it no longer holds. */
  overrule(operationId: string): void {
    this.#sorter.add(operationId + OVERRULED);
  }

  /** A finding is made as soon as it is certain, and its operation may go on. */
  addTotals(operationId: string, attempts: number, successes: number): void {
    if (attempts > 2) this.#sorter.add(`${operationId}${TOTALS}${attempts} ${successes}`);
  }

  /** Of one rule and operation, the attached finding is kept, since its id is the one that people have seen. */
  *entries(): Generator<LedgerEntry> {
    let overruled = '';
    let totalsLine = '';
    let current: { key: string; entries: LedgerEntry[]; attached: boolean } | undefined;
    for (const line of this.#sorter.sorted()) {
      const operationId = line.slice(0, ID_LENGTH);
      if (line[ID_LENGTH] === OVERRULED) overruled = operationId;
      if (line[ID_LENGTH] === TOTALS) totalsLine = line;
      const [key = '', source, json] = line.split('\t');
      if (!json || (source === 'attached' && overruled === operationId)) continue;

      const entry = JSON.parse(json) as LedgerEntry;
      if (totalsLine.startsWith(operationId)) addTotalsTo(entry.finding, totalsLine.slice(ID_LENGTH + 1));
      if (current?.key !== key) {
        yield* current?.entries ?? [];
        current = { key, entries: [entry], attached: source === 'attached' };
      } else if (source === 'own' && current.attached) {
        const isNew = current.entries.every(
          ({ finding }) => finding.id !== entry.finding.id && removesDoubt(entry.finding, finding),
        );
        if (isNew) current.entries.push(entry);
        else
          for (const attached of current.entries)
            if (attached.finding.operationId === entry.finding.operationId) attached.timeline = entry.timeline;
      } else if (current.entries.at(-1)?.finding.id !== entry.finding.id) {
        current.entries.push(entry);
      }
    }
    yield* current?.entries ?? [];
  }
}
