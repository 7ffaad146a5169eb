// Runs the command plainly, then again and again with faults, until every write has met each of them.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { AuditOptions } from '../../audit/options.js';
import { failed, isWrite } from '../../model/attempt.js';
import type { Fault } from '../../model/drill.js';
import type { RouteOptions } from '../../model/options.js';
import type { Limits } from './command.js';
import { Control } from './control.js';
import { pathOf } from './plan.js';
import type { ProxiedVariable } from './proxy.js';
import { installPythonHook } from './python-hook.js';
import { type Round, runRound } from './round.js';
import { optionsForDrill, ScopeAudit, type Trial } from './scope-audit.js';
import { Sites } from './sites.js';
import { type Step, stepsIn, withoutResends } from './steps.js';

export interface DrillSettings {
  command: readonly string[];
  options: AuditOptions;
  service: string;
  secret: string;
  projectRoot: string;
  faults: readonly Fault[];
  proxied: readonly ProxiedVariable[];
  allowedHosts: string[];
  maxRounds: number;
  roundTimeoutMs: number | undefined;
  holdMs: number | undefined;
  signal: AbortSignal;
}

export interface RoundSummary {
  number: number;
  fault: Fault;
  /** How many ways to reach an endpoint were to be faulted, and how many were. */
  planned: number;
  reached: number;
  durationMs: number;
  hung: boolean;
}

/** A read is faulted only to show the loop around it, which a failure of any kind will do. */
const FAULTS_FOR_READS: readonly Fault[] = ['reset', '502'];
/** Few programs retry on a 500 alone, so it comes last, and gets no second round in a drill that has had this many. */
const LONG_DRILL_ROUNDS = 12;
const [MIN_HOLD_MS, MAX_HOLD_MS] = [2200, 10_500];
/** All of a round's withheld replies together may take this many times the plain run. */
const HOLD_BUDGET = 8;
const MIN_QUIET_MS = { node: 1500, proxy: 10_000 };
const MIN_TOTAL_MS = 120_000;
/** A round that was ended before its first fault is run again with this many times the patience. */
const SECOND_PATIENCE = 5;

/** A resend may wait on a step of recovery, so one round lets those succeed. Each fault would cost another round. */
function nextBatch(pending: Step[], fault: Fault): Step[] {
  const ordinary = pending.filter(({ isRecovery }) => !isRecovery);
  return fault === 'reset' && ordinary.length ? ordinary : pending;
}

export class Drill {
  readonly sites = new Sites();
  readonly rounds: RoundSummary[] = [];
  readonly failures: string[] = [];
  /** A proxy gave up waiting for its client's own timeout. */
  gatewayTimeouts = 0;
  ranOutOfRounds = false;
  /** The route options that have matched no request in any round, by position. */
  readonly unusedRoutes: Map<number, RouteOptions>;
  /** The calls that a long drill has not tried with a 500. */
  sparedThe500 = 0;
  readonly #settings: DrillSettings;
  readonly #options: AuditOptions;
  readonly #folder = mkdtempSync(join(tmpdir(), 'retry-audit-drill-'));
  readonly #pythonHook: string | undefined;

  constructor(settings: DrillSettings) {
    this.#settings = settings;
    this.#options = optionsForDrill(settings.options);
    this.unusedRoutes = new Map(settings.options.routes.entries());
    this.#pythonHook = settings.proxied.length ? installPythonHook(join(this.#folder, 'python')) : undefined;
  }

  async runPlain(): Promise<Round> {
    const plain = await this.#run(
      undefined,
      [],
      { totalMs: this.#settings.roundTimeoutMs ?? Number.POSITIVE_INFINITY },
      0,
    );
    for (const sighting of plain.scopes.flatMap(withoutResends))
      if (isWrite(sighting.attempt.request)) this.sites.add(sighting);
    this.#judge(plain, new Control(plain.scopes));
    return plain;
  }

  async runFaults(plain: Round, onRound: (round: RoundSummary) => void): Promise<void> {
    const { faults } = this.#settings;
    const steps = new Set(stepsIn(plain.scopes.map(withoutResends)));
    const control = new Control(plain.scopes);
    // Reads have rounds of their own, or the look that follows a lost reply would be lost too.
    const phases = [
      ...faults.filter((fault) => fault !== '500').map((fault) => ({ fault, writes: true })),
      ...faults.filter((fault) => FAULTS_FOR_READS.includes(fault)).map((fault) => ({ fault, writes: false })),
      ...faults.filter((fault) => fault === '500').map((fault) => ({ fault, writes: true })),
    ];
    for (const { fault, writes } of phases) {
      let pending = [...steps].filter(({ sighting }) => isWrite(sighting.attempt.request) === writes);
      for (;;) {
        pending = pending.filter((step) => this.#canTellMore(step, fault));
        if (!pending.length || this.#settings.signal.aborted) break;
        if (fault === '500' && this.#isDoneWith500()) {
          this.sparedThe500 = pending.length;
          break;
        }
        const batch = nextBatch(pending, fault);
        const hasRounds = this.rounds.length < this.#settings.maxRounds;
        this.ranOutOfRounds ||= !hasRounds;
        const done = hasRounds ? await this.#runFault(fault, batch, plain, control, onRound) : new Set();
        if (!done.size) {
          for (const step of batch) {
            steps.delete(step);
            const affected = writes ? [step.sighting] : [...step.earlierWrites.values()];
            for (const write of affected) this.sites.missed(write, hasRounds ? 'unreached' : 'out-of-rounds');
          }
        }
        pending = pending.filter((step) => steps.has(step) && !done.has(step.path));
      }
    }
  }

  cleanUp(): void {
    rmSync(this.#folder, { recursive: true, force: true, maxRetries: 3 });
  }

  #isDoneWith500(): boolean {
    const { rounds } = this;
    const hasHadOne = rounds.at(-1)?.fault === '500';
    const isAlone = this.#settings.faults.length === 1;
    return !isAlone && (rounds.length >= this.#settings.maxRounds || (hasHadOne && rounds.length >= LONG_DRILL_ROUNDS));
  }

  /** Once a write is known to repeat, another lost reply can only tell of the writes before it. */
  #canTellMore({ sighting, earlierWrites, deliveries }: Step, fault: Fault): boolean {
    // node:http2 sends a request as it is made, so none can be refused unsent.
    if (fault === '429') return sighting.layer !== 'http2';
    if (fault === 'redelivery') return deliveries.size > 0 && !this.sites.repeats(sighting);
    // Code that has answered a 502 with a resend or a look has shown what it does about a server error.
    if (fault === '500') return !this.sites.repeats(sighting) && this.sites.stopsAt(sighting, '502');
    // A proxy's timeouts can take real time, so they are kept for the writes that have not yet shown a resend.
    if (fault === 'timeout' && sighting.layer === 'proxy') return !this.sites.hasResent(sighting);
    const own = isWrite(sighting.attempt.request) ? [sighting] : [];
    return [...own, ...earlierWrites.values()].some((write) => !this.sites.repeats(write));
  }

  /** Returns the paths that have had a fair trial. */
  async #runFault(
    fault: Fault,
    steps: Step[],
    plain: Round,
    control: Control,
    onRound: (round: RoundSummary) => void,
    patience = 1,
  ): Promise<Set<string>> {
    const { roundTimeoutMs, proxied } = this.#settings;
    const share = (HOLD_BUDGET * plain.durationMs) / steps.length;
    const holdMs = Math.ceil(this.#settings.holdMs ?? Math.min(MAX_HOLD_MS, Math.max(MIN_HOLD_MS, share)));
    // A test that fails often leaves its server open. What the round had not yet reached gets the next one.
    const quietMs = Math.max(
      2 * plain.longestQuietMs,
      proxied.length ? MIN_QUIET_MS.proxy + holdMs : MIN_QUIET_MS.node,
    );
    const idle = { afterMs: 1.5 * plain.durationMs, quietMs: patience * quietMs };
    const limits = roundTimeoutMs
      ? { totalMs: roundTimeoutMs }
      : { totalMs: Math.max(MIN_TOTAL_MS, 10 * plain.durationMs), idle };
    const round = await this.#run(fault, steps, limits, holdMs);
    const trials = this.#judge(round, control);
    const done = new Set(trials.flatMap(({ sighting, isFair }) => (isFair ? pathOf(sighting) : [])));
    const reached = steps.filter(({ path }) => done.has(path));
    const { durationMs, hung } = round;
    const summary = {
      number: this.rounds.length + 1,
      fault,
      planned: steps.length,
      reached: reached.length,
      durationMs,
      hung,
    };
    this.rounds.push(summary);
    if (!this.#settings.signal.aborted) onRound(summary);
    // On a busy machine, a runner that is slow to start looks idle.
    const mayRunAgain = patience === 1 && !roundTimeoutMs && this.rounds.length < this.#settings.maxRounds;
    if (hung && !trials.length && mayRunAgain && !this.#settings.signal.aborted)
      return this.#runFault(fault, steps, plain, control, onRound, SECOND_PATIENCE);
    return new Set(reached.map(({ path }) => path));
  }

  async #run(fault: Fault | undefined, steps: readonly Step[], limits: Limits, holdMs: number): Promise<Round> {
    const { command, options, secret, projectRoot, proxied, allowedHosts, signal } = this.#settings;
    const plan = {
      fault,
      targets: steps.map(({ path, sighting }) => ({ path, endsAtFetch: sighting.layer === 'fetch' })),
      redelivered: fault === 'redelivery' ? steps.flatMap(({ deliveries }) => [...deliveries]) : [],
      secret,
      routes: options.routes,
      allowedHosts,
      workingFolder: process.cwd(),
      projectRoot,
      folder: join(this.#folder, fault ? String(this.rounds.length + 1) : 'plain'),
    };
    const round = await runRound({ command, plan, proxied, pythonHook: this.#pythonHook, holdMs, limits, signal });
    this.failures.push(...round.failures);
    for (const position of round.matchedRoutes) this.unusedRoutes.delete(position);
    return round;
  }

  #judge({ scopes, obstacles }: Round, control: Control): Trial[] {
    const eventful = scopes.filter((scope) => scope.some(({ attempt, fault }) => fault || failed(attempt)));
    return eventful.flatMap((scope) => {
      const obstacle = obstacles.get(scope[0]?.attempt.traceId ?? '');
      const audit = new ScopeAudit(scope, control, obstacle, this.#options, this.#settings.service);
      const trials = audit.trials();
      for (const first of audit.firstAttempts()) this.sites.add(first, 'after-a-fault');
      for (const trial of trials) if (trial.isFair) this.sites.addTrial(trial);
      for (const found of audit.findings()) this.sites.addFinding(found);
      this.gatewayTimeouts += scope.filter(
        ({ fault, attempt }) => fault === 'timeout' && attempt.response.status,
      ).length;
      return trials;
    });
  }
}
