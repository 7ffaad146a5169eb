import { validateHeaderName, validateHeaderValue } from 'node:http';
import { setFlagsFromString } from 'node:v8';
import { type Command, InvalidArgumentError, Option } from 'commander';
import { DEFAULT_LATENESS_MS } from '../audit/auditor.js';
import { Sidecar } from '../hosts/sidecar/sidecar.js';
import { causeOf, InputError } from '../model/input-error.js';
import { STAMP_MODES, type StampMode } from '../model/stamp.js';
import { counted } from '../model/wording.js';
import { loadConfig } from './config.js';
import { printProblem } from './console.js';
import { parseUpTo } from './flags.js';
import { addListenFlags, type ListenFlags, LOOPBACK, listenOptions, readTls, serveUntilSignal } from './listening.js';
import { configOption } from './reporting.js';

interface SidecarFlags extends ListenFlags {
  forward?: URL;
  forwardGrpc?: URL;
  findingsUrl?: URL;
  config?: string;
  tenantHeader?: string[];
  forwardCa?: string;
  forwardCert?: string;
  forwardKey?: string;
  stamp: StampMode;
  logs: boolean;
  timeout: number;
  lateness: number;
  drainTimeout: number;
  maxBodyMib: number;
  maxBufferMib: number;
}

const MIB = 1024 * 1024;
const MAX_LATENESS_SECONDS = 600;
const ERROR_LOG_INTERVAL_MS = 10_000;

function parseLateness(text: string): number {
  if (!/^\d*\.?\d+$/.test(text) || Number(text) > MAX_LATENESS_SECONDS)
    throw new InvalidArgumentError(`Expected a number of seconds from 0 to ${MAX_LATENESS_SECONDS}.`);
  return Number(text);
}

function parseBaseUrl(text: string): URL {
  if (!/^https?:\/\//i.test(text) || !URL.canParse(text))
    throw new InvalidArgumentError('Expected an http:// or https:// URL.');
  const url = new URL(text);
  if (/\/v1\/(traces|metrics|logs)\/?$/.test(url.pathname))
    throw new InvalidArgumentError('Give the base URL, without /v1/traces.');
  return url;
}

/** In the form of OTEL_EXPORTER_OTLP_HEADERS. They come from the environment, which a process list does not show. */
function findingsHeaders(): Record<string, string> {
  const pairs = (process.env.RETRY_AUDIT_FINDINGS_HEADERS ?? '').split(',').filter((pair) => pair.trim());
  try {
    return Object.fromEntries(
      pairs.map((pair) => {
        const [, name = '', encoded = ''] = /^\s*([^=]*?)\s*=(.*)$/.exec(pair) ?? [];
        const value = decodeURIComponent(encoded.trim());
        validateHeaderName(name);
        validateHeaderValue(name, value);
        return [name.toLowerCase(), value];
      }),
    );
  } catch {
    throw new InputError('RETRY_AUDIT_FINDINGS_HEADERS: expected name=value pairs with commas between them');
  }
}

function checkDestinations({ listen, forward, forwardGrpc, findingsUrl }: SidecarFlags): void {
  if (!forward && !forwardGrpc)
    throw new InputError('give --forward with the base URL of the collector, such as http://127.0.0.1:4318');
  const ownNames = ['0.0.0.0', '::', 'localhost', LOOPBACK].includes(listen.host)
    ? ['localhost', LOOPBACK, listen.host]
    : [listen.host];
  const loop = [forward, forwardGrpc, findingsUrl].find(
    (url) => url?.port === String(listen.port) && ownNames.includes(url.hostname),
  );
  if (loop) throw new InputError(`${loop.origin} is the sidecar itself`);
}

async function serve(flags: SidecarFlags): Promise<void> {
  checkDestinations(flags);
  if (flags.maxBufferMib < 2 * flags.maxBodyMib)
    throw new InputError('--max-buffer-mib must be at least twice --max-body-mib');
  const forwardTls = readTls('--forward', flags.forwardCert, flags.forwardKey, flags.forwardCa);
  const usesTls = [flags.forward, flags.forwardGrpc, flags.findingsUrl].some((url) => url?.protocol === 'https:');
  if ((flags.forwardCa || flags.forwardCert) && !usesTls)
    throw new InputError('--forward-ca and --forward-cert need an https:// URL to forward to');
  // With so small a heap, V8 would collect all of it every few seconds, and each time delay a dozen batches.
  setFlagsFromString('--heap-growing-percent=200');
  let loggedAt = Number.NEGATIVE_INFINITY;
  const sidecar = new Sidecar({
    audit: loadConfig(flags.config),
    secret: process.env.RETRY_AUDIT_SECRET,
    listen: listenOptions(flags),
    forward: { http: flags.forward, grpc: flags.forwardGrpc },
    forwardTls,
    timeoutMs: flags.timeout * 1000,
    latenessMs: flags.lateness * 1000,
    stamp: flags.stamp,
    sideEndpoint: flags.findingsUrl && { url: flags.findingsUrl, headers: findingsHeaders() },
    logs: flags.logs ? { warn: printProblem } : undefined,
    tenantHeaders: (flags.tenantHeader ?? []).flatMap((names) => names.split(/\s*,\s*/)),
    maxBodyBytes: Math.floor(flags.maxBodyMib * MIB),
    maxBufferedBytes: Math.floor(flags.maxBufferMib * MIB) + MIB,
    onProblem(problem) {
      if (performance.now() - loggedAt < ERROR_LOG_INTERVAL_MS) return;
      loggedAt = performance.now();
      printProblem(causeOf(problem));
    },
  });

  await serveUntilSignal(flags, () => sidecar.start());
  const { requests, findings } = await sidecar.drain(flags.drainTimeout * 1000);
  if (requests + findings)
    printProblem(`stopped with ${counted(requests, 'request')} unanswered and ${counted(findings, 'finding')} unsent`);
  // A connection to a silent collector must not outlast the time that was given.
  process.exit(requests + findings ? 1 : 0);
}

export function addSidecarCommand(program: Command): void {
  addListenFlags(program.command('sidecar'), 4319)
    .description('receive OTLP over HTTP and gRPC on one port, attach findings, and forward it to a collector')
    .option('--forward <url>', "the collector's OTLP/HTTP base URL", parseBaseUrl)
    .option('--forward-grpc <url>', "the collector's OTLP/gRPC URL, for what arrives over gRPC", parseBaseUrl)
    .option('--findings-url <url>', 'an OTLP/HTTP base URL that gets a span for each finding too', parseBaseUrl)
    .option('--no-logs', 'do not send findings to the collector as log events too')
    .addOption(configOption())
    .addOption(
      new Option('--stamp <spans>', "which spans get the audit's attributes: notable leaves out plain successes")
        .choices(STAMP_MODES)
        .default('all'),
    )
    .option(
      '--tenant-header <names...>',
      'the headers that tell tenants apart (default: all that look like credentials or tenant ids)',
    )
    .option('--forward-ca <file>', 'trust this authority when forwarding')
    .option('--forward-cert <file>', 'present this client certificate when forwarding')
    .option('--forward-key <file>', 'its private key')
    .option('--timeout <seconds>', 'how long the collector may take to answer', parseUpTo(100), 8)
    .option(
      '--lateness <seconds>',
      'how long a span may arrive after one that ended later',
      parseLateness,
      DEFAULT_LATENESS_MS / 1000,
    )
    .option('--drain-timeout <seconds>', 'how long to finish work after SIGTERM', parseUpTo(3600), 25)
    .option('--max-body-mib <n>', 'the largest request, before and after decompression', parseUpTo(256), 64)
    .option('--max-buffer-mib <n>', 'what all requests in progress may hold together', parseUpTo(65_536), 256)
    .action(serve);
}
