import { z } from 'zod';
import { OUTCOMES } from './attempt.js';
import { type RuleId, SEVERITIES } from './finding.js';

const level = z.enum(['off', ...SEVERITIES]);
const milliseconds = z.number().nonnegative();
const name = z.string().min(1);

/** A rule takes a level, or an object with a level and its thresholds. */
function ruleSchema<Thresholds extends z.ZodRawShape>(thresholds: Thresholds) {
  return z.union([level, z.strictObject({ severity: level.optional(), ...thresholds })]).optional();
}

const rulesSchema = z.strictObject({
  'unsafe-retry': ruleSchema({}),
  'duplicate-execution': ruleSchema({}),
  'concurrent-duplicate': ruleSchema({}),
  'key-changed': ruleSchema({}),
  'key-reused': ruleSchema({}),
  'unresolved-outcome': ruleSchema({ graceMs: milliseconds.optional() }),
  'retry-after-ignored': ruleSchema({ toleranceMs: milliseconds.optional() }),
  'quota-ignored': ruleSchema({}),
  'futile-retry': ruleSchema({
    minResends: z.int().min(1).max(10).optional(),
    statuses: z.array(z.int().min(400).max(599)).min(1).optional(),
  }),
  'no-backoff': ruleSchema({ minResends: z.int().min(1).max(10).optional(), minGapMs: milliseconds.optional() }),
  'body-lost': ruleSchema({}),
  'duplicate-tool-call': ruleSchema({}),
  'retry-storm': ruleSchema({ maxAttempts: z.int().min(2).optional() }),
  'key-expired': ruleSchema({}),
  'key-stuck': ruleSchema({ minConflicts: z.int().min(2).max(10).optional() }),
  'missing-retry-after': ruleSchema({}),
  'malformed-limit-headers': ruleSchema({}),
  'unstructured-refusal': ruleSchema({}),
  'unsafe-guidance-url': ruleSchema({}),
} satisfies Record<RuleId, z.ZodType>);

const keyLocationSchema = z
  .strictObject({ header: name.optional(), body: name.optional(), query: name.optional() })
  .refine((key) => Object.values(key).some(Boolean), 'name a header, a body field or a query parameter');

const routeSchema = z
  .strictObject({
    host: z
      .string()
      .regex(
        /^(\*\.)?([\w.-]+|\[[\da-fA-F:.]+\])(:\d+)?$/,
        'expected a host such as api.example.com or *.example.com:8443',
      )
      .optional(),
    method: z
      .string()
      .regex(/^[a-zA-Z]+$/, 'expected one HTTP method')
      .optional(),
    path: z
      .string()
      .regex(/^\/[^?#]*$/, 'expected a path that starts with / and has no query')
      .optional(),
    operation: name.optional(),
    ignore: z.boolean().optional(),
    readOnly: z.boolean().optional(),
    deduplicated: z.boolean().optional(),
    key: keyLocationSchema.optional(),
    keyProtects: z.boolean().optional(),
    keyLifetimeMs: z.number().positive().optional(),
    outcomes: z.record(z.string().regex(/^[2-5]\d\d$/), z.enum(OUTCOMES)).optional(),
  })
  .refine(
    (route) => [route.host, route.method, route.path, route.operation].some(Boolean),
    'give at least one of host, method, path and operation',
  )
  .refine((route) => !(route.key && route.operation), {
    path: ['key'],
    error: 'cannot be combined with operation, which is known only after the body is read',
  });

/** What every way in shares: the processor's options and the config file both extend it. */
export const auditOptionsSchema = z.strictObject({
  rules: rulesSchema.default({}),
  routes: z.array(routeSchema).max(1000).default([]),
  window: z
    .strictObject({
      maxAgeMs: z.number().min(1000).default(600_000),
      maxBytes: z
        .int()
        .min(65_536)
        .default(32 * 1024 * 1024),
    })
    .prefault({}),
});

export type AuditOptions = z.output<typeof auditOptionsSchema>;
export type RuleOptions = z.input<typeof rulesSchema>;
export type RouteOptions = z.input<typeof routeSchema>;
export type KeyLocation = z.output<typeof keyLocationSchema>;

/** The level that the user gave a rule, if any. */
export function severitySetting(rules: RuleOptions, rule: RuleId): z.output<typeof level> | undefined {
  const setting = rules[rule];
  return typeof setting === 'string' ? setting : setting?.severity;
}
