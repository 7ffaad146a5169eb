import { resolve } from 'node:path';
import type { Command } from 'commander';
import { FORMATS_READ, listTraceFiles, readTraceFile, STANDARD_INPUT } from '../hosts/scan/trace-files.js';
import { InputError } from '../model/input-error.js';
import { counted } from '../model/wording.js';
import { showProgress } from './console.js';
import { addReportFlags, type ReportFlags, ReportingAudit } from './reporting.js';

async function scan(given: string[], flags: ReportFlags): Promise<void> {
  if (!given.length && process.stdin.isTTY) throw new InputError('give a trace file or a folder, or pipe traces in');
  const paths = given.length ? given : [STANDARD_INPUT];
  const audit = new ReportingAudit(flags, process.env.RETRY_AUDIT_SECRET);
  const { scanner } = audit;
  const overwritten = given.find((path) =>
    audit.outputs.some((output) => output.path && resolve(output.path) === resolve(path)),
  );
  if (overwritten)
    throw new InputError(`${overwritten}: it is among the files to scan, so the report would overwrite it`);
  const files = await listTraceFiles(paths, audit.ownFiles, (text) => audit.warn(text));

  const totalBytes = files.reduce((sum, file) => sum + file.bytes, 0);
  let bytesRead = 0;
  const share = () => (totalBytes ? `${Math.min(100, Math.round((100 * bytesRead) / totalBytes))}%, ` : '');
  for (const file of files) {
    await readTraceFile(
      file,
      { spans: (entries) => scanner.add(entries), warn: (text) => audit.warn(text) },
      (bytes) => {
        bytesRead += bytes;
        showProgress(() => `Reading: ${share()}${counted(scanner.spansRead, 'span')}`);
      },
    );
  }
  if (!scanner.spansRead)
    throw new InputError(`${given.join(', ') || 'standard input'}: there is no span in it. ${FORMATS_READ}`);
  process.exitCode = audit.finish(given.find((path) => path !== STANDARD_INPUT) ?? audit.config.path ?? '.');
}

export function addScanCommand(program: Command): void {
  addReportFlags(
    program
      .command('scan')
      .description(
        'audit trace files: OTLP as JSON or protobuf, or JSON from Jaeger or Zipkin, plain or in gzip or zstd',
      )
      .argument('[paths...]', 'files and folders; - or none for standard input'),
  ).action(scan);
}
