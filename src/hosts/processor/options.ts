import type { MeterProvider } from '@opentelemetry/api';
import { type AuditOptions, auditSchema, DEFAULT_AUDIT_OPTIONS, type RuleOptions } from '../../audit/options.js';
import type { RuleId } from '../../audit/rules/index.js';
import type { Finding } from '../../model/finding.js';
import type { RouteOptions } from '../../model/options.js';
import { STAMP_MODES, type StampMode } from '../../model/stamp.js';
import { describeProblems, type Zod } from '../../model/validation.js';
import type { FindingLoggerProvider } from './log-events.js';

/** Any `SpanExporter` of SDK 1.30, 2.x or 3.x. */
export interface FindingExporter {
  export(spans: object[], done: (result: { code: number; error?: Error }) => void): void;
  shutdown(): Promise<void>;
  forceFlush?(): Promise<void>;
}

export interface RetryAuditOptions {
  /** Called once for each finding that `warningLimit` lets through. What it throws or rejects with is logged through `diag` and goes no further. */
  onFinding?: ((finding: Finding<RuleId>) => unknown) | undefined;
  /** Receives one span for each finding. Give it an instance of its own: the processor shuts it down. */
  exporter?: FindingExporter | undefined;
  exportQueue?: {
    /** Findings that may wait for the exporter. Default 1,024. */
    maxSize?: number;
    /** How long an export, a flush or the shutdown may take. Default 5,000. */
    timeoutMs?: number;
  };
  /** The key of every hash. Default: `RETRY_AUDIT_SECRET`, else random for this process. */
  secret?: string | undefined;
  /** Whether to read keys, payload hashes and limit headers from fetch, undici, node:http and node:http2. Default true. */
  capture?: boolean | undefined;
  /** Which spans get the audit's attributes. With `notable`, a call that simply succeeded gets none. Default `all`. */
  stamp?: StampMode | undefined;
  /** Default: the global one. */
  meterProvider?: MeterProvider | undefined;
  /** Gets a log event for each finding. Default: the global one, if there is one. `false` sends none. */
  loggerProvider?: FindingLoggerProvider | false | undefined;
  /** Holds back repeats of a finding below `error`, and counts them in `heldBack`. `false` reports every one. */
  warningLimit?:
    | false
    | {
        /** Findings with one fingerprint that are reported in a period. Default 5. */
        max?: number;
        /** Default one minute. */
        periodMs?: number;
      };
  rules?: RuleOptions | undefined;
  routes?: RouteOptions[] | undefined;
  window?: {
    /** How long an operation is remembered after its last attempt. Default ten minutes. */
    maxAgeMs?: number;
    /** The memory budget for remembered operations. Default 32 MB. */
    maxBytes?: number;
  };
}

const DEFAULTS = {
  ...DEFAULT_AUDIT_OPTIONS,
  capture: true,
  stamp: 'all' as StampMode,
  exportQueue: { maxSize: 1024, timeoutMs: 5000 },
};

export type ProcessorSettings = Omit<RetryAuditOptions, keyof typeof DEFAULTS> & AuditOptions & typeof DEFAULTS;

function hasMethods(...names: string[]) {
  return (value: unknown) => names.every((name) => typeof Reflect.get(Object(value), name) === 'function');
}

/** The options that are one value each: what each must be, and a test of that. */
const SIMPLE_OPTIONS = new Map<string, [expected: string, test: (value: unknown) => boolean]>([
  ['onFinding', ['a function', hasMethods('call')]],
  ['exporter', ['a SpanExporter, with export() and shutdown()', hasMethods('export', 'shutdown')]],
  ['meterProvider', ['a MeterProvider', hasMethods('getMeter')]],
  ['loggerProvider', ['a LoggerProvider or false', (value) => value === false || hasMethods('getLogger')(value)]],
  ['secret', ['a string that is not empty', (value) => typeof value === 'string' && value !== '']],
  ['capture', ['boolean', (value) => typeof value === 'boolean']],
  ['stamp', ['"all" or "notable"', (value) => STAMP_MODES.includes(value as StampMode)]],
]);

function areSimpleAndValid(options: RetryAuditOptions): boolean {
  if (options?.constructor !== Object) return false;
  return Object.entries(options).every(([name, value]) => {
    const [, test] = SIMPLE_OPTIONS.get(name) ?? [];
    return test !== undefined && (value === undefined || test(value));
  });
}

function checkedBySchema(options: RetryAuditOptions): object {
  const { z } = require('zod') as { z: Zod };
  const simple = [...SIMPLE_OPTIONS].map(([name, [expected, test]]) => [
    name,
    z.custom(test, `expected ${expected}`).optional(),
  ]);
  const { maxSize, timeoutMs } = DEFAULTS.exportQueue;
  const result = auditSchema(z)
    .extend({
      ...Object.fromEntries(simple),
      exportQueue: z
        .strictObject({
          maxSize: z.int().min(1).default(maxSize),
          timeoutMs: z.int().min(1).max(600_000).default(timeoutMs),
        })
        .optional(),
    })
    .safeParse(options);
  if (result.success) return result.data;
  throw new TypeError(`Invalid RetryAuditProcessor options. ${describeProblems(result.error).join('; ')}`);
}

/** Loads zod only if an option is nested or wrong. */
export function parseOptions(options: RetryAuditOptions): ProcessorSettings {
  const checked = areSimpleAndValid(options) ? options : checkedBySchema(options);
  const given = Object.entries(checked).filter(([, value]) => value !== undefined);
  return { ...DEFAULTS, secret: process.env.RETRY_AUDIT_SECRET, ...Object.fromEntries(given) };
}
