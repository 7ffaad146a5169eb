import { randomBytes } from 'node:crypto';
import { constants } from 'node:os';
import { stripVTControlCharacters } from 'node:util';
import { type Command, InvalidArgumentError } from 'commander';
import { Drill, type RoundSummary } from '../hosts/drill/drill.js';
import { hostnameOf, isAllowed } from '../hosts/drill/hosts.js';
import { readProxied } from '../hosts/drill/proxy.js';
import { resultOf } from '../hosts/drill/result.js';
import type { Round } from '../hosts/drill/round.js';
import { FAULTS, type Fault } from '../model/drill.js';
import { InputError } from '../model/input-error.js';
import { HOST_PATTERN } from '../model/options.js';
import { counted, duration, list, visible } from '../model/wording.js';
import { requestOf } from '../report/phrases.js';
import { EXIT, printProblem } from './console.js';
import { parseUpTo } from './flags.js';
import { addReportFlags, type ReportFlags, ReportingAudit } from './reporting.js';
import { projectName, repositoryRoot } from './repository.js';

interface DrillFlags extends ReportFlags {
  faults?: Fault[];
  proxy?: string[];
  allowHost?: string[];
  maxRounds?: number;
  roundTimeout?: number;
  hold?: number;
}

const DEFAULT_MAX_ROUNDS = 40;
const STOPPING: NodeJS.Signals[] = ['SIGINT', 'SIGTERM', 'SIGHUP'];
const DAY_SECONDS = 86_400;

function parseFaults(text: string): Fault[] {
  const names = text.split(',').map((name) => name.trim().toLowerCase());
  if (names.some((name) => !FAULTS.includes(name as Fault)))
    throw new InvalidArgumentError(`Expected one or more of ${list(FAULTS)}, with commas between them.`);
  return FAULTS.filter((fault) => names.includes(fault));
}

function addHost(host: string, earlier: string[] = []): string[] {
  if (!HOST_PATTERN.test(host))
    throw new InvalidArgumentError('Expected a host such as api.example.com, *.example.com or 10.0.0.5:8080.');
  return [...earlier, host];
}

function showOutput({ output }: Round): void {
  const lines = stripVTControlCharacters(output).trimEnd().split('\n').slice(-25);
  if (output.trim())
    process.stderr.write(lines.map((line) => `  | ${visible(line.replaceAll('\t', '  '))}\n`).join(''));
}

function whyNoWrite({ code, hung, writesByTests, nodeProcesses, failures, scopes }: Round, hasProxy: boolean): string {
  if (failures.length) return `A request failed in the drill: ${failures[0]}`;
  if (hung || code) return `The command ${hung ? 'did not end in time' : `failed with exit code ${code}`}.`;
  const requests = [...new Set(scopes.flat().map(({ attempt }) => requestOf(attempt.request)))];
  if (requests.length)
    return `A repeat does no harm to the requests that were seen, such as ${list(requests.slice(0, 3))}. If it does, give that route \`readOnly: false\`.`;
  if (hasProxy) return 'Check that the tests take their URL from that variable, and do not set it themselves.';
  if (!nodeProcesses) return 'No Node process started. For another language, use --proxy VARIABLE.';
  if (writesByTests)
    return `The tests made ${counted(writesByTests, 'write')} of their own, with no line of the project in between.`;
  return 'A write is a POST or PATCH over HTTP, or a gRPC call. A stub that replaces a module, or is passed in as an argument, hides it.';
}

/** @throws InputError when a drill would be unsafe, or would have nothing to drill. */
function checkPlainRun(plain: Round, drill: Drill, flags: DrillFlags): void {
  const hosts = plain.writtenHosts.filter((host) => !isAllowed(host, flags.allowHost ?? []));
  if (hosts.length)
    throw new InputError(
      `the tests send writes to ${list(hosts)} over a real connection, and a drill would execute them more than once. If that does no harm there, add ${hosts.map((host) => `--allow-host ${hostnameOf(host)}`).join(' ')}`,
    );
  if (plain.code) showOutput(plain);
  if (!drill.sites.list().length)
    throw new InputError(`no write was seen, so nothing was drilled. ${whyNoWrite(plain, flags.proxy !== undefined)}`);
  if (plain.hung) throw new InputError('the command did not end within --round-timeout, even with no fault');
}

function showRound({ number, fault, planned, reached, durationMs, hung }: RoundSummary, drill: Drill): void {
  const repeating = drill.sites.list().filter(({ verdict }) => verdict === 'repeats').length;
  const ending = hung ? `, hung and was ended after ${duration(durationMs)}` : ` in ${duration(durationMs)}`;
  printProblem(
    `round ${number}: ${fault} at ${reached} of ${counted(planned, 'call')}${ending}; ${repeating} repeating so far`,
  );
}

function notesOn(plain: Round, { rounds, failures, gatewayTimeouts, sparedThe500 }: Drill): string[] {
  const hung = rounds.flatMap(({ number, hung }) => (hung ? String(number) : []));
  const notes = [
    plain.code &&
      `The command failed with exit code ${plain.code} before any fault, so some writes may not have been reached.`,
    hung.length &&
      `${hung.length > 1 ? 'Rounds' : 'Round'} ${list(hung)} hung and had to be ended. A test that failed may have left a server open, or be waiting for its own timeout.`,
    plain.reachedHosts.length &&
      `Connections to ${list(plain.reachedHosts)} were refused in the rounds with faults. If the tests need them, use --allow-host.`,
    gatewayTimeouts &&
      `${counted(gatewayTimeouts, 'withheld reply')} ended as a 504, since the client outwaited the proxy. To see its own timeout, set --hold above it.`,
    sparedThe500 &&
      `To keep the drill short, no 500 was tried at ${counted(sparedThe500, 'call')}. A drill with --faults 500 tries every call.`,
    failures.length && `The drill missed ${counted(failures.length, 'request')} through an error: ${failures[0]}`,
  ];
  return notes.filter((note) => typeof note === 'string');
}

/** A gate that passes must mean that the drill has looked. */
function whyIncomplete(plain: Round, { sites, ranOutOfRounds }: Drill, { faults }: DrillFlags): string | undefined {
  if (plain.code) return 'the tests fail with no fault';
  if (ranOutOfRounds) return 'the rounds ran out, so raise --max-rounds';
  const triesOnlyLimits = faults?.join() === '429';
  const wasDrilled = sites
    .list()
    .some((site) => (triesOnlyLimits ? site.faults.length : site.verdict !== 'not-drilled'));
  return wasDrilled ? undefined : 'no site could be drilled';
}

async function runDrill(
  drill: Drill,
  audit: ReportingAudit,
  flags: DrillFlags,
  service: string,
  signal: AbortSignal,
): Promise<number> {
  printProblem('running the command with no fault, to list its writes');
  const plain = await drill.runPlain();
  if (signal.aborted) return EXIT.badInput;
  checkPlainRun(plain, drill, flags);
  printProblem(
    `${counted(drill.sites.list().length, 'write site')} in ${duration(plain.durationMs)}. Tests are expected to fail from here on`,
  );
  await drill.runFaults(plain, (round) => showRound(round, drill));
  if (signal.aborted) return EXIT.badInput;

  for (const note of notesOn(plain, drill)) audit.note(note);
  const incomplete = whyIncomplete(plain, drill, flags);
  const { gate } = audit.report(resultOf(drill, plain, service, incomplete), audit.config.path ?? '.');
  if (gate.failing) return EXIT.gateFailed;
  if (incomplete) printProblem(`no verdict: ${incomplete}`);
  return incomplete ? EXIT.badInput : EXIT.passed;
}

async function drillCommand(command: string[], flags: DrillFlags): Promise<void> {
  if (!command[0]) throw new InputError('give the command that runs your tests, after --');
  const secret = randomBytes(32).toString('hex');
  const audit = new ReportingAudit(flags, secret);
  const proxied = [...new Set(flags.proxy)].map(readProxied);
  const service = process.env.OTEL_SERVICE_NAME || projectName();
  const stopping = new AbortController();
  for (const signal of STOPPING) process.on(signal, () => stopping.abort(signal));
  const drill = new Drill({
    command,
    options: audit.config,
    service,
    secret,
    projectRoot: repositoryRoot(),
    faults: flags.faults ?? FAULTS,
    proxied,
    allowedHosts: flags.allowHost ?? [],
    maxRounds: flags.maxRounds ?? DEFAULT_MAX_ROUNDS,
    roundTimeoutMs: flags.roundTimeout && flags.roundTimeout * 1000,
    holdMs: flags.hold && flags.hold * 1000,
    signal: stopping.signal,
  });
  const code = await runDrill(drill, audit, flags, service, stopping.signal).finally(() => drill.cleanUp());
  const { aborted, reason } = stopping.signal;
  process.exitCode = aborted ? 128 + constants.signals[reason as NodeJS.Signals] : code;
}

export function addDrillCommand(program: Command): void {
  addReportFlags(
    program
      .command('drill')
      .description('run your tests while replies are lost, and name each line that then executes a write twice')
      .usage('[options] -- <command...>')
      .argument('<command...>', 'the command that runs your tests')
      .option('--faults <list>', `the faults to inject (default: ${FAULTS.join()})`, parseFaults)
      .option(
        '--proxy <variable>',
        'drill any language through a proxy for the URL in this environment variable; can be repeated',
        (name, earlier: string[] = []) => [...earlier, name],
      )
      .option('--allow-host <host>', 'another machine that may get writes twice; can be repeated', addHost)
      .option('--max-rounds <count>', `the most runs with faults (default: ${DEFAULT_MAX_ROUNDS})`, parseUpTo(1000))
      .option(
        '--round-timeout <seconds>',
        'end a run after this long (default: when it falls idle)',
        parseUpTo(DAY_SECONDS),
      )
      .option('--hold <seconds>', 'how long the proxy withholds a reply (default: 2 to 10)', parseUpTo(3600))
      .passThroughOptions(),
  ).action(drillCommand);
}
