import { setTimeout as sleep } from 'node:timers/promises';
import type { SecureContextOptions } from 'node:tls';
import { promisify } from 'node:util';
import { constants, gzip } from 'node:zlib';
import type { Detection } from '../../audit/rule-set.js';
import type { Steps } from '../../model/steps.js';
import type { TimedFinding } from '../../otlp/amendment.js';
import { checkSyntax, encodeFindings, readBatchInSteps } from '../../otlp/batch.js';
import type { ListenOptions } from '../../otlp/dual-listener.js';
import type { ExportReply, ExportRequest, Signal, Transport } from '../../otlp/export.js';
import { GrpcSender } from '../../otlp/grpc-sender.js';
import { HttpSender } from '../../otlp/http-sender.js';
import { type Allowance, busy } from '../../otlp/request-body.js';
import type { HeaderValues, Outbound, Sender } from '../../otlp/sender.js';
import { OtlpServer, type Page } from '../../otlp/server.js';
import { MalformedError, SPANS_PER_STEP, UnreadableError } from '../../otlp/spans.js';
import { isAccepted } from '../../otlp/status-codes.js';
import { MARK_TABLE } from '../exported-spans.js';
import { auditBatch } from './batch-audit.js';
import { FindingQueue } from './finding-queue.js';
import { LogEvents } from './log-events.js';
import { METRICS_CONTENT_TYPE, Metrics } from './metrics.js';
import { StreamAudit, type StreamOptions } from './stream-audit.js';
import { headersToPassOn, Tenants, withoutCredentials } from './tenants.js';
import { WorkQueue } from './work-queue.js';

export interface SidecarOptions extends StreamOptions {
  listen: ListenOptions;
  /** At least one. A request leaves by the transport that it came by, if that has a URL. */
  forward: Partial<Record<Transport, URL | undefined>>;
  forwardTls: SecureContextOptions;
  timeoutMs: number;
  sideEndpoint: { url: URL; headers: HeaderValues } | undefined;
  /** With this, findings also go to the collector as log events. */
  logs?: { warn(message: string): void } | undefined;
  tenantHeaders: readonly string[];
  maxBodyBytes: number;
  maxBufferedBytes: number;
  /** Hears of unexpected errors, and of a collector that cannot be reached or refuses. */
  onProblem(problem: unknown): void;
}

interface Amended {
  body: Buffer;
  findings: TimedFinding[];
}

/** What a drain had no time for, or the collector refused. */
export interface Leftovers {
  requests: number;
  findings: number;
}

const SWEEP_INTERVAL_MS = 500;
/** A batch is held as it came, as its decoded spans, and amended. */
const TRACES_WEIGHT = 4;
/** What is held of each span until its batch has been amended, beyond its bytes. */
const SPAN_BYTES = 600;
/** Behind a queue this slow, a new batch is refused unread. */
const MAX_DELAY_MS = 1000;
/** Half of the ten seconds for which senders wait by default. */
const MAX_WAIT_MS = 5000;
const compress = promisify(gzip);

/** A proxy for OTLP that attaches findings. It acknowledges only what the collector has acknowledged. */
export class Sidecar {
  readonly #options: SidecarOptions;
  readonly #metrics = new Metrics();
  readonly #server: OtlpServer;
  readonly #senders: Record<Transport, Sender>;
  readonly #sideSender: Sender | undefined;
  readonly #stream: StreamAudit;
  readonly #tenants: Tenants;
  readonly #late: FindingQueue;
  readonly #side: FindingQueue;
  readonly #logs: LogEvents | undefined;
  /**
   * All that uses the auditor goes through it, so that nothing meets a batch half audited. A job keeps the time
   * at which it was queued, so a span that waits here does not count as late.
   */
  readonly #work = new WorkQueue();
  #sweeper: NodeJS.Timeout | undefined;
  #isFinished = false;
  #droppedFindings = 0;

  constructor(options: SidecarOptions) {
    const { forward, forwardTls: tls, timeoutMs, sideEndpoint } = options;
    this.#options = options;
    const http = forward.http && new HttpSender({ url: forward.http, timeoutMs, tls });
    const grpc = forward.grpc && new GrpcSender({ url: forward.grpc, timeoutMs, tls });
    this.#senders = { http: (http ?? grpc) as Sender, grpc: (grpc ?? http) as Sender };
    this.#sideSender = sideEndpoint && new HttpSender({ url: sideEndpoint.url, timeoutMs, tls });

    this.#late = this.#queue((transport, outbound) => this.#senders[transport].send(outbound));
    this.#side = this.#queue((_, outbound) =>
      this.#sideSender?.send({
        ...outbound,
        headers: { ...withoutCredentials(outbound.headers), ...sideEndpoint?.headers },
      }),
    );
    const routeOf = (tenant: string) => this.#tenants.routes.get(tenant);
    this.#logs =
      options.logs && new LogEvents({ ...options.logs, senders: this.#senders, routeOf, metrics: this.#metrics });
    this.#stream = new StreamAudit(options, this.#metrics, {
      found: (tenant, finding) => {
        if (sideEndpoint) this.#side.add(tenant, finding);
        this.#logs?.add(tenant, finding);
      },
      late: (tenant, finding) => this.#late.add(tenant, finding),
    });
    this.#tenants = new Tenants(this.#stream.projector.hasher, options.tenantHeaders);
    this.#server = new OtlpServer({
      ...options.listen,
      maxBodyBytes: options.maxBodyBytes,
      maxBufferedBytes: options.maxBufferedBytes,
      weightOf: (signal) => (signal === 'traces' ? TRACES_WEIGHT : 1),
      isBehind: (signal) => signal === 'traces' && this.#work.delayMs > MAX_DELAY_MS,
      onExport: (request, allowance) => this.#forward(request, allowance),
      onReply: (signal, { httpStatus: code }) =>
        this.#metrics.add('retry_audit_sidecar_requests_total', { signal, code }),
      onError: options.onProblem,
      page: (path) => this.#page(path),
    });
  }

  /** Resolves to the port. */
  async start(): Promise<number> {
    const port = await this.#server.listen();
    this.#sweeper = setInterval(() => this.#sweep().catch(this.#options.onProblem), SWEEP_INTERVAL_MS);
    return port;
  }

  /** Turns unhealthy, finishes the requests in progress, sends all that is open, and only then stops listening. */
  async drain(timeoutMs: number): Promise<Leftovers> {
    const deadline = performance.now() + timeoutMs;
    const droppedBefore = this.#droppedFindings;
    this.#late.isUnbounded = true;
    this.#side.isUnbounded = true;
    await this.#server.finishRequests(timeoutMs);
    clearInterval(this.#sweeper);
    this.#isFinished = true;
    await this.#work.run(this.#finish());
    while (this.#late.size + this.#side.size && performance.now() < deadline) {
      this.#flush().catch(this.#options.onProblem);
      await sleep(20);
    }
    await this.#logs?.finish(sleep(Math.max(0, deadline - performance.now()), undefined, { ref: false }));
    const requests = await this.#server.close(0);
    const findings = this.#late.size + this.#side.size + this.#droppedFindings - droppedBefore;
    for (const sender of [...Object.values(this.#senders), this.#sideSender]) sender?.close();
    return { requests, findings };
  }

  async #forward(request: ExportRequest, allowance: Allowance): Promise<ExportReply> {
    const { signal, encoding, body, gzipped } = request;
    const sender = this.#senders[request.transport];
    const headers = headersToPassOn(request.headers);
    const original: Outbound = { signal, encoding, headers, body: gzipped ?? body, isGzipped: gzipped !== undefined };
    if (signal !== 'traces') {
      checkSyntax(body, encoding);
      return this.#noted(signal, await sender.send(original));
    }

    const tenant = this.#tenants.idOf(headers);
    this.#tenants.remember(tenant, request, headers, false);
    const { amended, failed } = await this.#work.run(this.#amend(request, tenant, allowance, performance.now()));
    const amendedBody =
      amended && gzipped ? await compress(amended.body, { level: constants.Z_BEST_SPEED }) : amended?.body;
    let answer = await sender.send({ ...original, body: amendedBody ?? original.body });
    if (amended && answer.maybeTooLarge) {
      answer = await sender.send(original);
      if (isAccepted(answer.httpStatus)) {
        this.#metrics.add('retry_audit_sidecar_fallbacks_total', { reason: 'too-large' });
        for (const finding of amended.findings) this.#late.add(tenant, finding);
      }
    }
    if (isAccepted(answer.httpStatus)) {
      this.#tenants.remember(tenant, request, headers, true);
      // What the collector refuses too is the sender's fault.
      if (failed) this.#metrics.add('retry_audit_sidecar_fallbacks_total', { reason: 'audit-failed' });
    }
    return this.#noted(signal, answer);
  }

  #noted(signal: Signal, answer: ExportReply): ExportReply {
    if (!isAccepted(answer.httpStatus))
      this.#options.onProblem(`${signal} were not accepted (${answer.httpStatus}): ${answer.message?.trim()}`);
    return answer;
  }

  /** Without `amended`, the batch goes on as it came. @throws MalformedError only for bad syntax, and Refused. */
  *#amend(
    { body, encoding }: ExportRequest,
    tenant: string,
    allowance: Allowance,
    arrivedAt: number,
  ): Steps<{ amended?: Amended; failed?: true }> {
    // Its sender would give up before the answer came, and send it again anyway.
    if (performance.now() - arrivedAt > MAX_WAIT_MS || this.#isFinished) throw busy();
    try {
      const { spans, splicer } = yield* readBatchInSteps(body, encoding, MARK_TABLE);
      allowance.holdAtLeast(2 * body.length + spans.length * SPAN_BYTES);
      this.#metrics.add('retry_audit_sidecar_spans_total', {}, spans.length);
      const findings: TimedFinding[] = [];
      yield* auditBatch(this.#stream, { tenant, spans, arrivedAt }, (span, amendment) => {
        splicer.amend(span, amendment);
        findings.push(...amendment.events, ...amendment.findingSpans);
      });
      const amended = splicer.finish();
      if (!amended) return {};
      allowance.holdAtLeast(body.length + amended.length);
      return { amended: { body: amended, findings } };
    } catch (error) {
      if (!(error instanceof MalformedError)) this.#options.onProblem(error);
      else if (!(error instanceof UnreadableError)) throw error;
      return { failed: true };
    }
  }

  #queue(send: (transport: Transport, outbound: Outbound) => ReturnType<Sender['send']> | undefined): FindingQueue {
    return new FindingQueue(
      (tenant, findings) => {
        const route = this.#tenants.routes.get(tenant);
        if (!route) return undefined;
        const { transport, encoding, headers } = route;
        const body = encodeFindings(findings, encoding);
        return send(transport, { signal: 'traces', encoding, headers, body, isGzipped: false });
      },
      (findings) => {
        this.#droppedFindings += findings.length;
        this.#options.onProblem('findings were dropped: the collector refused them, or too many were waiting');
        for (const { finding } of findings) this.#stream.auditor.blindSpots.count('export-dropped', finding.service);
      },
    );
  }

  async #sweep(): Promise<void> {
    await this.#work.run(this.#advance(performance.now()));
    await this.#flush();
  }

  *#advance(now: number): Steps<void> {
    yield* this.#report(this.#stream.auditor.advance(now));
    this.#stream.releaseHeldBack(now);
  }

  *#finish(): Steps<void> {
    yield* this.#report(this.#stream.auditor.finish());
    this.#stream.releaseHeldBack(Number.POSITIVE_INFINITY);
  }

  *#report(detections: readonly Detection[]): Steps<void> {
    for (let at = 0; at < detections.length; at += SPANS_PER_STEP) {
      this.#stream.reportLate(detections.slice(at, at + SPANS_PER_STEP));
      yield;
    }
  }

  async #flush(): Promise<void> {
    await Promise.all([this.#late.flush(), this.#side.flush(), this.#logs?.flush()]);
  }

  #page(path: string): Page | undefined {
    if (path === '/metrics')
      return { status: 200, contentType: METRICS_CONTENT_TYPE, body: this.#metrics.render(this.#server.budget.used) };
    if (path !== '/healthz') return undefined;
    const [status, body] = this.#server.isClosing ? [503, 'draining\n'] : [200, 'ok\n'];
    return { status, contentType: 'text/plain', body };
  }
}
