import { createReadStream, existsSync } from 'node:fs';
import { readdir, realpath, stat } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { causeOf, InputError } from '../../model/input-error.js';
import { MalformedError } from '../../otlp/spans.js';
import { ForeignError, readTraces, type TraceSink } from './trace-stream.js';

export const STANDARD_INPUT = '-';

export const FORMATS_READ =
  "retry-audit reads OTLP as JSON or protobuf, Jaeger's JSON and Zipkin's v2 JSON, plain or in gzip or zstd. " +
  'To convert another format, send it to an OpenTelemetry Collector that has its receiver and the `file` exporter, ' +
  'or trace the program afresh with `retry-audit run -- COMMAND`.';

export interface TraceFile {
  path: string;
  bytes: number;
  /** It was found in a folder under a name that does not promise traces, so it may be something else. */
  optional: boolean;
}

const TRACE_EXTENSION = /\.(json|jsonl|ndjson|pb|binpb|otlp)(\.gz|\.zstd?)?$/i;
const CHUNK_BYTES = 1024 * 1024;

/** Expands folders, leaving out hidden entries, the audit's own files and whatever has been listed already. */
export async function listTraceFiles(
  paths: readonly string[],
  ownFiles: readonly string[],
  warn: (message: string) => void,
): Promise<TraceFile[]> {
  const files: TraceFile[] = [];
  const seen = new Set<string>();

  async function add(path: string, named: boolean): Promise<void> {
    if (!named && ownFiles.includes(resolve(path))) return;
    if (!named && !existsSync(path)) return warn(`${path}: skipped, as it leads nowhere`);
    const stats = await stat(path);
    // A pipe has no real path.
    const identity = stats.isFile() || stats.isDirectory() ? await realpath(path) : path;
    if (seen.has(identity)) return;
    seen.add(identity);
    if (!stats.isDirectory()) {
      if (named || stats.isFile())
        files.push({ path, bytes: stats.size, optional: !named && !TRACE_EXTENSION.test(path) });
      return;
    }
    const names = (await readdir(path)).filter((name) => !name.startsWith('.') && name !== 'node_modules');
    if (named && !names.length) throw new InputError(`${path}: the folder is empty`);
    for (const name of names.sort()) await add(join(path, name), false);
  }

  for (const path of new Set(paths)) {
    if (path === STANDARD_INPUT) files.push({ path, bytes: 0, optional: false });
    else await add(path, true).catch((error) => rethrow(error, (error as NodeJS.ErrnoException).path ?? path));
  }
  return files;
}

function rethrow(error: unknown, name: string, advice = ''): never {
  const isUsersError = error instanceof MalformedError || (error as NodeJS.ErrnoException).syscall;
  throw isUsersError ? new InputError(`${name}: ${causeOf(error)}${advice}`) : error;
}

export async function readTraceFile(file: TraceFile, sink: TraceSink, onBytes: (count: number) => void): Promise<void> {
  const name = file.path === STANDARD_INPUT ? 'standard input' : file.path;
  const stream =
    file.path === STANDARD_INPUT ? process.stdin : createReadStream(file.path, { highWaterMark: CHUNK_BYTES });
  async function* counted() {
    for await (const chunk of stream as AsyncIterable<Buffer>) {
      onBytes(chunk.length);
      yield chunk;
    }
  }
  let wasUnderstood = false;
  try {
    await readTraces(counted(), {
      spans(entries) {
        sink.spans(entries);
        wasUnderstood ||= entries.length > 0;
      },
      warn: (text) => sink.warn(`${name}: ${text}`),
    });
  } catch (error) {
    const advice = error instanceof MalformedError && !wasUnderstood ? `. ${FORMATS_READ}` : '';
    if (!(file.optional && error instanceof ForeignError)) rethrow(error, name, advice);
    sink.warn(`${name}: skipped, as it is not a trace file`);
  } finally {
    stream.destroy();
  }
}
