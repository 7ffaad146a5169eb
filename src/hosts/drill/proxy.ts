// Drills a program in any language, from in front of the URL in one of its environment variables.
import { hash, randomBytes } from 'node:crypto';
import { once } from 'node:events';
import http, { type ClientRequest, type IncomingMessage, type Server, type ServerResponse } from 'node:http';
import https from 'node:https';
import type { AddressInfo } from 'node:net';
import { pipeline } from 'node:stream';
import { headerMap } from '../../capture/header-map.js';
import { parseTarget, upstreamOf } from '../../evidence/http/url.js';
import { Projector } from '../../evidence/projector.js';
import { type Attempt, isWrite } from '../../model/attempt.js';
import type { Fault } from '../../model/drill.js';
import { InputError } from '../../model/input-error.js';
import { isAllowed, isThisMachine } from './hosts.js';
import { type Ending, errorTextOf, ObservedRequest } from './observed-request.js';
import { identityOf, type LogLine, pathOf, type RoundPlan } from './plan.js';
import { PythonHook } from './python-hook.js';
import { GATEWAY_TIMEOUT, ownRefusal, type Reply, SERVER_ERRORS, tooManyRequests } from './replies.js';

const MAX_BODY_BYTES = 64 * 1024 * 1024;
/**
 * How often a round faults one request, and one endpoint, which several tests may reach in their own ways. Only
 * Python's waits can be skipped, so these are few.
 */
const MOST_FAULTS: Record<Exclude<Fault, 'redelivery'>, { request: number; endpoint: number }> = {
  reset: { request: 3, endpoint: 12 },
  '502': { request: 1, endpoint: 4 },
  '500': { request: 1, endpoint: 4 },
  timeout: { request: 1, endpoint: 1 },
  '429': { request: 1, endpoint: 1 },
};
const RETRY_AFTER_SECONDS = 1;
/** These are about one connection, or one framing of the body. */
const NOT_FORWARDED = new Set(['connection', 'keep-alive', 'transfer-encoding', 'upgrade', 'expect', 'host']);
const ORIGIN = /^(\s*)https?(:\/\/(?:[^/?#]*@)?)[^/?#\s]*/i;

export interface ProxiedVariable {
  name: string;
  value: string;
  url: URL;
}

/** @throws InputError */
export function readProxied(name: string): ProxiedVariable {
  const value = process.env[name];
  if (/[=:]/.test(name)) throw new InputError('--proxy takes the name of an environment variable, and not its value');
  if (!value) throw new InputError(`--proxy ${name}: that variable is not set. Set it to the upstream's URL`);
  // The value may hold a password, so it is not shown.
  if (!ORIGIN.test(value) || !URL.canParse(value))
    throw new InputError(`--proxy ${name}: its value is not a URL that begins with http:// or https://`);
  return { name, value, url: new URL(value) };
}

function forwarded(rawHeaders: readonly string[]): string[] {
  return rawHeaders.filter((_, at) => !NOT_FORWARDED.has((rawHeaders[at - (at % 2)] as string).toLowerCase()));
}

/** `undefined` for a body that is too large. */
async function readBody(request: IncomingMessage): Promise<Buffer | undefined> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of request.iterator({ destroyOnReturn: false }) as AsyncIterable<Buffer>) {
    size += chunk.length;
    if (size > MAX_BODY_BYTES) return undefined;
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}

function answer(response: ServerResponse, { status, headers, body }: Reply): Omit<Ending, 'at'> {
  response.writeHead(status, headers).end(body);
  return { status, headers: headerMap(headers) };
}

function reset(response: ServerResponse): Omit<Ending, 'at'> {
  response.socket?.resetAndDestroy();
  return { errorText: 'reset' };
}

export class FaultProxy {
  readonly lines: LogLine[] = [];
  readonly #plan: Omit<RoundPlan, 'proxies'>;
  readonly #holdMs: number;
  readonly #projector: Projector;
  readonly #targets: Set<string>;
  readonly #servers: Server[] = [];
  readonly #roundId = randomBytes(16).toString('hex');
  readonly #injected = new Map<string, number>();
  readonly #forwarding = new Set<ClientRequest>();
  #python: PythonHook | undefined;

  constructor(plan: Omit<RoundPlan, 'proxies'>, holdMs: number) {
    this.#plan = plan;
    this.#holdMs = holdMs;
    this.#projector = new Projector(plan.secret, plan.routes);
    this.#projector.policies.onFirstMatch = (position) => this.lines.push({ kind: 'route', position });
    this.#targets = new Set(plan.targets.map(({ path }) => path));
  }

  /** Returns the variables' new values, and the addresses in them. */
  async listen(
    proxied: readonly ProxiedVariable[],
    pythonHook: string | undefined,
  ): Promise<{ variables: NodeJS.ProcessEnv; upstreams: string[] }> {
    const [variables, upstreams, ports]: [NodeJS.ProcessEnv, string[], number[]] = [{}, [], []];
    for (const { name, value, url } of proxied) {
      const server = http.createServer({ keepAliveTimeout: 0 }, (request, response) => {
        this.#handle(url, request, response).catch(() => response.destroy());
      });
      this.#servers.push(server);
      await once(server.listen(0, '127.0.0.1'), 'listening');
      const { port } = server.address() as AddressInfo;
      ports.push(port);
      const address = `127.0.0.1:${port}`;
      upstreams.push(address);
      variables[name] = value.replace(ORIGIN, `$1http$2${address}`);
    }
    const noProxy = [process.env.no_proxy ?? process.env.NO_PROXY, '127.0.0.1'].filter(Boolean).join();
    if (proxied.length && !noProxy.startsWith('*')) Object.assign(variables, { no_proxy: noProxy, NO_PROXY: noProxy });
    if (pythonHook) this.#python = new PythonHook(pythonHook, this.#plan.fault, ports);
    return { variables: { ...variables, ...this.#python?.variables }, upstreams };
  }

  close(): void {
    for (const outgoing of this.#forwarding) outgoing.destroy();
    for (const server of this.#servers) server.close().closeAllConnections();
    this.#python?.close();
  }

  /** A skipped wait counts as waited. */
  #now(): number {
    return performance.timeOrigin + performance.now() + (this.#python?.skippedMs() ?? 0);
  }

  async #handle(origin: URL, request: IncomingMessage, response: ServerResponse): Promise<void> {
    const upstream = upstreamOf(origin.hostname, origin.port, origin.protocol.slice(0, -1));
    const url = parseTarget(upstream, request.url ?? '/');
    const head = { method: request.method ?? 'GET', url, headers: headerMap(request.rawHeaders) };
    const { leadMs = 0, testCall } = this.#python?.takeSender(request.socket.remotePort) ?? {};
    // A test is a scope where the program names it, as pytest does. Otherwise the whole round is one.
    const entry = `proxy ${testCall?.[0] ?? ''}`;
    const scope = hash('sha256', this.#roundId + entry).slice(0, 32);
    const observed = new ObservedRequest(head, this.#projector, scope, this.#now(), Date.now() + leadMs);
    const hungUp = once(response, 'close');
    const body = await readBody(request);
    if (!body) return void answer(response, ownRefusal(413, `a body may have ${MAX_BODY_BYTES / 2 ** 20} MiB at most`));
    observed.write(body);
    observed.endBody();

    const unanswered = observed.attempt();
    const remoteHost =
      isThisMachine(origin.hostname) || isAllowed(upstream, this.#plan.allowedHosts) ? undefined : upstream;
    const isBarred = remoteHost && (this.#plan.fault || (unanswered && isWrite(unanswered.request)));
    const fault = unanswered && !isBarred ? this.#takeFault(unanswered) : undefined;
    const log = (end: () => Omit<Ending, 'at'>) => {
      // The clock is read first, since a client that has its reply may skip a wait at once.
      const attempt = observed.attempt({ at: this.#now(), ...end() });
      if (attempt)
        this.lines.push({
          kind: 'request',
          words: isWrite(attempt.request) ? observed.words() : [],
          attempt,
          entry,
          frames: [],
          layer: 'proxy',
          testCall,
          fault,
          remoteHost,
        });
    };
    if (remoteHost) this.lines.push({ kind: 'connection', host: remoteHost });
    if (isBarred) return log(() => answer(response, ownRefusal(403, `${upstream} needs --allow-host`)));
    if (fault === '429') return log(() => answer(response, tooManyRequests(RETRY_AFTER_SECONDS)));

    let reply: IncomingMessage;
    try {
      reply = await this.#forward(origin, request, body);
    } catch (error) {
      this.lines.push({ kind: 'failure', message: `${upstream}: ${errorTextOf(error)}` });
      reset(response);
      return;
    }
    if (!fault) {
      log(() => ({ status: reply.statusCode ?? 200, headers: headerMap(reply.rawHeaders) }));
      response.writeHead(reply.statusCode ?? 200, reply.statusMessage, forwarded(reply.rawHeaders));
      pipeline(reply, response, () => {});
      return;
    }
    reply.on('error', () => {}).resume();
    if (fault === 'reset') return log(() => reset(response));
    if (fault === '502' || fault === '500') return log(() => answer(response, SERVER_ERRORS[fault]));
    log(() => ({ errorText: 'timeout' }));
    const held = Promise.race([hungUp, once(AbortSignal.timeout(this.#holdMs), 'abort')]);
    await (this.#python?.withhold(request.socket.remotePort, held) ?? held);
    log(() => (response.closed ? { errorText: 'timeout' } : answer(response, GATEWAY_TIMEOUT)));
  }

  #forward(origin: URL, { method, url: path, rawHeaders, headers }: IncomingMessage, body: Buffer) {
    const length = headers['transfer-encoding'] ? ['content-length', String(body.length)] : [];
    const options = { method, path, headers: ['host', origin.host, ...forwarded(rawHeaders), ...length] };
    return new Promise<IncomingMessage>((resolve, reject) => {
      // A connection of its own, since one that the upstream has closed would add a failure that we did not plan.
      const outgoing = (origin.protocol === 'https:' ? https : http).request(origin.origin, {
        ...options,
        agent: false,
      });
      this.#forwarding.add(outgoing);
      outgoing.on('close', () => this.#forwarding.delete(outgoing));
      outgoing.on('response', resolve).on('error', reject).end(body);
    });
  }

  #takeFault(attempt: Attempt): Fault | undefined {
    const { fault } = this.#plan;
    const path = pathOf({ attempt, frames: [] });
    if (!fault || fault === 'redelivery' || !this.#targets.has(path)) return undefined;
    const [own, all] = [this.#injected.get(identityOf(attempt)) ?? 0, this.#injected.get(path) ?? 0];
    if (own >= MOST_FAULTS[fault].request || all >= MOST_FAULTS[fault].endpoint) return undefined;
    this.#injected.set(identityOf(attempt), own + 1).set(path, all + 1);
    this.#python?.countFault();
    return fault;
  }
}
