import { createHmac, createSecretKey, type KeyObject, randomBytes } from 'node:crypto';
import type { Hash } from '../model/attempt.js';

/** Keeps equal text in different roles from having equal hashes. */
type Domain = 'path' | 'query' | 'payload' | 'key' | 'caller' | 'invocation' | 'operation' | 'job' | 'secret';

export interface StreamingHash {
  update(bytes: Uint8Array): void;
  finish(): Hash;
}

const HASH_BYTES = 16;
const SECRET_ID_LENGTH = 8;

let processSecret: Buffer | undefined;

export class Hasher {
  /** Tells whether two hashes are comparable. */
  readonly secretId: string;
  readonly #key: KeyObject;

  /** Without a secret, hashes are comparable within this process only. */
  constructor(secret: string | undefined) {
    processSecret ??= randomBytes(32);
    this.#key = createSecretKey(secret ? Buffer.from(secret) : processSecret);
    this.secretId = this.hash('secret', '').slice(0, SECRET_ID_LENGTH);
  }

  hash(domain: Domain, text: string): Hash {
    return createHmac('sha256', this.#key).update(`${domain}\0${text}`).digest().toString('base64url', 0, HASH_BYTES);
  }

  stream(domain: Domain): StreamingHash {
    const hmac = createHmac('sha256', this.#key).update(`${domain}\0`);
    return {
      update: (bytes) => void hmac.update(bytes),
      finish: () => hmac.digest().toString('base64url', 0, HASH_BYTES),
    };
  }
}
