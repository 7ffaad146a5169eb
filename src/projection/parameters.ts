import type { Hasher } from './hasher.js';
import { type FoundKey, foundKey, keyFieldCarrier, placeKey, strongerKey } from './keys.js';
import { CACHE_BUSTER, CALLER_PARAMETER, SIGNATURE_PARAMETER, SIGNING_PARAMETER } from './providers.js';

export interface Parameters {
  /** Sorted, and without keys, credentials and signatures. */
  canonical: string;
  key: FoundKey | undefined;
  credentials: string;
  /** Values as they were written, still percent-encoded. */
  values: ReadonlyMap<string, string>;
}

/** A timestamp can be the very data that is signed, so only these are known to be made for each attempt. */
export function changesWithSignature(name: string, signedInHeader: boolean): boolean {
  return name === 'client_assertion' || (signedInHeader && name === 'nonce');
}

/** Reads a query string or a form body. Values are compared as written: decoding could make different bytes equal. */
export function readParameters(
  text: string,
  declaredKey: string | undefined,
  hasher: Hasher,
  signedInHeader = false,
): Parameters {
  const pairs = text.split('&').flatMap((pair) => {
    const equals = pair.includes('=') ? pair.indexOf('=') : pair.length;
    return pair ? { name: pair.slice(0, equals), value: pair.slice(equals + 1), pair } : [];
  });
  const signed = pairs.some(({ name }) => SIGNATURE_PARAMETER.test(name));
  let key: FoundKey | undefined;
  let credentials = '';
  const kept = pairs.filter(({ name, value, pair }) => {
    if (signed && (SIGNATURE_PARAMETER.test(name) || SIGNING_PARAMETER.test(name))) return false;
    if (CACHE_BUSTER.test(name) || changesWithSignature(name, signedInHeader)) return false;
    if (CALLER_PARAMETER.test(name)) {
      credentials += `${pair}\n`;
      return false;
    }
    const carrier = keyFieldCarrier(name, declaredKey);
    if (!carrier) return true;
    const placed = placeKey(carrier, value, pairs.length === 1);
    key = strongerKey(key, foundKey(placed.carrier, value, hasher));
    return placed.inPayload;
  });
  // The sort is stable, so repeated names keep their order.
  kept.sort((a, b) => (a.name < b.name ? -1 : Number(a.name > b.name)));
  return {
    canonical: kept.map(({ pair }) => pair).join('&'),
    key,
    credentials,
    values: new Map(pairs.map(({ name, value }) => [name, value])),
  };
}
