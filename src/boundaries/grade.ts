import { checkDiscovery, checkGuidance, checkHeaders, checkRefusals, type Discovery } from './checks.js';
import type { Check, Gap, Grade, Level, NumericLevel } from './model.js';
import type { UpstreamEvidence } from './traffic.js';

const PRIORITY: Record<Gap['kind'], number> = { required: 0, unverified: 1, advised: 2 };

/** Discovery confirms 2, and 4 with the headers, while 1 and 3 are unverifiable. It does not once either has failed. */
function confirmedBy(checks: readonly Check[], ceiling: NumericLevel): NumericLevel {
  const isDiscoverable = checks[1]?.status === 'met';
  const met = checks.filter(({ level, status }) => status === 'met' && level <= (isDiscoverable ? ceiling : 1));
  return met.at(-1)?.level ?? 0;
}

function contradictionOf(declared: Level | null, firstFailed: Check | undefined): string | null {
  if (declared === 'not-applicable') return 'It declares not-applicable, but it lists or enforces limits.';
  if (!firstFailed || declared === null || declared < firstFailed.level) return null;
  return `It declares level ${declared}, but fails the check of ${firstFailed.name.toLowerCase()} (level ${firstFailed.level}).`;
}

export function grade(evidence: UpstreamEvidence, discovery: Discovery): Grade {
  const document = discovery.state === 'found' ? discovery.document : undefined;
  const declaredLevel = document?.declaredLevel ?? null;
  const found = checkDiscovery(discovery, evidence);
  if (declaredLevel === 'not-applicable' && !document?.hasEntries && !evidence.limited) {
    const level = declaredLevel;
    return {
      confirmedLevel: level,
      declaredLevel,
      likelyLevel: level,
      contradiction: null,
      checks: [found.check],
      gaps: found.gaps.filter(({ kind }) => kind === 'required'),
    };
  }

  const results = [checkRefusals(evidence), found, checkGuidance(evidence), checkHeaders(evidence)];
  const checks = results.map(({ check }) => check);
  const firstFailed = checks.find(({ status }) => status === 'failed');
  const ceiling = (firstFailed ? firstFailed.level - 1 : 4) as NumericLevel;
  const confirmedLevel = confirmedBy(checks, ceiling);
  // What cannot be verified is taken on the service's word. Sound refusals of other kinds suggest sound 429s.
  const suggested = Math.max(typeof declaredLevel === 'number' ? declaredLevel : 0, evidence.judged ? 1 : 0);
  return {
    confirmedLevel,
    declaredLevel,
    likelyLevel: Math.max(confirmedLevel, Math.min(suggested, ceiling)) as NumericLevel,
    contradiction: contradictionOf(declaredLevel, firstFailed),
    checks,
    gaps: results.flatMap(({ gaps }) => gaps).sort((a, b) => PRIORITY[a.kind] - PRIORITY[b.kind] || a.level - b.level),
  };
}
