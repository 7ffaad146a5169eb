import type { z } from 'zod';
import { SEVERITIES, type Severity } from '../model/finding.js';
import {
  DEFAULT_WARNING_LIMIT,
  DEFAULT_WINDOW,
  type RouteOptions,
  routeSchema,
  type WarningLimit,
  type WindowOptions,
  warningLimitSchema,
  windowSchema,
} from '../model/options.js';
import type { Zod } from '../model/validation.js';
import { RULES } from './rules/index.js';

type Level = 'off' | Severity;

/** A rule takes a level, or an object with a level and its thresholds. */
export type RuleOptions = {
  [Rule in (typeof RULES)[number] as Rule['id']]?:
    | Level
    | ({ severity?: Level | undefined } & Parameters<Rule['check']>[1])
    | undefined;
};

/** What every way in shares: the processor's options and the config file both extend it. */
export interface AuditOptions {
  rules: RuleOptions;
  routes: RouteOptions[];
  window: WindowOptions;
  /** For the hosts that report as they go. A report lists every finding. */
  warningLimit: WarningLimit | false;
}

export const DEFAULT_AUDIT_OPTIONS: AuditOptions = {
  rules: {},
  routes: [],
  window: DEFAULT_WINDOW,
  warningLimit: DEFAULT_WARNING_LIMIT,
};

export function auditSchema(z: Zod) {
  const level = z.enum(['off', ...SEVERITIES]);
  const rules = z.strictObject(
    Object.fromEntries(
      RULES.map((rule) => [
        rule.id,
        z.union([level, z.strictObject({ severity: level, ...rule.thresholds?.(z) }).partial()]).optional(),
      ]),
    ),
  ) as z.ZodType<RuleOptions, RuleOptions>;
  return z.strictObject({
    rules: rules.default({}),
    routes: z.array(routeSchema(z)).max(1000).default([]),
    window: windowSchema(z).prefault({}),
    warningLimit: warningLimitSchema(z).prefault({}),
  });
}

/** The level that the user gave a rule, if any, and its thresholds. */
export function settingsOf<Id extends keyof RuleOptions>(rules: RuleOptions, id: Id) {
  const setting = rules[id] ?? {};
  return (typeof setting === 'string' ? { severity: setting } : setting) as Exclude<
    RuleOptions[Id],
    string | undefined
  >;
}
