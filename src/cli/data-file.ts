import { readFileSync, statSync } from 'node:fs';
import { decodeBuffer } from 'encoding-sniffer';
import { LineCounter, parseDocument } from 'yaml';
import type { z } from 'zod';
import { causeOf, InputError } from '../model/input-error.js';
import { describeProblems } from '../model/validation.js';

const MAX_DEPTH = 32;

function readText(path: string, maxMiB: number): string {
  try {
    if (statSync(path).size > maxMiB * 2 ** 20) throw new Error(`it is larger than the limit of ${maxMiB} MiB`);
    const text = decodeBuffer(readFileSync(path), { transportLayerEncodingLabel: 'utf-8' });
    if (/[\0\ufffd]/.test(text)) throw new Error('it is not UTF-8, or UTF-16 with a byte-order mark; save it as UTF-8');
    return text;
  } catch (error) {
    throw new InputError(`${path}: ${causeOf(error)}`);
  }
}

function nestsTooDeeply(text: string): boolean {
  let depth = 0;
  for (const [bracket] of text.replace(/"(?:\\.|[^"\\\n])*"/g, '').matchAll(/[[\]{}]/g)) {
    depth += bracket === '[' || bracket === '{' ? 1 : -1;
    if (depth > MAX_DEPTH) return true;
  }
  return false;
}

/** JSON is YAML too, so one parser reads both, and gives the line of a mistake or of a repeated key. */
function parse(text: string, path: string): unknown {
  if (nestsTooDeeply(text)) throw new InputError(`${path}: nested deeper than the limit of ${MAX_DEPTH}`);
  const lineCounter = new LineCounter();
  const document = parseDocument(text.replace(/\r\n?/g, '\n'), { lineCounter, prettyErrors: false });
  const [problem] = document.errors;
  if (problem) {
    const { line, col } = lineCounter.linePos(problem.pos[0]);
    throw new InputError(`${path}: line ${line}, column ${col}: ${problem.message}`);
  }
  try {
    // A YAML key with nothing under it, as when its entries are commented out, is left out.
    return document.toJS({
      reviver: (key, value) =>
        value === null && ['rules', 'routes', 'window'].includes(String(key)) ? undefined : value,
    });
  } catch (error) {
    throw new InputError(`${path}: ${causeOf(error)}. A value that starts with * needs quotes`);
  }
}

/** Reads a JSON or YAML file that a person may have edited. */
export function readDataFile<Schema extends z.ZodType>(path: string, schema: Schema, maxMiB = 4): z.output<Schema> {
  const text = readText(path, maxMiB);
  if (!text.trim()) throw new InputError(`${path}: it is empty`);
  const result = schema.safeParse(parse(text, path) ?? {});
  if (!result.success) throw new InputError(`${path}: ${describeProblems(result.error).slice(0, 10).join('; ')}`);
  return result.data;
}
