const MAX_BYTES = 4096;
const MAX_DECODED_BYTES = 64 * 1024;

/** The start of an error response's body. */
export class ErrorBody {
  #bytes: Buffer = Buffer.alloc(0);
  readonly #encoding: string;

  constructor(contentEncoding: string | undefined) {
    this.#encoding = contentEncoding?.trim().toLowerCase() ?? 'identity';
  }

  append(chunk: Buffer): void {
    const room = MAX_BYTES - this.#bytes.length;
    if (room > 0) this.#bytes = Buffer.concat([this.#bytes, chunk.subarray(0, room)]);
  }

  /** Empty when the bytes cannot be decoded. */
  text(): string {
    if (this.#encoding === 'identity' || !this.#bytes.length) return this.#bytes.toString();
    const { brotliDecompressSync, constants, unzipSync } = process.getBuiltinModule('node:zlib');
    const isBrotli = this.#encoding === 'br';
    // Flushing instead of finishing lets a cut stream yield what it has.
    const finishFlush = isBrotli ? constants.BROTLI_OPERATION_FLUSH : constants.Z_SYNC_FLUSH;
    try {
      const decode = isBrotli ? brotliDecompressSync : unzipSync;
      return decode(this.#bytes, { finishFlush, maxOutputLength: MAX_DECODED_BYTES }).toString('utf8', 0, MAX_BYTES);
    } catch {
      return '';
    }
  }
}
