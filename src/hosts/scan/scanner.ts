import { Auditor, auditOrderOf, DEFAULT_LATENESS_MS } from '../../audit/auditor.js';
import { type AuditOptions, settingsOf } from '../../audit/options.js';
import type { Detection } from '../../audit/rule-set.js';
import { Projector } from '../../evidence/projector.js';
import type { Attempt } from '../../model/attempt.js';
import type { Fact } from '../../model/facts.js';
import { stampedOperationId } from '../../model/stamp.js';
import { unendedSpans } from '../../model/unended.js';
import type { SpanEntry } from '../../otlp/spans.js';
import type { ScanResult } from '../../report/build.js';
import { Inventory } from '../../report/inventory.js';
import { timelineOf } from '../../report/timeline.js';
import { type ExportedSpan, readExported, worthReading } from '../exported-spans.js';
import { fromLine, toLine } from './fact-lines.js';
import { FindingLedger } from './finding-ledger.js';
import { LineSorter } from './line-sorter.js';

const PROGRESS_STEP = 10_000;
/** The auditor judges, and makes room, after this much span time or this many facts. */
const [ADVANCE_INTERVAL_MS, ADVANCE_STEP] = [1000, 500];

function judgedAlike(a: Attempt | undefined, b: Attempt | undefined): boolean {
  const judgement = (each: Attempt | undefined) =>
    each && `${each.request.effect} ${each.request.key?.protects} ${each.response.outcome}`;
  return judgement(a) === judgement(b);
}

/** Audits spans that come in any order, any number of times, in bounded memory. */
export class Scanner {
  spansRead = 0;
  readonly #options: AuditOptions;
  readonly #auditor: Auditor;
  readonly #projector: Projector;
  /** Shows what the route options change. */
  readonly #withoutRoutes: Projector;
  readonly #facts = new LineSorter();
  readonly #ledger = new FindingLedger();
  readonly #inventory = new Inventory();
  readonly #matchedRoutes = new Set<number>();

  constructor(options: AuditOptions, secret: string | undefined) {
    this.#options = options;
    this.#auditor = new Auditor(options, {
      latenessMs: DEFAULT_LATENESS_MS,
      replays: true,
      onAttempt: (attempt, previous) => this.#inventory.add(attempt, previous),
      onOperationEnd: (last) => this.#ledger.addTotals(last.operationId, last.attemptCount, last.successes),
    });
    this.#projector = new Projector(secret, options.routes, (service) =>
      this.#auditor.blindSpots.count('unreadable-evidence', service),
    );
    this.#projector.policies.onFirstMatch = (position) => this.#matchedRoutes.add(position);
    this.#withoutRoutes = new Projector(secret, []);
  }

  /** @throws MalformedError */
  add(entries: readonly SpanEntry[]): void {
    this.spansRead += entries.length;
    const facts: Fact[] = [];
    for (const entry of worthReading(entries, this.#projector)) {
      const read = readExported(entry, this.#projector);
      if (read) facts.push(...read.facts);
      if (read && entry.mentionsAudit) this.#addEarlierAudit(read);
    }
    for (const fact of facts) {
      this.#projector.readWatch.markUnread(fact);
      this.#facts.add(toLine(fact));
    }
  }

  /** @param onProgress Gets the share of facts that have been audited. */
  finish(onProgress?: (share: number) => void): ScanResult {
    const [auditor, inventory] = [this.#auditor, this.#inventory];
    let [done, advancedAt] = [0, 0];
    for (const line of this.#facts.sorted()) {
      const fact = fromLine(line);
      const now = auditOrderOf(fact);
      if (++done % PROGRESS_STEP === 0) onProgress?.(done / this.#facts.count);
      if (now - advancedAt >= ADVANCE_INTERVAL_MS || done % ADVANCE_STEP === 0) {
        advancedAt = now;
        this.#record(auditor.advance(now));
      }
      auditor.add(fact, now);
    }
    this.#record(auditor.finish());
    if (!inventory.attempts) auditor.blindSpots.count('no-client-spans', 'all services', this.spansRead);
    return {
      spansRead: this.spansRead,
      inventory,
      blindSpots: auditor.blindSpots.list(),
      findings: this.#ledger.entries(),
      unusedRoutes: this.#options.routes.filter((_, position) => !this.#matchedRoutes.has(position)),
    };
  }

  #record(detections: readonly Detection[]): void {
    for (const detection of detections)
      this.#ledger.add('own', { finding: detection.finding, timeline: timelineOf(detection) });
  }

  #addEarlierAudit({ span, attached }: ExportedSpan): void {
    for (const finding of attached) {
      const { severity = finding.severity } = settingsOf(this.#options.rules, finding.rule);
      if (severity !== 'off') this.#ledger.add('attached', { finding: { ...finding, severity }, timeline: [] });
    }
    for (const stamped of this.#options.routes.length ? [span, ...unendedSpans(span)] : []) {
      const operationId = stampedOperationId(stamped.attributes);
      const then = operationId ? this.#withoutRoutes.project(stamped) : undefined;
      if (operationId && then && !judgedAlike(this.#projector.project(stamped), then))
        this.#ledger.overrule(operationId);
    }
  }
}
