/** The name of the span event, and of the side exporter's span. */
export const FINDING_NAME = 'retry_audit.finding';

export const ATTRIBUTE = {
  operationId: 'retry_audit.operation.id',
  attempt: 'retry_audit.attempt',
  outcome: 'retry_audit.outcome',
  evidence: 'retry_audit.evidence',
  unended: 'retry_audit.unended',
  rules: 'retry_audit.rules',
  rule: 'retry_audit.rule',
  id: 'retry_audit.id',
  severity: 'retry_audit.severity',
  confidence: 'retry_audit.confidence',
  message: 'retry_audit.message',
  fix: 'retry_audit.fix',
  fingerprint: 'retry_audit.fingerprint',
  spanId: 'retry_audit.span_id',
  related: 'retry_audit.related',
  method: 'retry_audit.method',
  upstream: 'retry_audit.upstream',
  route: 'retry_audit.route',
  reason: 'retry_audit.reason',
  guardAction: 'retry_audit.guard.action',
  guardRequest: 'retry_audit.guard.request',
  guardStatus: 'retry_audit.guard.status',
} as const;
