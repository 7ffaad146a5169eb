# promtool test rules alerts.test.yaml
rule_files: [alerts.yaml]
evaluation_interval: 1m

tests:
  - name: a counter that is born at 1 fires, and the alert ends
    interval: 1m
    input_series:
      - series: retry_audit_findings_total{service="shop",rule="unsafe-retry",severity="error",confidence="confirmed"}
        values: _x20 1x40
    alert_rule_test:
      - { alertname: RetryAuditError, eval_time: 19m, exp_alerts: [] }
      - alertname: RetryAuditError
        eval_time: 22m
        exp_alerts: &unsafe-retry
          - exp_labels: { service: shop, rule: unsafe-retry, confidence: confirmed, severity: critical }
            exp_annotations:
              summary: shop may execute a request twice, or lose one (unsafe-retry)
              description: Search its traces for retry_audit.rule=unsafe-retry. The finding gives the fix.
      - { alertname: RetryAuditWarning, eval_time: 22m, exp_alerts: [] }
      - { alertname: RetryAuditError, eval_time: 32m, exp_alerts: [] }

  - name: an old counter fires when it rises
    interval: 1m
    input_series:
      - series: retry_audit_findings_total{service="shop",rule="unsafe-retry",severity="error",confidence="confirmed"}
        values: 3x29 4x30
    alert_rule_test:
      - { alertname: RetryAuditError, eval_time: 29m, exp_alerts: [] }
      - { alertname: RetryAuditError, eval_time: 32m, exp_alerts: *unsafe-retry }
      - { alertname: RetryAuditError, eval_time: 42m, exp_alerts: [] }

  - name: the first finding after a restart fires
    interval: 1m
    input_series:
      - series: retry_audit_findings_total{service="shop",rule="unsafe-retry",severity="error",confidence="confirmed"}
        values: 5x29 stale _ 1x20
    alert_rule_test:
      - { alertname: RetryAuditError, eval_time: 31m, exp_alerts: [] }
      - { alertname: RetryAuditError, eval_time: 34m, exp_alerts: *unsafe-retry }

  - name: a finding fires though its sidecar stopped after one scrape
    interval: 1m
    input_series:
      - series: retry_audit_findings_total{service="shop",rule="unsafe-retry",severity="error",confidence="confirmed"}
        values: _x20 1 stale
    alert_rule_test:
      - { alertname: RetryAuditError, eval_time: 23m, exp_alerts: *unsafe-retry }

  - name: one failed scrape does not repeat an old finding
    interval: 1m
    input_series:
      - series: retry_audit_findings_total{service="shop",rule="unsafe-retry",severity="error",confidence="confirmed"}
        values: 1x29 stale 1x30
    alert_rule_test:
      - { alertname: RetryAuditError, eval_time: 40m, exp_alerts: [] }
      - { alertname: RetryAuditError, eval_time: 41m, exp_alerts: [] }

  - name: a warning does not page
    interval: 1m
    input_series:
      - series: retry_audit_findings_total{service="shop",rule="no-backoff",severity="warning",confidence="likely"}
        values: _x20 1x10
    alert_rule_test:
      - { alertname: RetryAuditError, eval_time: 22m, exp_alerts: [] }
      - alertname: RetryAuditWarning
        eval_time: 22m
        exp_alerts:
          - exp_labels: { service: shop, rule: no-backoff, confidence: likely, severity: warning }
            exp_annotations:
              summary: shop has a warning about its requests (no-backoff)
              description: Search its traces for retry_audit.rule=no-backoff. The finding gives the fix.

  - name: gaps in the audit fire, and a counter that is born at 0 does not
    interval: 1m
    input_series:
      - series: retry_audit_sidecar_fallbacks_total{job="sidecar",instance="a:4319",reason="too-large"}
        values: _x20 1x10
      - series: retry_audit_evictions_total{job="sidecar",instance="a:4319"}
        values: 0x19 7x10
    alert_rule_test:
      - { alertname: RetryAuditEvictions, eval_time: 5m, exp_alerts: [] }
      - alertname: RetryAuditEvictions
        eval_time: 22m
        exp_alerts:
          - exp_labels: { job: sidecar, instance: "a:4319", severity: warning }
            exp_annotations:
              summary: a:4319 forgot operations early to stay within its memory budget
              description: A later resend of one would go unnoticed. Raise window.maxBytes, or add sidecars.
      - alertname: RetryAuditFallback
        eval_time: 22m
        exp_alerts:
          - exp_labels: { job: sidecar, instance: "a:4319", reason: too-large, severity: warning }
            exp_annotations:
              summary: a:4319 forwarded spans without their findings (too-large)
              description: The spans arrived as they were sent. A trace with no finding may still have a fault.
