import { existsSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { z } from 'zod';
import { auditSchema } from '../audit/options.js';
import { CONFIDENCES, SEVERITIES } from '../model/finding.js';
import { InputError } from '../model/input-error.js';
import { readDataFile } from './data-file.js';

export const FAIL_ON_LEVELS = [...SEVERITIES, 'never'] as const;
const DEFAULT_NAMES = ['json', 'yaml', 'yml'].map((extension) => `retry-audit.config.${extension}`);

/** Only web addresses, because the template ends up in links. */
export const traceUrlSchema = z
  .string()
  .regex(/^https?:\/\/\S*\{traceId\}\S*$/, 'expected an http or https URL that contains {traceId}');

const configSchema = auditSchema(z)
  .extend({
    $schema: z.string().optional(),
    failOn: z.enum(FAIL_ON_LEVELS).default('error').describe('The lowest severity that fails the gate.'),
    minConfidence: z.enum(CONFIDENCES).default('likely').describe('The lowest confidence that fails the gate.'),
    baseline: z.string().min(1).optional().describe('The file of accepted findings, relative to this one.'),
    traceUrl: traceUrlSchema
      .optional()
      .describe('A link to a trace in your tracing UI, with {traceId} and perhaps {spanId}.'),
  })
  .meta({ title: 'retry-audit configuration' });

/** `npm run schema` saves this as docs/config.schema.json. */
export function configJsonSchema(): object {
  return z.toJSONSchema(configSchema, { io: 'input', target: 'draft-7' });
}

export type Config = z.output<typeof configSchema> & {
  /** The file that it was read from. */
  path?: string;
};

/** Reads the named file, else the one in RETRY_AUDIT_CONFIG, else a default one in the working folder. */
export function loadConfig(named: string | undefined): Config {
  const given = named ?? (process.env.RETRY_AUDIT_CONFIG || undefined);
  const candidates = given === undefined ? DEFAULT_NAMES.filter((name) => existsSync(name)) : [given];
  if (candidates.length > 1) throw new InputError(`${candidates.join(' and ')} both exist: remove one, or name one`);
  const [path] = candidates;
  if (path === undefined) return configSchema.parse({});
  const config = readDataFile(path, configSchema);
  return { ...config, path: resolve(path), baseline: config.baseline && resolve(dirname(path), config.baseline) };
}
