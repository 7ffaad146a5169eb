// Audits one scope of one round, and keeps the findings that its faults caused.
import { Auditor } from '../../audit/auditor.js';
import { type AuditOptions, settingsOf } from '../../audit/options.js';
import type { Detection } from '../../audit/rule-set.js';
import { RULES, type RuleId, ruleNamed } from '../../audit/rules/index.js';
import { type Attempt, failed, isWrite, succeeded } from '../../model/attempt.js';
import { compareKeys } from '../../model/comparison.js';
import type { Fault } from '../../model/drill.js';
import { type Control, executions, groupBy, requests } from './control.js';
import { isLookAt } from './looks.js';
import { addressOf, mayShareCall, type Obstacle, type Sighting } from './plan.js';
import { type Restated, restate } from './restating.js';

/** What the code did about the faults at one endpoint in one scope. */
export interface Trial {
  sighting: Sighting;
  fault: Fault;
  reaction: 'kept-its-key' | 'resent' | 'looked' | 'gave-up' | 'skipped' | 'unanswered' | 'outwaited' | Obstacle;
  look?: Sighting | undefined;
  /** False if it may have given up only because an earlier fault had used up its retries. */
  isFair: boolean;
}

export interface DrillFinding {
  detection: Detection;
  /** The request that the finding is about, as it was first sent. */
  subject: Sighting;
  /** The faulted request that brought it about. Missing when a reply of the test's own did. */
  cause: Sighting | undefined;
  isRepeatByCount: boolean;
}

/** A test is where an error ends, its pauses are cut short on purpose, and its upstream is a mock. */
const OFF_UNLESS_SET: readonly RuleId[] = [
  'unresolved-outcome',
  'no-backoff',
  'key-ignored',
  ...RULES.flatMap(({ id }) => (ruleNamed(id)?.aboutUpstream ? id : [])),
];

export function optionsForDrill(options: AuditOptions): AuditOptions {
  const off = OFF_UNLESS_SET.filter((id) => !settingsOf(options.rules, id).severity).map((id) => [id, 'off']);
  return { ...options, rules: { ...options.rules, ...Object.fromEntries(off) } };
}

export class ScopeAudit {
  readonly #scope: Restated[];
  readonly #control: Control;
  readonly #obstacle: Obstacle | undefined;
  readonly #bySpanId: Map<string, Restated>;
  readonly #detections: Detection[] = [];
  /** By span id: the attempt that continues it. */
  readonly #resendOf = new Map<string, Attempt>();

  constructor(
    scope: readonly Sighting[],
    control: Control,
    obstacle: Obstacle | undefined,
    options: AuditOptions,
    service: string,
  ) {
    this.#scope = restate(scope, control);
    this.#control = control;
    this.#obstacle = obstacle;
    this.#bySpanId = new Map(this.#scope.map((sighting) => [sighting.attempt.spanId, sighting]));
    const auditor = new Auditor(options, {
      latenessMs: 0,
      onAttempt: (attempt, previous) => previous && this.#resendOf.set(previous.spanId, attempt),
    });
    // The window's clock stands still, so that a skipped wait cannot age an attempt out of it.
    for (const { attempt } of this.#scope
      .filter((each) => this.#bearsOnAWrite(each))
      .toSorted((a, b) => a.attempt.end - b.attempt.end)) {
      auditor.add({ ...attempt, service }, 0);
      this.#detections.push(...auditor.advance(0));
    }
    this.#detections.push(...auditor.finish());
  }

  /** The requests that continue no other. */
  firstAttempts(): Sighting[] {
    const resends = new Set([...this.#resendOf.values()].map(({ spanId }) => spanId));
    return this.#scope.filter(({ attempt }) => !resends.has(attempt.spanId));
  }

  findings(): DrillFinding[] {
    return this.#detections.flatMap((detection) => {
      const { attempt, related, finding } = detection;
      const involved = [...related, attempt].flatMap(({ spanId }) => this.#bySpanId.get(spanId) ?? []);
      const subject = involved.toSorted((a, b) => a.attempt.start - b.attempt.start)[0] as Sighting;
      const isBefore = ({ fault, attempt: { start } }: Sighting) => fault !== undefined && start <= attempt.start;
      const ownFault = involved.find(isBefore);
      const cause = ownFault ?? this.#scope.findLast(isBefore);
      const { aboutDuplicates, severity } = ruleNamed(finding.rule) ?? {};
      const isAdded = this.#control.isExceeded(subject, this.#scope, aboutDuplicates ? executions : requests);
      // With no fault, only a status that a test scripted is sure to be what an upstream would give.
      const isScripted = failed(subject.attempt) && subject.attempt.response.status !== undefined;
      const hasCause = aboutDuplicates ? cause || (isScripted && subject.layer !== 'proxy') : ownFault;
      const restsOnTime = severity !== 'error' && this.#obstacle === 'fake-timers';
      const isExcused =
        aboutDuplicates && (this.#checksBeforeWriting(subject) || this.#lookedBefore(detection, subject));
      if (!isAdded || !hasCause || restsOnTime || isExcused) return [];
      return { detection, subject, cause, isRepeatByCount: involved.some((each) => each.isRepeatByCount) };
    });
  }

  trials(): Trial[] {
    const faulted = this.#scope.filter(({ fault }) => fault);
    const calls = groupBy(faulted, ({ attempt }) => `${addressOf(attempt)} ${attempt.request.name}`);
    let usedRetries: Sighting[] = [];
    return [...calls.values()].map((sightings) => {
      const sighting = sightings[0] as Sighting;
      const fault = sighting.fault as Fault;
      const reactions = sightings.map((each) => this.#reactionTo(each));
      const resent = reactions.find(({ reaction }) => reaction === 'kept-its-key' || reaction === 'resent');
      const hasUsedRetries = usedRetries.some((other) => mayShareCall(other, sighting));
      const isFair = !hasUsedRetries || resent !== undefined || fault === '429' || fault === 'redelivery';
      const wentOn = sightings.some(
        ({ attempt }) => this.#resendOf.get(attempt.spanId)?.response.outcome === 'succeeded',
      );
      // At a proxy, only the call just before is likely to be of the same test.
      if (resent && wentOn) usedRetries = sightings;
      else if (sighting.layer === 'proxy') usedRetries = [];
      return { sighting, fault, isFair, ...((resent ?? reactions[0]) as Pick<Trial, 'reaction' | 'look'>) };
    });
  }

  #reactionTo(sighting: Sighting): Pick<Trial, 'reaction' | 'look'> {
    const { attempt } = sighting;
    // An equal request that also follows with no fault is no resend.
    const resend = this.#isMoreThanUsual(sighting) ? this.#resendOf.get(attempt.spanId) : undefined;
    const after = this.#scope.slice(this.#scope.indexOf(sighting) + 1);
    const nextWrite = after.findIndex((other) => isWrite(other.attempt.request));
    const look = after
      .slice(0, nextWrite < 0 ? undefined : nextWrite)
      .find((other) => isLookAt(sighting, other, this.#control) && this.#isMoreThanUsual(other));
    // Equal calls that run side by side can be linked crosswise, and their keys still tell them apart.
    if (resend && after.some((other) => compareKeys(other.attempt, attempt) === 'same'))
      return { reaction: 'kept-its-key' };
    if (sighting.fault === 'redelivery' && !resend) return { reaction: 'skipped' };
    if (look) return { reaction: 'looked', look };
    if (resend) return { reaction: 'resent' };
    if (after.some((other) => this.#isUnmocked(other))) return { reaction: 'unanswered' };
    const hasOutwaited = sighting.fault === 'timeout' && attempt.response.status !== undefined;
    return { reaction: this.#obstacle ?? (hasOutwaited ? 'outwaited' : 'gave-up') };
  }

  /** Only the fault led to it, and no mock or server had an answer. */
  #isUnmocked(sighting: Sighting): boolean {
    const { fault, layer, attempt } = sighting;
    const isUnanswered = !fault && layer !== 'proxy' && failed(attempt) && attempt.response.status === undefined;
    return isUnanswered && !this.#control.usual(sighting, requests);
  }

  /** The rules leave a warning where a read beside the write may have been a look. */
  #lookedBefore({ finding, attempt }: Detection, subject: Sighting): boolean {
    return (
      finding.severity !== 'error' &&
      attempt.request.effect !== 'metered' &&
      this.#reactionTo(subject).reaction === 'looked'
    );
  }

  /** The rules give a resend the benefit of the doubt after any read beside it. A drill can tell which are looks. */
  #bearsOnAWrite(sighting: Sighting): boolean {
    const { attempt } = sighting;
    if (attempt.request.effect !== 'read' || !succeeded(attempt)) return true;
    return this.#scope.some(
      (other) =>
        other.fault && (addressOf(other.attempt) === addressOf(attempt) || isLookAt(other, sighting, this.#control)),
    );
  }

  /** A handler may ask its upstream whether it has done this already, and a mock always says no. */
  #checksBeforeWriting(write: Sighting): boolean {
    const isCheck = (other: Sighting) => isLookAt(write, other, this.#control);
    return write.fault === 'redelivery' && this.#scope.slice(0, this.#scope.indexOf(write)).some(isCheck);
  }

  #isMoreThanUsual(sighting: Sighting): boolean {
    return !this.#control.usual(sighting, requests) || this.#control.isExceeded(sighting, this.#scope, requests);
  }
}
