// Pairs a request that has no trace header with its span.
//
// An instrumentation starts a span next to the making of its request, just before or just after. So among the spans
// and requests with one parent, method and URL, each is paired with its neighbour in time, provided that they all
// fall into such couples. In any other order, none of them is paired.
import type { Creation } from '../../capture/hub.js';
import { methodOf, statusOf, urlOf } from '../../evidence/http/conventions.js';
import { type ParsedUrl, parseUrl } from '../../evidence/http/url.js';
import type { ClientCall } from './client-call.js';
import { parentIdOf } from './sdk-span.js';

/** `unsure` when it may belong to any of several spans. */
type Verdict = ClientCall | 'unsure' | 'no-span';

interface Group {
  requests: Creation[];
  calls: ClientCall[];
}

/** Without the query, which instrumentations redact. */
function endpointOf(method: string | undefined, url: ParsedUrl | undefined): string | undefined {
  return method && url && `${method.toUpperCase()} ${url.upstream}${url.path}`;
}

function endpointOfCall({ span }: ClientCall): string | undefined {
  return endpointOf(methodOf(span.attributes), urlOf(span.attributes));
}

function endpointOfRequest({ method, origin, target }: Creation): string | undefined {
  return endpointOf(method, parseUrl(target.startsWith('/') ? String(origin).replace(/\/$/, '') + target : target));
}

/** Both lists are in order of time. */
function fallIntoCouples({ requests, calls }: Group): boolean {
  let previousEnd = Number.NEGATIVE_INFINITY;
  return (
    requests.length === calls.length &&
    requests.every(({ at }, index) => {
      const { openedAt } = calls[index] as ClientCall;
      const isApart = Math.min(at, openedAt) > previousEnd;
      previousEnd = Math.max(at, openedAt);
      return isApart;
    })
  );
}

export class HeaderlessPairing {
  readonly #verdicts = new WeakMap<Creation, Verdict>();
  /** The calls whose request is accounted for, each with the name of its group. */
  readonly #settled = new WeakMap<ClientCall, string>();

  /** @param open By span id, oldest first. */
  find(request: Creation, open: ReadonlyMap<string, ClientCall>): Verdict {
    if (!this.#verdicts.has(request)) this.#decideAll(request.allUnread(), open);
    return this.#verdicts.get(request) ?? 'no-span';
  }

  /** Takes a whole burst at once, since its requests are read in any order. */
  #decideAll(unread: Iterable<Creation>, open: ReadonlyMap<string, ClientCall>): void {
    const groups = new Map<string, Group>();
    const parents = new Set<string | undefined>();
    for (const request of unread) {
      if (this.#verdicts.has(request)) continue;
      const parent = request.activeSpan?.spanContext().spanId;
      const name = `${parent} ${endpointOfRequest(request) ?? ''}`;
      if (!groups.has(name)) groups.set(name, { requests: [], calls: [] });
      groups.get(name)?.requests.push(request);
      parents.add(parent);
    }
    for (const call of open.values()) {
      const parent = parentIdOf(call.span);
      if (!parents.has(parent) || call.captured || this.#settled.has(call)) continue;
      if (statusOf(call.span.attributes) === undefined)
        groups.get(`${parent} ${endpointOfCall(call)}`)?.calls.push(call);
    }
    // Spans that enclose their requests are taken first, so that no neighbour is given one of them.
    const others = [...groups].filter(([name, group]) => !this.#decideEnclosed(name, group, open));
    for (const [name, { requests, calls }] of others)
      this.#decide(name, { requests, calls: calls.filter((call) => !this.#settled.has(call)) }, open);
  }

  /** Some instrumentations make the request inside its own span's context. */
  #decideEnclosed(name: string, { requests, calls }: Group, open: ReadonlyMap<string, ClientCall>): boolean {
    const first = requests[0] as Creation;
    const call = calls.length ? undefined : open.get(first.activeSpan?.spanContext().spanId ?? '');
    const endpoint = call && endpointOfCall(call);
    if (!call || !endpoint || endpoint !== endpointOfRequest(first)) return false;
    for (const request of requests) this.#verdicts.set(request, call);
    this.#settled.set(call, name);
    return true;
  }

  #decide(name: string, group: Group, open: ReadonlyMap<string, ClientCall>): void {
    const { requests, calls } = group;
    const isSure = fallIntoCouples(group);
    for (const [index, request] of requests.entries())
      this.#verdicts.set(request, isSure ? (calls[index] as ClientCall) : calls.length ? 'unsure' : 'no-span');
    // A request too many may be the true one of a span that was paired before.
    if (requests.length > calls.length)
      for (const call of open.values()) if (this.#settled.get(call) === name) call.share();
    // With too few requests, one of the spans still waits for its own.
    if (requests.length >= calls.length) for (const call of calls) this.#settled.set(call, name);
  }
}
