// What running SQL again does, in any dialect, and Cypher too. This reads keywords and does not parse.
import { isFalsified, outerLevel, type StatementEffect, splitOuter, weightier } from './clauses.js';

/** Text after this is not read. It is nearly always the rows of an INSERT. */
const MAX_LENGTH = 32 * 1024;
const MAX_NESTING = 4;

const MAYBE_SQL =
  /^[\s(]{0,200}(?:--|\/\*|(?:select|with|insert|replace|upsert|update|merge|delete|truncate|create|alter|drop|grant|revoke|show|desc|describe|exists|explain|pragma|begin|start|commit|rollback|savepoint|release|set|use|declare|call|exec|execute|copy|vacuum|analyze|optimize|match|optional|unwind|return)\b)/i;
/** Comments, strings and quoted names. Each alternative also ends with the text, so none is tried twice. */
const QUOTED =
  /--.*|\/\*[\s\S]*?(?:\*\/|$)|'(?:[^'\\]|\\[\s\S]?|'')*'?|"(?:[^"\\]|\\[\s\S]?)*"?|`[^`]*`?|\$\$[\s\S]*?(?:\$\$|$)/g;

const NAME = String.raw`[\w.$@{}:[\]-]{1,200}`;
const OBJECT =
  '(?:table|view|index|schema|database|sequence|function|procedure|trigger|type|extension|role|user|dictionary|constraint)';
const pattern = (source: string) => new RegExp(source);

// Each form asks for more than a first word, so that "select a plan" or "delete my account" is not taken for SQL.
const SELECT =
  /^select(?: ?[*(?'@$]| (?:-?\d|[\w.]{1,99} ?\(|current_|true$|null$)| .* from (?!(?:the|my|our|your|this|these) ))/;
const INSERT = pattern(
  String.raw`^(?:insert(?: or \w+| ignore)?(?: into| overwrite)?|(?:replace|upsert) into)(?: table| function)? ${NAME}(?: as \w+)?(?: ?\(| (?:values?|select|set|format|settings|default|with|partition|from)\b)`,
);
const UPDATE = pattern(
  String.raw`^update (?:or \w+ |only )?${NAME}(?: (?:as )?\w+)?(?: (?:\w+ )?join .{1,500}?)? set .{1,200}?=`,
);
const WITH =
  /^with (?:recursive )?\w+(?: ?\([^()]*\))? as (?:(?:not )?materialized )?\(|^with .{1,500}? as \w+ select /;
const CYPHER = /^(?:(?:optional )?match|create|merge) ?(?:\w+ ?= ?)?\(|^unwind \S+ as |^return \d/;
const OTHER_FORMS: readonly [RegExp, StatementEffect][] = [
  [/^show (?:\w+ )?(?:tables|databases|schemas|catalogs|columns|create|index(?:es)?|grants|processlist)\b/, 'read'],
  [pattern(`^(?:desc|describe|exists) (?:table ${NAME}|${NAME}$)|^pragma \\w`), 'read'],
  [pattern(`^delete from ${NAME}(?:$| (?:as )?(?:\\w+ )?(?:where|using|returning|limit)\\b)`), 'idempotent'],
  // A second CREATE or DROP fails or does nothing, with or without IF NOT EXISTS.
  [
    pattern(
      `^(?:create|drop) (?:(?:or replace|temp|temporary|unique|virtual|external|materialized) ){0,3}${OBJECT} (?:if |${NAME}(?:$| ?\\(| (?:as|on|engine|using|like|cascade)\\b))`,
    ),
    'idempotent',
  ],
  [
    pattern(
      `^alter ${OBJECT} |^truncate (?:table )?${NAME}$|^(?:grant|revoke) .{1,200} on |^optimize table |^(?:vacuum|analyze)$`,
    ),
    'idempotent',
  ],
  [
    pattern(
      `^call ${NAME} ?\\(|^exec(?:ute)? (?:immediate |${NAME} ?[(@])|^copy (?:into ${NAME}|${NAME} (?:\\(|from (?:'|stdin)))`,
    ),
    'write',
  ],
  [
    pattern(
      `^(?:begin|start transaction|commit|rollback)(?: (?:transaction|work|deferred|immediate|exclusive)){0,2}$|^(?:savepoint|release|use) ${NAME}$|^set (?:\\w+ )?${NAME} ?=|^set transaction |^declare \\w+ `,
    ),
    'harmless',
  ],
];

/** A SELECT that stores its rows, or calls a function that by its name changes something. */
const SELECT_THAT_WRITES =
  /\binto (?!@|outfile)|\b(?:nextval|pg_notify)\b|(?:^select|\bfrom) (?:\w{1,63}\.)?(?:create|insert|add|increment|decrement|charge|transfer|send|enqueue|place|record)(?:_\w{1,63})? ?\(/;
const WRITES_ONCE =
  /^(?:insert (?:or (?:ignore|replace)|ignore|overwrite)|replace|upsert) |\b(?:where|and|if) not exists\b| value \{/;
export const UPSERT_CLAUSE = /\bon (?:conflict|duplicate key)\b/;
const END_OF_ASSIGNMENTS = / (?:where|from|returning|when|order by|limit|return|with|on|set|merge|match)\b/;
/** `coalesce(a, ?)` and `greatest(a, ?)` mention the old value and still settle after one run. */
const SETTLES =
  /^(?:coalesce|ifnull|greatest|least|max|min|json_set|jsonb_set|lower|upper|trim) ?\([^-+*/|]*$|^case [^-+*/|]*$/;
/** The incoming row of an upsert, parameters and function names, none of which is a stored value. */
const NOT_STORED = /\b(?:excluded|new|source|src)\.\w+|\bvalues ?\( ?\w+ ?\)|[:@$]\w+|\{\w+:|\b\w+\(/g;

const unqualified = (name: string) => name.slice(name.lastIndexOf('.') + 1);

/** In lower case with single spaces, no comments, and every string emptied. */
function normalise(text: string): string {
  return text
    .slice(0, MAX_LENGTH)
    .replace(QUOTED, (quoted) => {
      if (quoted[0] === '"' || quoted[0] === '`') return quoted.slice(1, -1).replace(/\W/g, '_') || '_';
      return quoted[0] === "'" || quoted[0] === '$' ? "''" : ' ';
    })
    .replace(/\s+/g, ' ')
    .toLowerCase();
}

/**
 * Assignments accumulate when a new value depends on a column that they change.
 * @param target The names of the changed table, where another table's columns are in reach.
 */
function effectOfAssignments(text: string, target?: readonly string[]): StatementEffect {
  const outer = outerLevel(text);
  // A CASE has a WHEN of its own.
  const end = outer.replace(/\bcase .{0,500}? end\b/g, (whole) => '_'.repeat(whole.length)).search(END_OF_ASSIGNMENTS);
  const assignments = splitOuter(end < 0 ? text : text.slice(0, end), /,/g).map((assignment) => {
    const [, column = '', operator, value = ''] = /^([\w.]*) ?([-+*]?)= ?(.*)/.exec(assignment) ?? [];
    return { column: unqualified(column), operator, value };
  });
  const changed = new Set(assignments.map(({ column }) => column));
  const isChanged = (name: string) =>
    changed.has(unqualified(name)) &&
    (!target || !name.includes('.') || target.includes(name.slice(0, name.lastIndexOf('.'))));
  const accumulates = assignments.some(
    ({ operator, value }) =>
      // Cypher's `n += {…}` merges properties.
      (operator && !/^[{$]/.test(value)) ||
      (!SETTLES.test(value) &&
        value
          .replace(NOT_STORED, '')
          .match(/[\w.]+/g)
          ?.some(isChanged)),
  );
  if (!accumulates) return 'idempotent';

  // A compare-and-set, as with a version column, matches no row the second time.
  const where = outer.indexOf(' where ');
  const comparesChanged = (term: string) => isChanged(/^([\w.]+) ?(?:=|is null)/.exec(term)?.[1] ?? '.?');
  return where >= 0 && isFalsified(text.slice(where + 7), comparesChanged) ? 'idempotent' : 'write';
}

/** What the assignments after the first few matches of a keyword do. */
function effectAfter(statement: string, keyword: RegExp, target?: readonly string[]): StatementEffect {
  const matches = [...outerLevel(statement).matchAll(keyword)].slice(0, 8);
  return matches.some(
    (match) => effectOfAssignments(statement.slice(match.index + match[0].length), target) === 'write',
  )
    ? 'write'
    : 'idempotent';
}

/** The table that an UPDATE or MERGE changes, and its alias. */
function targetOf(statement: string): string[] {
  const [, table = '', alias = ''] = /^\w+ (?:into |only )?(\S+) (?:as )?(\w+)/.exec(statement) ?? [];
  return [table, unqualified(table), alias];
}

function effectOfInsert(statement: string): StatementEffect {
  if (UPSERT_CLAUSE.test(statement)) return effectAfter(statement, /\b(?:do update set|duplicate key update) /g);
  return WRITES_ONCE.test(statement) ? 'idempotent' : 'write';
}

function effectOfCypher(statement: string): StatementEffect {
  if (/(?<!\bon )\bcreate ?(?:\w+ ?= ?)?\(/.test(statement)) return 'write';
  const changes = /(?<![.:$])\b(?:merge|set|delete|remove)\b/.test(outerLevel(statement));
  return changes ? effectAfter(statement, /(?<!on create) set /g) : 'read';
}

/** Each common table expression is a statement of its own, and so is what follows them. */
function effectOfWith(statement: string, depth: number): StatementEffect | undefined {
  const outer = outerLevel(statement);
  const main = outer.search(/\b(?:select|insert|update|delete|merge)\b/);
  let effect = main < 0 ? 'read' : (effectOfStatement(statement.slice(main), depth) ?? 'read');
  for (const { index } of outer.slice(0, main < 0 ? undefined : main).matchAll(/\(/g)) {
    const inner = statement.slice(index + 1, outer.indexOf(')', index)).trim();
    effect = weightier(effect, effectOfStatement(inner, depth) ?? 'read');
  }
  return effect;
}

function effectOfStatement(text: string, depth: number): StatementEffect | undefined {
  if (depth > MAX_NESTING) return 'write';
  const statement = text.replace(/^[( ]+/, '');
  if (SELECT.test(statement)) return SELECT_THAT_WRITES.test(statement) ? 'write' : 'read';
  if (INSERT.test(statement)) return effectOfInsert(statement);
  if (UPDATE.test(statement) || /^merge (?:into )?\S+ (?:as )?(?:\w+ )?using\b/.test(statement))
    return effectAfter(statement, / set /g, targetOf(statement));
  if (WITH.test(statement)) return effectOfWith(statement, depth + 1);
  if (CYPHER.test(statement)) return effectOfCypher(statement);
  // ClickHouse's form of UPDATE.
  if (/^alter table \S+ update /.test(statement)) return effectAfter(statement, / update /g);
  if (statement.startsWith('explain ')) {
    const at = statement.search(/\b(?:select|with|insert|update|delete|merge|match)\b/);
    const explained = at < 0 ? undefined : effectOfStatement(statement.slice(at), depth + 1);
    // EXPLAIN ANALYZE runs the statement.
    return explained && (statement.slice(0, at).includes('analyze') ? explained : 'read');
  }
  return OTHER_FORMS.find(([form]) => form.test(statement))?.[1];
}

/** What running one or more statements again does. `undefined` when the text is not SQL or Cypher. */
export function sqlEffect(text: string): StatementEffect | undefined {
  if (!MAYBE_SQL.test(text)) return undefined;
  let effect: StatementEffect | undefined;
  for (const part of normalise(text).split(';')) {
    const statement = part.trim();
    if (!statement) continue;
    const own = effectOfStatement(statement, 0);
    if (!own && !effect) return undefined;
    // Among SQL, a statement that is not understood may do anything.
    effect = weightier(effect, own ?? (/^(?:end\b|select )/.test(statement) ? 'harmless' : 'write'));
  }
  return effect;
}
