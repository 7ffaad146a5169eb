# application -> sidecar -> this Collector -> Jaeger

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

exporters:
  otlp_grpc/jaeger:
    endpoint: ${env:JAEGER_ENDPOINT:-127.0.0.1:14317}
    tls:
      insecure: true
    # With no queue, a span is acknowledged only once Jaeger has it, so a restart here loses nothing.
    # A failure goes back to the application, whose exporter sends the batch again.
    sending_queue:
      enabled: false
    retry_on_failure:
      enabled: false

service:
  pipelines:
    traces:
      receivers: [otlp]
      processors: [memory_limiter]
      exporters: [otlp_grpc/jaeger]
