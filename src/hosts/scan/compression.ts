import { pipeline } from 'node:stream';
import { createGunzip } from 'node:zlib';
import { MalformedError } from '../../otlp/spans.js';
import type { Chunks } from './chunks.js';
import { MAX_MESSAGE_BYTES, TOO_LARGE } from './limits.js';

interface ZstdDecoder {
  push(bytes: Uint8Array, isLast?: boolean): void;
}

const ZSTD_MAGIC = 0xfd2fb528;
const SINGLE_SEGMENT = 0x20;
/** What `zstd` itself decodes without being asked to. */
const MAX_WINDOW_BYTES = 128 * 1024 * 1024;
/** Four bytes can stand for 128 KiB, so this bounds what one step can produce. */
const STEP_BYTES = 2048;

export const isGzip = (head: Buffer) => head[0] === 0x1f && head[1] === 0x8b;
export const isZstd = (head: Buffer) => head.length >= 4 && head.readUInt32LE(0) === ZSTD_MAGIC;

export async function* gunzipped(chunks: Chunks): Chunks {
  const gunzip = createGunzip({ chunkSize: 256 * 1024 });
  try {
    // An error reaches the reader through the stream itself.
    yield* pipeline(chunks, gunzip, () => {});
  } catch (error) {
    const { code, message } = error as NodeJS.ErrnoException;
    if (!code?.startsWith('Z_')) throw error;
    const cause = code === 'Z_BUF_ERROR' ? 'the gzip file is cut off' : `not valid gzip (${message})`;
    throw new MalformedError(`byte ${gunzip.bytesWritten}: ${cause}`);
  }
}

/** The memory that the decoder would take for a frame (RFC 8878, section 3.1.1.1). */
function windowOf(frame: Buffer): number {
  const [flags = 0, descriptor = 0] = frame.subarray(4);
  if (!(flags & SINGLE_SEGMENT)) return 2 ** (10 + (descriptor >> 3)) * (1 + (descriptor & 7) / 8);
  const sizeAt = 5 + ([0, 1, 2, 4][flags & 3] as number);
  return frame.subarray(sizeAt, sizeAt + 2 ** (flags >> 6)).reduceRight((size, byte) => size * 256 + byte, 0);
}

class ZstdReader {
  readonly #decoder: ZstdDecoder;
  #blocks: Buffer[] = [];

  constructor(head: Buffer) {
    if (windowOf(head) > MAX_WINDOW_BYTES)
      throw new MalformedError('its zstd window is larger than the limit of 128 MiB; unpack it with `zstd -d`');
    // Node 20 has no zstd of its own. Most runs never need one, so it is loaded here.
    const { Decompress } = require('fzstd') as {
      Decompress: new (onBlock: (block: Uint8Array) => void) => ZstdDecoder;
    };
    this.#decoder = new Decompress((block) => this.#blocks.push(Buffer.from(block)));
  }

  *write(bytes: Buffer): Generator<Buffer> {
    for (let at = 0; at < bytes.length; at += STEP_BYTES) {
      try {
        this.#decoder.push(bytes.subarray(at, at + STEP_BYTES));
      } catch {
        throw new MalformedError('not valid zstd');
      }
      yield* this.#blocks.splice(0);
    }
  }

  /** What was still held. `undefined` if the last frame is unfinished. */
  end(): Buffer[] | undefined {
    try {
      this.#decoder.push(new Uint8Array(), true);
      return this.#blocks;
    } catch {
      return undefined;
    }
  }
}

/** One message that the file exporter has compressed by itself. */
export function unzstdMessage(message: Buffer): Buffer {
  const reader = new ZstdReader(message);
  const blocks: Buffer[] = [];
  let size = 0;
  for (const block of reader.write(message)) {
    size += block.length;
    if (size > MAX_MESSAGE_BYTES) throw new MalformedError(`it ${TOO_LARGE}`);
    blocks.push(block);
  }
  const rest = reader.end();
  if (!rest) throw new MalformedError('not valid zstd');
  return Buffer.concat([...blocks, ...rest]);
}

/**
 * An ordinary `.zst` file.
 * @param chunks The first holds the whole header of the first frame.
 * @param warn Hears if the last frame is unfinished, as it is in a file that is still being written.
 */
export async function* unzstd(chunks: Chunks, warn: (text: string) => void): Chunks {
  let reader: ZstdReader | undefined;
  let hasRead = false;
  for await (const chunk of chunks) {
    reader ??= new ZstdReader(chunk);
    for (const block of reader.write(chunk)) {
      hasRead = true;
      yield block;
    }
  }
  const rest = reader?.end();
  if (rest) yield* rest;
  else if (hasRead) warn('the last zstd frame is unfinished, and its end was left out');
  else throw new MalformedError('the zstd file is cut off');
}
