// What `scan`, `run` and `drill` share: their flags, and the way from spans to a report and an exit code.
import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { type Command, Option } from 'commander';
import { stablePlace } from '../audit/fingerprint.js';
import { Scanner } from '../hosts/scan/scanner.js';
import { CONFIDENCES, type Confidence } from '../model/finding.js';
import { InputError } from '../model/input-error.js';
import { counted } from '../model/wording.js';
import { entriesToAdd, type Subject } from '../report/acceptance.js';
import { buildReport, groupKey, type LedgerEntry, type ReportSettings, type ScanResult } from '../report/build.js';
import type { Gate, Summary } from '../report/model.js';
import { MAX_ENTRIES, readBaseline, tooManyToAccept, writeBaseline } from './baseline.js';
import { type Config, FAIL_ON_LEVELS, loadConfig, traceUrlSchema } from './config.js';
import { clearProgress, EXIT, printProblem, showProgress } from './console.js';
import { FORMATS, type Format, type Output, planOutputs, prepareToWrite, writeOutputs } from './outputs.js';

export interface ReportFlags {
  config?: string;
  format?: Format;
  output?: string[];
  traceUrl?: string;
  failOn?: Gate['failOn'];
  minConfidence?: Confidence;
  baseline?: string;
  accept?: string;
}

const MAX_NOTES = 20;

export const configOption = () =>
  new Option('--config <file>', 'rule and route options, as JSON or YAML (default: retry-audit.config.*)');

export function addReportFlags(command: Command): Command {
  return command
    .addOption(configOption())
    .addOption(new Option('--format <format>', 'the kind of report (default: terminal)').choices(FORMATS))
    .option(
      '-o, --output <file>',
      'write a report to a file, by its extension; can be repeated',
      (path, earlier: string[] = []) => [...earlier, path],
    )
    .option('--trace-url <template>', 'link traces to your tracing UI, as in http://localhost:16686/trace/{traceId}')
    .addOption(
      new Option('--fail-on <severity>', 'exit 1 on a finding of this severity or above (default: error)').choices(
        FAIL_ON_LEVELS,
      ),
    )
    .addOption(
      new Option('--min-confidence <level>', 'the lowest confidence that fails the gate (default: likely)').choices(
        CONFIDENCES,
      ),
    )
    .option('--baseline <file>', 'accepted findings, which do not fail the gate')
    .option('--accept <reason>', "add this run's findings to the baseline, with this reason");
}

/** A report shows only so many places, and a baseline needs them all. */
function* notingPlaces(entries: Iterable<LedgerEntry>, places: Map<string, Subject>): Generator<LedgerEntry> {
  for (const entry of entries) {
    const { finding } = entry;
    const { rule, fingerprint, code, caller } = finding;
    if (places.size <= MAX_ENTRIES)
      places.set(groupKey(finding), { ...stablePlace(finding), rule, fingerprint, code, caller });
    yield entry;
  }
}

/** One audit, from its flags to its exit code. The constructor checks all that can be checked before any work. */
export class ReportingAudit {
  readonly config: Config;
  readonly outputs: Output[];
  /** The absolute paths of the config, the baseline and the reports. */
  readonly ownFiles: string[];
  readonly scanner: Scanner;
  readonly #settings: ReportSettings;
  readonly #notes: string[] = [];
  readonly #accepting: { path: string; reason: string } | undefined;

  constructor(flags: ReportFlags, secret: string | undefined) {
    const config = loadConfig(flags.config);
    const baseline = flags.baseline ?? config.baseline;
    const traceUrl = traceUrlSchema.optional().safeParse(flags.traceUrl ?? config.traceUrl);
    if (!traceUrl.success) throw new InputError(`--trace-url: ${traceUrl.error.issues[0]?.message}`);
    if (flags.accept !== undefined) {
      if (!baseline) throw new InputError('--accept needs --baseline, or `baseline` in the config file');
      if (!flags.accept.trim()) throw new InputError('--accept needs a reason');
      prepareToWrite(baseline);
      this.#accepting = { path: baseline, reason: flags.accept.trim() };
    }
    this.config = config;
    this.#settings = {
      failOn: flags.failOn ?? config.failOn,
      minConfidence: flags.minConfidence ?? config.minConfidence,
      traceUrl: traceUrl.data,
      baseline: baseline && (existsSync(baseline) || !this.#accepting) ? readBaseline(baseline) : [],
      acceptAllFor: this.#accepting?.reason,
      notes: this.#notes,
    };
    this.outputs = planOutputs(flags.format, flags.output ?? []);
    const settingsFiles = [config.path, baseline].flatMap((path) => (path ? resolve(path) : []));
    const reports = this.outputs.flatMap(({ path }) => (path ? resolve(path) : []));
    const overwritten = reports.find((path) => settingsFiles.includes(path));
    if (overwritten)
      throw new InputError(`${overwritten}: the report would overwrite it. To update a baseline, use --accept`);
    this.ownFiles = [...settingsFiles, ...reports];
    this.scanner = new Scanner(config, secret);
  }

  /** Says that some input was left out, now and in the report. */
  warn(message: string): void {
    printProblem(`warning: ${message}`);
    this.note(message);
  }

  note(message: string): void {
    if (this.#notes.length < MAX_NOTES) this.#notes.push(message);
  }

  /** Audits the spans that the scanner has been given, reports on them and returns the exit code. */
  finish(sourcePath: string): number {
    const result = this.scanner.finish((share) => showProgress(() => `Auditing: ${Math.round(share * 100)}%`));
    return this.report(result, sourcePath).gate.passed ? EXIT.passed : EXIT.gateFailed;
  }

  /** Writes the reports. */
  report(result: ScanResult, sourcePath: string): Summary {
    const places = new Map<string, Subject>();
    const findings = this.#accepting ? notingPlaces(result.findings, places) : result.findings;
    const report = buildReport({ ...result, findings }, this.#settings);
    clearProgress();
    this.#saveBaseline([...places.values()]);
    writeOutputs(report, this.outputs, [sourcePath, this.config.path ?? '.']);
    return report.summary;
  }

  /** Entries are only ever added: one that this run did not meet may belong to another test suite. */
  #saveBaseline(subjects: readonly Subject[]): void {
    if (!this.#accepting) return;
    const { path, reason } = this.#accepting;
    if (subjects.length > MAX_ENTRIES) throw tooManyToAccept(path);
    const added = entriesToAdd(this.#settings.baseline, subjects, reason);
    writeBaseline(path, [...this.#settings.baseline, ...added]);
    printProblem(`added ${counted(added.length, 'finding')} to ${path}`);
  }
}
