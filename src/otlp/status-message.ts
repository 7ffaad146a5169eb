// google.rpc.Status, the body of every OTLP failure.
import { MalformedError } from './spans.js';
import { bytesField, FieldCursor, tagOf, utf8, varintField, WIRE } from './wire.js';

const RETRY_INFO = 'type.googleapis.com/google.rpc.RetryInfo';

export function encodeStatus(code: number, message: string, retryAfterMs?: number): Buffer {
  let status = varintField(1, code) + bytesField(2, utf8(message));
  if (retryAfterMs !== undefined) {
    const delay =
      varintField(1, Math.floor(retryAfterMs / 1000)) + varintField(2, Math.round(retryAfterMs % 1000) * 1e6);
    status += bytesField(3, bytesField(1, RETRY_INFO) + bytesField(2, bytesField(1, delay)));
  }
  return Buffer.from(status, 'latin1');
}

function fieldsOf(cursor: FieldCursor, field: number): FieldCursor[] {
  const found: FieldCursor[] = [];
  while (cursor.next()) if (cursor.tag === tagOf(field, WIRE.bytes)) found.push(cursor.enter());
  return found;
}

function delayMs(duration: FieldCursor): number {
  let ms = 0;
  while (duration.next()) {
    if (duration.tag === tagOf(1, WIRE.varint)) ms += duration.integer() * 1000;
    if (duration.tag === tagOf(2, WIRE.varint)) ms += duration.integer() / 1e6;
  }
  return Math.max(0, ms);
}

/** What can be read from bytes that should be a Status. */
export function decodeStatus(bytes: Buffer): { message?: string; retryAfterMs?: number } {
  const status: { message?: string; retryAfterMs?: number } = {};
  try {
    for (const cursor = new FieldCursor(bytes); cursor.next(); ) {
      if (cursor.tag === tagOf(2, WIRE.bytes)) status.message = cursor.text();
      if (cursor.tag !== tagOf(3, WIRE.bytes) || !cursor.text().includes(RETRY_INFO)) continue;
      const [duration] = fieldsOf(cursor.enter(), 2).flatMap((retryInfo) => fieldsOf(retryInfo, 1));
      status.retryAfterMs = duration ? delayMs(duration) : 0;
    }
  } catch (error) {
    if (!(error instanceof MalformedError)) throw error;
  }
  return status;
}
