import type { StreamingHash } from './hasher.js';
import { type FoundKey, foundKey, keyFieldCarrier } from './keys.js';
import { graphqlOperation, type NamedOperation, rpcOperation } from './named-operation.js';
import { type BodyContext, type BodyDigest, digestStructuredBody, NO_BODY } from './small-body.js';

/** Bodies up to this size are held until they end, and canonicalised. */
const CANONICAL_LIMIT = 16 * 1024;
/** Of a larger body, the envelope is looked for in the first 16 KB and in so many last bytes. */
const TAIL_BYTES = 512;

const BOUNDARY = /^multipart\/.*boundary="?([^";]{1,70})/i;
const RPC_ID = /(?<="jsonrpc": ?"2\.0", ?)"id": ?("[^"]{0,64}"|\d+)|"id": ?("[^"]{0,64}"|\d+)(?=, ?"jsonrpc")/;
const TRAILING_ID = /"id": ?("[^"]{0,64}"|\d+)(?=\s*\}\s*$)/;
const FIELD_NAME = /"([\w-]{1,40})"\s*[:\r]|(?:^|&)([\w-]{1,40})=|<([\w-]{1,40})>/g;
const TEXTUAL = /^$|json|xml|x-www-form-urlencoded|^text\/|^multipart\//;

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

/** Turns a request body into its digest as it is written, holding at most 16.5 KB of it. */
export class BodyDigester {
  #held: Buffer[] = [];
  #heldBytes = 0;
  /** Set once the body has outgrown the canonical limit. */
  #streaming:
    | { hash: StreamingHash; isRpc: boolean; key: FoundKey | undefined; operation?: NamedOperation }
    | undefined;
  readonly #context: BodyContext;
  readonly #multipart: BoundaryFilter | undefined;

  constructor(context: BodyContext) {
    this.#context = context;
    const boundary = BOUNDARY.exec(context.contentType)?.[1];
    this.#multipart = boundary ? new BoundaryFilter(boundary, (bytes) => this.#accept(bytes)) : undefined;
  }

  write(chunk: Buffer): void {
    if (this.#multipart) this.#multipart.write(chunk);
    else this.#accept(chunk);
  }

  end(): BodyDigest {
    this.#multipart?.end();
    const bytes = this.#takeHeld();
    if (!this.#streaming) {
      if (!bytes.length) return NO_BODY;
      const structured = digestStructuredBody(bytes, this.#context);
      if (structured) return structured;
      const hash = this.#context.hasher.stream('payload');
      hash.update(bytes);
      return { payload: hash.finish(), key: this.#keyNamedIn(bytes.toString('latin1')) ?? this.#noKeySeen(true) };
    }

    const { hash, key, operation, isRpc } = this.#streaming;
    const tail = bytes.toString('latin1');
    hash.update(isRpc ? Buffer.from(tail.replace(TRAILING_ID, ''), 'latin1') : bytes);
    return { payload: hash.finish(), key: key ?? this.#keyNamedIn(tail) ?? this.#noKeySeen(false), operation };
  }

  #accept(chunk: Buffer): void {
    let rest = chunk;
    if (!this.#streaming) {
      const room = CANONICAL_LIMIT - this.#heldBytes;
      this.#hold(rest.subarray(0, room));
      if (rest.length <= room) return;
      rest = rest.subarray(room);
      this.#streaming = this.#startStreaming(this.#takeHeld().toString('latin1'));
    }
    const { hash } = this.#streaming;
    if (rest.length >= TAIL_BYTES) hash.update(this.#takeHeld());
    else rest = Buffer.concat([this.#takeHeld(), rest]);
    const cut = Math.max(0, rest.length - TAIL_BYTES);
    hash.update(rest.subarray(0, cut));
    this.#hold(rest.subarray(cut));
  }

  #startStreaming(head: string) {
    const hash = this.#context.hasher.stream('payload');
    // Some clients put `jsonrpc` last, so a leading method and params mark a call too.
    const isRpc = /^\s*\{\s*("jsonrpc"|"id":[^,]{1,70},\s*"jsonrpc"|"method":\s*"[^"]*",\s*"params")/.test(head);
    hash.update(Buffer.from(isRpc ? head.replace(RPC_ID, '') : head, 'latin1'));
    return { hash, isRpc, key: this.#keyNamedIn(head), operation: operationIn(head, isRpc) };
  }

  /** Copies, because the application may reuse its buffer. */
  #hold(bytes: Buffer): void {
    if (!bytes.length) return;
    this.#held.push(Buffer.from(bytes));
    this.#heldBytes += bytes.length;
  }

  #takeHeld(): Buffer {
    const bytes = this.#held.length === 1 ? (this.#held[0] as Buffer) : Buffer.concat(this.#held);
    this.#held = [];
    this.#heldBytes = 0;
    return bytes;
  }

  /** In a body that was not parsed, a key's field shows that equal payloads carry equal keys, and no more. */
  #keyNamedIn(text: string): FoundKey | undefined {
    for (const [, json, form, xml] of text.matchAll(FIELD_NAME)) {
      const carrier = keyFieldCarrier(json ?? form ?? xml ?? '', this.#context.declaredKey);
      if (carrier) return foundKey({ ...carrier, role: 'hint' }, 'in the payload', this.#context.hasher);
    }
    return undefined;
  }

  #noKeySeen(sawWholeBody: boolean): null | undefined {
    const { contentType, encoded } = this.#context;
    if (encoded || /proto|grpc|msgpack|cbor/.test(contentType)) return undefined;
    return sawWholeBody || !TEXTUAL.test(contentType) ? null : undefined;
  }
}

function operationIn(head: string, isRpc: boolean): NamedOperation | undefined {
  const field = (name: string) => new RegExp(`"${name}":\\s*"((?:\\\\.|[^"\\\\])*)`).exec(head)?.[1];
  const method = isRpc ? field('method') : undefined;
  if (method) return rpcOperation(method, field('name'));
  const query = /^\s*\{\s*"(query|operationName)"/.test(head) ? field('query') : undefined;
  return query ? graphqlOperation(query.replace(/\\[nrt]/g, '\n'), field('operationName')) : undefined;
}
