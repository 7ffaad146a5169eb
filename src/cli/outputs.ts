import { accessSync, constants, mkdirSync, writeFileSync } from 'node:fs';
import { dirname, extname } from 'node:path';
import { causeOf, InputError } from '../model/input-error.js';
import { renderHtml } from '../report/html/page.js';
import { renderMarkdown } from '../report/markdown.js';
import type { Report } from '../report/model.js';
import { renderSarif } from '../report/sarif.js';
import { renderTerminal, type TerminalStyle } from '../report/terminal.js';
import { printProblem, printResult, VERSION } from './console.js';
import { repositoryFiles } from './repository.js';

export const FORMATS = ['terminal', 'json', 'markdown', 'sarif', 'html'] as const;
export type Format = (typeof FORMATS)[number];

export interface Output {
  format: Format;
  /** Standard output when missing. */
  path?: string;
}

const FORMAT_BY_EXTENSION: Readonly<Record<string, Format>> = {
  '.txt': 'terminal',
  '.json': 'json',
  '.md': 'markdown',
  '.sarif': 'sarif',
  '.html': 'html',
};
const PLAIN: TerminalStyle = { colour: false, width: 100 };

function writing(path: string, write: () => void): void {
  try {
    write();
  } catch (error) {
    throw new InputError(`${path}: cannot be written: ${causeOf(error)}`);
  }
}

/** Checks a path now, so that a long run does not end in a file that cannot be saved. */
export function prepareToWrite(path: string): void {
  writing(path, () => {
    mkdirSync(dirname(path), { recursive: true });
    accessSync(dirname(path), constants.W_OK);
  });
}

export function planOutputs(format: Format | undefined, paths: readonly string[]): Output[] {
  if (format && paths.length > 1)
    throw new InputError('with several --output files, leave out --format: each extension decides');
  const files = paths.map((path): Output => {
    if (path === '-') return { format: format ?? 'terminal' };
    const chosen = format ?? FORMAT_BY_EXTENSION[extname(path).toLowerCase()];
    if (!chosen)
      throw new InputError(`${path}: give --format, or end the name in ${Object.keys(FORMAT_BY_EXTENSION).join(', ')}`);
    prepareToWrite(path);
    return { format: chosen, path };
  });
  return files.some(({ path }) => format || !path) ? files : [...files, { format: format ?? 'terminal' }];
}

function screenStyle(): TerminalStyle {
  const { stdout } = process;
  return stdout.isTTY ? { colour: stdout.hasColors(), width: Math.min(stdout.columns || PLAIN.width, 120) } : PLAIN;
}

/** @param sources The paths at which SARIF may show a finding that has no line of code, best first. */
export function writeOutputs(report: Report, outputs: readonly Output[], sources: readonly string[]): void {
  for (const { format, path } of outputs) {
    const renderers: Record<Format, () => string> = {
      terminal: () => renderTerminal(report, path ? PLAIN : screenStyle()),
      json: () => `${JSON.stringify(report, null, 2)}\n`,
      markdown: () => renderMarkdown(report),
      sarif: () => renderSarif(report, VERSION, repositoryFiles(sources)),
      html: () => renderHtml(report),
    };
    const text = renderers[format]();
    if (path) {
      writing(path, () => writeFileSync(path, text));
      printProblem(`wrote ${path}`);
    } else {
      printResult(text);
    }
  }
}
