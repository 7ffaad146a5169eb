// Each level's own requirement, judged on the evidence, with the gaps that it leaves.
import { FAULT_PHRASES, STRUCTURE_FAULTS } from '../model/refusal.js';
import { counted, list } from '../model/wording.js';
import type { DiscoveryDocument } from './discovery.js';
import type { Check, Gap } from './model.js';
import type { Fault, UpstreamEvidence } from './traffic.js';

/** `unknown` when the paths were not asked, or gave no answer that settles it. */
export type Discovery =
  { state: 'found'; path: string; document: DiscoveryDocument } | { state: 'absent' | 'unknown'; detail: string };

export interface Judged {
  check: Check;
  gaps: Gap[];
}

type Shortfall = [kind: Gap['kind'], text: string, sections?: string[]];

const LEVELS = {
  1: { name: 'Refusal format', sections: ['2', '6'] },
  2: { name: 'Discovery', sections: ['1'] },
  3: { name: 'Guidance', sections: ['3', '5'] },
  4: { name: 'Proactive headers', sections: ['4'] },
};
const NEEDS_429 = 'No real 429 has been seen with its whole body, and an audit never provokes one.';
const GIVE_TRACES = 'Pass traces that the processor recorded with a 429 in them to `retry-audit probe --traces`.';
const HEADERS = '`RateLimit: limit=N, remaining=N, reset=N` and `RateLimit-Policy: N;w=N`';

function judged(level: Check['level'], status: Check['status'], detail: string, shortfalls: Shortfall[] = []): Judged {
  const { name, sections: usual } = LEVELS[level];
  return {
    check: { level, name, status, detail },
    gaps: shortfalls.map(([kind, text, sections = usual]) => ({ level, kind, sections, text })),
  };
}

/** Says with which statuses a fault was seen, if it was. */
export function describeFault({ faults }: UpstreamEvidence, fault: Fault): string | undefined {
  const seen = faults.get(fault);
  if (!seen) return undefined;
  if (fault === 'no-retry-after-header') return 'A 429 came without a `Retry-After` header.';
  if (fault === 'unusable-wait')
    return 'The `Retry-After` of a 429 was not a wait in seconds, but a Unix time, milliseconds or other text.';
  return `The body of a ${list([...seen].sort().map(String))} ${FAULT_PHRASES[fault]}.`;
}

export function checkRefusals(evidence: UpstreamEvidence): Judged {
  const { refusals, judged: seenWhole, judgedLimits } = evidence;
  const faults = ([...STRUCTURE_FAULTS, 'no-retry-after-header', 'unusable-wait'] as const).flatMap(
    (fault) => describeFault(evidence, fault) ?? [],
  );
  const unseen = refusals > seenWhole ? ` ${counted(refusals - seenWhole, 'body')} could not be seen whole.` : '';
  if (faults.length) {
    const required = faults.map((text): Shortfall => ['required', text]);
    return judged(
      1,
      'failed',
      `${counted(refusals, 'refusal')} seen, with ${counted(faults.length, 'fault')}.${unseen}`,
      required,
    );
  }
  if (judgedLimits) return judged(1, 'met', `${counted(seenWhole, 'refusal')} seen, all well formed.${unseen}`);
  return judged(1, 'unverifiable', NEEDS_429 + unseen, [
    ['unverified', `The form of a 429 is not verified. ${GIVE_TRACES}`],
  ]);
}

export function checkDiscovery(discovery: Discovery, { limited }: UpstreamEvidence): Judged {
  if (discovery.state !== 'found') {
    const isAbsent = discovery.state === 'absent';
    return judged(2, isAbsent ? 'failed' : 'unverifiable', discovery.detail, [
      isAbsent
        ? ['required', 'Publish the limits as JSON at `/api/limits` or `/.well-known/limits`.']
        : ['unverified', `Discovery is not verified. ${discovery.detail}`],
    ]);
  }
  const { path, document } = discovery;
  const problems = [...document.problems];
  if (!problems.length && !document.endpoints.length && limited)
    problems.push('it lists no limits, yet a 429 was seen');
  const shortfalls = [
    ...problems.map((problem): Shortfall => ['required', `Mend the discovery document: ${problem}.`]),
    ...document.extensionProblems.map(
      (problem): Shortfall => ['required', `Mend the discovery document: ${problem}. This does not lower the level.`],
    ),
    ...document.advice.map(({ section, text }): Shortfall => ['advised', text, [section]]),
  ];
  return problems.length
    ? judged(2, 'failed', `${path} answers with a document that has faults.`, shortfalls)
    : judged(
        2,
        'met',
        `${path} is well formed and documents ${counted(document.endpoints.length, 'endpoint')}.`,
        shortfalls,
      );
}

export function checkGuidance(evidence: UpstreamEvidence): Judged {
  const unsafe = describeFault(evidence, 'unsafe-url');
  if (unsafe)
    return judged(3, 'failed', 'A refusal sends machines to another origin.', [['required', unsafe, ['3', 'SC-6']]]);
  if (evidence.guidingLimits) return judged(3, 'met', 'A 429 offered a next step besides waiting.');
  if (!evidence.judgedLimits)
    return judged(3, 'unverifiable', NEEDS_429, [['unverified', `Guidance is not verified. ${GIVE_TRACES}`]]);
  return judged(3, 'unverifiable', 'No 429 offered a next step. Whether one applies cannot be told from outside.', [
    [
      'unverified',
      'Where a next step exists, offer it: `cachedResultUrl`, then `alternativeEndpoint`, `upgradeUrl` or `humanUrl`.',
    ],
  ]);
}

export function checkHeaders({
  proactive,
  notProactive,
  dialect,
  lacksHeadersWhereDocumented,
}: UpstreamEvidence): Judged {
  if (proactive && !lacksHeadersWhereDocumented) {
    const some: Shortfall[] = notProactive
      ? [['advised', `Send the headers on every success: ${notProactive} had none.`]]
      : [];
    return judged(4, 'met', `RateLimit and RateLimit-Policy came with ${counted(proactive, 'success')}.`, some);
  }
  if (!notProactive) {
    return judged(4, 'unverifiable', 'No success of an endpoint has been seen with all its headers.', [
      [
        'unverified',
        'The headers are not verified. Pass traces to `--traces`, or name a GET request that succeeds without credentials with `--endpoint`.',
      ],
    ]);
  }
  let seen = `Successes state their quota in the ${dialect} dialect`;
  if (proactive) seen = 'A documented endpoint lacks the headers that others send';
  else if (!dialect) seen = 'Successes state no quota';
  else if (dialect === 'ietf-draft-7' || dialect === 'ietf-draft-8')
    seen = 'Successes lack a usable limit, remaining count, reset or policy';
  return judged(4, 'failed', `${seen}.`, [['required', `${seen}. Send ${HEADERS}, or the newer IETF form.`]]);
}
