# A counter first appears with its first event already counted, and increase() sees no rise in 1, 1, 1.
# So each rule has two halves: series that did not exist ten minutes ago, and series that rose since.
# A failed scrape makes a series look new ten minutes later; `for` rides out a short gap.
groups:
  - name: retry-audit
    rules:
      - alert: RetryAuditError
        expr: |
          sum by (service, rule, confidence) (
            (
              max_over_time(retry_audit_findings_total{severity="error"}[10m])
              unless retry_audit_findings_total{severity="error"} offset 10m
            )
            or increase(retry_audit_findings_total{severity="error"}[10m])
          ) > 0
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.service }} may execute a request twice, or lose one ({{ $labels.rule }})"
          description: "Search its traces for retry_audit.rule={{ $labels.rule }}. The finding gives the fix."

      - alert: RetryAuditWarning
        expr: |
          sum by (service, rule, confidence) (
            (
              max_over_time(retry_audit_findings_total{severity="warning"}[10m])
              unless retry_audit_findings_total{severity="warning"} offset 10m
            )
            or increase(retry_audit_findings_total{severity="warning"}[10m])
          ) > 0
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.service }} has a warning about its requests ({{ $labels.rule }})"
          description: "Search its traces for retry_audit.rule={{ $labels.rule }}. The finding gives the fix."

      - alert: RetryAuditFallback
        expr: |
          sum by (job, instance, reason) (
            (
              max_over_time(retry_audit_sidecar_fallbacks_total[10m])
              unless retry_audit_sidecar_fallbacks_total offset 10m
            )
            or increase(retry_audit_sidecar_fallbacks_total[10m])
          ) > 0
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} forwarded spans without their findings ({{ $labels.reason }})"
          description: "The spans arrived as they were sent. A trace with no finding may still have a fault."

      - alert: RetryAuditEvictions
        expr: |
          sum by (job, instance) (
            (
              max_over_time(retry_audit_evictions_total[10m])
              unless retry_audit_evictions_total offset 10m
            )
            or increase(retry_audit_evictions_total[10m])
          ) > 0
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} forgot operations early to stay within its memory budget"
          description: "A later resend of one would go unnoticed. Raise window.maxBytes, or add sidecars."
