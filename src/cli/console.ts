import { fstatSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { causeOf, InputError } from '../model/input-error.js';
import { visible } from '../model/wording.js';

export const EXIT = { passed: 0, gateFailed: 1, badInput: 2 } as const;

export const VERSION = (JSON.parse(readFileSync(join(__dirname, '../../package.json'), 'utf8')) as { version: string })
  .version;

const CLEAR_LINE = '\r\x1b[K';
const PROGRESS_INTERVAL_MS = 200;

let progressShownAt = performance.now();
let progressIsShown = false;

/** Shows a line that the next one replaces, and only on a terminal. */
export function showProgress(describe: () => string): void {
  if (!process.stderr.isTTY || performance.now() - progressShownAt < PROGRESS_INTERVAL_MS) return;
  progressShownAt = performance.now();
  progressIsShown = true;
  process.stderr.write(CLEAR_LINE + describe());
}

export function clearProgress(): void {
  if (progressIsShown) process.stderr.write(CLEAR_LINE);
  progressIsShown = false;
}

/** All that is not a result goes to standard error. */
export function printProblem(message: string): void {
  clearProgress();
  process.stderr.write(`retry-audit: ${visible(message)}\n`);
}

function failedOutput(error: unknown): InputError {
  return new InputError(`standard output cannot be written: ${causeOf(error)}`);
}

/** @throws InputError */
export function printResult(text: string): void {
  try {
    // Node's stream for a file does not notice a write that a full disk has cut short.
    if (fstatSync(process.stdout.fd).isFile()) writeFileSync(process.stdout.fd, text);
    else process.stdout.write(text);
  } catch (error) {
    throw failedOutput(error);
  }
}

/** Keeps a broken output stream from ending the process with 1, which is the code of a failed gate. */
export function watchOutputStreams(): void {
  process.stderr.on('error', () => {});
  process.stdout.on('error', (error: NodeJS.ErrnoException) => {
    // A reader such as `head` may leave early, which must not change the exit code.
    if (error.code === 'EPIPE') return;
    printProblem(failedOutput(error).message);
    process.once('exit', (code) => {
      process.exitCode = Math.max(code, EXIT.badInput);
    });
  });
}
