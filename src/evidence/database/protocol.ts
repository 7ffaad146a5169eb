// The statements that a database client runs.

import { type Caveat, type RequestFacts, routeOfResource } from '../../model/attempt.js';
import { Memo } from '../../model/memo.js';
import { type Attributes, routinePattern, type SpanView } from '../../model/span-view.js';
import type { StampedEvidence } from '../../model/stamp.js';
import { evidenceOf, peerOfCall, responseOf } from '../call-result.js';
import type { Hasher } from '../hasher.js';
import { attributeText } from '../http/conventions.js';
import { responseWith } from '../named-call.js';
import { isJustBefore } from '../payload/clock-readings.js';
import type { Projector } from '../projector.js';
import { outgoingCalls } from '../protocol.js';
import {
  DATABASE_ERRORS,
  INSERT_REPLACES,
  KEY_VALUE_SYSTEM,
  OPERATION_ATTRIBUTES,
  PARAMETER_ATTRIBUTES,
  PREPARED_NAME,
  ROUTINE,
  STATEMENT_ATTRIBUTES,
  TRANSACTION_SPAN,
} from '../providers/databases.js';
import { HIDES_FAILURES, HIDES_TRANSACTIONS } from '../providers/instrumentations.js';
import { keyValueStatement, plainStatement, type Statement, sqlStatement } from './statement.js';

const METHOD = 'DB';
const PARAMETER_PREFIX = 'db.query.parameter.';
const ROUTINE_TEXT = routinePattern(ROUTINE);
const namespaces = new WeakMap<Hasher, Memo<string>>();

/** Go's otelsql names the system only if the application tells it. */
export function isDatabaseCall(attributes: Attributes): boolean {
  const sign =
    attributes['db.system.name'] ??
    attributes['db.system'] ??
    attributes['db.query.text'] ??
    attributes['db.statement'];
  return sign !== undefined;
}

function beginsRoutinely(text: unknown): boolean {
  return typeof text === 'string' && ROUTINE_TEXT.test(text);
}

/** Whether a call, if it succeeded, is as ordinary as a SELECT. Nearly all are, so the names are spelled out. */
export function isRoutineCall(attributes: Attributes, name = ''): boolean {
  return (
    beginsRoutinely(attributes['db.query.text'] ?? attributes['db.statement']) ||
    beginsRoutinely(attributes['db.operation.name'] ?? attributes['db.operation']) ||
    ROUTINE.nameEndings.some((ending) => name.endsWith(ending))
  );
}

function systemOf(attributes: Attributes): string {
  return attributeText(attributes, 'db.system.name', 'db.system') ?? '';
}

/** `undefined` when what the call does cannot be told. */
function statementOf({ attributes, name = '' }: SpanView, hasher: Hasher): Statement | undefined {
  const text = attributeText(attributes, ...STATEMENT_ATTRIBUTES);
  const operation = attributeText(attributes, ...OPERATION_ATTRIBUTES);
  if (KEY_VALUE_SYSTEM.test(systemOf(attributes))) return keyValueStatement(text ?? operation ?? name, hasher);
  if (text) return sqlStatement(text, hasher);
  const step = TRANSACTION_SPAN.exec(operation ?? name)?.[1];
  return step === undefined ? undefined : plainStatement(step.toUpperCase(), 'harmless');
}

function parametersOf(attributes: Attributes): string[] {
  const listed = PARAMETER_ATTRIBUTES.flatMap((name) => attributes[name] ?? []).map(String);
  for (const name in attributes) if (name.startsWith(PARAMETER_PREFIX)) listed.push(String(attributes[name]));
  return listed;
}

/** Adds the hash of a write's values, where all of them are on the span. */
function addValues(request: RequestFacts, statement: Statement, { attributes, start }: SpanView, hasher: Hasher): void {
  const parameters = parametersOf(attributes);
  if (statement.hasPlaceholders && !parameters.length) return;
  const values = [...statement.literals, ...parameters];
  // An ORM fills in `created_at` anew for each try.
  const lasting = values.filter((value) => !isJustBefore(value.replace(/^['"]|['"]$/g, ''), start));
  request.payload = hasher.hash('payload', JSON.stringify(lasting));
}

/** One server can hold a database for each tenant, and the same statement in two of them is two actions. */
function namespaceOf(attributes: Attributes, hasher: Hasher): string {
  const name = attributeText(attributes, 'db.namespace', 'db.name');
  if (name === undefined) return '';
  if (!namespaces.has(hasher)) namespaces.set(hasher, new Memo(500));
  const memo = namespaces.get(hasher) as Memo<string>;
  return memo.get(name) ?? memo.set(name, hasher.hash('caller', name));
}

/** What a write's instrumentation leaves open. */
function caveatOf({ scope = '' }: SpanView, system: string): Caveat | undefined {
  if (HIDES_FAILURES.test(scope)) return 'failure';
  // With no system named, a step of a transaction has no attribute by which to know it.
  return !system || (HIDES_TRANSACTIONS.test(scope) && !KEY_VALUE_SYSTEM.test(system)) ? 'transaction' : undefined;
}

function describe(span: SpanView, { hasher, readWatch }: Projector, isOpen: boolean): StampedEvidence | undefined {
  const { attributes, isError } = span;
  const isPassedOver = () => !isError && !readWatch.wants(span.service, span.start);
  if (isOpen || (isRoutineCall(attributes, span.name) && isPassedOver())) return undefined;
  const onlyPrepares = PREPARED_NAME in attributes;
  const statement = onlyPrepares && !isError ? undefined : statementOf(span, hasher);
  if (!statement) return undefined;
  const { verb, resource, effect } = statement;
  // A session's settings, and a step of a transaction, have no table.
  const isSetting = effect === 'harmless' && !/^(BEGIN|COMMIT|ROLLBACK|SAVEPOINT)/.test(verb);
  if ((isSetting && !isError) || (effect === 'read' && isPassedOver())) return undefined;

  const system = systemOf(attributes);
  const replaces = verb === 'INSERT' && INSERT_REPLACES.test(system);
  const isWrite = effect === 'write' && !replaces;
  const request: RequestFacts = {
    method: METHOD,
    upstream: peerOfCall(attributes, system),
    route: routeOfResource(resource),
    resource,
    query: statement.shape,
    name: verb,
    effect: replaces ? 'idempotent' : effect,
    effectGuessed: statement.effectGuessed,
    payload: undefined,
    size: undefined,
    key: statement.hasKeyColumn && isWrite ? { hash: statement.shape, kind: 'reference', protects: 'always' } : null,
    caller: isWrite ? namespaceOf(attributes, hasher) : '',
    invocation: undefined,
    resendCount: undefined,
    client: undefined,
    caveat: (isWrite ? caveatOf(span, system) : undefined) ?? statement.caveat,
  };
  if (isWrite) addValues(request, statement, span, hasher);
  const response = onlyPrepares ? responseWith('not_sent', 'connect') : responseOf(span, DATABASE_ERRORS, false);
  return evidenceOf(span, hasher, request, response);
}

export const database = outgoingCalls({
  id: 'database',
  methodOf: (attributes) => (isDatabaseCall(attributes) ? METHOD : undefined),
  describe,
  gapOf: (span, { hasher }) =>
    isRoutineCall(span.attributes, span.name) || statementOf(span, hasher) ? undefined : 'database',
});
