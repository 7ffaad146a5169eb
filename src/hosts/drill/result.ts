// Puts what a drill found into the shapes that reports are built from.
import { readFileSync } from 'node:fs';
import type { Fault } from '../../model/drill.js';
import type { Code } from '../../model/finding.js';
import type { LedgerEntry, ScanResult } from '../../report/build.js';
import { Inventory } from '../../report/inventory.js';
import { placeOfCode } from '../../report/phrases.js';
import { timelineOf } from '../../report/timeline.js';
import type { Drill } from './drill.js';
import type { Round } from './round.js';
import type { DrillFinding } from './scope-audit.js';

const MAX_EXCERPT = 160;
const MAX_CALLERS = 4;

const INJECTED: Record<Fault, (request: string) => string> = {
  reset: (request) => `${request} went through, and its connection was then reset.`,
  '502': (request) => `${request} went through, and its reply was replaced with a 502.`,
  '500': (request) => `${request} went through, and its reply was replaced with a 500.`,
  timeout: (request) => `${request} went through, and its reply was withheld.`,
  '429': (request) => `${request} was answered with 429 and a Retry-After.`,
  redelivery: () => 'The inbound request that leads here was delivered twice, with the same id.',
};

function excerptOf({ file, line }: Code): string | undefined {
  try {
    const text = readFileSync(file, 'utf8').split(/\r?\n/)[line - 1]?.trim();
    return text && text.length > MAX_EXCERPT ? `${text.slice(0, MAX_EXCERPT)}…` : text;
  } catch {
    return undefined;
  }
}

function describeCause({ cause, subject }: DrillFinding): string {
  if (!cause?.fault) return 'Nothing: a test scripts this failure itself.';
  if (cause === subject) return INJECTED[cause.fault]('The request');
  const [{ method, route }, [code]] = [cause.attempt.request, cause.frames];
  return INJECTED[cause.fault](`${method} ${route}${code ? ` (${placeOfCode(code)})` : ''}`);
}

/** The nearest, each line once, and as far up as the one that matters. */
function callersToShow(code: Code | undefined, callers: readonly Code[], needed?: Code): Code[] {
  const places = [code, ...callers].map((frame) => frame && placeOfCode(frame));
  const distinct = callers.filter((frame, at) => frame === needed || places.indexOf(placeOfCode(frame)) === at + 1);
  return distinct.slice(0, Math.max(MAX_CALLERS, distinct.indexOf(needed as Code) + 1));
}

function entryOf(found: DrillFinding & { caller: Code | undefined }): LedgerEntry {
  const { finding } = found.detection;
  const [code, ...callers] = found.subject.frames;
  const { caller } = found;
  const byCount = found.isRepeatByCount
    ? ' The two differ only in values that are made anew each time, such as an id.'
    : '';
  const isRedelivered = found.cause?.fault === 'redelivery';
  const unseen = isRedelivered
    ? ' Not seen: whether the test has put a stub in place of a store that drops repeats.'
    : '';
  const confidence = isRedelivered ? 'likely' : finding.confidence;
  return {
    finding: { ...finding, message: finding.message + byCount + unseen, confidence, code, caller },
    timeline: timelineOf(found.detection),
    drill: {
      injected: describeCause(found),
      excerpt: code && excerptOf(code),
      callerExcerpt: caller && excerptOf(caller),
      callers: callersToShow(code, callers, caller),
    },
  };
}

/** The tables of writes and upstreams are of the plain run, so that they show nothing of the drill's making. */
export function resultOf(drill: Drill, plain: Round, service: string, incomplete: string | undefined): ScanResult {
  const inventory = new Inventory();
  for (const { attempt } of plain.scopes.flat()) inventory.add({ ...attempt, service }, undefined);
  return {
    spansRead: 0,
    inventory,
    blindSpots: [],
    findings: drill.sites.findings().map(entryOf),
    unusedRoutes: [...drill.unusedRoutes.values()],
    drill: {
      sites: drill.sites
        .list()
        .map((site) => ({ ...site, callers: site.callers && callersToShow(site.code, site.callers) })),
      incomplete,
      rounds: drill.rounds.length,
      plainRunMs: Math.round(plain.durationMs),
      totalMs: Math.round(drill.rounds.reduce((sum, { durationMs }) => sum + durationMs, plain.durationMs)),
    },
  };
}
