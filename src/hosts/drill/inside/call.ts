import type { AsyncResource } from 'node:async_hooks';
import { headerMap } from '../../../capture/header-map.js';
import { isWrite } from '../../../model/attempt.js';
import type { Fault } from '../../../model/drill.js';
import { type Ending, errorTextOf, type ObservedRequest } from '../observed-request.js';
import { addressOf, type Sighting } from '../plan.js';
import { type Reply, SERVER_ERRORS, tooManyRequests } from '../replies.js';
import { type KeptReplies, KeptReply } from './kept-replies.js';
import type { Log } from './log.js';
import type { Inbound } from './origins.js';
import type { Pace, Withheld } from './pacer.js';

/** Long enough to tell from a client's own first backoff. The pacer spares the wait. */
const RETRY_AFTER_SECONDS = 2;

/** How a tap answers its caller in place of the upstream. */
export interface Caller {
  answer(reply: Reply): void;
  /** With the error that this kind of client gives. */
  fail(failure: 'reset' | 'timeout'): void;
  idle?(): number | undefined;
}

export interface CallSetup {
  observed: ObservedRequest;
  sighting: Omit<Sighting, 'attempt' | 'words'>;
  delivery: Inbound['delivery'];
  /** Missing in the plain run. */
  kept: KeptReplies | undefined;
  pace: Pace;
  log: Log;
  context: AsyncResource;
  /** The fault to inject now, if any. Asking counts as injecting it. */
  takeFault(when: 'before-sending' | 'on-reply'): Fault | undefined;
  remoteHost(): string | undefined;
}

/** One request of the project, from its start until its caller knows how it ended. */
export class Call {
  readonly #setup: CallSetup;
  #ending: Ending | undefined;
  #fault: Fault | undefined;
  #planned: Fault | undefined;
  #isInFlight = true;
  #isSuperseded = false;
  #withheld: Withheld | undefined;
  #wasOvertaken = false;
  #isReplayed = false;
  /** Set once a success has arrived that may be needed again. The tap adds its body. */
  keptReply: KeptReply | undefined;

  constructor(setup: CallSetup) {
    this.#setup = setup;
    setup.pace.inFlight++;
  }

  /** Whether the upstream's part is over. What it does from now on must not reach the caller. */
  get isFaulted(): boolean {
    return this.#fault !== undefined || this.#isReplayed;
  }

  get isWithheld(): boolean {
    return this.#withheld !== undefined;
  }

  write(chunk: Buffer | undefined): void {
    if (chunk) this.#setup.observed.write(chunk);
  }

  endBody(): void {
    this.#setup.observed.endBody();
    this.#log();
  }

  /** A lower layer has the same request, and speaks for it. */
  supersede(): void {
    if (!this.#isInFlight) return;
    this.#isSuperseded = true;
    this.#land();
    this.#log();
  }

  /** Whether the request is not to be sent. `refuse` must follow. */
  isRefused(): boolean {
    this.#fault ??= this.#setup.takeFault('before-sending');
    return this.isFaulted;
  }

  /** Settles now whether the reply will be lost, for a tap that cannot take back any of it. */
  willLoseReply(): boolean {
    this.#planned = this.#setup.takeFault('on-reply');
    return this.#planned !== undefined;
  }

  refuse(caller: Caller): void {
    this.#answer(caller, tooManyRequests(RETRY_AFTER_SECONDS));
  }

  /** Returns whether the reply is lost. The caller then hears of that, and must hear nothing else. */
  replied(status: number, headers: unknown, caller: Caller): boolean {
    return this.#arrived({ status, headers: headerMap(headers) }, caller);
  }

  /** The same for an error, which is all that a mock with no answer left can give. */
  failed(error: unknown, caller: Caller): boolean {
    return this.#arrived({ errorText: errorTextOf(error) }, caller);
  }

  /** The caller has given up. */
  abandoned(error: unknown): void {
    if (this.#withheld) this.#end({ errorText: 'timeout' });
    else if (this.#isInFlight) this.#end({ errorText: errorTextOf(error) });
  }

  #arrived(ending: Omit<Ending, 'at'>, caller: Caller): boolean {
    if (!this.#isInFlight || this.isFaulted) return this.isFaulted;
    this.#fault = this.#planned ?? this.#setup.takeFault('on-reply');
    if (this.#fault === '502' || this.#fault === '500') this.#answer(caller, SERVER_ERRORS[this.#fault]);
    else if (this.#fault === 'reset') this.#fail(caller, 'reset');
    else if (this.#fault === 'timeout') this.#withhold(caller);
    else this.#passOn(ending, caller);
    return this.isFaulted;
  }

  #passOn(ending: Omit<Ending, 'at'>, caller: Caller): void {
    const { kept, observed } = this.#setup;
    const { status, headers } = ending;
    const attempt = kept && observed.attempt();
    const hasRunOut = kept?.isNeeded && (status === undefined || status >= 500);
    const earlier = attempt && hasRunOut ? kept.byAddress.get(addressOf(attempt))?.again() : undefined;
    this.#isReplayed = earlier !== undefined;
    if (earlier) this.#answer(caller, earlier);
    else this.#end(ending);
    if (!attempt || !headers || status === undefined || status >= 300) return;
    this.keptReply = new KeptReply(status, headers);
    kept.byAddress.set(addressOf(attempt), this.keptReply);
  }

  #answer(caller: Caller, reply: Reply): void {
    this.#end({ status: reply.status, headers: headerMap(reply.headers) });
    this.#tell(() => caller.answer(reply));
  }

  #fail(caller: Caller, failure: 'reset' | 'timeout'): void {
    this.#end({ errorText: failure });
    this.#tell(() => caller.fail(failure));
  }

  #withhold(caller: Caller): void {
    this.#end({ errorText: 'timeout' });
    this.#withheld = {
      idle: () => this.#setup.context.runInAsyncScope(() => caller.idle?.()),
      expire: () => this.#fail(caller, 'timeout'),
      overtaken: () => {
        this.#record({ errorText: 'timeout' });
        this.#wasOvertaken = true;
      },
    };
    this.#setup.pace.withheld.set(this.#withheld, { wasIdle: false });
  }

  /** In the request's own context, which a shared socket's callbacks lack, and outside the client's current call. */
  #tell(work: () => void): void {
    this.#setup.context.runInAsyncScope(() => void Promise.resolve().then(work));
  }

  #end(ending: Omit<Ending, 'at'>): void {
    if (this.#withheld) this.#setup.pace.withheld.delete(this.#withheld);
    this.#withheld = undefined;
    this.#land();
    this.#record(ending);
  }

  #record(ending: Omit<Ending, 'at'>): void {
    if (this.#wasOvertaken) return;
    this.#ending = { ...ending, at: this.#setup.pace.now() };
    this.#log();
  }

  #land(): void {
    if (this.#isInFlight) this.#setup.pace.inFlight--;
    this.#isInFlight = false;
  }

  #log(): void {
    const { observed, sighting, delivery, log, remoteHost } = this.#setup;
    const attempt = observed.attempt(this.#ending);
    if (!attempt) return;
    if (delivery) attempt.declaration = { id: attempt.traceId, run: delivery, source: 'delivery' };
    const fault = delivery === 'first' && isWrite(attempt.request) ? 'redelivery' : this.#fault;
    const words = isWrite(attempt.request) ? observed.words() : [];
    log({ ...sighting, attempt, words, fault, remoteHost: remoteHost(), isSuperseded: this.#isSuperseded });
  }
}
