// HMAC-SHA-256 (FIPS 180-4, RFC 2104) for short messages. Setting up one of node:crypto's costs several times more
// than hashing a few hundred bytes does, and each request needs two or three.
import { createHash } from 'node:crypto';

const BLOCK = 64;
export const MAX_SHORT_BYTES = 1024;

const PRIMES: number[] = [];
for (let n = 2; PRIMES.length < 64; n++) if (PRIMES.every((prime) => n % prime)) PRIMES.push(n);
const firstFractionBits = (root: number) => (root % 1) * 2 ** 32;
const ROUND_CONSTANTS = Int32Array.from(PRIMES, (prime) => firstFractionBits(Math.cbrt(prime)));
const INITIAL_STATE = Int32Array.from(PRIMES.slice(0, 8), (prime) => firstFractionBits(Math.sqrt(prime)));

const state = new Int32Array(8);
const schedule = new Int32Array(64);
/** The message goes here, and is wiped as it is hashed. There is room for its padding. */
export const message = new Uint8Array(MAX_SHORT_BYTES + 2 * BLOCK);
const messageWords = new DataView(message.buffer);

const rotate = (word: number, bits: number) => (word >>> bits) | (word << (32 - bits));
const wordAt = (words: Int32Array, at: number) => words[at] as number;

/** Mixes the block in the first 16 words of the schedule into the state. */
function compress(): void {
  for (let at = 16; at < 64; at++) {
    const early = wordAt(schedule, at - 15);
    const late = wordAt(schedule, at - 2);
    const spread =
      (rotate(early, 7) ^ rotate(early, 18) ^ (early >>> 3)) + (rotate(late, 17) ^ rotate(late, 19) ^ (late >>> 10));
    schedule[at] = (((wordAt(schedule, at - 16) + wordAt(schedule, at - 7)) | 0) + (spread | 0)) | 0;
  }
  let a = wordAt(state, 0);
  let b = wordAt(state, 1);
  let c = wordAt(state, 2);
  let d = wordAt(state, 3);
  let e = wordAt(state, 4);
  let f = wordAt(state, 5);
  let g = wordAt(state, 6);
  let h = wordAt(state, 7);
  for (let at = 0; at < 64; at++) {
    const choice = ((rotate(e, 6) ^ rotate(e, 11) ^ rotate(e, 25)) + (g ^ (e & (f ^ g)))) | 0;
    const input = (((h + choice) | 0) + ((wordAt(ROUND_CONSTANTS, at) + wordAt(schedule, at)) | 0)) | 0;
    const majority = ((rotate(a, 2) ^ rotate(a, 13) ^ rotate(a, 22)) + ((a & b) ^ (c & (a ^ b)))) | 0;
    h = g;
    g = f;
    f = e;
    e = (d + input) | 0;
    d = c;
    c = b;
    b = a;
    a = (input + majority) | 0;
  }
  state[0] = wordAt(state, 0) + a;
  state[1] = wordAt(state, 1) + b;
  state[2] = wordAt(state, 2) + c;
  state[3] = wordAt(state, 3) + d;
  state[4] = wordAt(state, 4) + e;
  state[5] = wordAt(state, 5) + f;
  state[6] = wordAt(state, 6) + g;
  state[7] = wordAt(state, 7) + h;
}

/** Continues from a state over so many bytes of the message. */
function absorb(from: Int32Array, length: number): void {
  for (let at = 0; at < 8; at++) state[at] = wordAt(from, at);
  for (let offset = 0; offset < length; offset += BLOCK) {
    for (let at = 0; at < 16; at++) {
      schedule[at] = messageWords.getInt32(offset + 4 * at);
      messageWords.setInt32(offset + 4 * at, 0);
    }
    compress();
  }
}

/** Pads a message that follows the key's block, and hashes it. */
function finish(afterKey: Int32Array, length: number): void {
  const padded = (length + 8 + BLOCK) & -BLOCK;
  message[length] = 0x80;
  messageWords.setInt32(padded - 4, (BLOCK + length) * 8);
  absorb(afterKey, padded);
}

function stateAfterKey(key: Uint8Array, pad: number): Int32Array {
  for (let at = 0; at < BLOCK; at++) message[at] = (key[at] ?? 0) ^ pad;
  absorb(INITIAL_STATE, BLOCK);
  return state.slice();
}

const ALPHABET = Buffer.from('ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_');
const characters = Array.from({ length: 22 }, () => 0);

/** The first 128 bits of the state. */
function stateInBase64Url(): string {
  state[4] = 0;
  for (let at = 0, bit = 0; at < characters.length; at++, bit += 6) {
    const following = (wordAt(state, (bit >> 5) + 1) >>> 1) >>> (31 - (bit & 31));
    characters[at] = ALPHABET[((wordAt(state, bit >> 5) << (bit & 31)) | following) >>> 26] as number;
  }
  return String.fromCharCode.apply(null, characters);
}

export class ShortHmac {
  readonly #inner: Int32Array;
  readonly #outer: Int32Array;

  constructor(secret: Uint8Array) {
    const key = secret.length > BLOCK ? createHash('sha256').update(secret).digest() : secret;
    this.#inner = stateAfterKey(key, 0x36);
    this.#outer = stateAfterKey(key, 0x5c);
  }

  /** Hashes the first `length` bytes of `message`. The result is cut to 128 bits, in base64url. */
  digest(length: number): string {
    finish(this.#inner, length);
    for (let at = 0; at < 8; at++) messageWords.setInt32(4 * at, wordAt(state, at));
    finish(this.#outer, 32);
    return stateInBase64Url();
  }
}
