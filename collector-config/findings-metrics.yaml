# application -> sidecar -> this Collector -> Jaeger
#                                          -> retry_audit_findings_total, for Prometheus to scrape

receivers:
  otlp:
    protocols:
      grpc:
        endpoint: ${env:OTLP_GRPC_ENDPOINT:-127.0.0.1:4317}
      http:
        endpoint: ${env:OTLP_HTTP_ENDPOINT:-127.0.0.1:4318}

connectors:
  # A finding travels as an event, or as a span of its own when its span has already gone.
  count/findings:
    spanevents:
      retry_audit.findings:
        description: Findings reported.
        conditions:
          - spanevent.name == "retry_audit.finding"
        attributes: &labels
          - key: retry_audit.rule
          - key: retry_audit.severity
          - key: retry_audit.confidence
          - key: service.name
            default_value: unknown_service
    spans:
      retry_audit.findings:
        description: Findings reported.
        conditions:
          - span.name == "retry_audit.finding"
        attributes: *labels

processors:
  memory_limiter:
    check_interval: 1s
    limit_percentage: 80
    spike_limit_percentage: 20
  # Puts the counts of concurrent requests in single file, so that the times set below only rise.
  batch/findings:
  transform/findings:
    error_mode: propagate
    metric_statements:
      # Counts carry the times of their spans, and delta_to_cumulative drops any that is older than the last.
      - set(datapoint.start_time, Now())
      - set(datapoint.time, Now())
      # The labels of the sidecar's own counter, so that one set of alerts serves both.
      - set(datapoint.attributes["rule"], datapoint.attributes["retry_audit.rule"])
      - set(datapoint.attributes["severity"], datapoint.attributes["retry_audit.severity"])
      - set(datapoint.attributes["confidence"], datapoint.attributes["retry_audit.confidence"])
      - set(datapoint.attributes["service"], datapoint.attributes["service.name"])
      - keep_keys(datapoint.attributes, ["rule", "severity", "confidence", "service"])
      # One series for a service, however many instances it has.
      - delete_matching_keys(resource.attributes, ".*")
  delta_to_cumulative:
    # Findings are rare, and the default forgets a count after five minutes.
    max_stale: 24h

exporters:
  otlp_grpc/jaeger:
    endpoint: ${env:JAEGER_ENDPOINT:-127.0.0.1:14317}
    tls:
      insecure: true
  prometheus:
    endpoint: ${env:METRICS_ENDPOINT:-127.0.0.1:8889}
    metric_expiration: 24h
    without_scope_info: true

service:
  pipelines:
    traces:
      receivers: [otlp]
      processors: [memory_limiter]
      exporters: [otlp_grpc/jaeger, count/findings]
    metrics/findings:
      receivers: [count/findings]
      processors: [batch/findings, transform/findings, delta_to_cumulative]
      exporters: [prometheus]
