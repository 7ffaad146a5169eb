/** An AbortSignal for a moment of the monotonic clock. It costs no timer until someone asks for it. */
export class Deadline {
  readonly #at: number;
  #signal?: AbortSignal;
  #timer?: NodeJS.Timeout;
  #cancelled = false;

  constructor(at: number) {
    this.#at = at;
  }

  get hasPassed(): boolean {
    return performance.now() >= this.#at;
  }

  get signal(): AbortSignal {
    if (this.#signal) return this.#signal;
    const controller = new AbortController();
    const abort = () => controller.abort(new DOMException("The guard's deadline has passed.", 'TimeoutError'));
    if (this.hasPassed) abort();
    else if (!this.#cancelled) this.#timer = setTimeout(abort, this.#at - performance.now());
    this.#signal = controller.signal;
    return this.#signal;
  }

  cancel(): void {
    this.#cancelled = true;
    clearTimeout(this.#timer);
  }
}
