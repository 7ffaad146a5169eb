// Findings as log events. The logs API is not imported: it is missing before API 1.10, and optional there.
import { ROOT_CONTEXT, TraceFlags, trace } from '@opentelemetry/api';
import { slotsOf } from '../../capture/slot.js';
import type { Finding } from '../../model/finding.js';
import { findingEvent } from '../../model/finding-attributes.js';
import { isNewTo } from './is-new-to.js';
import { toHrTime } from './sdk-span.js';

/** Any `LoggerProvider` of SDK 1.30, 2.x or 3.x. */
export interface FindingLoggerProvider {
  getLogger(name: string): { emit(record: object): void };
}

/** Where API 1.10 and later keep their globals. */
const API_REGISTRY = Symbol.for('opentelemetry.js.api.1');
/** Where `@opentelemetry/api-logs` keeps a function that gives the provider to a caller of this version. */
const [LOGS_API_GETTER, LOGS_API_VERSION] = [Symbol.for('io.opentelemetry.js.api.logs'), 1];

export function globalLoggerProvider(): FindingLoggerProvider | undefined {
  return (
    slotsOf<{ logs?: FindingLoggerProvider }>(globalThis)[API_REGISTRY]?.logs ??
    slotsOf<(version: number) => FindingLoggerProvider>(globalThis)[LOGS_API_GETTER]?.(LOGS_API_VERSION)
  );
}

export function emitLogEvent(provider: FindingLoggerProvider, finding: Finding, atMs: number): void {
  if (!isNewTo(provider, finding.id)) return;
  // Marked as sampled even in an unsampled trace, or a logger that follows sampling would drop it.
  const span = { traceId: finding.traceId, spanId: finding.spanId, traceFlags: TraceFlags.SAMPLED };
  provider.getLogger('retry-audit').emit({
    ...findingEvent(finding),
    timestamp: toHrTime(atMs),
    context: trace.setSpanContext(ROOT_CONTEXT, span),
  });
}
