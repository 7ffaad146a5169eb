# The targets are the services of compose/compose.yaml.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yaml]

scrape_configs:
  - job_name: retry-audit-collector
    static_configs:
      - targets: ["collector:8889"]

  - job_name: retry-audit-sidecar
    static_configs:
      - targets: ["sidecar:4319"]
    metric_relabel_configs:
      # The Collector counts the same findings. Remove this if it does not run findings-metrics.yaml.
      - source_labels: [__name__]
        regex: retry_audit_findings_total
        action: drop
