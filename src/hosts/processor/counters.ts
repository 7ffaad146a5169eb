import type { Meter, MeterProvider } from '@opentelemetry/api';
import { slotsOf } from '../../capture/slot.js';
import { ATTRIBUTE } from '../../model/attribute-names.js';
import type { Finding } from '../../model/finding.js';
import { isNewTo } from './is-new-to.js';

/** By the value of the one label, which comes from a short fixed list. */
type Tally = Map<string, number>;

/**
 * A counter that the SDK reads when it collects: one that is added to would hash its attributes for every call.
 * The tally is kept on the meter, so that every processor and every copy of this package adds to the same one.
 */
function observedTally(meter: Meter, name: string, label: 'outcome' | 'reason', unit: string, description: string) {
  const [slots, slot] = [slotsOf<Tally>(meter), Symbol.for(name)];
  const known = slots[slot];
  if (known) return known;
  const tally: Tally = new Map();
  meter.createObservableCounter(name, { unit, description }).addCallback((result) => {
    for (const [value, count] of tally) result.observe(count, { [ATTRIBUTE[label]]: value, [label]: value });
  });
  slots[slot] = tally;
  return tally;
}

/** Each attribute has two names: the processor's own, and the sidecar's label, which the alerts and the dashboard use. */
export class Counters {
  readonly provider: MeterProvider;
  readonly #meter: Meter;
  readonly #findings;
  readonly #evictions;
  readonly #attempts: Tally;
  readonly #blindSpots: Tally;

  constructor(provider: MeterProvider) {
    const meter = provider.getMeter('retry-audit');
    this.provider = provider;
    this.#meter = meter;
    this.#findings = meter.createCounter('retry_audit.findings', {
      unit: '{finding}',
      description: 'Findings reported.',
    });
    this.#evictions = meter.createCounter('retry_audit.evictions', {
      unit: '{entry}',
      description: 'Entries forgotten early to stay within a bound.',
    });
    this.#attempts = observedTally(meter, 'retry_audit.attempts', 'outcome', '{attempt}', 'Calls audited.');
    this.#blindSpots = observedTally(
      meter,
      'retry_audit.blind_spots',
      'reason',
      '{event}',
      'Times that the audit lacked evidence.',
    );
  }

  addAttempt(outcome: string): void {
    this.#attempts.set(outcome, (this.#attempts.get(outcome) ?? 0) + 1);
  }

  addBlindSpot(reason: string, count: number): void {
    this.#blindSpots.set(reason, (this.#blindSpots.get(reason) ?? 0) + count);
    if (reason === 'evicted') this.#evictions.add(count);
  }

  addFinding({ id, rule, severity, confidence, service }: Finding): void {
    if (!isNewTo(this.#meter, id)) return;
    const own = { [ATTRIBUTE.rule]: rule, [ATTRIBUTE.severity]: severity, [ATTRIBUTE.confidence]: confidence };
    this.#findings.add(1, { ...own, rule, severity, confidence, service });
  }
}
