// What the text of a statement says. Of that text, only its verb and the name of its table stay readable.

import { type Caveat, type Effect, type Hash, SAVEPOINT } from '../../model/attempt.js';
import { Memo } from '../../model/memo.js';
import type { Hasher } from '../hasher.js';
import { readableName } from '../payload/named-operation.js';
import {
  ACCUMULATING_COMMAND,
  KEY_COLUMN,
  OPAQUE_COMMAND,
  RECORD_OF_TRIES,
  TRANSACTION_STATEMENTS,
} from '../providers/databases.js';
import { sqlEffect, UPSERT_CLAUSE } from '../statements/sql.js';

export interface Statement {
  verb: string;
  /** `/payments` */
  resource: string;
  effect: Effect;
  /** For a read: it has other tables than the one named. */
  effectGuessed: boolean;
  /** The hash of its text without its values. */
  shape: Hash;
  /** The values that are written into its text. */
  literals: readonly string[];
  /** It has values that are not in its text. */
  hasPlaceholders: boolean;
  hasKeyColumn: boolean;
  caveat: Caveat | undefined;
}

const MAX_LENGTH = 32 * 1024;
/** Comments go, since sqlcommenter writes the span's id into one. Quoted names are matched only to be kept. */
const PIECE = /--.*|\/\*[\s\S]*?(?:\*\/|$)|"[^"]*"|`[^`]*`|'(?:[^'\\]|\\[\s\S]?|'')*'?|(?<![\w$:@.])\d+(?:\.\d+)?/g;
const PLACEHOLDER = /\?|\$\d|%s|%\(|(?<![:\w])[:@]\w/;
const VERB_AND_TABLE =
  /\b(insert|replace|upsert|merge|(?<!\b(?:for|do|key) )update|delete|truncate) (?:(?:or \w+|ignore|into|from|only|table) )*([\w.$]+)/;
const SOURCE = /\b(?:from|call|exec|execute|copy) ([\w.$]+)/;
const READS_MORE_TABLES = /\bjoin\b|\( ?select\b|\bunion\b|\bfrom [\w.]+(?: \w+)? ?[,(]/;
/** knex and others mark where they cut a long statement. What is lost may be an ON CONFLICT. */
const CUT = /\.\.$/;
/** Numbers drawn and locks taken are given up with the connection. */
const LEAVES_NOTHING = /^select (?:\w+\.)?(?:nextval|setval|pg_\w+) ?\(/;

const NO_DETAIL = {
  effectGuessed: false,
  shape: '',
  literals: [],
  hasPlaceholders: false,
  hasKeyColumn: false,
  caveat: undefined,
};
/** Only statements with no values in their text are kept. `null` is text that is not SQL. */
const known = new WeakMap<Hasher, Memo<Statement | null>>();

export function plainStatement(verb: string, effect: Effect): Statement {
  return { ...NO_DETAIL, verb, effect, resource: '/' };
}

function resourceOf(table: string, hasher: Hasher): string {
  return table ? `/${readableName(table) ?? `{${hasher.hash('path', table)}}`}` : '/';
}

/** The columns that an UPDATE computes from their own old values. */
function countersIn(shape: string): string[] {
  return [...shape.matchAll(/\b(\w{1,64}) ?= ?(?:coalesce ?\( ?)?(?:\w{1,64}\.)?\1\b/g)].map(
    ([, column = '']) => column,
  );
}

/** An INSERT that may do nothing, or an UPDATE that tests a column that it sets. */
function isConditional(verb: string, shape: string): boolean {
  if (verb !== 'update') return verb === 'insert';
  const [assignments = '', condition = ''] = shape.split(' where ');
  const tested = new Set(condition.split(/\W+/));
  return [...assignments.matchAll(/\b(\w{1,64}) ?=/g)].some(([, column = '']) => tested.has(column));
}

/** A limit on an attribute's length cuts a statement without a mark, most often among its rows. */
function endsHalfway(shape: string): boolean {
  return shape.endsWith(',') || shape.lastIndexOf('(') > shape.lastIndexOf(')');
}

function workOut(text: string, hasher: Hasher): Statement | null {
  const literals: string[] = [];
  let isSanitised = false;
  const marked = text.slice(0, MAX_LENGTH).replace(PIECE, (piece) => {
    if (piece[0] === '"' || piece[0] === '`') return piece.slice(1, -1).replace(/\W/g, '_');
    if (piece[0] === '-' || piece[0] === '/') return ' ';
    // A sanitiser may leave the quotes around what it has taken out.
    isSanitised ||= piece === "'?'";
    literals.push(piece);
    return '#';
  });
  const shape = marked.replace(/[[\]]/g, '').replace(/\s+/g, ' ').trim().toLowerCase();
  const step = TRANSACTION_STATEMENTS.find(([form]) => form.test(shape.replace('#', literals[0] ?? '')))?.[1];
  const marker = step ?? (shape.startsWith('savepoint ') ? SAVEPOINT : undefined);
  if (marker) {
    const savepoint = marker === SAVEPOINT || marker === 'ROLLBACK TO' ? /(\S+?) ?;?$/.exec(shape)?.[1] : undefined;
    return { ...plainStatement(marker, 'harmless'), shape: savepoint ? hasher.hash('query', savepoint) : '', literals };
  }
  const stated = LEAVES_NOTHING.test(shape) ? 'harmless' : sqlEffect(text.replace(/\[(\w+)\]/g, '$1'));
  if (!stated)
    return /^(set|reset|discard|deallocate|listen|unlisten|lock|fetch|close|prepare|release)\b/.test(shape)
      ? { ...plainStatement('SET', 'harmless'), literals }
      : null;

  const isCut = text.length > MAX_LENGTH || CUT.test(text) || endsHalfway(shape);
  const written = stated === 'read' ? null : VERB_AND_TABLE.exec(shape);
  const verb = written?.[1] ?? /[a-z]{1,12}/.exec(shape)?.[0] ?? '';
  const qualified = written?.[2] ?? SOURCE.exec(shape)?.[1] ?? '';
  const table = qualified.slice(qualified.lastIndexOf('.') + 1);
  const counters = verb === 'update' ? countersIn(shape) : [];
  const recordsTries = counters.length
    ? counters.every((column) => RECORD_OF_TRIES.test(column))
    : RECORD_OF_TRIES.test(table);
  const effect = stated === 'write' && recordsTries ? 'idempotent' : stated;
  const columns = verb === 'insert' ? (/^[^(]*\(([^()]*)\) ?(?:values|select|output)/.exec(shape)?.[1] ?? '') : '';
  // TypeORM and Sequelize list the id, and leave its value to the database.
  const choosesId = /(^|, ?)(id|uuid)(,|$)/.test(columns) && !/values ?\( ?(default|null)\b/.test(shape);
  let caveat: Caveat | undefined;
  if (effect === 'write' && choosesId) caveat = 'own-id';
  if (effect === 'write' && verb === 'insert' && UPSERT_CLAUSE.test(shape)) caveat = 'upsert';
  if (stated === 'idempotent' && isConditional(verb, shape)) caveat = 'conditional';
  return {
    verb: verb.toUpperCase(),
    resource: resourceOf(table, hasher),
    effect,
    effectGuessed: effect === 'write' ? isCut || !written : effect === 'read' && READS_MORE_TABLES.test(shape),
    shape: effect === 'write' ? hasher.hash('query', shape) : '',
    literals,
    hasPlaceholders: isCut || isSanitised || PLACEHOLDER.test(shape),
    hasKeyColumn: KEY_COLUMN.test(columns),
    caveat,
  };
}

/** `undefined` when the text is not SQL. */
export function sqlStatement(text: string, hasher: Hasher): Statement | undefined {
  if (!known.has(hasher)) known.set(hasher, new Memo(500, 4096));
  const memo = known.get(hasher) as Memo<Statement | null>;
  const remembered = memo.get(text);
  if (remembered) return remembered;
  const statement = workOut(text, hasher);
  // Small numbers, as in `count + 1` and `LIMIT 1`, are part of the program.
  const isProgramText = statement?.literals.every((literal) => /^\d$/.test(literal)) && !/--|\/\*|\$\$/.test(text);
  if (isProgramText) memo.set(text, statement);
  return statement ?? undefined;
}

/** A Redis command, whose key can be private. `undefined` for one that can do anything. */
export function keyValueStatement(text: string, hasher: Hasher): Statement | undefined {
  const [first = '', key = '', ...values] = text.slice(0, MAX_LENGTH).split(' ');
  const command = first.toLowerCase();
  if (OPAQUE_COMMAND.test(command)) return undefined;
  if (!ACCUMULATING_COMMAND.test(command)) return plainStatement('COMMAND', 'harmless');
  return {
    ...plainStatement(command.toUpperCase(), 'write'),
    resource: `/{${hasher.hash('path', key)}}`,
    effectGuessed: true,
    literals: values,
    hasPlaceholders: !key || /\?|other arguments\]$|\.\.\.$/.test(text),
  };
}
