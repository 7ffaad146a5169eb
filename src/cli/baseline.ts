import { existsSync, realpathSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { z } from 'zod';
import { causeOf, InputError } from '../model/input-error.js';
import type { AcceptedFinding } from '../report/model.js';
import { readDataFile } from './data-file.js';

const MAX_MIB = 16;
/** No entry is shorter than 128 bytes, so more than this many can never be saved. */
export const MAX_ENTRIES = (MAX_MIB * 2 ** 20) / 128;

const text = z.string().min(1);

/** A stored format. An entry holds a fingerprint's readable parts, so that it outlives a change in how they are hashed. */
const baselineSchema = z.strictObject({
  version: z.literal([1, 2], 'expected 1 or 2; a higher version needs a newer retry-audit'),
  accepted: z.array(
    z
      .strictObject({
        rule: text,
        service: text,
        method: text,
        upstream: text,
        route: text,
        file: text.optional(),
        function: text.optional(),
        caller: text.optional(),
        routeVersion: z.literal(1).optional(),
        reason: z.string('say why this finding is accepted').trim().min(1, 'say why this finding is accepted'),
      })
      .refine((entry) => entry.file || !entry.function, { path: ['function'], error: 'needs `file` beside it' }),
  ),
});

export function readBaseline(path: string): AcceptedFinding[] {
  const { version, accepted } = readDataFile(path, baselineSchema, MAX_MIB);
  return version === 1 ? accepted.map((entry) => ({ ...entry, routeVersion: 1 })) : accepted;
}

export function tooManyToAccept(path: string): InputError {
  return new InputError(
    `${path}: nothing was accepted, because the baseline would pass its limit of ${MAX_MIB} MiB. If ids in paths make so many routes, name them in \`routes\`, as in /shops/:shop/orders`,
  );
}

/** Sorted, so that a change reads well in review, and replaced in one step. */
export function writeBaseline(path: string, entries: readonly AcceptedFinding[]): void {
  const order = ({ service, upstream, route, method, rule, file, function: name, caller }: AcceptedFinding) =>
    [service, upstream, route, method, rule, file, name, caller].join('\n');
  const accepted = entries.toSorted((a, b) => (order(a) < order(b) ? -1 : 1));
  // A file that has gained nothing stays readable for the release that wrote it.
  const isVersion1 = accepted.length > 0 && accepted.every(({ routeVersion }) => routeVersion === 1);
  const content = isVersion1
    ? { version: 1, accepted: accepted.map(({ routeVersion: _, ...entry }) => entry) }
    : { version: 2, accepted };
  const json = `${JSON.stringify(content, null, 2)}\n`;
  if (Buffer.byteLength(json) > MAX_MIB * 2 ** 20) throw tooManyToAccept(path);
  const target = existsSync(path) ? realpathSync(path) : path;
  const temporary = `${target}.${process.pid}.tmp`;
  try {
    writeFileSync(temporary, json);
    renameSync(temporary, target);
  } catch (error) {
    rmSync(temporary, { force: true });
    throw new InputError(`${path}: cannot write the baseline: ${causeOf(error)}`);
  }
}
