# Jaeger with memory storage, listening only where startJaeger tells it to.
extensions:
  jaeger_storage:
    backends:
      memory:
        memory:
          max_traces: 100000
  jaeger_query:
    storage:
      traces: memory
    # Left on, it sends traces of its own queries to the default OTLP port.
    enable_tracing: false
    http:
      endpoint: ${env:QUERY_HTTP_ENDPOINT}
    grpc:
      endpoint: ${env:QUERY_GRPC_ENDPOINT}

receivers:
  otlp:
    protocols:
      grpc:
        endpoint: ${env:OTLP_GRPC_ENDPOINT}
      http:
        endpoint: ${env:OTLP_HTTP_ENDPOINT}

exporters:
  jaeger_storage_exporter:
    trace_storage: memory

service:
  extensions: [jaeger_storage, jaeger_query]
  telemetry:
    metrics:
      level: none
  pipelines:
    traces:
      receivers: [otlp]
      exporters: [jaeger_storage_exporter]
