export const FRAME_HEADER_BYTES = 5;

/** A unary call's one message. */
export interface GrpcMessage {
  compressed: boolean;
  bytes: Buffer;
}

export function frameHeader({ compressed, bytes }: GrpcMessage): Buffer {
  const header = Buffer.alloc(FRAME_HEADER_BYTES, Number(compressed));
  header.writeUInt32BE(bytes.length, 1);
  return header;
}

/** `undefined` unless the body is exactly one message. */
export function unframe(body: Buffer): GrpcMessage | undefined {
  if (body.length < FRAME_HEADER_BYTES || body.readUInt32BE(1) !== body.length - FRAME_HEADER_BYTES) return undefined;
  return { compressed: body[0] === 1, bytes: body.subarray(FRAME_HEADER_BYTES) };
}
