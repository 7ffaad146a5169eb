import { diag, metrics } from '@opentelemetry/api';
import type { RuleId } from '../../audit/rules/index.js';
import type { BlindSpotReason } from '../../model/blind-spot.js';
import type { Finding } from '../../model/finding.js';
import { Counters } from './counters.js';
import { findingSpan } from './finding-span.js';
import { emitLogEvent, globalLoggerProvider } from './log-events.js';
import type { ProcessorSettings } from './options.js';
import type { SdkResource } from './sdk-span.js';
import { SideExporter } from './side-exporter.js';

/** Where results go besides spans: the counters, the side exporter, the logger and the callback. */
export class Outlets {
  readonly sideExporter: SideExporter | undefined;
  readonly #settings: ProcessorSettings;
  readonly #undelivered: (() => unknown)[] = [];
  #bound: Counters | undefined;

  constructor(settings: ProcessorSettings, onDropped: (count: number) => void) {
    this.sideExporter = settings.exporter && new SideExporter(settings.exporter, settings.exportQueue, onDropped);
    this.#settings = settings;
  }

  countAttempt(outcome: string): void {
    this.#counters.addAttempt(outcome);
  }

  countBlindSpot(reason: BlindSpotReason, count: number): void {
    this.#counters.addBlindSpot(reason, count);
  }

  countFinding(finding: Finding): void {
    this.#counters.addFinding(finding);
  }

  report(finding: Finding<RuleId>, atMs: number, resource: SdkResource): void {
    const { onFinding, loggerProvider = globalLoggerProvider() } = this.#settings;
    if (loggerProvider) this.#undelivered.push(() => emitLogEvent(loggerProvider, finding, atMs));
    if (onFinding) this.#undelivered.push(() => onFinding(structuredClone(finding)));
    this.sideExporter?.add(findingSpan(finding, atMs, resource));
  }

  /** Kept apart from `report`, so that the host's code adds nothing to a span's duration and never runs mid-audit. */
  runCallback(): void {
    if (!this.#undelivered.length) return;
    const run = async (deliver: () => unknown) => deliver();
    for (const deliver of this.#undelivered.splice(0))
      run(deliver).catch((error) => diag.warn('retry-audit: onFinding or the logger failed', error));
  }

  /** NodeSDK registers its meter provider after the processor is built, and the API has no proxy for one. */
  get #counters(): Counters {
    const provider = this.#settings.meterProvider ?? metrics.getMeterProvider();
    if (this.#bound?.provider !== provider) this.#bound = new Counters(provider);
    return this.#bound;
  }
}
