import { type Command, Option } from 'commander';
import { UnreachableError } from '../boundaries/probe-client.js';
import { probe } from '../hosts/scan/probe.js';
import { InputError } from '../model/input-error.js';
import { renderAssessment } from '../report/assessment.js';
import { EXIT, printProblem, printResult } from './console.js';
import { parseUpTo } from './flags.js';

interface ProbeFlags {
  traces?: string[];
  format: 'markdown' | 'json';
  minLevel?: string;
  limitsPath?: string;
  endpoint?: string;
  timeout: number;
}

async function audit(url: string, { format, minLevel, timeout, ...options }: ProbeFlags): Promise<void> {
  const timeoutMs = Math.ceil(timeout * 1000);
  const assessment = await probe(url, { ...options, timeoutMs }).catch((error: unknown) => {
    throw error instanceof UnreachableError ? new InputError(error.message) : error;
  });
  printResult(format === 'json' ? `${JSON.stringify(assessment, null, 2)}\n` : renderAssessment(assessment));
  const { confirmedLevel, notes } = assessment;
  for (const note of notes) printProblem(`note: ${note}`);
  // As in the specification's own checker, so that a declaration alone cannot pass the gate.
  if ((confirmedLevel === 'not-applicable' ? 0 : confirmedLevel) >= Number(minLevel ?? 0)) return;
  printProblem(`the confirmed level is ${confirmedLevel}, below --min-level ${minLevel}`);
  process.exitCode = EXIT.gateFailed;
}

export function addProbeCommand(program: Command): void {
  program
    .command('probe')
    .description('grade a service against Graceful Boundaries, with at most five GET requests')
    .argument('<url>', 'the service, with its base path if it has one; without a scheme, https (http on loopback)')
    .option(
      '--traces <path>',
      'a trace file or folder with real refusals from this service; can be repeated',
      (path, earlier: string[] = []) => [...earlier, path],
    )
    .addOption(
      new Option('--format <format>', 'the kind of document').choices(['markdown', 'json']).default('markdown'),
    )
    .addOption(
      new Option('--min-level <level>', 'exit 1 if the confirmed level is lower').choices(['0', '1', '2', '3', '4']),
    )
    .option('--limits-path <path>', 'where the discovery document is, in place of the two standard paths')
    .option('--endpoint <path>', 'a GET request that succeeds without credentials, to check the headers on')
    .option('--timeout <seconds>', 'how long each request may take', parseUpTo(600), 10)
    .action(audit);
}
