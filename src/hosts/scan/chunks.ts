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
