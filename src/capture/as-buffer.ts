export function asBuffer(chunk: unknown, encoding?: unknown): Buffer | undefined {
  if (typeof chunk === 'string') {
    return Buffer.from(chunk, typeof encoding === 'string' && Buffer.isEncoding(encoding) ? encoding : 'utf8');
  }
  if (Buffer.isBuffer(chunk)) return chunk;
  if (ArrayBuffer.isView(chunk)) return Buffer.from(chunk.buffer, chunk.byteOffset, chunk.byteLength);
  return chunk instanceof ArrayBuffer ? Buffer.from(chunk) : undefined;
}

/** Each is more than a digest reads of a body's start or end. */
const [START_LENGTH, END_LENGTH] = [1_100_000, 50_000];
const LENGTH_AT = 4000;

/** The same for an observer of a request. Encoding a huge string takes long, so its middle is left out. */
export function asBodyBytes(chunk: unknown, encoding?: unknown): Buffer | undefined {
  const isHuge = typeof chunk === 'string' && chunk.length > START_LENGTH + END_LENGTH;
  if (!isHuge || (typeof encoding === 'string' && !/^utf-?8$/i.test(encoding))) return asBuffer(chunk, encoding);
  // Its length goes near the end, where it is hashed, so that a longer string is another body.
  const end = `${chunk.slice(-END_LENGTH, -LENGTH_AT)}${chunk.length}${chunk.slice(-LENGTH_AT)}`;
  return Buffer.from(chunk.slice(0, START_LENGTH) + end);
}
