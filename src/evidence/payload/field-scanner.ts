import type { StreamingHash } from '../hasher.js';
import { KEY_DIRECTIVE, KEY_FIELDS, type KeyCarrier } from '../providers/keys.js';
import { TAIL_BYTES } from './body-clip.js';
import { type FoundKey, foundKey, keyFieldCarrier } from './keys.js';
import { combineOperations, graphqlOperation, type NamedOperation, rpcOperation } from './named-operation.js';
import type { BodyContext, BodyDigest } from './small-body.js';
import { statementInHead } from './statement-fields.js';

/** Searching costs some ten times what hashing does, so only this much of the start is searched, and the tail. */
const SCAN_LIMIT = 48 * 1024;
/** No match is longer, so holding back this much makes the result independent of chunking. */
const LONGEST_MATCH = 512;
const MAX_KEYS = 64;
/** How much of the start is searched for SQL. */
const HEAD_BYTES = 8192;

const RPC_ID = String.raw`"id": ?(?:"[^"]{0,64}"|\d{1,20})`;
const fieldPattern = (keyName: string) =>
  new RegExp(
    [
      `(?<rpc>"jsonrpc": ?"2\\.0"(?:, ?${RPC_ID})?|${RPC_ID}, ?"jsonrpc": ?"2\\.0")`,
      String.raw`"method": ?"(?<method>[\w./-]{1,64})"(?=, ?"(?:id|jsonrpc)"|, ?"params": ?(?:\{ ?"name": ?"(?<tool>[^"]{1,64})")?)`,
      String.raw`"query": ?"(?:\\n| ){0,20}(?<graphql>(?:query|mutation) ?\w{0,64} ?[({])`,
      String.raw`"(?:QueueUrl|TopicArn)": ?"[^"]{1,400}(?<fifo>\.fifo)"`,
      String.raw`@${KEY_DIRECTIVE.name}\(${KEY_DIRECTIVE.argument}: ?\\?"(?<directive>[^"\\]{1,255})`,
      `"(?<json>${keyName})": ?(?:"(?<jsonValue>[^"]{1,255})"|(?<jsonNumber>\\d{1,64}))`,
      `name="(?<part>${keyName})"\\r\\n\\r\\n(?<partValue>[^\\r]{1,255})`,
      `&(?<form>${keyName})=(?<formValue>[^&]{1,255})`,
      `<(?<xml>${keyName})>(?<xmlValue>[^<]{1,255})`,
    ].join('|'),
    'g',
  );
const inAnySpelling = (name: string) => [...name].map((letter) => `[${letter}${letter.toUpperCase()}]`).join('[-_]?');
const KNOWN_NAMES = [...KEY_FIELDS.keys()].map(inAnySpelling).join('|');
const TRAILING_ID = new RegExp(`${RPC_ID}(?=\\s*\\}\\s*$)`);
const MEDIA = /^(image|audio|video)\/|octet-stream|pdf|zip/;
const UNREADABLE = /proto|grpc|msgpack|cbor/;

/** By the name that a route option or a provider's row gives, so there are no more than there are of those. */
const patterns = new Map<string | undefined, RegExp>();

/** Names each key outright: large documents are full of other ids, and a match costs far more than passing over it. */
function patternFor(declaredKey: string | undefined): RegExp {
  const known = patterns.get(declaredKey);
  if (known) return known;
  const asBytes = declaredKey && Buffer.from(declaredKey).toString('hex').replace(/../g, '\\x$&');
  const pattern = fieldPattern(asBytes ? `${asBytes}|${KNOWN_NAMES}` : KNOWN_NAMES);
  patterns.set(declaredKey, pattern);
  return pattern;
}

/** Hashes a body that is too large to parse, or of another format, picking out its envelope as it streams past. */
export class FieldScanner {
  readonly #context: BodyContext;
  readonly #hash: StreamingHash;
  /** The bytes not yet hashed, as Latin-1, which maps each byte to one character. */
  #pending = '';
  #head = '';
  #consumed = 0;
  readonly #isReadable: boolean;
  #isPastStart = false;
  #hasSkipped = false;
  readonly #keys: { carrier: KeyCarrier; value: string }[] = [];
  #isRpc = false;
  #rpc: NamedOperation | undefined;
  #graphql: NamedOperation | undefined;
  #fifo = false;

  constructor(context: BodyContext) {
    this.#context = context;
    this.#hash = context.hasher.stream('payload');
    this.#isReadable = !context.encoded && !MEDIA.test(context.contentType) && !UNREADABLE.test(context.contentType);
    // So that a form's first field looks like its others.
    if (this.#isReadable) this.#pending = '&';
  }

  write(chunk: Buffer): void {
    if (!this.#isReadable) {
      this.#hash.update(chunk);
      return;
    }
    if (this.#head.length < HEAD_BYTES) this.#head += chunk.toString('latin1', 0, HEAD_BYTES - this.#head.length);
    const room = this.#isPastStart ? 0 : SCAN_LIMIT + LONGEST_MATCH - this.#consumed - this.#pending.length;
    if (room) {
      this.#pending += chunk.toString('latin1', 0, room);
      this.#scanUpTo(this.#pending.length - LONGEST_MATCH);
    }
    if (chunk.length > room) this.#keepTail(chunk.subarray(room));
  }

  end(): BodyDigest {
    if (this.#isRpc || this.#pending.includes('"jsonrpc"')) this.#pending = this.#pending.replace(TRAILING_ID, '"id"');
    this.#scanUpTo(this.#pending.length);
    const { encoded, contentType } = this.#context;
    const sawAll = this.#isReadable ? !this.#hasSkipped : !encoded && MEDIA.test(contentType);
    return {
      payload: this.#hash.finish(),
      key: this.#key() ?? (sawAll ? null : undefined),
      operation: this.#isRpc ? this.#rpc : this.#graphql,
      statement: statementInHead(this.#head),
      deduplicated: this.#fifo,
    };
  }

  /** Holds back the last bytes, to be searched at the end. Those before them are only hashed. */
  #keepTail(chunk: Buffer): void {
    this.#isPastStart = true;
    const excess = Math.max(0, this.#pending.length + chunk.length - TAIL_BYTES);
    const fromChunk = Math.max(0, excess - this.#pending.length);
    this.#hasSkipped ||= excess > 0;
    this.#emit(this.#pending.slice(0, excess));
    this.#hash.update(chunk.subarray(0, fromChunk));
    this.#pending = this.#pending.slice(excess) + chunk.toString('latin1', fromChunk);
  }

  #scanUpTo(limit: number): void {
    if (limit <= 0) return;
    const text = this.#pending;
    let done = 0;
    for (const match of text.matchAll(patternFor(this.#context.declaredKey ?? this.#context.endpointKey?.field))) {
      if (match.index >= limit) break;
      this.#emit(text.slice(done, match.index) + this.#take(match[0], match.groups ?? {}));
      done = match.index + match[0].length;
    }
    const cut = Math.max(done, limit);
    this.#emit(text.slice(done, cut));
    this.#consumed += cut;
    this.#pending = text.slice(cut);
  }

  /** Notes a field, and returns what is left of it as payload. */
  #take(text: string, groups: Record<string, string | undefined>): string {
    if (groups.rpc) {
      this.#isRpc = true;
      return '"jsonrpc"';
    }
    if (groups.method) this.#rpc = combineOperations(this.#rpc, rpcOperation(groups.method, groups.tool));
    if (groups.graphql) this.#graphql ??= graphqlOperation(groups.graphql, undefined);
    if (groups.fifo) this.#fifo = true;
    if (groups.directive && this.#keys.length < MAX_KEYS) {
      this.#keys.push({ carrier: { role: 'key' }, value: groups.directive });
      return '@';
    }

    const name = groups.json ?? groups.part ?? groups.form ?? groups.xml;
    const value =
      groups.jsonValue ?? groups.jsonNumber ?? groups.partValue ?? groups.formValue ?? groups.xmlValue ?? '';
    if (!name) return text;
    const { declaredKey, endpointKey } = this.#context;
    const carrier =
      keyFieldCarrier(Buffer.from(name, 'latin1').toString(), declaredKey) ??
      (name === endpointKey?.field ? endpointKey : undefined);
    if (!carrier) return text;
    // The first keys identify a batch, and the others must not make its payload differ.
    if (this.#keys.length >= MAX_KEYS) return carrier.perItem ? name : text;
    this.#keys.push({ carrier, value });
    return carrier.role === 'hint' ? text : name;
  }

  #key(): FoundKey | undefined {
    const certain = this.#keys.filter(({ carrier }) => carrier.role !== 'hint');
    const keys = certain.length ? certain : this.#keys;
    const [first] = keys;
    if (!first) return undefined;
    // Several keys are those of a batch's elements.
    const carrier: KeyCarrier = certain.length > 1 ? { ...first.carrier, role: 'reference' } : first.carrier;
    return foundKey(carrier, keys.map(({ value }) => value).join(), this.#context.hasher);
  }

  #emit(text: string): void {
    this.#hash.update(Buffer.from(text, 'latin1'));
  }
}
