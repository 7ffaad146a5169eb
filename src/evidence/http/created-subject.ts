// What a write is about, going by its route and the name of its operation.
import { copyOf, Memo } from '../../model/memo.js';
import { CREATED_AT_ROUTE } from '../providers/created.js';

export interface Subject {
  /** In the singular: `paymentintent` and `intent` for `/v1/payment_intents`. */
  nouns: ReadonlySet<string>;
  /** The request is to a shared URL, as with JSON-RPC, whose top-level `id` is the call's. */
  isNamedCall: boolean;
  isMutation: boolean;
}

const VERB = /^(create|add|new|submit|send|place|start|run|put|post|make|insert|mutation|batch|bulk)$/;
const subjects = new Memo<Subject>(500);

/** In lower case and without separators, so that all spellings of a name are one. */
export function plainName(name: string): string {
  return name.replace(/[-_]/g, '').toLowerCase();
}

/** Not English, but equal for a noun and its plural. */
export function singular(word: string): string {
  return word.replace(/ies$/, 'y').replace(/(?<=s|x|ch|sh)es$|(?<=[^su])s$|(?<=s|ch)e$/, '');
}

function wordsOf(text: string): string[] {
  return text
    .replace(/\.(json|xml)$/, '')
    .split(/[^a-zA-Z]+|(?<=[a-z])(?=[A-Z])/)
    .map((word) => word.toLowerCase())
    .filter((word) => word && !VERB.test(word));
}

function workOut(route: string, name: string | undefined): Subject {
  const segments = route.split('/').filter((segment) => segment !== '{id}');
  const words = [...segments, name?.split(' ').at(-1) ?? ''].map(wordsOf).findLast((each) => each.length) ?? [];
  const known = CREATED_AT_ROUTE.find((row) => row.route.test(route))?.noun ?? '';
  return {
    nouns: new Set([words.join(''), words.at(-1) ?? '', known].filter(Boolean).map((noun) => copyOf(singular(noun)))),
    isNamedCall: name !== undefined,
    isMutation: name?.startsWith('mutation') === true,
  };
}

export function subjectOf(route: string, name: string | undefined): Subject {
  const key = name === undefined ? route : `${route} ${name}`;
  return subjects.get(key) ?? subjects.set(key, workOut(route, name));
}
