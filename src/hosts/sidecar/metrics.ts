const COUNTERS = {
  retry_audit_findings_total: 'Findings, whether made here or already attached, and whether held back or not.',
  retry_audit_attempts_total: 'Calls audited.',
  retry_audit_blind_spots_total: 'Times that the audit lacked evidence.',
  retry_audit_evictions_total: 'Entries forgotten early to stay within a bound.',
  retry_audit_sidecar_requests_total: 'Export requests, by the HTTP status or its gRPC equivalent.',
  retry_audit_sidecar_spans_total: 'Spans received.',
  retry_audit_sidecar_fallbacks_total: 'Batches forwarded as they came, without additions.',
  retry_audit_sidecar_log_events_total: 'Findings sent as log events, and those that the collector did not take.',
} as const;

const GAUGE = 'retry_audit_sidecar_buffered_bytes';
/** Service names come from senders, so their number must not be theirs to decide. */
const MAX_SERIES = 2000;
const OTHER_SERVICES = '(other services)';

export const METRICS_CONTENT_TYPE = 'text/plain; version=0.0.4; charset=utf-8';

type Counter = keyof typeof COUNTERS;
type Labels = Readonly<Record<string, string | number>>;

interface Series {
  labels: Labels;
  value: number;
}

function labelText(labels: Labels): string {
  const escaped = (value: string | number) => String(value).replace(/[\\"]/g, '\\$&').replace(/\n/g, '\\n');
  const pairs = Object.entries(labels).map(([name, value]) => `${name}="${escaped(value)}"`);
  return pairs.length ? `{${pairs}}` : '';
}

/** Counters in Prometheus's text format. */
export class Metrics {
  readonly #series = new Map(Object.keys(COUNTERS).map((name) => [name, new Map<string, Series>()]));

  constructor() {
    this.add('retry_audit_evictions_total', {}, 0);
    this.add('retry_audit_sidecar_spans_total', {}, 0);
  }

  add(name: Counter, labels: Labels = {}, count = 1): void {
    const all = this.#series.get(name) as Map<string, Series>;
    const key = Object.values(labels).join();
    const known = all.get(key);
    if (known) known.value += count;
    else if (all.size < MAX_SERIES || (labels.service ?? OTHER_SERVICES) === OTHER_SERVICES)
      all.set(key, { labels, value: count });
    else this.add(name, { ...labels, service: OTHER_SERVICES }, count);
  }

  render(bufferedBytes: number): string {
    const lines = Object.entries(COUNTERS).flatMap(([name, help]) => [
      `# HELP ${name} ${help}`,
      `# TYPE ${name} counter`,
      ...[...(this.#series.get(name) ?? [])].map(([, { labels, value }]) => `${name}${labelText(labels)} ${value}`),
    ]);
    return [
      ...lines,
      `# HELP ${GAUGE} Bytes held by requests in progress.`,
      `# TYPE ${GAUGE} gauge`,
      `${GAUGE} ${bufferedBytes}`,
      '',
    ].join('\n');
  }
}
