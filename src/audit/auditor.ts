import {
  type Attempt,
  changesState,
  isRemote,
  isStatement,
  isWrite,
  OPAQUE_ROUTE,
  succeeded,
} from '../model/attempt.js';
import type { BlindSpotReason } from '../model/blind-spot.js';
import { CLOCK_ERROR_MS } from '../model/comparison.js';
import type { Fact, Job, Root, Unaudited } from '../model/facts.js';
import { serviceOfPacked } from '../model/packed-attempt.js';
import { attemptAttributes, encodeEvidence, encodeFacts, type StampMode } from '../model/stamp.js';
import { BlindSpotLog, type Circumstances } from './blind-spot-log.js';
import { keysOfRead, mayShowAny, noteReads, UNKNOWN_IN_SCOPE, unansweredWrites } from './doubt.js';
import { compareEntries, Entry } from './entry.js';
import { countWhile } from './entry-index.js';
import { extend, type IndexKey, spanKey, traceKey } from './index-key.js';
import { Judge, type JudgeSettings } from './judge.js';
import { Linker } from './linking/linker.js';
import { keysOfUndoing } from './linking/undoing.js';
import { LongMemory } from './long-memory.js';
import type { AuditOptions } from './options.js';
import { MAX_COMPARED } from './partition.js';
import { Recent } from './recent.js';
import { type Detection, RuleSet } from './rule-set.js';
import { FAILED_STEPS } from './rules/cause.js';
import { keysOfStatement, SuspectJournals } from './statements/journal.js';
import { DETACHED_AFTER_MS, Surroundings, UNPLACED } from './surroundings.js';
import {
  deliveriesKey,
  invitesResend,
  LINK_TOPICS,
  OPEN_AT_URL,
  OPEN_QUESTIONS,
  SAME_URL,
  type Topic,
} from './topics.js';
import { type Eviction, entryOf, type Leaving, RANK, Window } from './window.js';

/** Bounds the work that one job or root can cause. */
const MAX_PLACED_AGAIN = 1024;

/** A span that arrives again after this many others is counted again. */
const REMEMBERED_UNAUDITED = 8192;

export const DEFAULT_LATENESS_MS = 10_000;

const STATEMENT_TOPICS: readonly Topic[] = [UNPLACED, FAILED_STEPS];

export interface AuditorSettings extends JudgeSettings, Circumstances {
  /** Hears once of each attempt, with the one before it in its operation. */
  onAttempt(attempt: Attempt, previous: Attempt | undefined): void;
  /** Hears of an operation with a finding once it is over. */
  onOperationEnd?(last: Entry): void;
  onBlindSpot?(reason: BlindSpotReason, count: number): void;
}

/** Where an attempt stands, for stamping its span. */
export interface Placement {
  entry: Entry;
  /** It succeeded and has met no other attempt. */
  isPlain: boolean;
  /** It is plain, and is no read that may show a write in doubt. */
  isRoutine: boolean;
  /** The stamp of `entry.attempt` without its times, if that had to be encoded. */
  facts: string | undefined;
}

/** The attributes for an attempt's span. @param attempt The view of it to stamp, if not the auditor's own. */
export function stampOf({ entry, facts }: Placement, spanStart: number, attempt = entry.attempt) {
  const evidence = encodeEvidence(attempt, spanStart, attempt === entry.attempt ? facts : undefined);
  return attemptAttributes(attempt, evidence, entry.operationId, entry.number);
}

/** Whether an attempt's span gets the attributes of `stampOf`. A span with a finding always does. */
export function isStamped({ isRoutine }: Placement, mode: StampMode, hasFindings: boolean): boolean {
  return mode === 'all' || hasFindings || !isRoutine;
}

/** Where a fact belongs among others that are at hand together. A job or a root goes ahead of all that ran in it. */
export function auditOrderOf(fact: Fact): number {
  // It waits for the requests within it, whose spans can close a little later.
  if (fact.kind === 'unaudited') return fact.end + CLOCK_ERROR_MS;
  return fact.kind === 'job' || fact.kind === 'root' ? fact.start - CLOCK_ERROR_MS : fact.end;
}

/** Of two views of one span, the ended one is the better, and then the one that an earlier audit stamped. */
function replaces(view: Attempt, known: Attempt): boolean {
  return known.provisional || (!view.provisional && view.knownAs !== undefined && known.knownAs === undefined);
}

function isUneventful(attempt: Attempt): boolean {
  const { limits } = attempt.response;
  return (
    succeeded(attempt) &&
    !attempt.request.resentInside &&
    !invitesResend(attempt) &&
    !limits?.malformed &&
    limits?.remaining !== 0
  );
}

/** A statement or a message that only its own trace or run can ask about. There are too many to let them evict requests. */
function isPassing(attempt: Attempt): boolean {
  return (isStatement(attempt) || attempt.protocol === 'messaging') && succeeded(attempt);
}

function rankOf({ attempt, attempts, attemptCount }: Entry): number {
  if (isPassing(attempt) && attemptCount === 1) return attempt.declaration ? RANK.write : RANK.spare;
  if (unansweredWrites(attempts).length) return RANK.doubtfulWrite;
  if (changesState(attempt.request)) return RANK.write;
  return attemptCount === 1 && isUneventful(attempt) ? RANK.spare : RANK.failedRead;
}

/**
 * Stores facts, derives operations from them and runs the rules. Facts may come in any order and more than once.
 * `now` is any steady clock, and drives only expiry and the wait for late facts.
 */
export class Auditor {
  readonly blindSpots: BlindSpotLog;
  readonly rules: RuleSet;
  readonly #settings: AuditorSettings;
  readonly #window: Window;
  readonly #linker: Linker;
  readonly #judge: Judge;
  readonly #surroundings = new Surroundings();
  readonly #suspects: SuspectJournals;
  readonly #counted = new Recent<true, IndexKey>(REMEMBERED_UNAUDITED);
  readonly #topics: readonly Topic[];
  readonly #pending = new Set<Entry>();
  /** Last in end order. Only its times and ids are read. */
  #newest: Entry | undefined;

  constructor(options: AuditOptions, settings: AuditorSettings) {
    this.#settings = settings;
    this.rules = new RuleSet(options);
    this.blindSpots = new BlindSpotLog(this.rules, settings.onBlindSpot, settings);
    this.#window = new Window(options.window);
    this.#window.past = new LongMemory(options.window, (attempt) => this.#keysOf(attempt));
    this.#linker = new Linker(this.#window, (entry) => this.#keepForJudging(entry));
    this.#suspects = new SuspectJournals(this.#window, (entry) => this.#keepForJudging(entry));
    const parts = { window: this.#window, linker: this.#linker, rules: this.rules, surroundings: this.#surroundings };
    this.#judge = new Judge({ ...parts, ...settings, options });
    this.#topics = [...LINK_TOPICS, SAME_URL, UNPLACED, OPEN_QUESTIONS, UNKNOWN_IN_SCOPE, ...this.rules.topics];
  }

  get held(): { attempts: number; estimatedBytes: number } {
    return { attempts: this.#window.size, estimatedBytes: this.#window.bytes };
  }

  /** Whether an attempt simply succeeded and has met no other, so that facts about other requests cannot bear on it. */
  standsAlone(attempt: Attempt): boolean {
    return isStatement(attempt) || (isUneventful(attempt) && !this.#linker.hasNeighbours(attempt));
  }

  /** Returns where an attempt stands, unless it is an SDK's wrapper. */
  add(fact: Fact, now: number): Placement | undefined {
    this.#window.now = now;
    if (fact.kind === 'attempt') return this.#addAttempt(fact);
    if (fact.kind === 'job' || fact.kind === 'root') this.#addSurrounding(fact);
    else if (fact.kind === 'receipt') this.#surroundings.receipts.add(fact);
    else if (fact.kind === 'unaudited') this.#addUnaudited(fact);
    else this.#addDelivery(fact);
    return undefined;
  }

  /** The findings that have waited out the lateness, or whose operations have left the window. */
  advance(now: number): Detection[] {
    this.#window.now = now;
    this.#window.makeRoom(this.#leaving, this.#surroundings.bytes);
    return this.#judge.advance();
  }

  /** The findings among the facts added since the last call for which no late fact is expected. The others wait. */
  judgeAtOnce(isComplete: (detection: Detection) => boolean): Detection[] {
    const detections = this.#judge.atOnce(isComplete);
    this.#window.makeRoom(this.#leaving, this.#surroundings.bytes);
    return detections;
  }

  /** Settles the operations that only wait out a grace period, as if it had passed. */
  flush(): Detection[] {
    return this.#judge.advance(Number.MAX_VALUE);
  }

  /** Judges everything, and empties the window. */
  finish(): Detection[] {
    for (const entry of [...this.#pending]) this.#abandon(entry);
    const detections = this.#judge.advance(Number.POSITIVE_INFINITY);
    return [...detections, ...this.advance(Number.POSITIVE_INFINITY)];
  }

  #addAttempt(view: Attempt): Placement | undefined {
    const [known] = this.#window.get(spanKey(view));
    if (known && !replaces(view, known.attempt))
      return { entry: known, isPlain: false, isRoutine: false, facts: undefined };
    if (known) this.#withdraw(known);
    this.#surroundings.receipts.note(view);
    // A span that shows little must not stand in for a parent that shows the request.
    if (isRemote(view) && view.parentSpanId && view.request.route !== OPAQUE_ROUTE) {
      this.#surroundings.addBelow(view);
      const [parent] = this.#window.get(extend(traceKey(view), view.parentSpanId));
      if (parent && this.#surroundings.isWrapper(parent.attempt)) this.#withdraw(parent);
    }
    return this.#surroundings.isWrapper(view)
      ? undefined
      : this.#insert(this.#surroundings.placed(view, this.#window.now), known);
  }

  /** @param replaced The entry of an earlier view of the same attempt. */
  #insert(attempt: Attempt, replaced: Entry | undefined): Placement {
    const entry = new Entry(attempt);
    if (replaced) entry.markReported(replaced.ownReports);
    this.#linker.relink(entry);
    const hasPast = this.#window.past?.note(attempt) === true;
    const hasNeighbours =
      (isStatement(attempt) ? this.#suspects.admits(attempt) : this.#linker.hasNeighbours(attempt)) || hasPast;
    if (hasNeighbours) this.#linker.link(entry);
    const isFixed = replaced && !replaced.attempt.provisional;
    entry.operationId = attempt.knownAs ?? (isFixed ? replaced : (entry.previous ?? entry)).operationId;
    if (!this.#settings.replays && !(replaced && replaced.attempt.response.outcome !== 'pending')) this.#tally(entry);
    if (!replaced && !isStatement(attempt)) this.#countIncomparable(attempt, hasNeighbours);

    const isPlain =
      !hasNeighbours && !attempt.provisional && isUneventful(attempt) && this.#deliveriesOf(attempt).length < 2;
    const rank = rankOf(entry);
    // With no late facts to come, a plain read matters only to the questions that are open already.
    const questions = isPlain && rank === RANK.spare ? this.#openQuestions(attempt) : [];
    const isRoutine = isPlain && !mayShowAny(attempt, questions);
    if (isPlain && rank === RANK.spare && !isPassing(attempt) && !this.#settings.latenessMs && !questions.length)
      return { entry, isPlain, isRoutine, facts: undefined };

    const keys = this.#keysOf(attempt);
    // Inside the process, a span that has ended never comes again.
    entry.keys = isPlain && attempt.relatives ? keys : [...keys, spanKey(attempt)];
    const facts = isPlain ? encodeFacts(attempt) : undefined;
    if (isPlain) this.#window.keepDormant(entry, rank, facts);
    else this.#keepForJudging(entry);
    if (attempt.response.outcome === 'pending') this.#pending.add(entry);
    if (!isPlain) this.#suspects.noteFailure(attempt);
    if (!isStatement(attempt)) noteReads(this.#window, attempt);
    if (!this.#newest || compareEntries(this.#newest, entry) < 0) this.#newest = entry;
    // One of a fan-out has met only its like, whose links it cannot change.
    else if (!isPlain || attempt.protocol === 'http') this.#linker.invalidateAfter(entry);
    if (entry.order < this.#newest.order && !attempt.provisional) this.#judge.noteLateFact();
    return { entry, isPlain, isRoutine, facts };
  }

  #keysOf(attempt: Attempt): IndexKey[] {
    const keys = isStatement(attempt) ? keysOfStatement(attempt) : [...keysOfRead(attempt), ...keysOfUndoing(attempt)];
    for (const topic of isStatement(attempt) ? STATEMENT_TOPICS : this.#topics) {
      const key = topic.holds(attempt) ? topic.keyOf(attempt) : undefined;
      if (key !== undefined) keys.push(key);
    }
    return keys;
  }

  #keepForJudging(entry: Entry): void {
    this.#window.keep(entry, rankOf(entry));
    this.#judge.add(entry);
  }

  /** A job or a root ends after its attempts, so those that came first are placed again. */
  #addSurrounding(fact: Job | Root): void {
    const { now } = this.#window;
    this.#surroundings.addAbove(fact, now);
    const onlyDetaches = fact.kind === 'root' && !this.#surroundings.hasEarlierRoot(fact);
    const from = onlyDetaches ? fact.end + DETACHED_AFTER_MS : fact.start - CLOCK_ERROR_MS;
    const unplaced = this.#window.get(
      UNPLACED.keyOf(fact),
      RANK.spare,
      (start) => start >= from && (fact.kind === 'root' || start <= fact.end),
    );
    const first = countWhile(unplaced, ({ order }) => order < from);
    for (const entry of unplaced.slice(first, first + MAX_PLACED_AGAIN)) {
      const placed = this.#surroundings.placed(entry.attempt, now);
      if (placed === entry.attempt) continue;
      this.#withdraw(entry);
      this.#insert(placed, entry);
    }
    if (fact.kind === 'root') this.#judge.rootEnded(fact);
  }

  /** A span with an audited call within it is only an SDK's wrapper. */
  #addUnaudited(call: Unaudited): void {
    if (this.#counted.get(spanKey(call)) || this.#surroundings.hasCallWithin(call)) return;
    this.#counted.set(spanKey(call), true);
    this.blindSpots.countGap(call.gap, call.service);
  }

  /** Two server spans below one client span show a resend that the client never made. */
  #addDelivery(delivery: Attempt): void {
    const others = this.#deliveriesOf(delivery);
    if (others.some(({ attempt }) => attempt.spanId === delivery.spanId)) return;
    this.#window.keepDormant(Object.assign(new Entry(delivery), { keys: [deliveriesKey(delivery)] }), RANK.spare);
    const [request] = others.length ? this.#window.get(extend(traceKey(delivery), delivery.parentSpanId)) : [];
    if (request) this.#keepForJudging(request);
  }

  #deliveriesOf(attempt: Attempt): readonly Entry[] {
    if (attempt.protocol !== 'http' || !isWrite(attempt.request) || attempt.relatives) return [];
    return this.#window.peek(deliveriesKey(attempt), Number.NEGATIVE_INFINITY, Number.POSITIVE_INFINITY, MAX_COMPARED);
  }

  #openQuestions(attempt: Attempt): readonly Entry[] {
    return this.#window.someEntries(OPEN_QUESTIONS.keyOf(attempt));
  }

  #withdraw(entry: Entry): void {
    this.#remove(entry);
    this.#linker.withdraw(entry);
  }

  #remove(entry: Entry): void {
    this.#window.remove(entry);
    this.#judge.remove(entry);
    this.#pending.delete(entry);
  }

  /** A request that is never seen to end has an unknown outcome. */
  #abandon({ attempt }: Entry): void {
    this.#addAttempt({ ...attempt, response: { ...attempt.response, outcome: 'unknown', reason: 'unanswered' } });
  }

  readonly #leaving: Leaving = {
    entry: (entry, eviction) => {
      if (!eviction && this.#pending.has(entry)) return this.#abandon(entry);
      this.#judge.settle(entry, eviction?.heldForMs);
      this.#remove(entry);
      if (entry.reported.rules && !entry.next) this.#settings.onOperationEnd?.(entry);
      if (entry.next?.previous === entry) entry.next.previous = undefined;
      if (this.#isLoss(eviction)) this.blindSpots.countEviction(entry.attempt.service, eviction.heldForMs);
      if (this.#settings.replays) this.#tally(entry);
    },
    dormant: (read, eviction) => {
      if (this.#isLoss(eviction)) this.blindSpots.countEviction(serviceOfPacked(read().text), eviction.heldForMs);
      if (this.#settings.replays) this.#tally(entryOf(read()));
    },
  };

  /** Nothing is lost with a spare attempt once late facts have had their time. */
  #isLoss(eviction: Eviction | undefined): eviction is Eviction {
    return eviction !== undefined && (eviction.rank !== RANK.spare || this.#judge.mayStillNeed(eviction.heldForMs));
  }

  #tally({ attempt, attempts }: Entry): void {
    if (attempt.kind !== 'attempt' || attempt.response.outcome === 'pending') return;
    this.blindSpots.countMissingEvidence(attempt, this.#window.limits.maxAgeMs);
    this.#settings.onAttempt(attempt, attempts[attempts.indexOf(attempt) - 1]);
  }

  /** Counts an attempt that could be the resend of one that was hashed under another secret. */
  #countIncomparable(attempt: Attempt, hasNeighbours: boolean): void {
    const atUrl = hasNeighbours ? this.#window.entries(OPEN_AT_URL.keyOf(attempt)).at(-1) : undefined;
    const inDoubt = isWrite(attempt.request) ? this.#openQuestions(attempt).at(-1) : undefined;
    const isIncomparable = (other: Entry | undefined) =>
      other && other.attempt.secretId !== attempt.secretId && other.attempt.request.route === attempt.request.route;
    if (isIncomparable(atUrl) || isIncomparable(inDoubt)) this.blindSpots.count('incomparable-hashes', attempt.service);
  }
}
