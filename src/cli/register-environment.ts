import { createRequire } from 'node:module';
import type { FindingExporter, RetryAuditOptions } from '../hosts/processor/options.js';
import { loadConfig } from './config.js';

const EXPORTER_PACKAGE = '@opentelemetry/exporter-trace-otlp-http';

function flag(name: string, fallback: boolean): boolean {
  const value = process.env[name]?.trim().toLowerCase();
  if (!value) return fallback;
  if (!['1', 'true', '0', 'false'].includes(value)) throw new Error(`${name} must be 1 or 0`);
  return value === '1' || value === 'true';
}

/** The exporter is the application's own, so that it matches the SDK in use. */
function exporterFor(url: string): FindingExporter {
  if (!/^https?:\/\//.test(url) || !URL.canParse(url))
    throw new Error('RETRY_AUDIT_EXPORTER_URL must be an http or https URL');
  const load = createRequire(__filename);
  let path: string;
  try {
    path = load.resolve(EXPORTER_PACKAGE, { paths: [__dirname, process.cwd()] });
  } catch {
    throw new Error(`RETRY_AUDIT_EXPORTER_URL needs ${EXPORTER_PACKAGE}; install it`);
  }
  const { OTLPTraceExporter } = load(path) as { OTLPTraceExporter: new (config: { url: string }) => FindingExporter };
  return new OTLPTraceExporter({ url });
}

/** The options of a processor that no code configures. */
export function optionsFromEnvironment(): RetryAuditOptions {
  const { rules, routes, window, warningLimit } = loadConfig(undefined);
  const exporterUrl = process.env.RETRY_AUDIT_EXPORTER_URL;
  return {
    rules,
    routes,
    window,
    warningLimit,
    capture: flag('RETRY_AUDIT_CAPTURE', true),
    exporter: exporterUrl ? exporterFor(exporterUrl) : undefined,
    onFinding: flag('RETRY_AUDIT_LOG', false)
      ? (finding) => process.stderr.write(`${JSON.stringify(finding)}\n`)
      : undefined,
  };
}
