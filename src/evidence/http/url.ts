import { copyOf, Memo } from '../../model/memo.js';

export interface ParsedUrl {
  /** Host and port. */
  upstream: string;
  path: string;
  /** Without the question mark. */
  query: string;
  userInfo: string;
}

const ABSOLUTE_URL = /^([a-z][a-z\d+.-]*):\/\/(?:([^/?#]*)@)?(\[[^\]/]*\]|[^/?#:]*)(?::(\d*))?([^#]*)/i;
const VALID_HOST = /^(\[[\da-f:.]{2,45}\]|[\w.-]{1,253})$/i;
const HOST_AND_PORT = /^([^:]+|\[.+\]):(\d+)$/;
const AUTHORITY =
  /^(?:(?:[\w.-]{1,253}|\[[\da-f:.]{2,45}\]):\d{1,5}(?=$|[/?])|(?:[\w.-]{1,253}\.[a-z]{2,63}|\d{1,3}(?:\.\d{1,3}){3})(?=$|\/))/i;

interface Origin {
  /** Up to and with the slash that starts the path. */
  origin: string;
  upstream: string;
}
const origins = new Memo<Origin>(500);
let last: Origin | undefined;

export function upstreamOf(host: string, port: string | number | undefined, scheme: string | undefined): string {
  const bracketed = host.includes(':') && !host.startsWith('[') ? `[${host}]` : host;
  const name = VALID_HOST.test(bracketed) ? bracketed.toLowerCase() : 'unknown';
  return `${name}:${Number(port) || (scheme?.toLowerCase() === 'http' ? 80 : 443)}`;
}

/**
 * Reads `host`, `host:port` or a URL. `undefined` when it names no host.
 * @param scheme Decides the port where none is given. With `false`, the upstream then has none.
 */
export function upstreamNamed(address: string, port: string | undefined, scheme: string | false): string | undefined {
  const [, host = address, ownPort = port] = HOST_AND_PORT.exec(address) ?? [];
  const isUrl = address.includes('://');
  const upstream = (isUrl && parseUrl(address)?.upstream) || upstreamOf(host, ownPort, scheme || undefined);
  if (upstream.startsWith('unknown:')) return undefined;
  return isUrl || scheme || Number(ownPort) ? upstream : upstream.slice(0, upstream.lastIndexOf(':'));
}

/** Splits a URL that lacks its scheme, such as `orders:8080` or `api.example.com/orders`. A relative path is none. */
export function splitAuthority(url: string): { authority: string; target: string } | undefined {
  const authority = AUTHORITY.exec(url)?.[0];
  return authority === undefined ? undefined : { authority, target: url.slice(authority.length) };
}

/** Splits a request target such as `/orders?page=2`. */
export function parseTarget(upstream: string, target: string, userInfo = ''): ParsedUrl {
  const question = target.indexOf('?');
  const path = question < 0 ? target : target.slice(0, question);
  const query = question < 0 ? '' : target.slice(question + 1);
  return { upstream, path: path.startsWith('/') ? path : `/${path}`, query, userInfo };
}

/** Keeps the path as it was sent, which `new URL` would not, and costs less. */
export function parseUrl(url: string): ParsedUrl | undefined {
  // Most requests go where the one before went.
  if (last && url.startsWith(last.origin) && !url.includes('#'))
    return parseTarget(last.upstream, url.slice(last.origin.length - 1));
  const match = ABSOLUTE_URL.exec(url);
  if (!match) return undefined;
  const [, scheme, userInfo, host = '', port, target = ''] = match;
  const origin = `${scheme}://${host}${port === undefined ? '' : `:${port}`}/`;
  const known =
    origins.get(origin) ??
    origins.set(origin, { origin: copyOf(origin), upstream: copyOf(upstreamOf(host, port, scheme)) });
  last = known;
  return parseTarget(known.upstream, target, userInfo);
}
