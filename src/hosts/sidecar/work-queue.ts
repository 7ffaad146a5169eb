import type { Steps } from '../../model/steps.js';

/** Each turn of the event loop accepts only one connection, so turns must be short. */
const SLICE_MS = 5;

interface Job {
  steps: Steps<unknown>;
  addedAt: number;
  resolve(result: unknown): void;
  reject(error: unknown): void;
}

/** Runs jobs one after another, in slices between which the event loop turns. */
export class WorkQueue {
  readonly #waiting: Job[] = [];
  #running: Job | undefined;
  #isScheduled = false;

  /** How long the next job has been waiting. */
  get delayMs(): number {
    const [next] = this.#waiting;
    return next ? performance.now() - next.addedAt : 0;
  }

  run<Result>(steps: Steps<Result>): Promise<Result> {
    return new Promise((resolve, reject) => {
      this.#waiting.push({ steps, addedAt: performance.now(), resolve, reject });
      this.#schedule();
    });
  }

  #schedule(): void {
    if (this.#isScheduled || !(this.#running || this.#waiting.length)) return;
    this.#isScheduled = true;
    setImmediate(() => this.#slice());
  }

  #slice(): void {
    const until = performance.now() + SLICE_MS;
    do {
      this.#running ??= this.#waiting.shift();
      if (this.#running) this.#step(this.#running);
    } while ((this.#running || this.#waiting.length) && performance.now() < until);
    this.#isScheduled = false;
    this.#schedule();
  }

  #step({ steps, resolve, reject }: Job): void {
    try {
      const step = steps.next();
      if (!step.done) return;
      resolve(step.value);
    } catch (error) {
      reject(error);
    }
    this.#running = undefined;
  }
}
