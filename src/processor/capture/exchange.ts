import { isWrite } from '../../model/attempt.js';
import type { HeaderMap } from '../../model/span-view.js';
import { BodyDigester } from '../../projection/body-digester.js';
import { wholeNumber } from '../../projection/conventions.js';
import type { Hasher } from '../../projection/hasher.js';
import type { CapturedEvidence } from '../../projection/projector.js';
import { type DescribedRequest, describeRequest } from '../../projection/request.js';
import type { RoutePolicy } from '../../projection/route-policy.js';
import { type BodyDigest, NO_BODY } from '../../projection/small-body.js';
import type { ParsedUrl } from '../../projection/url.js';
import { ErrorBody } from './error-body.js';
import type { RequestObserver } from './hub.js';

const NO_HEADERS: HeaderMap = new Map();

export interface ExchangeSetup {
  method: string;
  url: ParsedUrl;
  headers: HeaderMap;
  policy: RoutePolicy;
  hasher: Hasher;
  /** The present moment in span time. */
  now(): number;
  /** There is something new that the engine should know before it judges another request. */
  onProgress(): void;
}

/** The evidence of one request and its response. Raw headers and body are let go once the body has ended. */
export class Exchange implements RequestObserver {
  /** The connection is done with the request, whether or not its span has ended. */
  isClosed = false;
  readonly #path: string;
  readonly #now: () => number;
  readonly #onProgress: () => void;

  #setup: ExchangeSetup | undefined;
  #digester: BodyDigester | undefined;
  #bytesSeen = 0;
  #request: DescribedRequest | undefined;
  #sent = false;

  #status: number | undefined;
  #headers = NO_HEADERS;
  #answeredAt = 0;
  #errorBody: ErrorBody | undefined;
  #cut = false;

  constructor(setup: ExchangeSetup) {
    this.#setup = setup;
    this.#path = setup.url.path;
    this.#now = setup.now;
    this.#onProgress = setup.onProgress;
  }

  requestBody(chunk: Buffer): void {
    if (!this.#setup) return;
    const { hasher, headers, policy } = this.#setup;
    this.#digester ??= new BodyDigester({
      hasher,
      contentType: headers.get('content-type') ?? '',
      encoded: (headers.get('content-encoding') ?? 'identity') !== 'identity',
      declaredKey: policy.key?.body,
    });
    this.#digester.write(chunk);
    this.#bytesSeen += chunk.length;
    // A quick answer can arrive before the client reports the end of the body.
    if (this.#bytesSeen === wholeNumber(headers.get('content-length'))) this.requestEnd();
  }

  requestEnd(): void {
    if (!this.#setup) return;
    this.#finishRequest(this.#digester?.end() ?? NO_BODY);
    this.#announceInFlight();
  }

  sent(): void {
    this.#sent = true;
    this.#announceInFlight();
  }

  response(status: number, headers: HeaderMap): void {
    this.#sent = true;
    this.#status = status;
    this.#headers = headers;
    this.#answeredAt = this.#now();
    this.#onProgress();
  }

  errorBody(chunk: Buffer): void {
    this.#errorBody ??= new ErrorBody(this.#headers.get('content-encoding'));
    this.#errorBody.append(chunk);
  }

  closed(broken: boolean): void {
    this.isClosed = true;
    this.#cut = broken;
    this.#finishRequest(undefined);
    this.#onProgress();
  }

  /** @param open The request may still be running. */
  evidence(open: boolean): CapturedEvidence {
    if (!open) this.#finishRequest(undefined);
    // An event stream's 200 only opens the channel: the answer is still to come.
    const streaming = this.#status === 200 && this.#headers.get('content-type')?.startsWith('text/event-stream');
    const answered = this.#status !== undefined && !streaming;
    return {
      request: this.#request ?? this.#describe(this.#setup as ExchangeSetup, undefined),
      path: this.#path,
      settledAt: answered ? this.#answeredAt : undefined,
      response: {
        status: streaming && open ? undefined : this.#status,
        headers: this.#headers,
        headersComplete: true,
        receivedAt: this.#answeredAt,
        sent: this.#sent,
        cut: this.#cut,
        errorBody: this.#errorBody?.text() ?? '',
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

  #describe({ method, url, headers, policy, hasher }: ExchangeSetup, body: BodyDigest | undefined): DescribedRequest {
    const size = body ? this.#bytesSeen : wholeNumber(headers.get('content-length'));
    return describeRequest({ method, url, headers, headersComplete: true, body, size }, policy, hasher);
  }
}
