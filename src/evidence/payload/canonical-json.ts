/** An object's member. Its value is canonical JSON text. */
export interface Member {
  name: string;
  value: string;
}

export interface ObjectPlace {
  /** The object is the whole document, or an element of a top-level array. */
  isRoot: boolean;
  inArray: boolean;
  /** The name of the member that holds it. */
  parentName: string | undefined;
}

/** Sees each object, innermost first, and returns the members to keep. */
export type ObjectVisitor = (members: Member[], place: ObjectPlace) => Member[];

const MAX_DEPTH = 64;
const SCALAR = /-?\d+(?:\.\d+)?(?:[eE][+-]?\d+)?|true|false|null/y;
const [QUOTE, COMMA, COLON, OPEN_ARRAY, BACKSLASH, CLOSE_ARRAY, OPEN_OBJECT, CLOSE_OBJECT] = [...'",:[\\]{}'].map(
  (character) => character.charCodeAt(0),
);
const SPACE = 0x20;

class Canonicaliser {
  #at = 0;
  /** Where the next backslash is. Most bodies have none, and their strings need no reading. */
  #nextEscape = -1;
  readonly #text: string;
  readonly #visit: ObjectVisitor;

  constructor(text: string, visit: ObjectVisitor) {
    this.#text = text;
    this.#visit = visit;
  }

  document(): string | undefined {
    const value = this.#value(0, false, undefined);
    return Number.isNaN(this.#peek()) ? value : undefined;
  }

  #peek(): number {
    while (this.#text.charCodeAt(this.#at) <= SPACE) this.#at++;
    return this.#text.charCodeAt(this.#at);
  }

  #take(code: number | undefined): boolean {
    const found = this.#peek() === code;
    if (found) this.#at++;
    return found;
  }

  #value(depth: number, inArray: boolean, parentName: string | undefined): string | undefined {
    if (depth > MAX_DEPTH) return undefined;
    if (this.#peek() === QUOTE) return this.#string();
    if (this.#take(OPEN_OBJECT)) return this.#object(depth, inArray, parentName);
    if (this.#take(OPEN_ARRAY)) return this.#array(depth, parentName);
    SCALAR.lastIndex = this.#at;
    if (!SCALAR.test(this.#text)) return undefined;
    const start = this.#at;
    this.#at = SCALAR.lastIndex;
    return this.#text.slice(start, this.#at);
  }

  #string(): string | undefined {
    const start = this.#at;
    let end = this.#text.indexOf('"', start + 1);
    if (this.#nextEscape < start) this.#nextEscape = indexOrEnd(this.#text, '\\', start);
    const isEscaped = this.#nextEscape < end;
    while (isEscaped && end >= 0 && followsEscape(this.#text, end)) end = this.#text.indexOf('"', end + 1);
    if (end < 0) return undefined;
    this.#at = end + 1;
    const literal = this.#text.slice(start, this.#at);
    return isEscaped ? respell(literal) : literal;
  }

  #array(depth: number, parentName: string | undefined): string | undefined {
    if (this.#take(CLOSE_ARRAY)) return '[]';
    let text = '[';
    for (;;) {
      const element = this.#value(depth + 1, true, parentName);
      if (element === undefined) return undefined;
      if (!this.#take(COMMA)) return this.#take(CLOSE_ARRAY) ? `${text}${element}]` : undefined;
      text += `${element},`;
    }
  }

  #object(depth: number, inArray: boolean, parentName: string | undefined): string | undefined {
    if (this.#take(CLOSE_OBJECT)) return '{}';
    const members: Member[] = [];
    do {
      const name = this.#peek() === QUOTE ? this.#string()?.slice(1, -1) : undefined;
      if (name === undefined || !this.#take(COLON)) return undefined;
      const value = this.#value(depth + 1, inArray, name);
      if (value === undefined) return undefined;
      members.push({ name, value });
    } while (this.#take(COMMA));
    if (!this.#take(CLOSE_OBJECT)) return undefined;

    const kept = this.#visit(members, { isRoot: parentName === undefined && depth <= 1, inArray, parentName });
    let text = '';
    for (const { name, value } of kept.sort(byName)) text += `${text && ','}"${name}":${value}`;
    return `{${text}}`;
  }
}

function byName(a: Member, b: Member): number {
  return a.name < b.name ? -1 : Number(a.name > b.name);
}

function indexOrEnd(text: string, part: string, from: number): number {
  const at = text.indexOf(part, from);
  return at < 0 ? text.length : at;
}

function followsEscape(text: string, at: number): boolean {
  let backslashes = 0;
  while (text.charCodeAt(at - backslashes - 1) === BACKSLASH) backslashes++;
  return backslashes % 2 === 1;
}

function respell(literal: string): string | undefined {
  try {
    return JSON.stringify(JSON.parse(literal));
  } catch {
    return undefined;
  }
}

/**
 * Rewrites JSON with sorted members and no white space; `undefined` if it is not JSON or nests too deeply.
 * Numbers keep their text: `JSON.parse` would make two 64-bit ids equal.
 */
export function canonicalJson(text: string, visit: ObjectVisitor): string | undefined {
  return new Canonicaliser(text, visit).document();
}

/** The text of a canonical string value. */
export function stringValue(value: string | undefined): string | undefined {
  if (!value?.startsWith('"')) return undefined;
  return value.includes('\\') ? (JSON.parse(value) as string) : value.slice(1, -1);
}
