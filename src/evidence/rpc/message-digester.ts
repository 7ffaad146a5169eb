import type { StreamingHash } from '../hasher.js';
import { BodyClip } from '../payload/body-clip.js';
import { digestBody } from '../payload/body-digester.js';
import type { BodyContext } from '../payload/small-body.js';
import { digestMessage, type MessageDigest } from './message.js';

/** Messages up to this size are held until they end, and read field by field. */
const HELD_LIMIT = 16 * 1024;
/** A byte that says whether the message is compressed, and its length. */
const FRAME_BYTES = 5;
const FRAMED = /^application\/(grpc|connect)/;

/** Turns the body of an RPC into its digest as it is written. */
export class MessageDigester {
  #held: Buffer[] = [];
  #heldBytes = 0;
  #stream: StreamingHash | undefined;
  readonly #context: BodyContext;
  readonly #clip = new BodyClip((bytes) => this.#accept(bytes));

  constructor(context: BodyContext) {
    this.#context = context;
  }

  write(chunk: Buffer): void {
    this.#clip.write(chunk);
  }

  #accept(chunk: Buffer): void {
    this.#heldBytes += chunk.length;
    if (this.#heldBytes > HELD_LIMIT) this.#streamed().update(chunk);
    // Copied, because the application may reuse its buffer.
    else this.#held.push(Buffer.from(chunk));
  }

  end(): MessageDigest {
    this.#clip.end();
    const { contentType, encoded, declaredKey, sentAt, hasher } = this.#context;
    const body = Buffer.concat(this.#held);
    const isFramed = FRAMED.test(contentType);
    const isOnePlainFrame =
      body.length >= FRAME_BYTES && body[0] === 0 && body.readUInt32BE(1) === body.length - FRAME_BYTES;
    if (this.#stream || encoded || (isFramed && !isOnePlainFrame))
      return { payload: this.#clip.marked(this.#streamed().finish()), key: undefined };
    const message = isFramed ? body.subarray(FRAME_BYTES) : body;
    if (!contentType.includes('json')) return digestMessage(message, declaredKey, sentAt, hasher);
    const { payload, core, key } = digestBody(message, { ...this.#context, contentType: 'application/json' });
    return { payload, core: core?.hash, key };
  }

  #streamed(): StreamingHash {
    this.#stream ??= this.#context.hasher.stream('payload');
    for (const chunk of this.#held.splice(0)) this.#stream.update(chunk);
    return this.#stream;
  }
}
