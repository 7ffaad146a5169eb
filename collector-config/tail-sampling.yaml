# application -> sidecar -> this Collector -> Jaeger, keeping every trace with a finding and a share of the rest
#
# All spans of a trace must reach the same Collector.

receivers:
  otlp:
    protocols:
      grpc:
        endpoint: ${env:OTLP_GRPC_ENDPOINT:-127.0.0.1:4317}
      http:
        endpoint: ${env:OTLP_HTTP_ENDPOINT:-127.0.0.1:4318}

processors:
  memory_limiter:
    check_interval: 1s
    limit_percentage: 80
    spike_limit_percentage: 20
  tail_sampling:
    decision_wait: ${env:DECISION_WAIT:-30s}
    # At least the new traces a second times decision_wait, or traces are dropped undecided.
    num_traces: 100000
    decision_cache:
      sampled_cache_size: 500000
    policies:
      - name: findings
        type: string_attribute
        string_attribute:
          key: retry_audit.severity
          values: [error, warning, info]
      - name: baseline
        type: probabilistic
        probabilistic:
          sampling_percentage: ${env:BASELINE_PERCENT:-5}
  filter/only-findings:
    trace_conditions:
      - span.attributes["retry_audit.severity"] == nil
  filter/no-findings:
    trace_conditions:
      - span.attributes["retry_audit.severity"] != nil

exporters:
  otlp_grpc/jaeger:
    endpoint: ${env:JAEGER_ENDPOINT:-127.0.0.1:14317}
    tls:
      insecure: true

service:
  pipelines:
    # A span that arrives after its trace was dropped is dropped too, so spans with findings go round the sampler.
    traces/findings:
      receivers: [otlp]
      processors: [memory_limiter, filter/only-findings]
      exporters: [otlp_grpc/jaeger]
    # The sampler still sees them, to keep the rest of their traces. The filter stops them arriving twice.
    traces/sampled:
      receivers: [otlp]
      processors: [memory_limiter, tail_sampling, filter/no-findings]
      exporters: [otlp_grpc/jaeger]
