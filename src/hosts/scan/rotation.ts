// logrotate's `copytruncate` empties a file under a Collector that goes on writing where it was, behind a gap of NULs.

import { type Chunks, looksBinary, peek } from './chunks.js';
import { MAX_MESSAGE_BYTES } from './limits.js';
import { RESOURCE_SPANS_TAG, startsWithFrame } from './protobuf-messages.js';

const NEWLINE = 0x0a;

async function* pastGap(chunks: Chunks): Chunks {
  let isPast = false;
  for await (const chunk of chunks) {
    const start: number = isPast ? 0 : chunk.findIndex((byte) => byte !== 0);
    isPast = start >= 0;
    if (isPast) yield chunk.subarray(start);
  }
}

/** A length can end in the byte with which a request begins, so the request's first field must fit in the frame too. */
function isFrame(bytes: Buffer): boolean {
  if (!startsWithFrame(bytes)) return false;
  // The last bytes of a cut line of JSON can look like a length too.
  if (bytes[4] !== RESOURCE_SPANS_TAG) return bytes.toString('latin1', 2, 5) !== '}\n{';
  if (!looksBinary(bytes.subarray(4))) return false;
  const varint = bytes.subarray(5, 6 + bytes.subarray(5).findIndex((byte) => byte < 0x80));
  const fieldLength = varint.reduceRight((length, byte) => length * 128 + (byte & 0x7f), 0);
  return 1 + varint.length + fieldLength <= bytes.readUInt32BE(0);
}

/** The Collector writes in blocks, so the start of a line can have gone to the rotated file. */
function isEndOfLine(line: string): boolean {
  if (!line.endsWith('}')) return false;
  try {
    JSON.parse(line);
    return false;
  } catch {
    return true;
  }
}

async function* fromWholeLine(chunks: Chunks, warn: (text: string) => void): Chunks {
  let held: Buffer[] | undefined = [];
  let size = 0;
  for await (const chunk of chunks) {
    if (!held) {
      yield chunk;
      continue;
    }
    held.push(chunk);
    size += chunk.length;
    if (!chunk.includes(NEWLINE) && size <= MAX_MESSAGE_BYTES) continue;
    const start: Buffer = Buffer.concat(held);
    held = undefined;
    const lineEnd = start.indexOf(NEWLINE);
    const isCut = isEndOfLine(start.toString('utf8', 0, lineEnd));
    if (isCut) warn('line 1 lost its start when the file was rotated, and was left out');
    yield isCut ? start.subarray(lineEnd) : start;
  }
  yield* held ?? [];
}

/** What follows the gap. */
export async function* afterRotation(chunks: Chunks, warn: (text: string) => void): Chunks {
  const [head, rest] = await peek(pastGap(chunks));
  // The length before a framed message begins with NULs of its own.
  const ownNuls = [3, 2, 1].map((count) => Buffer.alloc(count)).find((nuls) => isFrame(Buffer.concat([nuls, head])));
  if (ownNuls) yield ownNuls;
  yield* ownNuls ? rest : fromWholeLine(rest, warn);
}
