# applications -> this Collector -> a fixed list of sidecars -> a Collector with one of the other configurations
# All requests to one host reach one sidecar, whichever trace or replica made them.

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
  # The exporter routes a trace's spans in a batch by the first of them. Given one span at a time, it routes each.
  batch/single_spans:
    send_batch_size: 1
    send_batch_max_size: 1

exporters:
  load_balancing:
    routing_key: attributes
    # The host's name in the current HTTP conventions and in the old ones. Spans with neither share one sidecar.
    routing_attributes: [server.address, net.peer.name]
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
          sizer: items
          queue_size: 200000
          # A sidecar needs a service's spans in the order in which they ended.
          num_consumers: 1
          # Puts the single spans together again.
          batch:
            flush_timeout: 200ms
            min_size: 512
            max_size: 2048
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
      processors: [memory_limiter, batch/single_spans]
      exporters: [load_balancing]
