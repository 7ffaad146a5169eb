#!/usr/bin/env node
import { Command, CommanderError } from 'commander';
import { InputError } from '../model/input-error.js';
import { EXIT, printProblem, VERSION, watchOutputStreams } from './console.js';
import { addDrillCommand } from './drill.js';
import { addMcpCommand } from './guard-mcp.js';
import { addServeCommand } from './guard-serve.js';
import { addProbeCommand } from './probe.js';
import { addReceiptsCommand } from './receipts.js';
import { addRunCommand } from './run.js';
import { addScanCommand } from './scan.js';
import { addSidecarCommand } from './sidecar.js';

const program = new Command('retry-audit')
  .description(
    'Finds where a system can execute twice, and where it ignores rate limits, from its tests or its traces.',
  )
  .version(VERSION)
  .enablePositionalOptions()
  .exitOverride();
addDrillCommand(program);
addScanCommand(program);
addRunCommand(program);
addProbeCommand(program);
addSidecarCommand(program);
const guard = program
  .command('guard')
  .description('run each request id at most once, for callers outside Node')
  .enablePositionalOptions();
addServeCommand(guard);
addMcpCommand(guard);
addReceiptsCommand(program);

watchOutputStreams();
program.parseAsync().catch((error: unknown) => {
  const askedForHelp = error instanceof CommanderError && error.exitCode === 0;
  if (error instanceof InputError) printProblem(error.message);
  else if (!(error instanceof CommanderError))
    console.error('retry-audit: an unexpected error, which is a bug:', error);
  process.exitCode = askedForHelp ? EXIT.passed : EXIT.badInput;
});
