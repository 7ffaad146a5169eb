# applications -> this Collector -> a fixed list of sidecars -> a Collector with one of the other configurations

receivers:
  otlp:
    protocols:
      grpc:
        endpoint: ${env:OTLP_GRPC_ENDPOINT:-127.0.0.1:5317}
      http:
        endpoint: ${env:OTLP_HTTP_ENDPOINT:-127.0.0.1:5318}

processors:
  memory_limiter:
    check_interval: 1s
    limit_percentage: 80
    spike_limit_percentage: 20

exporters:
  load_balancing:
    # traceID spreads the load evenly. service also shows a sidecar the retries that cross traces.
    routing_key: ${env:ROUTING_KEY:-traceID}
    resolver:
      static:
        hostnames: ${env:SIDECAR_ENDPOINTS:-[127.0.0.1:4319, 127.0.0.1:4320]}
    # Each sidecar has its own queue and retries, so one that is down neither delays nor repeats the others' spans.
    sending_queue:
      enabled: false
    protocol:
      otlp:
        timeout: 15s
        tls:
          insecure: true
        sending_queue:
          enabled: true
        retry_on_failure:
          enabled: true
          initial_interval: 1s
          max_interval: 10s
          max_elapsed_time: 5m

service:
  telemetry:
    metrics:
      # Off the default port, which the other Collector holds when both run on one machine.
      readers:
        - pull:
            exporter:
              prometheus:
                host: 127.0.0.1
                port: 8887
  pipelines:
    traces:
      receivers: [otlp]
      processors: [memory_limiter]
      exporters: [load_balancing]
