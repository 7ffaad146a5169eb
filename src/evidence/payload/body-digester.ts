import { BodyClip } from './body-clip.js';
import { coreOf } from './body-core.js';
import { FieldScanner } from './field-scanner.js';
import { type BodyContext, type BodyDigest, digestStructuredBody, NO_BODY } from './small-body.js';

/** Bodies up to this size are held until they end, and canonicalised. */
const CANONICAL_LIMIT = 16 * 1024;
const LESS_THAN = 0x3c;
const BOUNDARY = /^multipart\/.*boundary="?([^";]{1,70})/i;

/** Takes a multipart boundary, which is new for each attempt, out of a stream of chunks. */
class BoundaryFilter {
  #carried: Buffer = Buffer.alloc(0);
  readonly #boundary: Buffer;
  readonly #emit: (bytes: Buffer) => void;

  constructor(boundary: string, emit: (bytes: Buffer) => void) {
    this.#boundary = Buffer.from(`--${boundary}`);
    this.#emit = emit;
  }

  write(chunk: Buffer): void {
    let rest = this.#carried.length ? Buffer.concat([this.#carried, chunk]) : chunk;
    for (let at = rest.indexOf(this.#boundary); at >= 0; at = rest.indexOf(this.#boundary)) {
      this.#emit(rest.subarray(0, at + 2));
      rest = rest.subarray(at + this.#boundary.length);
    }
    const safe = Math.max(0, rest.length - this.#boundary.length + 1);
    this.#emit(rest.subarray(0, safe));
    this.#carried = Buffer.from(rest.subarray(safe));
  }

  end(): void {
    this.#emit(this.#carried);
  }
}

/** Turns a request body into its digest as it is written, holding at most 32 KB of it. */
export class BodyDigester {
  #held: Buffer[] = [];
  #heldBytes = 0;
  #scanner: FieldScanner | undefined;
  readonly #context: BodyContext;
  readonly #multipart: BoundaryFilter | undefined;
  readonly #clip = new BodyClip((bytes) => (this.#multipart ? this.#multipart.write(bytes) : this.#accept(bytes)));

  constructor(context: BodyContext) {
    this.#context = context;
    const boundary = BOUNDARY.exec(context.contentType)?.[1];
    this.#multipart = boundary ? new BoundaryFilter(boundary, (bytes) => this.#accept(bytes)) : undefined;
  }

  write(chunk: Buffer): void {
    this.#clip.write(chunk);
  }

  end(): BodyDigest {
    this.#clip.end();
    this.#multipart?.end();
    const large = this.#scanner?.end();
    if (large) return { ...large, payload: this.#clip.marked(large.payload) };
    if (!this.#heldBytes) return NO_BODY;
    const whole = this.#held.length === 1 ? (this.#held[0] as Buffer) : Buffer.concat(this.#held);
    const digest = digestStructuredBody(whole, this.#context);
    if (digest) return digest;
    const isXml = whole[0] === LESS_THAN && !this.#context.encoded;
    const scanned = this.#startScanning().end();
    return isXml ? { ...scanned, core: coreOf('xml', whole.toString('latin1'), this.#context) } : scanned;
  }

  #accept(chunk: Buffer): void {
    if (this.#scanner || this.#heldBytes + chunk.length > CANONICAL_LIMIT) {
      (this.#scanner ?? this.#startScanning()).write(chunk);
    } else if (chunk.length) {
      // Copied, because the application may reuse its buffer.
      this.#held.push(Buffer.from(chunk));
      this.#heldBytes += chunk.length;
    }
  }

  #startScanning(): FieldScanner {
    this.#scanner = new FieldScanner(this.#context);
    this.#scanner.write(Buffer.concat(this.#held));
    this.#held = [];
    return this.#scanner;
  }
}

/** For a body that is at hand whole, which then need not be copied. */
export function digestBody(bytes: Buffer, context: BodyContext): BodyDigest {
  const isSmall = bytes.length > 0 && bytes.length <= CANONICAL_LIMIT && !BOUNDARY.test(context.contentType);
  const digest = isSmall ? digestStructuredBody(bytes, context) : undefined;
  if (digest) return digest;
  const digester = new BodyDigester(context);
  digester.write(bytes);
  return digester.end();
}
