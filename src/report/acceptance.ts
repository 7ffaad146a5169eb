// Which findings a baseline accepts.
import { fingerprintOf } from '../audit/fingerprint.js';
import { isAboutUpstream } from '../audit/rules/index.js';
import { MASK, maskSegments } from '../evidence/http/route-template.js';
import type { Code, Place } from '../model/finding.js';
import { Memo } from '../model/memo.js';
import type { AcceptedFinding } from './model.js';
import { maskAsVersion1 } from './route-version-1.js';

export type Subject = Place & { rule: string; fingerprint: string; code?: Code | undefined; caller?: Code | undefined };

/** The code that tells findings at one place apart. Which line first meets a fault of the upstream is chance. */
export function codeOf({ rule, code }: Subject): Code | undefined {
  return code && !isAboutUpstream(rule) ? code : undefined;
}

function coversCode(entry: AcceptedFinding, code: Code | undefined): boolean {
  return (
    !code || entry.file === undefined || (entry.file === code.file && entry.function === (code.function || undefined))
  );
}

/**
 * Whether one path can have been `former` in version 1 and be `route` now. Each shows what the other masks, so the
 * two together give the path back, and each side is then asked whether it would have masked the other's words.
 */
export function wasOnceWritten(route: string, former: string): boolean {
  const [now, then] = [route.split('/').slice(1), former.split('/').slice(1)];
  if (now.length !== then.length) return false;
  const path = now.map((segment, at) => {
    const earlier = then[at] as string;
    const fuller = segment === MASK || (segment.startsWith(MASK) && !earlier.startsWith(MASK)) ? earlier : segment;
    // What both mask was an id or a name. More stays readable after an id, so take the one that fits what follows.
    return now[at + 1]?.startsWith(MASK) ? fuller : fuller.replace(MASK, '0');
  });
  const [maskedNow, maskedThen] = [maskSegments(path), maskAsVersion1(path)];
  return now.every((segment, at) => segment === then[at] || (maskedNow[at] === segment && maskedThen[at] === then[at]));
}

/** As a baseline names it: without its line, which moves. */
export function callerNameOf({ caller }: Pick<Subject, 'caller'>): string | undefined {
  return caller && (caller.function ? `${caller.function} in ${caller.file}` : caller.file);
}

function withoutRoute(subject: Place & { rule: string }): string {
  return fingerprintOf(subject.rule, { ...subject, route: '' });
}

function addTo(index: Map<string, AcceptedFinding[]>, key: string, entry: AcceptedFinding): void {
  index.set(key, [...(index.get(key) ?? []), entry]);
}

export class Acceptance {
  readonly #byFingerprint = new Map<string, AcceptedFinding[]>();
  /** Entries with a version 1 route, by all else that they name. */
  readonly #former = new Map<string, AcceptedFinding[]>();
  readonly #unused: Set<AcceptedFinding>;
  readonly #reasons = new Memo<string | null>(10_000);

  constructor(baseline: readonly AcceptedFinding[]) {
    this.#unused = new Set(baseline);
    for (const entry of baseline) {
      addTo(this.#byFingerprint, fingerprintOf(entry.rule, entry), entry);
      if (entry.routeVersion === 1) addTo(this.#former, withoutRoute(entry), entry);
    }
  }

  /** `undefined` when no entry accepts it. The closest entry gives the reason: its very file, then its very route. */
  reasonFor(subject: Subject): string | undefined {
    const code = codeOf(subject);
    const caller = callerNameOf(subject);
    const key = [subject.fingerprint, code?.file, code?.function, caller].join('\n');
    const known = this.#reasons.get(key);
    if (known !== undefined) return known ?? undefined;
    const former = (this.#former.size && this.#former.get(withoutRoute(subject))) || [];
    const entries = [
      ...former.filter(({ route }) => wasOnceWritten(subject.route, route)),
      ...(this.#byFingerprint.get(subject.fingerprint) ?? []),
    ].filter((entry) => coversCode(entry, code) && (!entry.caller || !caller || entry.caller === caller));
    for (const entry of entries) this.#unused.delete(entry);
    const closest = entries.findLast(({ file }) => file === code?.file) ?? entries.at(-1);
    return this.#reasons.set(key, closest?.reason ?? null) ?? undefined;
  }

  /** The entries that have accepted nothing so far. */
  unused(): AcceptedFinding[] {
    return [...this.#unused].map(({ routeVersion: _, ...entry }) => entry);
  }
}

/** The fewest entries that accept what the baseline does not. */
export function entriesToAdd(
  baseline: readonly AcceptedFinding[],
  subjects: readonly Subject[],
  reason: string,
): AcceptedFinding[] {
  const known = new Acceptance(baseline);
  const open = subjects.filter((subject) => known.reasonFor(subject) === undefined);
  const located = new Set(open.filter(codeOf).map(({ fingerprint }) => fingerprint));
  const entries = new Map<string, AcceptedFinding>();
  for (const subject of open) {
    const { fingerprint, rule, service, method, upstream, route } = subject;
    const code = codeOf(subject);
    // An entry with a file covers this finding too, and one without would let every later call site through.
    if (!code && located.has(fingerprint)) continue;
    const caller = callerNameOf(subject);
    const where = code && {
      file: code.file,
      ...(code.function && { function: code.function }),
      ...(caller && { caller }),
    };
    entries.set(JSON.stringify([fingerprint, where]), { rule, service, method, upstream, route, ...where, reason });
  }
  return [...entries.values()];
}
