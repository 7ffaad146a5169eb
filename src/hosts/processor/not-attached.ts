let hasWarned = false;

/** Written to standard error, because OpenTelemetry's own log is off by default. */
export function warnNotAttached(reason: string): void {
  if (!hasWarned && process.getBuiltinModule('node:worker_threads').isMainThread)
    process.stderr.write(`retry-audit: not attached, so nothing is audited: ${reason}\n`);
  hasWarned = true;
}
