import type { Readable } from 'node:stream';
import { createGunzip } from 'node:zlib';
import { Refused, refusal } from './export.js';

/** The bytes that all requests in progress may hold together. */
export class MemoryBudget {
  used = 0;
  readonly limit: number;

  constructor(limit: number) {
    this.limit = limit;
  }
}

/** One request's share of the budget. */
export class Allowance {
  #used = 0;
  #promised = 0;
  readonly #budget: MemoryBudget;
  readonly #weight: number;

  /** @param weight What each byte of the body will take in all, with what is decoded and made from it. */
  constructor(budget: MemoryBudget, weight: number) {
    this.#budget = budget;
    this.#weight = weight;
  }

  /** Sets room aside for a body of known length, so that it is refused before it is read or not at all. */
  expect(bodyBytes: number): void {
    const promised = this.#used + bodyBytes * this.#weight;
    this.#requireRoom(promised);
    this.#set(this.#used, promised);
  }

  /** Gives back the room for what has not arrived. */
  stopExpecting(): void {
    this.#set(this.#used, 0);
  }

  take(bodyBytes: number): void {
    const used = this.#used + bodyBytes * this.#weight;
    this.#requireRoom(used);
    this.#set(used, this.#promised);
  }

  /** Counts what the request is now known to hold, if that is more, so that later requests find less room. */
  holdAtLeast(bytes: number): void {
    this.#set(Math.max(this.#used, bytes), this.#promised);
  }

  release(): void {
    this.#set(0, 0);
  }

  get #held(): number {
    return Math.max(this.#used, this.#promised);
  }

  /** A request that is alone always fits, or its sender would retry it for ever. */
  #requireRoom(bytes: number): void {
    const others = this.#budget.used - this.#held;
    if (bytes > this.#held && others > 0 && others + bytes > this.#budget.limit) throw busy();
  }

  #set(used: number, promised: number): void {
    this.#budget.used += Math.max(used, promised) - this.#held;
    this.#used = used;
    this.#promised = promised;
  }
}

export function busy(): Refused {
  return new Refused(refusal.unavailable('too much is in progress; try again'));
}

export function tooLarge(maxBytes: number): Refused {
  return new Refused(refusal.tooLarge(`the request is larger than the limit of ${maxBytes} bytes`));
}

/** Reads a stream whole. On a refusal the stream is left open, so that the reply can still be sent. */
export function readBounded(stream: Readable, maxBytes: number, allowance?: Allowance): Promise<Buffer> {
  return new Promise((resolve, reject) => {
    let chunks: Buffer[] = [];
    let size = 0;
    function onData(chunk: Buffer): void {
      try {
        size += chunk.length;
        if (size > maxBytes) throw tooLarge(maxBytes);
        allowance?.take(chunk.length);
        chunks.push(chunk);
      } catch (error) {
        chunks = [];
        stream.off('data', onData);
        reject(error);
      }
    }
    stream.on('data', onData).on('error', reject);
    stream.once('end', () => resolve(chunks.length === 1 ? (chunks.pop() as Buffer) : Buffer.concat(chunks.splice(0))));
    stream.once('close', () => stream.readableEnded || reject(new Error('the stream closed early')));
  });
}

/** The same for a body whose length the HTTP parser enforces. Its chunks are let go at once, which halves its memory. */
export function readKnown(stream: Readable, length: number, allowance: Allowance): Promise<Buffer> {
  allowance.expect(length);
  return new Promise((resolve, reject) => {
    let body: Buffer | undefined = Buffer.allocUnsafe(length);
    let size = 0;
    function onData(chunk: Buffer): void {
      try {
        allowance.take(chunk.length);
        size += chunk.copy(body as Buffer, size);
      } catch (error) {
        finish();
        reject(error);
      }
    }
    // The stream can outlive the request, and must not keep its body.
    function finish(): Buffer | undefined {
      const whole = body;
      body = undefined;
      stream.off('data', onData);
      return size === length ? whole : undefined;
    }
    function onEnd(): void {
      if (!body) return;
      const whole = finish();
      if (whole) resolve(whole);
      else reject(new Error('the stream closed early'));
    }
    stream.on('data', onData).on('error', reject).once('end', onEnd).once('close', onEnd);
  });
}

/** Stops at the limit, so that a small body cannot unpack into a large one. */
export async function gunzipBounded(bytes: Buffer, maxBytes: number, allowance?: Allowance): Promise<Buffer> {
  if (!bytes.length) return bytes;
  const gunzip = createGunzip({ chunkSize: 128 * 1024 });
  try {
    return await readBounded(gunzip.end(bytes), maxBytes, allowance);
  } catch (error) {
    throw error instanceof Refused
      ? error
      : new Refused(refusal.badData(`not valid gzip: ${(error as Error).message}`));
  } finally {
    gunzip.destroy();
  }
}
