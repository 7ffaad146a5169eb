import type { Entry } from '../../audit/entry.js';
import type { InnerCall, Interval, Relatives } from '../../model/attempt.js';
import type { Declaration } from '../../model/declaration.js';
import type { Finding } from '../../model/finding.js';
import { MAX_FINDINGS_PER_SPAN } from '../../model/finding-attributes.js';
import type { CapturedRequest } from './captured-request.js';
import type { CapturedRpc } from './captured-rpc.js';
import { preciseNow } from './clock.js';
import { parentIdOf, type ReadableSdkSpan, type SdkSpan, toMilliseconds } from './sdk-span.js';

/** The outermost span of a trace in this process, and what waits for it to end. */
export class LocalRoot {
  /** Unset once it has ended. */
  span: SdkSpan | undefined;
  /** Its own id, if it serves a caller in another process. */
  readonly inboundSpanId: string | undefined;
  /** As the auditor is told of it. Missing for the stand-in of calls that have no root in this process. */
  known: Relatives['root'];
  /** Created with the first client span below it, so that other traces cost almost nothing. */
  waiting: { calls: Set<ClientCall>; hasUnsettled: boolean } | undefined;
  /** Findings whose own spans have gone. The next span to end in this trace takes them, since its root may never end. */
  lateFindings: Finding[] | undefined;

  constructor(span: SdkSpan | undefined) {
    const spanId = span?.spanContext().spanId;
    this.span = span;
    this.inboundSpanId = span && parentIdOf(span) !== undefined ? spanId : undefined;
    this.known = spanId === undefined ? undefined : { spanId };
  }

  /** As many as fit on a span beside its own. */
  takeLateFindings(ownCount = 0): Finding[] {
    const taken = this.lateFindings?.splice(0, MAX_FINDINGS_PER_SPAN - ownCount) ?? [];
    if (!this.lateFindings?.length) this.lateFindings = undefined;
    return taken;
  }

  endedAt(end: number): void {
    this.span = undefined;
    this.known &&= { spanId: this.known.spanId, end };
  }
}

/** The span of a request, a statement or a tool call, from its start until it has been audited. */
export class ClientCall {
  readonly span: ReadableSdkSpan;
  readonly root: LocalRoot;
  readonly declaration: Declaration | undefined;
  /** On the `performance.now()` clock. */
  readonly openedAt: number;
  readonly preciseStart: number;
  captured: CapturedRequest | undefined;
  rpc: CapturedRpc | undefined;
  /** The client or producer span that it ran in, which it may show to be a wrapper. */
  outer: object | undefined;
  /** Several requests name this span, so capture cannot speak for it. */
  isShared = false;
  /** The first request that began in its context while it was open. It ends at Infinity until it has ended. */
  child: InnerCall | undefined;
  /** The same object, on that request's own call. */
  asChild: Interval | undefined;
  /** It was found to have a status while still open, and capture did not see when that came. */
  answeredUnseen = false;
  /** As the auditor last saw it. */
  entry: Entry | undefined;
  /** Findings that wait for this span to end. */
  findings: Finding[] = [];

  constructor(
    span: ReadableSdkSpan,
    root: LocalRoot,
    declaration: Declaration | undefined,
    openedAt = performance.now(),
  ) {
    this.openedAt = openedAt;
    this.preciseStart = preciseNow(openedAt);
    this.span = span;
    this.root = root;
    this.declaration = declaration;
  }

  share(): void {
    this.isShared = true;
    this.captured = undefined;
  }

  /** The present moment in this span's time, which the SDK also measures from its start. */
  now(): number {
    return toMilliseconds(this.span.startTime) + performance.now() - this.openedAt;
  }
}
