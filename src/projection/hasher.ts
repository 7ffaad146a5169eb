import { createHmac, createSecretKey, type KeyObject, randomBytes } from 'node:crypto';
import type { Hash } from '../model/attempt.js';
import { MAX_SHORT_BYTES, message, ShortHmac } from './short-hmac.js';

/** Keeps equal text in different roles from having equal hashes. */
type Domain = 'path' | 'query' | 'payload' | 'key' | 'caller' | 'invocation' | 'operation' | 'job' | 'secret';

export interface StreamingHash {
  update(bytes: Uint8Array): void;
  finish(): Hash;
}

const HASH_BYTES = 16;
const SECRET_ID_LENGTH = 8;

let processSecret: Buffer | undefined;

/** Returns false, leaving nothing written, if the text is not ASCII. */
function writeAscii(text: string, start: number): boolean {
  let allBits = 0;
  for (let at = 0; at < text.length; at++) {
    const code = text.charCodeAt(at);
    message[start + at] = code;
    allBits |= code;
  }
  if (allBits > 0x7f) message.fill(0);
  return allBits <= 0x7f;
}

export class Hasher {
  /** Tells whether two hashes are comparable. */
  readonly secretId: string;
  readonly #key: KeyObject;
  readonly #short: ShortHmac;

  /** Without a secret, hashes are comparable within this process only. */
  constructor(secret: string | undefined) {
    processSecret ??= randomBytes(32);
    const key = secret ? Buffer.from(secret) : processSecret;
    this.#key = createSecretKey(key);
    this.#short = new ShortHmac(key);
    this.secretId = this.hash('secret', '').slice(0, SECRET_ID_LENGTH);
  }

  hash(domain: Domain, text: string): Hash {
    const start = domain.length + 1;
    if (start + text.length > MAX_SHORT_BYTES || !writeAscii(text, start))
      return this.hashBytes(domain, Buffer.from(text));
    writeAscii(domain, 0);
    return this.#short.digest(start + text.length);
  }

  hashBytes(domain: Domain, bytes: Uint8Array, length = bytes.length): Hash {
    const start = domain.length + 1;
    if (start + length > MAX_SHORT_BYTES) {
      const stream = this.stream(domain);
      stream.update(bytes.subarray(0, length));
      return stream.finish();
    }
    writeAscii(domain, 0);
    for (let at = 0; at < length; at++) message[start + at] = bytes[at] as number;
    return this.#short.digest(start + length);
  }

  stream(domain: Domain): StreamingHash {
    const hmac = createHmac('sha256', this.#key).update(`${domain}\0`);
    return {
      update: (bytes) => void hmac.update(bytes),
      finish: () => hmac.digest().toString('base64url', 0, HASH_BYTES),
    };
  }
}
