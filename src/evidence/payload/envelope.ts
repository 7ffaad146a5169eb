// Separates what a write asks for from the fields that are made afresh for each attempt.
import { CARD_TOKEN, TIME_IN_TEXT, TRACE_CONTEXT } from '../../model/attempt.js';
import { Memo } from '../../model/memo.js';
import type { Hasher } from '../hasher.js';
import {
  BUSINESS_REFERENCES,
  CARD_TOKENS,
  EXPIRY,
  FIELDS_IN_COMPANY,
  FRESH_FIELD,
  MESSAGE_TIME,
  PAYMENT_TERM,
  SENDING_TIME,
  TRACE_VALUE,
  TRANSMISSION_ID,
  TYPED_NUMBER,
} from '../providers/envelope.js';
import { canonicalJson, type Member, stringValue } from './canonical-json.js';
import { isJustBefore, isNear, TIME_AFTER_WORD, wasReadFromClock } from './clock-readings.js';

/** Keeps the stamp short. */
const MAX_SUMMARY_LENGTH = 120;
const PLAIN_NAME = /^[A-Za-z_-]{1,32}$/;
const SHORT_HASH_LENGTH = 6;

const RANDOM = /^(?=.*\d)(?=.*[a-z])[\w+/=.-]{12,}$/i;
/** A value that names a thing, although it may be a number made from the clock. */
const IDENTIFIER_NAME = /(id|ids|ref|reference|number|no|key|code|order|account|phone|amount|thread(ts)?|to)$/;
const XML_LEAF = /<(?:\w+:)?([\w-]+)(?: [^<>]*)?>([^<>]+)(?=<\/)/g;

type NameKind = 'fresh' | 'transmission-id' | 'sending-time' | 'expiry' | 'identifier' | 'other';
const kinds = new Memo<NameKind>(2000);

function kindOf(name: string): NameKind {
  const known = kinds.get(name);
  if (known) return known;
  const bare = name
    .replace(/^(x-|:)/i, '')
    .replace(/[-_]/g, '')
    .toLowerCase();
  if (FRESH_FIELD.test(bare)) return kinds.set(name, 'fresh');
  if (TRANSMISSION_ID.test(bare)) return kinds.set(name, 'transmission-id');
  if (SENDING_TIME.test(bare)) return kinds.set(name, 'sending-time');
  if (EXPIRY.test(bare)) return kinds.set(name, 'expiry');
  return kinds.set(name, IDENTIFIER_NAME.test(bare) ? 'identifier' : 'other');
}

const IS_ENVELOPE: Record<NameKind, (value: string, sentAt: number) => boolean> = {
  fresh: () => true,
  'transmission-id': (value, sentAt) => RANDOM.test(value) || isJustBefore(value, sentAt),
  'sending-time': isNear,
  expiry: wasReadFromClock,
  identifier: () => false,
  other: isJustBefore,
};

/** What a value is, if its form or its company makes it envelope under any name. */
function labelOf(name: string, value: string, hasSibling: (name: string) => boolean): string | undefined {
  if (TRACE_VALUE.test(value)) return TRACE_CONTEXT;
  if (CARD_TOKENS.field.test(name) || CARD_TOKENS.value.test(value))
    return CARD_TOKENS.beside.some(hasSibling) ? CARD_TOKEN : undefined;
  return FIELDS_IN_COMPANY.find(({ field, beside }) => field === name && hasSibling(beside))?.field;
}

/** Collects the envelope fields of one request. */
export class Envelope {
  readonly fields: Member[] = [];
  readonly sentAt: number;

  constructor(sentAt: number) {
    this.sentAt = sentAt;
  }

  /** Keeps the field if it is envelope, and says whether it is. */
  takes(name: string, value: string, hasSibling: (name: string) => boolean = () => false): boolean {
    if (MESSAGE_TIME.value.test(value) && hasSibling(MESSAGE_TIME.beside)) return false;
    const label = labelOf(name, value, hasSibling);
    const kind = kindOf(name);
    if (!label && !IS_ENVELOPE[kind](value, this.sentAt)) return false;
    // An unknown name can be the user's data, as the keys of a map are.
    this.fields.push({ name: label ?? (kind === 'other' ? '' : name), value });
    return true;
  }

  /** Canonical JSON without its envelope, at any depth and inside strings that hold JSON. */
  strippedJson(text: string): string | undefined {
    return canonicalJson(text, (members, { parentName = '' }) =>
      members.flatMap((member) => {
        const { name, value } = member;
        if (value.startsWith('{') || value.startsWith('[')) return member;
        const plain = stringValue(value) ?? value;
        const inner = plain.startsWith('{') ? this.strippedJson(plain) : undefined;
        if (inner) return { name, value: inner };
        const isTypedExpiry = name === TYPED_NUMBER && kindOf(parentName) === 'expiry';
        const hasSibling = (sibling: string) => members.some((other) => other.name === sibling);
        if (this.takes(isTypedExpiry ? parentName : name, plain, hasSibling)) return [];
        return { name, value: this.#withoutReadings(value) };
      }),
    );
  }

  /** The same for a query or a form. */
  strippedParameters(text: string): string {
    const kept: string[] = [];
    const parameters = new URLSearchParams(text);
    for (const [name, value] of parameters) {
      const inner = value.startsWith('{') ? this.strippedJson(value) : undefined;
      const leafName = /[^[\].]+(?=\]?$)/.exec(name)?.[0] ?? name;
      if (inner || !this.takes(leafName, value, (sibling) => parameters.has(sibling)))
        kept.push(JSON.stringify([name, inner ?? this.#withoutReadings(value)]));
    }
    return kept.join();
  }

  strippedXml(text: string): string {
    const hasSibling = (name: string) => new RegExp(`<(\\w+:)?${name}[ >]`).test(text);
    return text.replace(XML_LEAF, (leaf, name: string, value: string) =>
      this.takes(name, value, hasSibling) ? name : leaf,
    );
  }

  /** A text may say when it was made: "Report of 2026-03-01T09:12:44Z". */
  #withoutReadings(text: string): string {
    return text.replace(TIME_AFTER_WORD, (time) => {
      if (!isJustBefore(time, this.sentAt)) return time;
      this.fields.push({ name: TIME_IN_TEXT, value: time });
      return '';
    });
  }

  /** `name:hash,name:hash`, from which two attempts can tell which of their fields differ. */
  summary(hasher: Hasher): string {
    let summary = '';
    for (const { name, value } of this.fields) {
      const hash = hasher.hash('envelope', value).slice(0, SHORT_HASH_LENGTH);
      const longer = `${summary}${summary && ','}${PLAIN_NAME.test(name) ? name : ''}:${hash}`;
      if (longer.length > MAX_SUMMARY_LENGTH) break;
      summary = longer;
    }
    return summary;
  }
}

/** The members of a JSON body at every depth, or the fields of a form. Values are JSON. */
function membersIn(format: 'json' | 'form', text: string): Member[] {
  if (format === 'form')
    return [...new URLSearchParams(text)].map(([name, value]) => ({ name, value: JSON.stringify(value) }));
  const all: Member[] = [];
  canonicalJson(text, (members) => {
    all.push(...members);
    return members;
  });
  return all;
}

/** The reference and the terms of a payment, if the body is one that carries a business reference. */
export function paymentTermsIn(format: 'json' | 'form', text: string, upstream: string): string | undefined {
  const members = membersIn(format, text);
  const reference = BUSINESS_REFERENCES.find(
    ({ host, beside, field }) =>
      (host.test(upstream) || members.some(({ name }) => name === beside)) &&
      members.some(({ name, value }) => name === field && stringValue(value)),
  );
  return reference && JSON.stringify(members.filter(({ name }) => name === reference.field || PAYMENT_TERM.test(name)));
}
