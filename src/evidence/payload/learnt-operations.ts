// What earlier traffic showed about operations that a request only names: persisted queries and MCP tools.
// The older transport of MCP answers on a separate stream, so its tool lists are not read.
import type { Effect } from '../../model/attempt.js';
import { Memo } from '../../model/memo.js';
import type { Hasher } from '../hasher.js';
import { canonicalJson, type Member, stringValue } from './canonical-json.js';
import { type NamedOperation, rpcOperation } from './named-operation.js';

const CAPACITY = 2000;

interface Learnt {
  queries: Memo<NamedOperation>;
  tools: Memo<Effect | undefined>;
}

/** Entries are filed under hashes, so they belong to their hasher and go with it. */
const byHasher = new WeakMap<Hasher, Learnt>();

function learntBy(hasher: Hasher): Learnt {
  const learnt = byHasher.get(hasher) ?? { queries: new Memo(CAPACITY), tools: new Memo(CAPACITY) };
  byHasher.set(hasher, learnt);
  return learnt;
}

/** @param id Names the document, and the operation in it. */
export function learnQuery(id: string, operation: NamedOperation, hasher: Hasher): void {
  learntBy(hasher).queries.set(hasher.hash('operation', id), operation);
}

export function learntQuery(id: string, hasher: Hasher): NamedOperation | undefined {
  return byHasher.get(hasher)?.queries.get(hasher.hash('operation', id));
}

function effectOfHints(annotations = ''): Effect | undefined {
  if (annotations.includes('"readOnlyHint":true')) return 'read';
  if (annotations.includes('"idempotentHint":true')) return 'idempotent';
  return annotations.includes('"readOnlyHint":false') ? 'write' : undefined;
}

/** The JSON texts of a body that is one, or is a stream of events. */
function messagesIn(body: string): string[] {
  if (/^\s*[{[]/.test(body)) return [body];
  return body.split(/\r?\n\r?\n/).map((event) =>
    event
      .split('\n')
      .flatMap((line) => (line.startsWith('data:') ? line.slice(5) : []))
      .join('\n'),
  );
}

/**
 * Notes the hints in an answer to `tools/list`. Of one that is cut, the tools before the cut count.
 * @param server The upstream and resource that answered.
 * @returns Whether it listed any tool.
 */
export function learnTools(body: string, server: string, hasher: Hasher): boolean {
  let listed = false;
  function note(members: Member[]): void {
    const field = (wanted: string) => members.find(({ name }) => name === wanted)?.value;
    const { name } = rpcOperation('tools/call', stringValue(field('name')));
    // A tool whose name is not readable cannot be told from the others when it is called.
    if (!name?.includes(' ')) return;
    listed = true;
    learntBy(hasher).tools.set(hasher.hash('operation', `${server} ${name}`), effectOfHints(field('annotations')));
  }
  for (const message of messagesIn(body))
    canonicalJson(message, (members, { parentName }) => {
      if (parentName === 'tools') note(members);
      return parentName === 'annotations' ? members : [];
    });
  return listed;
}

/** What a server said that calling one of its tools does. */
export function hintedEffect(server: string, { name }: NamedOperation, hasher: Hasher): Effect | undefined {
  if (!name?.startsWith('tools/call ')) return undefined;
  return byHasher.get(hasher)?.tools.get(hasher.hash('operation', `${server} ${name}`));
}
