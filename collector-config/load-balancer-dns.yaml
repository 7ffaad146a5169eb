# applications -> this Collector -> the sidecars that a DNS name lists -> a Collector with one of the other configurations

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
      dns:
        hostname: ${env:SIDECAR_HOST:-localhost}
        port: "${env:SIDECAR_PORT:-4319}"
    # A sidecar may go for good, so retries are made here, where a batch is routed anew.
    # The price: the whole batch is sent again, and the other sidecars get their share twice.
    sending_queue:
      enabled: true
    retry_on_failure:
      enabled: true
      initial_interval: 1s
      max_interval: 10s
      max_elapsed_time: 5m
    protocol:
      otlp:
        timeout: 15s
        tls:
          insecure: true
        sending_queue:
          enabled: false
        retry_on_failure:
          enabled: false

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
