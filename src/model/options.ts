import type { z } from 'zod';
import { OUTCOMES } from './attempt.js';
import type { Zod } from './validation.js';

export const HOST_PATTERN = /^(\*\.)?([\w.-]+|\[[\da-fA-F:.]+\])(:\d+)?$/;

export const DEFAULT_WINDOW = { maxAgeMs: 600_000, maxBytes: 32 * 1024 * 1024 };

export const DEFAULT_WARNING_LIMIT = { max: 5, periodMs: 60_000 };

export function routeSchema(z: Zod) {
  const name = z.string().min(1);

  const keyLocation = z
    .strictObject({ header: name.optional(), body: name.optional(), query: name.optional() })
    .refine((key) => Object.values(key).some(Boolean), 'name a header, a body field or a query parameter');

  return z
    .strictObject({
      host: z.string().regex(HOST_PATTERN, 'expected a host such as api.example.com or *.example.com:8443').optional(),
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
      key: keyLocation.optional(),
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
}

export function windowSchema(z: Zod) {
  return z.strictObject({
    maxAgeMs: z.number().min(1000).default(DEFAULT_WINDOW.maxAgeMs),
    maxBytes: z.int().min(65_536).default(DEFAULT_WINDOW.maxBytes),
  });
}

export function warningLimitSchema(z: Zod) {
  const limit = z.strictObject({
    max: z.int().min(1).default(DEFAULT_WARNING_LIMIT.max),
    periodMs: z.number().min(1000).default(DEFAULT_WARNING_LIMIT.periodMs),
  });
  return z
    .union([z.literal(false), limit])
    .describe('How many warnings with one fingerprint the processor or the sidecar reports in a period.');
}

export type WarningLimit = typeof DEFAULT_WARNING_LIMIT;
export type RouteOptions = z.input<ReturnType<typeof routeSchema>>;
export type KeyLocation = NonNullable<RouteOptions['key']>;
export type WindowOptions = typeof DEFAULT_WINDOW;
