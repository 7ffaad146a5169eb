import type { Interruption, RequestObserver } from '../../capture/hub.js';
import type { Hasher } from '../../evidence/hasher.js';
import { wholeNumber } from '../../evidence/http/conventions.js';
import { type DescribedRequest, describeRequest } from '../../evidence/http/request.js';
import type { ParsedUrl } from '../../evidence/http/url.js';
import { bodyContextOf } from '../../evidence/payload/body-context.js';
import { BodyDigester, digestBody } from '../../evidence/payload/body-digester.js';
import { type BodyDigest, NO_BODY } from '../../evidence/payload/small-body.js';
import type { CapturedEvidence } from '../../evidence/projector.js';
import type { RoutePolicy } from '../../evidence/route-policy.js';
import { isPartial, isWrite, type RequestFacts } from '../../model/attempt.js';
import { NO_HEADERS } from '../../model/headers.js';
import type { HeaderMap } from '../../model/span-view.js';
import { BodyPrefix } from './body-prefix.js';
import { preciseNow } from './clock.js';
import { ToolListReader } from './tool-list-reader.js';

/** Enough for a refusal, and to see that a write's 200 has `errors` beside its data. */
const PREFIX_BYTES = 4096;
/** A caller that aborts sooner than this after a 2xx has dropped the body rather than waited for it. */
const STALL_MS = 100;
const STREAM_TYPE = /^(text\/event-stream|application\/.*(ndjson|jsonl|eventstream))/;

export interface CaptureSetup {
  method: string;
  url: ParsedUrl;
  headers: HeaderMap;
  policy: RoutePolicy;
  hasher: Hasher;
  start: number;
  /** There is something new that the auditor should know before it judges another request. */
  onProgress(): void;
}

const contextOf = (setup: CaptureSetup) => bodyContextOf(setup, setup.policy, setup.hasher, setup.start);

/** The evidence of one request and its response. Raw headers and body are let go once the body has ended. */
export class CapturedRequest implements RequestObserver {
  readonly #path: string;
  readonly #start: number;
  readonly #onProgress: () => void;
  readonly #hasher: Hasher;

  #setup: CaptureSetup | undefined;
  #digester: BodyDigester | undefined;
  #bytesSeen = 0;
  #request: DescribedRequest | undefined;
  #sent = false;

  #status: number | undefined;
  #headers = NO_HEADERS;
  #answeredAt = 0;
  #prefix: BodyPrefix | undefined;
  #toolList: ToolListReader | undefined;
  #interruptedAt: number | undefined;
  #cut = false;
  /** A stream's 200 only opens the channel: the answer is still to come. */
  #isStream = false;

  constructor(setup: CaptureSetup) {
    this.#setup = setup;
    this.#path = setup.url.path;
    this.#start = setup.start;
    this.#onProgress = setup.onProgress;
    this.#hasher = setup.hasher;
  }

  /** What is known of the request once its body has ended. */
  get facts(): RequestFacts | undefined {
    return this.#request?.facts;
  }

  get wasSent(): boolean {
    return this.#sent;
  }

  /** It has been sent or has succeeded, and nothing has gone wrong. */
  get isUneventful(): boolean {
    return (this.#status ?? 200) < 300 && !this.isOver;
  }

  get status(): number | undefined {
    return this.#status;
  }

  /** It got an error status, or stopped short of an answer. */
  get hasFailed(): boolean {
    return this.#status === undefined ? this.isOver : this.#status >= 400 || this.#cut;
  }

  requestBody(chunk: Buffer): void {
    if (!this.#setup) return;
    // A quick answer can arrive before the client reports the end of the body.
    if (this.#bytesSeen + chunk.length === wholeNumber(this.#setup.headers.get('content-length'))) {
      this.requestEnd(chunk);
      return;
    }
    this.#digester ??= new BodyDigester(contextOf(this.#setup));
    this.#digester.write(chunk);
    this.#bytesSeen += chunk.length;
  }

  requestEnd(lastChunk?: Buffer): void {
    if (!this.#setup) return;
    this.#bytesSeen += lastChunk?.length ?? 0;
    if (lastChunk) this.#digester?.write(lastChunk);
    this.#finishRequest(this.#digester?.end() ?? (lastChunk ? digestBody(lastChunk, contextOf(this.#setup)) : NO_BODY));
    this.#announceInFlight();
  }

  sent(): void {
    this.#sent = true;
    this.#announceInFlight();
  }

  unsent(): void {
    this.#sent = false;
  }

  response(status: number, headers: HeaderMap): boolean {
    this.#sent = true;
    this.#status = status;
    this.#headers = headers;
    this.#isStream = status === 200 && STREAM_TYPE.test(headers.get('content-type') ?? '');
    this.#answeredAt = preciseNow();
    this.#onProgress();
    if (status === 200 && this.#request?.facts.name === 'tools/list') {
      this.#toolList = new ToolListReader(this.#request.facts, headers, this.#hasher);
      return true;
    }
    if (status < 400 && !(this.#request && isWrite(this.#request.facts))) return false;
    if (this.#request?.facts.method === 'HEAD') return false;
    this.#prefix = new BodyPrefix(PREFIX_BYTES, headers.get('content-encoding'));
    return true;
  }

  responseBody(chunk: Buffer): void {
    this.#prefix?.append(chunk);
    this.#toolList?.append(chunk);
  }

  responseEnd(): void {
    this.#prefix?.end();
    this.#toolList?.end();
    if ((this.#status ?? 0) >= 400) this.#onProgress();
  }

  interrupted({ by, unread }: Interruption): void {
    if (this.isOver) return;
    this.#toolList?.end();
    this.#interruptedAt = preciseNow();
    // Leaving a stream early is how one stops reading it.
    const gaveUpWaiting = !unread && !this.#isStream && this.#interruptedAt - this.#answeredAt >= STALL_MS;
    this.#cut = this.#status !== undefined && (by === 'network' || gaveUpWaiting);
    this.#finishRequest(undefined);
    this.#onProgress();
  }

  /** The request has stopped, whether or not its span has ended. */
  get isOver(): boolean {
    return this.#interruptedAt !== undefined;
  }

  /** @param open The request may still be running. */
  evidence(open: boolean): CapturedEvidence {
    if (!open) this.#finishRequest(undefined);
    const answered = this.#status !== undefined && !this.#isStream && !(this.#cut && this.#status < 300);
    const request = this.#request ?? this.#describe(this.#setup as CaptureSetup, undefined);
    return {
      request,
      path: this.#path,
      start: this.#start,
      end: answered ? this.#answeredAt : (this.#interruptedAt ?? preciseNow()),
      response: {
        status: this.#isStream && open ? undefined : this.#status,
        headers: this.#headers,
        headersComplete: true,
        receivedAt: this.#answeredAt,
        sent: this.#sent,
        cut: this.#cut,
        open,
        errorText: '',
        body: this.#prefix?.read(request.facts.upstream),
      },
    };
  }

  #announceInFlight(): void {
    if (this.#sent && this.#request && isWrite(this.#request.facts)) this.#onProgress();
  }

  #finishRequest(body: BodyDigest | undefined): void {
    if (this.#setup) this.#request = this.#describe(this.#setup, body);
    this.#setup = undefined;
    this.#digester = undefined;
  }

  #describe({ method, url, headers, policy, hasher }: CaptureSetup, body: BodyDigest | undefined): DescribedRequest {
    const size = body && !isPartial(body.payload) ? this.#bytesSeen : wholeNumber(headers.get('content-length'));
    return describeRequest(
      { method, url, headers, headersComplete: true, body, size, sentAt: this.#start },
      policy,
      hasher,
    );
  }
}
