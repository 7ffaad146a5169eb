export type Chunks = AsyncIterable<Buffer>;

const HEAD_BYTES = 512;

/** The first bytes of a stream, and the stream as it was. */
export async function peek(chunks: Chunks): Promise<[head: Buffer, whole: Chunks]> {
  const iterator = chunks[Symbol.asyncIterator]();
  let head = Buffer.alloc(0);
  while (head.length < HEAD_BYTES) {
    const next = await iterator.next();
    if (next.done) break;
    head = Buffer.concat([head, next.value]);
  }
  async function* whole() {
    yield head;
    yield* { [Symbol.asyncIterator]: () => iterator };
  }
  return [head.subarray(0, HEAD_BYTES), whole()];
}

/** A protobuf request starts with the byte that is also a line feed, but text has no other control bytes. */
export function looksBinary(head: Buffer): boolean {
  return head.some((byte) => byte < 0x20 && byte !== 0x09 && byte !== 0x0a && byte !== 0x0d);
}
