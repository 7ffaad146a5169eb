import { TraceFlags } from '@opentelemetry/api';
import type { RuleId } from '../../audit/rules/index.js';
import type { Finding } from '../../model/finding.js';
import { MAX_FINDINGS_PER_SPAN } from '../../model/finding-attributes.js';
import type { WarningLimit } from '../../model/options.js';
import { WarningLimiter } from '../warning-limiter.js';
import type { ClientCall, LocalRoot } from './client-call.js';
import type { Outlets } from './outlets.js';
import type { SdkResource } from './sdk-span.js';

interface Report {
  finding: Finding<RuleId>;
  atMs: number;
  /** That of the finding's trace. */
  root: LocalRoot | undefined;
  resource: SdkResource;
  mayMissTrace?: boolean;
}

/** Counts every finding, and gives those that the limit lets through to a span and to the outlets. */
export class Reporter {
  readonly #limiter: WarningLimiter<Report>;
  readonly #outlets: Outlets;

  constructor(limit: WarningLimit | false, outlets: Outlets) {
    this.#limiter = new WarningLimiter(limit, (released) => this.#publish(released, undefined));
    this.#outlets = outlets;
  }

  /** @param call The one that reveals the finding or is at fault, if its span is still open. */
  report(report: Report, call: ClientCall | undefined): void {
    this.#outlets.countFinding(report.finding);
    const flags = (call ?? report.root)?.span?.spanContext().traceFlags ?? TraceFlags.NONE;
    const mayMissTrace = !(flags & TraceFlags.SAMPLED);
    const admitted = this.#limiter.admit({ ...report, mayMissTrace }, performance.now());
    if (admitted) this.#publish(admitted, call);
  }

  /** Reports the counts of held-back findings whose period is over, and at Infinity all of them. */
  advance(now: number): void {
    this.#limiter.advance(now);
  }

  #publish({ finding, atMs, root, resource }: Report, call: ClientCall | undefined): void {
    // The stand-in for a missing root is shared by many traces, so nothing can wait on it.
    if (!call && root?.known) root.lateFindings ??= [];
    const waiting = call ? call.findings : root?.lateFindings;
    if (waiting && waiting.length < MAX_FINDINGS_PER_SPAN) waiting.push(finding);
    this.#outlets.report(finding, atMs, resource);
  }
}
