import { type Context, diag, ROOT_CONTEXT, SpanKind, SpanStatusCode, type TimeInput, trace } from '@opentelemetry/api';
import { Auditor, isStamped, type Placement, stampOf } from '../../audit/auditor.js';
import type { Detection } from '../../audit/rule-set.js';
import type { RuleId } from '../../audit/rules/index.js';
import { innerCallOf } from '../../audit/surroundings.js';
import { cueHttpInstrumentation } from '../../capture/imported-http.js';
import { listenToRequests, listenToStreams } from '../../capture/install.js';
import { hasPropagator } from '../../capture/pairing.js';
import { slotsOf } from '../../capture/slot.js';
import { roleOf } from '../../evidence/http/header-roles.js';
import { runFailed } from '../../evidence/job/protocol.js';
import { processesMessages, receiptOf } from '../../evidence/messaging/receipt.js';
import { Projector } from '../../evidence/projector.js';
import { type Attempt, failed, type InnerCall, isRemote } from '../../model/attempt.js';
import { ATTRIBUTE } from '../../model/attribute-names.js';
import type { BlindSpot, BlindSpotReason } from '../../model/blind-spot.js';
import { CLOCK_ERROR_MS } from '../../model/comparison.js';
import { rootOf } from '../../model/facts.js';
import type { Gap } from '../../model/gaps.js';
import { ClientCall, LocalRoot } from './client-call.js';
import { followWallClock, preciseNow } from './clock.js';
import { Declarations } from './declarations.js';
import { OpenCalls } from './open-calls.js';
import { type ProcessorSettings, parseOptions, type RetryAuditOptions } from './options.js';
import { Outlets } from './outlets.js';
import { Reporter } from './reporter.js';
import { ResendSites } from './resend-sites.js';
import {
  aroundEnd,
  epochMilliseconds,
  parentIdOf,
  type ReadableSdkSpan,
  type SdkResource,
  type SdkSpan,
  serviceOf,
  toMilliseconds,
  viewOf,
} from './sdk-span.js';
import { isActivity, isOutgoing, isQuery, isRoutineQuery, mayBeActivity } from './span-kinds.js';
import { attachFindings, stampUnended } from './span-marks.js';

const MICROSECOND = 0.001;
const SWEEP_INTERVAL_MS = 1000;

export function isDisabled(): boolean {
  return /^(1|true)$/i.test(process.env.RETRY_AUDIT_DISABLED?.trim() ?? '');
}

/**
 * A span processor that finds where a write may have executed twice and where a rate limit was ignored.
 * It never changes a request, a response or a span's status, and never throws after construction.
 *
 * @example
 * new NodeSDK({ spanProcessors: [new RetryAuditProcessor(), new BatchSpanProcessor(exporter)] });
 */
export class RetryAuditProcessor {
  readonly #settings: ProcessorSettings;
  readonly #calls: OpenCalls;
  readonly #outlets: Outlets;
  readonly #reporter: Reporter;
  readonly #projector: Projector;
  readonly #auditor: Auditor;
  readonly #declarations: Declarations;
  readonly #resendSites = new ResendSites();
  /** The slot on each span for its local root. */
  readonly #root = Symbol('retry-audit root');
  /** The slot on a client or producer span for the first audited call that ran in it. */
  readonly #child = Symbol('retry-audit child');
  readonly #rootOf = new WeakMap<Attempt, LocalRoot>();
  /** Stands in for the root of client spans that have none in this process. */
  readonly #noRoot = new LocalRoot(undefined);
  readonly #afterEnd = () => this.#outlets.runCallback();
  readonly #stopCapture: (() => void)[] = [];
  readonly #sweeper: NodeJS.Timeout | undefined;
  #resource: SdkResource = { attributes: {} };
  #lastEnd = 0;
  /** The span that is ending, if it was dealt with just before. */
  #lastAudited: object | undefined;
  #stopped = isDisabled();
  #shutdown = this.#stopped ? Promise.resolve() : undefined;

  /** @throws TypeError naming each invalid option. */
  constructor(options: RetryAuditOptions = {}) {
    const settings = parseOptions(options);
    this.#settings = settings;
    this.#outlets = new Outlets(settings, (count) => this.#countBlindSpot('export-dropped', count));
    this.#reporter = new Reporter(settings.warningLimit, this.#outlets);
    this.#projector = new Projector(settings.secret, settings.routes);
    this.#auditor = new Auditor(settings, {
      latenessMs: 0,
      isCaptureOff: !settings.capture,
      hasPropagator,
      onAttempt: ({ response }) => this.#outlets.countAttempt(response.outcome),
      onBlindSpot: (reason, count) => this.#outlets.countBlindSpot(reason, count),
    });
    this.#declarations = new Declarations(this.#projector.hasher);
    this.#calls = new OpenCalls(this.#projector, this.#resendSites, {
      count: (reason, cure) => this.#countBlindSpot(reason, 1, cure),
      countGap: (gap) => this.#countGap(gap),
    });
    this.#watch(this.#noRoot);
    if (this.#stopped) return;
    cueHttpInstrumentation();
    const isRead = (header: string) => roleOf(header).isReadInResponse;
    if (settings.capture)
      this.#stopCapture = [
        listenToRequests((request) => this.#calls.pair(request), isRead),
        this.#declarations.inbound.start(),
        listenToStreams((request) => this.#calls.pairStream(request), isRead),
      ];
    this.#sweeper = setInterval(() => this.#sweep(), SWEEP_INTERVAL_MS).unref();
  }

  onStart(span: SdkSpan, parentContext: Context): void {
    this.#safely(() => this.#started(span, parentContext));
  }

  onEnd(span: ReadableSdkSpan): void {
    this.#safely(() => this.#ended(span));
    this.#outlets.runCallback();
  }

  /** What the audit could not see so far, each with the setting that cures it. */
  blindSpots(): BlindSpot<RuleId>[] {
    return this.#auditor.blindSpots.list();
  }

  /** Settles the traces whose local root has ended, and waits for the side exporter. */
  async forceFlush(): Promise<void> {
    if (this.#shutdown) return this.#shutdown;
    this.#safely(() => {
      this.#catchUp();
      this.#report(this.#auditor.flush());
    });
    this.#outlets.runCallback();
    await this.#outlets.sideExporter?.flush();
  }

  /** Settles every trace, turns capture into a pass-through and shuts the side exporter down. */
  shutdown(): Promise<void> {
    this.#shutdown ??= this.#shutDown();
    return this.#shutdown;
  }

  async #shutDown(): Promise<void> {
    clearInterval(this.#sweeper);
    for (const stop of this.#stopCapture) stop();
    this.#safely(() => {
      this.#abandon(() => true);
      this.#report(this.#auditor.finish());
      this.#reporter.advance(Number.POSITIVE_INFINITY);
    });
    this.#stopped = true;
    this.#outlets.runCallback();
    await this.#outlets.sideExporter?.shutdown();
  }

  /** Every way in from the host catches errors: the SDK does not catch what a processor throws. */
  #safely(work: () => void): void {
    try {
      if (!this.#stopped) work();
    } catch (error) {
      diag.warn('retry-audit: could not audit a span', error);
      this.#countBlindSpot('audit-error');
    }
  }

  #started(span: SdkSpan, parentContext: Context): void {
    const parent = parentIdOf(span) === undefined ? undefined : trace.getSpan(parentContext);
    const inherited = parent && slotsOf<LocalRoot>(parent)[this.#root];
    const isRoot = !parent || parent.spanContext().isRemote;
    const root = inherited ?? (isRoot ? new LocalRoot(span) : this.#noRoot);
    slotsOf<LocalRoot>(span)[this.#root] = root;
    if (span.kind === SpanKind.SERVER && root.span === span) this.#declarations.serves(span, root);
    this.#resource = span.resource;
    this.#declarations.started(span, parent);
    // A batch is known when its span starts, and what a poll got only when its span ends.
    if (span.kind === SpanKind.CONSUMER && span.links?.length && processesMessages(span.attributes))
      this.#noteReceipt(span);
    const isCall = mayBeActivity(span);
    if (!isCall && !isOutgoing(span)) {
      if (root.lateFindings) this.#beforeEnd(span, (endTime) => attachFindings(span, root.takeLateFindings(), endTime));
      return;
    }
    const outer = parent && isOutgoing(parent as SdkSpan) ? parent : undefined;
    if (!isCall && isQuery(span)) this.#followQuery(span, inherited ?? this.#noRoot, parentContext, outer);
    else this.#follow(span, inherited ?? this.#noRoot, parentContext, !isCall, outer);
  }

  /** A statement's text may come after its start, so nothing is done for it until it turns out to matter. */
  #followQuery(span: SdkSpan, root: LocalRoot, parentContext: Context, outer: object | undefined): void {
    const openedAt = performance.now();
    const { readWatch } = this.#projector;
    if (!readWatch.isIdle) this.#resendSites.started({ span, openedAt });
    this.#beforeEnd(span, (endTime) => {
      this.#lastAudited = span;
      if (readWatch.isIdle && isRoutineQuery(span)) return;
      const call = new ClientCall(span, root, this.#declarations.of(span, root, parentContext), openedAt);
      call.outer = outer;
      this.#watch(root);
      this.#finish(call, endTime === undefined ? this.#endOf(call) : epochMilliseconds(endTime), span, endTime);
    });
  }

  #follow(span: SdkSpan, root: LocalRoot, parentContext: Context, isRequest: boolean, outer: object | undefined): void {
    const call = new ClientCall(span, root, this.#declarations.of(span, root, parentContext));
    call.outer = outer;
    this.#watch(root);
    if (isRequest) {
      this.#calls.add(call);
      this.#resendSites.started(call);
    }
    this.#beforeEnd(span, (endTime) =>
      this.#finish(call, endTime === undefined ? this.#endOf(call) : epochMilliseconds(endTime), span, endTime),
    );
  }

  /** Audits, without changing it, a span whose start was missed, whose `end` was bypassed or that became a tool call. */
  #ended(span: ReadableSdkSpan): void {
    if (span.kind === SpanKind.SERVER) this.#declarations.ended(span);
    if (span.attributes['messaging.system'] !== undefined && !processesMessages(span.attributes))
      this.#noteReceipt(span);
    if (span === this.#lastAudited) return;
    const isCall = isActivity(span);
    if (!(isCall || isOutgoing(span)) || ATTRIBUTE.evidence in span.attributes) return;
    const known = slotsOf<LocalRoot>(span)[this.#root];
    const root = known ?? this.#noRoot;
    const call =
      isCall || !known || isQuery(span)
        ? new ClientCall(span, root, this.#declarations.of(span, root, ROOT_CONTEXT))
        : this.#calls.get(span.spanContext().spanId);
    if (!call) return;
    this.#resource = span.resource ?? this.#resource;
    this.#watch(call.root);
    this.#finish(call, toMilliseconds(span.endTime));
  }

  #noteReceipt(span: ReadableSdkSpan): void {
    const receipt = receiptOf(viewOf(span, toMilliseconds(span.endTime)), this.#projector.hasher);
    if (receipt) this.#auditor.add(receipt, performance.now());
  }

  /** Gives up on spans older than the window, and settles writes whose grace has run out. */
  #sweep(): void {
    followWallClock();
    this.#safely(() => {
      const now = performance.now();
      this.#abandon((call) => now - call.openedAt > this.#settings.window.maxAgeMs);
      this.#catchUp();
      this.#report(this.#auditor.advance(now));
      this.#reporter.advance(now);
    });
    this.#outlets.runCallback();
  }

  #countGap(gap: Gap): void {
    this.#auditor.blindSpots.countGap(gap, serviceOf(this.#resource));
  }

  #countBlindSpot(reason: BlindSpotReason, count = 1, cure?: string): void {
    try {
      this.#auditor.blindSpots.count(reason, serviceOf(this.#resource), count, cure);
    } catch (error) {
      diag.warn('retry-audit: could not count a blind spot', error);
    }
  }

  #beforeEnd(span: SdkSpan, work: (endTime: TimeInput | undefined) => void): void {
    aroundEnd(span, (endTime) => this.#safely(() => work(endTime)), this.#afterEnd);
  }

  #watch(root: LocalRoot): void {
    if (root.waiting) return;
    root.waiting = { calls: new Set(), hasUnsettled: false };
    // A root that ended before its first request has no end left to wait for.
    if (root.span?.isRecording()) this.#beforeEnd(root.span, (endTime) => this.#finishRoot(root, endTime));
    else if (root.span) root.endedAt(toMilliseconds(root.span.endTime));
  }

  /** An SDK cuts a span's start to the millisecond, which can make a span seem to end before the previous one. */
  #endOf(call: ClientCall): number {
    const end = call.now();
    this.#lastEnd = end <= this.#lastEnd && end > this.#lastEnd - CLOCK_ERROR_MS ? this.#lastEnd + MICROSECOND : end;
    return this.#lastEnd;
  }

  #finish(call: ClientCall, end: number, span?: SdkSpan, endTime?: TimeInput): void {
    this.#lastAudited = span;
    this.#calls.remove(call);
    if (call.asChild) call.asChild.end = end;
    if (!call.captured) this.#calls.poll(call.root);
    call.child ??= slotsOf<InnerCall>(call.span)[this.#child];
    const attempt = this.#project(call, end, 'ended');
    if (!call.captured && !call.child && isOutgoing(call.span)) this.#countUnaudited(call, attempt, end);
    if (!attempt) return;
    if (call.outer && isRemote(attempt))
      slotsOf<InnerCall>(call.outer)[this.#child] ??= { ...innerCallOf(attempt), end };
    if (isRemote(attempt) && failed(attempt)) this.#resendSites.failed(call, attempt.response.status);
    if (this.#calls.hasNews && (this.#calls.hasNewsFor(attempt) || !this.#auditor.standsAlone(attempt)))
      this.#catchUp();
    const now = performance.now();
    const placement = this.#submit(call, attempt, now);
    this.#report(this.#auditor.advance(now), span && call);
    if (!span) return;
    if (call.root.lateFindings) call.findings.push(...call.root.takeLateFindings(call.findings.length));
    if (placement && isStamped(placement, this.#settings.stamp, call.findings.length > 0))
      span.setAttributes(stampOf(placement, toMilliseconds(span.startTime)));
    attachFindings(span, call.findings, endTime);
  }

  #countUnaudited({ span }: ClientCall, attempt: Attempt | undefined, end: number): void {
    const unaudited = this.#projector.unauditedIn(viewOf(span, end), attempt);
    if (unaudited) this.#countGap(unaudited.gap);
  }

  #finishRoot(root: LocalRoot, endTime: TimeInput | undefined): void {
    const { span, waiting } = root;
    if (!span || !waiting) return;
    const end = endTime === undefined ? Math.max(Date.now(), preciseNow()) : epochMilliseconds(endTime);
    const { attributes, events, status } = span;
    const isError = runFailed({ attributes, events, isError: status.code === SpanStatusCode.ERROR });
    if (waiting.calls.size || waiting.hasUnsettled || isError) {
      this.#calls.announceAll(root);
      this.#catchUp();
      const now = performance.now();
      const isInbound = span.kind === SpanKind.SERVER || span.kind === SpanKind.CONSUMER;
      this.#auditor.add(rootOf(viewOf(span, end), isInbound, isError), now);
      this.#report(this.#auditor.advance(now));
    }
    root.endedAt(end);
    if (!root.lateFindings && !waiting.calls.size) {
      root.waiting = undefined;
      return;
    }
    // A span that is still open may never end, and then its findings would be on no exported span.
    const findings = [...root.takeLateFindings(), ...[...waiting.calls].flatMap((call) => call.findings.splice(0))];
    stampUnended(span, waiting.calls);
    attachFindings(span, findings, endTime);
  }

  /** Tells the auditor about open requests, so that it knows all that came before the one it judges next. */
  #catchUp(): void {
    for (const call of this.#calls.takeProgressed()) {
      const attempt = this.#project(call, call.now(), 'open');
      if (attempt) this.#submit(call, attempt);
    }
  }

  /** Requests whose spans never end still count. One that was never answered has an unknown outcome. */
  #abandon(isDue: (call: ClientCall) => boolean): void {
    for (const call of this.#calls.takeOldest(isDue)) {
      const attempt = this.#project(call, call.now(), 'abandoned');
      if (attempt?.response.reason === 'abort' && !call.captured?.isOver) attempt.response.reason = 'unanswered';
      if (attempt) this.#submit(call, attempt);
    }
  }

  #project(call: ClientCall, end: number, state: 'open' | 'abandoned' | 'ended'): Attempt | undefined {
    const { captured, entry, root } = call;
    const isOpen = state === 'open' && !captured?.isOver;
    // The end of a span whose body went unread says nothing of when the caller moved on.
    const movedOn = call.answeredUnseen && (state === 'open' || entry?.next || entry?.attemptCount !== 1);
    return this.#projector.project(viewOf(call.span, movedOn ? toMilliseconds(call.span.startTime) : end), {
      captured: captured?.evidence(isOpen),
      call: call.rpc?.evidence(),
      isCapturing: this.#settings.capture,
      declaration: call.declaration,
      invokedBy: root.inboundSpanId,
      relatives: { root: root.known, child: call.child },
      provisional: state !== 'ended',
      isOpen,
    });
  }

  #submit(call: ClientCall, attempt: Attempt, now = performance.now()): Placement | undefined {
    const placement = this.#auditor.add(attempt, now);
    call.entry = placement?.entry;
    if (placement && !placement.isPlain) {
      this.#rootOf.set(placement.entry.attempt, call.root);
      // A call that is still open holds up its root anyway, and most go on to succeed.
      if (call.root.waiting && !call.root.waiting.calls.has(call)) call.root.waiting.hasUnsettled = true;
    }
    return placement;
  }

  #report(detections: readonly Detection[], ending?: ClientCall): void {
    for (const { finding, entry, attempt } of detections) {
      this.#resendSites.addCodeTo(finding);
      const own = ending?.entry;
      // The entries of one operation share their record of what has been reported.
      const isRevealed = own?.reported === entry.reported && own.attempt.traceId === finding.traceId;
      const root = this.#rootOf.get(entry.attempt.traceId === finding.traceId ? entry.attempt : attempt);
      const call = isRevealed ? ending : this.#calls.get(finding.spanId);
      this.#reporter.report({ finding, atMs: attempt.end, root, resource: this.#resource }, call);
    }
  }
}
