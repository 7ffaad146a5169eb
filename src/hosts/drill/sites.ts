// Keeps what the rounds show about each place that writes, and gives its verdict.
import { stablePlace } from '../../audit/fingerprint.js';
import { ruleNamed } from '../../audit/rules/index.js';
import { endpoint } from '../../audit/rules/wording.js';
import { isWrite } from '../../model/attempt.js';
import { FAULTS, type Fault, type Site } from '../../model/drill.js';
import { CONFIDENCES, type Code, severityRank } from '../../model/finding.js';
import { list } from '../../model/wording.js';
import { addressOf, pathOf, type Sighting } from './plan.js';
import type { DrillFinding, Trial } from './scope-audit.js';

const HOLDS = {
  'kept-its-key': 'it resent under the same key',
  looked: 'it looked first',
  resent: 'it resent, which the rules allow here',
  'gave-up': 'it gave up',
  outwaited: 'it gave up, though its own timeout was not reached',
  skipped: 'it skipped a second delivery',
} as const;

const NOT_DRILLED = {
  'fake-timers': 'its tests use fake timers, so a resend after a pause cannot happen',
  'still-waiting': 'its test ended while it was still waiting on a timer',
  unanswered: 'after the fault it sent a request that its test has no answer for, so the rest was not seen',
  'after-a-fault': 'it writes only after another request has failed',
  'no-reply-lost': '--faults has none that could make it repeat',
  'out-of-rounds': 'the rounds ran out before it was reached: raise --max-rounds',
  unreached:
    'no later run reached it: its URL or its test differs from run to run, or needs a host that is not allowed',
} as const;

export type Shortfall = keyof typeof NOT_DRILLED;

interface SiteRecord {
  first: Sighting;
  trials: Trial[];
  /** The ways by which it is reached, by path. */
  ways: Map<string, Sighting>;
  /** The most telling one of each rule and way, with all rules about duplicates taken as one. */
  findings: Map<string, DrillFinding>;
  shortfall: Shortfall | undefined;
}

const isRepeat = ({ detection }: DrillFinding) => ruleNamed(detection.finding.rule)?.aboutDuplicates === true;

function siteKeyOf(sighting: Sighting): string {
  return `${pathOf({ ...sighting, frames: sighting.frames.slice(0, 1) })} ${sighting.attempt.request.name}`;
}

/** A resend says more than an overlap, which a test that starts two equal calls at once also gives. */
function weightOf({ detection: { finding }, cause }: DrillFinding): number {
  const traits = [
    severityRank(finding.severity),
    CONFIDENCES.indexOf(finding.confidence),
    Number(finding.rule !== 'concurrent-duplicate'),
    Number(cause !== undefined),
  ];
  return traits.reduce((weight, trait) => 2 * weight + trait);
}

function repeatsIn({ findings }: SiteRecord): DrillFinding[] {
  return [...findings.values()].filter(isRepeat).sort((a, b) => weightOf(b) - weightOf(a));
}

function howItRepeats({ subject, cause }: DrillFinding): string {
  if (!cause) return 'it resent after a failure that its test scripted';
  if (cause.fault === 'redelivery') return 'it ran again when its inbound request was delivered twice';
  if (addressOf(cause.attempt) === addressOf(subject.attempt)) return 'it resent a write whose reply was lost';
  return `it ran again when ${cause.attempt.request.method} ${cause.attempt.request.route} failed`;
}

function verdictOf(record: SiteRecord): Pick<Site, 'verdict' | 'reason'> {
  const [repeat] = repeatsIn(record);
  if (repeat) return { verdict: 'repeats', reason: howItRepeats(repeat) };
  const reactions = new Set(record.trials.flatMap(({ fault, reaction }) => (fault === '429' ? [] : reaction)));
  const held = Object.entries(HOLDS).filter(([reaction]) => reactions.has(reaction as Trial['reaction']));
  // Giving up on one fault says nothing of the one that it was still waiting out.
  const obstacle = (['fake-timers', 'still-waiting', 'unanswered'] as const).find((each) => reactions.has(each));
  const [reaction, reason] = held[0] ?? [];
  if (!reason || (obstacle && obstacle !== 'fake-timers' && reaction === 'gave-up'))
    return { verdict: 'not-drilled', reason: NOT_DRILLED[obstacle ?? record.shortfall ?? 'no-reply-lost'] };
  const isDropped = reaction === 'resent' && record.first.attempt.request.effect === 'deduplicated';
  const partly = record.shortfall === 'out-of-rounds' || record.shortfall === 'unreached';
  const look = reaction === 'looked' ? record.trials.find((trial) => trial.look)?.look : undefined;
  const reasons = [
    isDropped ? 'it resent, and the upstream drops repeats' : reason + (look ? `, at ${endpoint(look.attempt)}` : ''),
  ];
  if (reaction !== 'skipped' && reactions.has('skipped')) reasons.push(HOLDS.skipped);
  if (reaction === 'gave-up' && reactions.has('outwaited')) reasons.push('its own timeout was not reached');
  if (partly) reasons.push('some of its callers or faults were not tried');
  return { verdict: 'holds', reason: list(reasons) };
}

export class Sites {
  readonly #records = new Map<string, SiteRecord>();

  /** @param shortfall Why it will not be drilled, if it is new. */
  add(sighting: Sighting, shortfall?: Shortfall): SiteRecord {
    const key = siteKeyOf(sighting);
    const record = this.#records.get(key) ?? {
      first: sighting,
      trials: [],
      ways: new Map(),
      findings: new Map(),
      shortfall,
    };
    this.#records.set(key, record);
    if (!shortfall) record.ways.set(pathOf(sighting), sighting);
    return record;
  }

  addTrial(trial: Trial): void {
    this.add(trial.sighting).trials.push(trial);
  }

  addFinding(found: DrillFinding): void {
    const kind = `${isRepeat(found) ? 'repeat' : found.detection.finding.rule} ${pathOf(found.subject)}`;
    const { findings } = this.add(found.subject);
    const known = findings.get(kind);
    if (!known || weightOf(found) > weightOf(known)) findings.set(kind, found);
  }

  missed(sighting: Sighting, shortfall: Shortfall): void {
    this.add(sighting).shortfall ??= shortfall;
  }

  /** By this very way. */
  repeats(sighting: Sighting): boolean {
    const record = this.#records.get(siteKeyOf(sighting));
    return record?.findings.has(`repeat ${pathOf(sighting)}`) ?? false;
  }

  hasResent(sighting: Sighting): boolean {
    const trials = this.#records.get(siteKeyOf(sighting))?.trials ?? [];
    return this.repeats(sighting) || trials.some(({ reaction }) => reaction === 'kept-its-key');
  }

  /** Whether this very way went no further after the fault, or has not met it. */
  stopsAt(sighting: Sighting, fault: Fault): boolean {
    const trials = this.#records.get(siteKeyOf(sighting))?.trials ?? [];
    const own = trials.filter((trial) => trial.fault === fault && pathOf(trial.sighting) === pathOf(sighting));
    return own.every(({ reaction }) => reaction === 'gave-up');
  }

  /** One for each rule, site and caller that tells them apart. */
  findings(): (DrillFinding & { caller: Code | undefined })[] {
    const distinct = new Map<string, DrillFinding & { caller: Code | undefined }>();
    for (const [site, record] of this.#records) {
      for (const found of [...record.findings.values()].sort((a, b) => weightOf(b) - weightOf(a))) {
        const caller = isRepeat(found) ? this.#callerOf(found.subject, record) : undefined;
        const kind = isRepeat(found) ? `${caller?.file} ${caller?.function}` : found.detection.finding.rule;
        if (!distinct.has(site + kind)) distinct.set(site + kind, { ...found, caller });
      }
    }
    return [...distinct.values()];
  }

  /** Where a line also serves other routes or callers that hold, the nearest frame that none of those goes through. */
  #callerOf({ frames: [code, ...callers] }: Sighting, own: SiteRecord): Code | undefined {
    const sharing = [...this.#records.values()].filter(
      ({
        first: {
          frames: [other],
        },
      }) => other?.file === code?.file && other?.line === code?.line,
    );
    const others = sharing.flatMap((record) =>
      [...record.ways.values()].filter((way) => record !== own || !this.repeats(way)),
    );
    const goesThrough = ({ frames }: Sighting, { file, line, function: name }: Code) =>
      frames.some((frame) => frame.file === file && (name ? frame.function === name : frame.line === line));
    if (!others.length) return undefined;
    return (
      callers.find((caller) => !others.some((way) => goesThrough(way, caller))) ??
      callers.find((caller) => !others.every((way) => goesThrough(way, caller)))
    );
  }

  /** Those that repeat first, and each kind in the order of the code. */
  list(): Site[] {
    const writes = [...this.#records.values()].filter(({ first }) => isWrite(first.attempt.request));
    const sites = writes.map((record): Site => {
      const { attempt, frames } = repeatsIn(record)[0]?.subject ?? record.first;
      const { method, upstream, route } = stablePlace({ service: '', ...attempt.request });
      const [code, ...callers] = frames;
      const faults = FAULTS.filter((fault) => record.trials.some((trial) => trial.fault === fault));
      const { verdict, reason } = verdictOf(record);
      const operation = attempt.request.name;
      return { method, upstream, route, operation, code, callers: code && callers, verdict, faults, reason };
    });
    const rank = ({ verdict }: Site) => ['repeats', 'not-drilled', 'holds'].indexOf(verdict);
    const nameOf = ({ code, upstream, route }: Site) => `${code?.file} ${code?.line} ${upstream}${route}`;
    return sites.sort((a, b) => rank(a) - rank(b) || nameOf(a).localeCompare(nameOf(b), 'en', { numeric: true }));
  }
}
