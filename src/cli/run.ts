import { spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { constants } from 'node:os';
import type { Command } from 'commander';
import { MARK_TABLE } from '../hosts/exported-spans.js';
import { MAX_MESSAGE_BYTES } from '../hosts/scan/limits.js';
import { causeOf, InputError } from '../model/input-error.js';
import { readBatch } from '../otlp/batch.js';
import { ACCEPTED } from '../otlp/export.js';
import { OtlpServer } from '../otlp/server.js';
import { EXIT, printProblem } from './console.js';
import { addReportFlags, type ReportFlags, ReportingAudit } from './reporting.js';
import { runEnvironment } from './run-environment.js';

const PASSED_ON: NodeJS.Signals[] = ['SIGINT', 'SIGTERM', 'SIGHUP', 'SIGQUIT', 'SIGUSR2'];
const LAST_EXPORTS_MS = 5000;

const NO_SPANS = [
  'the command sent no spans. Check that',
  '  - it starts an OpenTelemetry SDK with an OTLP exporter, and OTEL_SDK_DISABLED is not set;',
  '  - its exporter takes the endpoint from OTEL_EXPORTER_OTLP_ENDPOINT, not from code;',
  '  - its HTTP clients are instrumented: in Node, see docs/production.md;',
  '  - it shuts the SDK down before it exits, so that the last batch is sent;',
  '  - it is not in a container, or behind a test runner that clears the environment.',
];

/** Resolves to the command's exit code, as a shell would give it. */
function execute(
  [command = '', ...args]: string[],
  env: NodeJS.ProcessEnv,
  stdout: NodeJS.WriteStream,
): Promise<number> {
  return new Promise((resolve, reject) => {
    const passOn = (signal: NodeJS.Signals) => {
      // A terminal sends these to the command itself, and a second one often means "stop now".
      const fromKeyboard = process.stdin.isTTY && (signal === 'SIGINT' || signal === 'SIGQUIT');
      if (!fromKeyboard) child.kill(signal);
    };
    for (const signal of PASSED_ON) process.on(signal, passOn);
    const child = spawn(command, args, { env, stdio: ['inherit', stdout, 'inherit'] });
    child.on('error', (error: NodeJS.ErrnoException) => {
      reject(new InputError(`cannot run ${command}: ${error.code === 'ENOENT' ? 'no such command' : causeOf(error)}`));
    });
    child.on('close', (code, signal) => {
      for (const each of PASSED_ON) process.off(each, passOn);
      resolve(signal ? 128 + constants.signals[signal] : (code ?? 1));
    });
  });
}

async function run(command: string[], flags: ReportFlags): Promise<void> {
  if (!command[0]) throw new InputError('give the command to run, after --');
  const secret = process.env.RETRY_AUDIT_SECRET || randomBytes(32).toString('hex');
  const audit = new ReportingAudit(flags, secret);
  const receiver = new OtlpServer({
    host: '127.0.0.1',
    port: 0,
    maxBodyBytes: MAX_MESSAGE_BYTES,
    maxBufferedBytes: 3 * MAX_MESSAGE_BYTES,
    onExport(request) {
      if (request.signal === 'traces') audit.scanner.add(readBatch(request.body, request.encoding, MARK_TABLE).spans);
      return ACCEPTED;
    },
    onReply(signal, { message }) {
      if (signal === 'traces' && message) audit.warn(`a batch of spans was refused: ${message}`);
    },
    onError: (error) => printProblem(causeOf(error)),
  });
  const environment = runEnvironment(`http://127.0.0.1:${await receiver.listen()}`, secret, audit.config.path);
  // A report for a program to read has standard output to itself.
  const reserved = audit.outputs.some(({ path, format }) => !path && format !== 'terminal');
  const code = await execute(command, environment, reserved ? process.stderr : process.stdout).finally(() =>
    receiver.close(LAST_EXPORTS_MS),
  );

  let ownCode: number = EXIT.badInput;
  try {
    if (audit.scanner.spansRead) ownCode = audit.finish(audit.config.path ?? '.');
    else process.stderr.write(`retry-audit: ${NO_SPANS.join('\n')}\n`);
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    printProblem(error.message);
  }
  if (code) printProblem(`the command failed with exit code ${code}`);
  process.exitCode = code || ownCode;
}

export function addRunCommand(program: Command): void {
  addReportFlags(
    program
      .command('run')
      .description('run an OpenTelemetry-instrumented command, in any language, and audit the spans that it sends')
      .usage('[options] -- <command...>')
      .argument('<command...>', 'the command and its arguments')
      .passThroughOptions(),
  ).action(run);
}
