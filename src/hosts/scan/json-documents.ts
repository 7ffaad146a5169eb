import { withoutPausing } from '../../model/steps.js';
import { jsonSpans } from '../../otlp/json-reader.js';
import { JsonText } from '../../otlp/json-text.js';
import { MalformedError, type SpanEntry, UnreadableError } from '../../otlp/spans.js';
import { MARK_TABLE } from '../exported-spans.js';
import { MAX_JSON_DEPTH, MAX_MESSAGE_BYTES, TOO_LARGE } from './limits.js';

export interface JsonDocument {
  /** Its spans, if it is an OTLP request. They are read from its bytes. */
  spans?: SpanEntry[];
  /** What it holds otherwise. */
  value?: unknown;
  /** The line on which it starts, from 1. */
  line: number;
}

const [NEWLINE, SPACE, QUOTE, COMMA, OPEN_ARRAY, BACKSLASH, CLOSE_ARRAY, OPEN_OBJECT, CLOSE_OBJECT] = [
  ...Buffer.from('\n ",[\\]{}'),
] as [number, number, number, number, number, number, number, number, number];
/** By byte: whether it can change the line, the depth or the state of a string. */
const IS_STRUCTURAL = Uint8Array.from({ length: 256 }, (_, byte) => Number(Buffer.from('\n"[\\]{}').includes(byte)));
/** A number or an escape that is cut in two shows as a fault this far before the end. */
const LONGEST_TOKEN = 24;
/** Zipkin's search gives a list of traces, each a list of spans. */
const MAX_LISTS = 2;
/** Joined files can have a byte-order mark before each part. */
const BYTE_ORDER_MARK = [0xef, 0xbb, 0xbf];

/** V8's own message often lacks the place, and can quote the input, which may be private. */
function syntaxProblem(document: Buffer, firstLine: number): MalformedError {
  const before = document.toString('utf8', 0, new JsonText(document).firstFault());
  const lines = before.split('\n');
  return new MalformedError(
    `line ${firstLine + lines.length - 1}, column ${(lines.at(-1)?.length ?? 0) + 1}: not valid JSON`,
  );
}

/** Cuts UTF-8 into its top-level objects: one, one a line, pretty-printed one after another, or in a list. */
export class JsonSplitter {
  #line = 1;
  #depth = 0;
  #inString = false;
  #escaped = false;
  /** How many lists are open around the documents. */
  #inList = 0;
  #documents = 0;
  /** The start of the document that is being read. */
  #parts: Buffer[] = [];
  #partBytes = 0;
  #firstLine = 1;

  *write(chunk: Buffer): Generator<JsonDocument> {
    for (let at = 0; at < chunk.length; ) {
      if (this.#depth === 0) at = this.#skipToDocument(chunk, at);
      if (at === chunk.length) return;
      const end = this.#scanDocument(chunk, at);
      this.#parts.push(chunk.subarray(at, end));
      this.#partBytes += end - at;
      if (this.#partBytes > MAX_MESSAGE_BYTES)
        throw new MalformedError(`line ${this.#firstLine}: the document ${TOO_LARGE}`);
      if (this.#depth === 0) yield this.#parse();
      at = end;
    }
  }

  /** Returns a warning if the last line is unfinished, as it is in a file that is still being written. */
  end(): string | undefined {
    if (this.#depth === 0 && !this.#inList) return undefined;
    const rest = Buffer.concat(this.#parts);
    const unfinished = rest.subarray(0, rest.toString('latin1').trimEnd().length);
    // What is merely unfinished is sound as far as it goes.
    if (this.#depth && new JsonText(unfinished).firstFault() < unfinished.length - LONGEST_TOKEN)
      throw syntaxProblem(unfinished, this.#firstLine);
    const onOneLine = !unfinished.includes(NEWLINE);
    if (this.#documents && !this.#inList && onOneLine) return `line ${this.#firstLine} is unfinished and was left out`;
    const what = this.#depth ? `the document that starts on line ${this.#firstLine}` : 'the list';
    throw new MalformedError(`line ${this.#line}: the file is cut off: ${what} never ends`);
  }

  #skipToDocument(chunk: Buffer, from: number): number {
    for (let at = from; at < chunk.length; at++) {
      const byte = chunk[at] as number;
      if (byte === OPEN_OBJECT) {
        this.#firstLine = this.#line;
        return at;
      }
      if (byte === NEWLINE) this.#line++;
      else if (byte === OPEN_ARRAY && this.#inList < MAX_LISTS) this.#inList++;
      else if (byte === CLOSE_ARRAY && this.#inList) this.#inList--;
      else if (byte > SPACE && !(byte === COMMA && this.#inList) && !BYTE_ORDER_MARK.includes(byte)) {
        throw new MalformedError(`line ${this.#line}: expected a JSON object, and found other text`);
      }
    }
    return chunk.length;
  }

  /** Returns where the document ends, or the chunk's length if it goes on. */
  #scanDocument(chunk: Buffer, from: number): number {
    let depth = this.#depth;
    let inString = this.#inString;
    let at = this.#escaped ? from + 1 : from;
    for (; at < chunk.length; at++) {
      const byte = chunk[at] as number;
      if (!IS_STRUCTURAL[byte]) continue;
      if (byte === NEWLINE) this.#endLine(inString && at < chunk.length - 1);
      else if (byte === QUOTE) inString = !inString;
      else if (inString) at += byte === BACKSLASH ? 1 : 0;
      else if (byte === OPEN_OBJECT || byte === OPEN_ARRAY) {
        if (++depth > MAX_JSON_DEPTH)
          throw new MalformedError(`line ${this.#line}: nested deeper than the limit of ${MAX_JSON_DEPTH}`);
      } else if ((byte === CLOSE_OBJECT || byte === CLOSE_ARRAY) && --depth === 0) break;
    }
    [this.#depth, this.#inString, this.#escaped] = [depth, inString, at > chunk.length];
    return Math.min(at + 1, chunk.length);
  }

  #endLine(isBroken: boolean): void {
    if (isBroken) throw new MalformedError(`line ${this.#line}: not valid JSON: the line ends inside a string`);
    this.#line++;
  }

  #parse(): JsonDocument {
    const document = Buffer.concat(this.#parts);
    this.#parts = [];
    this.#partBytes = 0;
    this.#documents++;
    const line = this.#firstLine;
    try {
      const spans = withoutPausing(jsonSpans(new JsonText(document), MARK_TABLE));
      return spans ? { spans, line } : { value: JSON.parse(document.toString()), line };
    } catch (error) {
      if (error instanceof UnreadableError) throw new MalformedError(`line ${line}: ${error.message}`);
      throw error instanceof MalformedError ? syntaxProblem(document, line) : error;
    }
  }
}
