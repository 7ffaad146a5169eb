import { type Hash, PARTIAL_MARK } from '../../model/attempt.js';

/** Hashing takes up to a millisecond a megabyte, and it holds the host's event loop. */
const HEAD_BYTES = 1024 * 1024;
export const TAIL_BYTES = 16 * 1024;

/** Passes on the start of a body and, once it has ended, its last bytes. Of the middle only the length is passed on. */
export class BodyClip {
  #seen = 0;
  #tail: Buffer | undefined;
  readonly #emit: (bytes: Buffer) => void;

  constructor(emit: (bytes: Buffer) => void) {
    this.#emit = emit;
  }

  write(chunk: Buffer): void {
    const room = Math.max(0, HEAD_BYTES - this.#seen);
    this.#seen += chunk.length;
    if (room) this.#emit(chunk.length > room ? chunk.subarray(0, room) : chunk);
    if (chunk.length <= room) return;
    // Copied, because the application may reuse its buffer.
    const last = chunk.subarray(Math.max(room, chunk.length - TAIL_BYTES));
    const before = last.length < TAIL_BYTES ? this.#tail?.subarray(last.length - TAIL_BYTES) : undefined;
    this.#tail = Buffer.concat(before ? [before, last] : [last]);
  }

  end(): void {
    if (this.#isPartial) this.#emit(Buffer.from(`\n${this.#seen}\n`));
    if (this.#tail) this.#emit(this.#tail);
  }

  /** The hash of what was passed on, marked if that was not the whole body. */
  marked(hash: Hash): Hash {
    return this.#isPartial ? PARTIAL_MARK + hash : hash;
  }

  get #isPartial(): boolean {
    return this.#seen > HEAD_BYTES + TAIL_BYTES;
  }
}
