import { MalformedError } from '../../otlp/spans.js';
import { isZstd } from './compression.js';
import { MAX_MESSAGE_BYTES, TOO_LARGE } from './limits.js';

/**
 * - `framed`: each request follows its length in four bytes, as the Collector's file exporter writes them
 * - `bare`: one request, or several joined, which protobuf reads as one
 */
export type Framing = 'framed' | 'bare';

export const RESOURCE_SPANS_TAG = 0x0a;
const LONGEST_HEADER = 6;

/** Whether these bytes begin with a plausible length, and a message in one of the file exporter's encodings. */
export function startsWithFrame(head: Buffer): boolean {
  if (head.length <= 4 || (head[0] as number) > 8 || head.readUInt32BE(0) === 0) return false;
  const message = head.subarray(4);
  return message[0] === RESOURCE_SPANS_TAG || isZstd(message) || message.toString('latin1', 0, 10) === '{"resource';
}

/** With its header. `undefined` until the header is whole. */
function sizeOfNext(bytes: Buffer, framing: Framing, offset: number): number | undefined {
  if (framing === 'framed') return bytes.length < 4 ? undefined : 4 + bytes.readUInt32BE(0);
  let length = 0;
  for (const [at, byte] of bytes.subarray(0, LONGEST_HEADER + 1).entries()) {
    if (at === 0 ? byte !== RESOURCE_SPANS_TAG : at === LONGEST_HEADER)
      throw new MalformedError(`byte ${offset}: not an OTLP trace request`);
    if (at > 0) length += (byte & 0x7f) * 128 ** (at - 1);
    if (at > 0 && byte < 0x80) return at + 1 + length;
  }
  return undefined;
}

/**
 * Cuts a stream into messages that each parse as a request. A bare request is cut between its resources.
 * @param warn Hears if the last frame is unfinished, as it is in a file that is still being written.
 */
export async function* protobufMessages(chunks: AsyncIterable<Buffer>, framing: Framing, warn: (text: string) => void) {
  let parts: Buffer[] = [];
  let [offset, buffered] = [0, 0];
  let size: number | undefined;
  for await (const chunk of chunks) {
    parts.push(chunk);
    buffered += chunk.length;
    if (buffered < (size ?? 0)) continue;
    let rest = Buffer.concat(parts);
    for (size = sizeOfNext(rest, framing, offset); size !== undefined; size = sizeOfNext(rest, framing, offset)) {
      if (size > MAX_MESSAGE_BYTES) throw new MalformedError(`byte ${offset}: the message ${TOO_LARGE}`);
      if (size > rest.length) break;
      yield { bytes: rest.subarray(framing === 'framed' ? 4 : 0, size), offset };
      offset += size;
      rest = rest.subarray(size);
    }
    [parts, buffered] = [[rest], rest.length];
  }
  if (!buffered) return;
  if (framing === 'framed' && offset) return warn(`the message at byte ${offset} is unfinished and was left out`);
  throw new MalformedError(
    `byte ${offset + buffered}: the file is cut off: the message that starts at byte ${offset} never ends`,
  );
}
