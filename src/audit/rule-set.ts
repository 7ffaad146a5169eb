import { type Attempt, isRequest } from '../model/attempt.js';
import type { Need } from '../model/blind-spot.js';
import type { Finding, Severity } from '../model/finding.js';
import type { Entry } from './entry.js';
import { findingIdOf, fingerprintOf } from './fingerprint.js';
import { extend, type IndexKey } from './index-key.js';
import { type AuditOptions, settingsOf } from './options.js';
import type { Partition } from './partition.js';
import { Recent } from './recent.js';
import { RULES, type RuleId } from './rules/index.js';
import type { Rule, Verdict } from './rules/rule.js';
import { channelKey, channelNamed } from './scope.js';
import type { Topic } from './topics.js';

/** Past twice this many, an upstream may be reported on again within its window. */
const REMEMBERED_UPSTREAMS = 4096;

/** A finding with the attempts behind it. */
export interface Detection {
  finding: Finding<RuleId>;
  /** The operation as it stood when the finding came to light. */
  entry: Entry;
  attempt: Attempt;
  related: readonly Attempt[];
  isSettled: boolean;
  /** Something is missing for it to be a fault. */
  isInDoubt: boolean;
}

interface ActiveRule {
  rule: Rule<RuleId>;
  bit: number;
  /** Marks a finding that is in doubt. A user who sets the severity gets one finding, as for any rule. */
  doubtBit: number;
  settings: { severity?: Severity | 'off' | undefined };
}

function toFinding({ rule, settings }: ActiveRule, verdict: Verdict, entry: Entry): Finding<RuleId> {
  const { traceId, spanId, service, request, knownAs } = verdict.attempt;
  const place = { service, method: request.method, upstream: request.upstream, route: request.route };
  const unseen = [...new Set([verdict.doubt ?? [], verdict.unseen ?? []].flat())];
  const costsOnlyMoney = rule.aboutDuplicates && request.effect === 'metered';
  return {
    id: findingIdOf(rule.id, traceId, spanId),
    rule: rule.id,
    severity:
      (settings.severity as Severity | undefined) ?? (costsOnlyMoney || verdict.doubt ? 'warning' : rule.severity),
    confidence: unseen.length ? 'likely' : 'confirmed',
    message: `${verdict.happened} ${verdict.cost}${unseen.length ? ` Not seen: ${unseen.join('; ')}.` : ''}`,
    fix: verdict.fix,
    fingerprint: fingerprintOf(rule.id, place),
    traceId,
    spanId,
    related: verdict.related?.map((other) => ({ traceId: other.traceId, spanId: other.spanId })) ?? [],
    ...place,
    operationId: knownAs ?? entry.operationId,
  };
}

/** The rules that are switched on. Each reports once for an operation, or once for an upstream and window. */
export class RuleSet {
  /** The partitions that these rules ask about. */
  readonly topics: readonly Topic[];
  readonly #active: ActiveRule[];
  readonly #windowMs: number;
  /** By rule and channel, in span time. */
  readonly #upstreamReportedAt = new Recent<number, IndexKey>(REMEMBERED_UPSTREAMS);

  constructor({ rules, window }: AuditOptions) {
    this.#windowMs = window.maxAgeMs;
    const errorRules = RULES.filter(({ severity }) => severity === 'error');
    this.#active = RULES.map((rule, at) => {
      const settings = settingsOf(rules, rule.id);
      const doubtAt = settings.severity || rule.severity !== 'error' ? at : RULES.length + errorRules.indexOf(rule);
      return { rule, bit: 1 << at, doubtBit: 1 << doubtAt, settings };
    }).filter(({ settings }) => settings.severity !== 'off');
    this.topics = [...new Set(this.#active.flatMap(({ rule }) => rule.topics ?? []))];
  }

  ids(needing?: Need): RuleId[] {
    return this.#active.flatMap(({ rule }) => (!needing || rule.needs.includes(needing) ? rule.id : []));
  }

  /** Takes note of a finding about an upstream, which may be an earlier audit's. */
  noteUpstreamFinding({ rule, service, upstream }: Finding, tenant: string | undefined, at: number): void {
    this.#upstreamReportedAt.set(extend(channelNamed(tenant, service, upstream), rule), at);
  }

  /** @param isComplete Returns false if a finding has to wait, and may then be found again. */
  run(partition: Partition, isComplete?: (detection: Detection) => boolean): Detection[] {
    const { attempt, operation } = partition;
    const isSettled = partition.settledAt !== undefined;
    const detections: Detection[] = [];
    for (const active of this.#active) {
      const { rule, bit, settings } = active;
      const applies = rule.protocols ? rule.protocols.includes(attempt.protocol) : isRequest(attempt);
      const runsNow = rule.runs ? rule.runs.includes(isSettled ? 'settled' : 'each-attempt') : !isSettled;
      if (!applies || !runsNow || operation.reported.rules & bit) continue;
      if (rule.aboutUpstream && !this.#isUpstreamDue(rule, attempt)) continue;
      const verdict = rule.check(partition, settings);
      const entry = (verdict?.operation ?? operation) as Entry;
      const mark = verdict?.doubt ? active.doubtBit : bit;
      if (!verdict || entry.reported.rules & (bit | mark)) continue;
      const finding = toFinding(active, verdict, entry);
      const { attempt: atFault, related = [], doubt } = verdict;
      const detection = { finding, entry, attempt: atFault, related, isSettled, isInDoubt: doubt !== undefined };
      if (isComplete && !isComplete(detection)) continue;
      detections.push(detection);
      entry.markReported(mark);
      if (rule.aboutUpstream) this.noteUpstreamFinding(finding, attempt.tenant, attempt.end);
    }
    return detections;
  }

  #isUpstreamDue({ id }: Rule, attempt: Attempt): boolean {
    const reportedAt = this.#upstreamReportedAt.get(extend(channelKey(attempt), id));
    return reportedAt === undefined || Math.abs(attempt.end - reportedAt) >= this.#windowMs;
  }
}
