import { GuardError } from './errors.js';

/** Keeps a store open for as long as any call needs it, so that closing never loses a receipt. */
export class Lifetime {
  readonly #closeStore: () => Promise<void>;
  #calls = 0;
  #onIdle?: () => void;
  #closed?: Promise<void>;

  constructor(closeStore: () => Promise<void>) {
    this.#closeStore = closeStore;
  }

  async during<Result>(call: () => Promise<Result>): Promise<Result> {
    if (this.#closed) throw new GuardError('GUARD_CLOSED', 'The guard is closed. This call ran nothing.');
    this.#calls++;
    try {
      return await call();
    } finally {
      if (--this.#calls === 0) this.#onIdle?.();
    }
  }

  async close(waitMs: number): Promise<void> {
    this.#closed ??= new Promise<void>((resolve) => {
      this.#onIdle = resolve;
      if (!this.#calls) resolve();
    }).then(this.#closeStore);
    let timer: NodeJS.Timeout | undefined;
    const patience = new Promise((resolve) => {
      timer = setTimeout(resolve, waitMs);
    });
    await Promise.race([this.#closed, patience]).finally(() => clearTimeout(timer));
  }
}
