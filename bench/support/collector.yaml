# OTLP in and out with no processor. Like the sidecar, it neither queues nor compresses.
receivers:
  otlp:
    protocols:
      http:
        endpoint: ${env:OTLP_HTTP_ENDPOINT}
exporters:
  otlp_http:
    endpoint: ${env:SINK_URL}
    compression: none
    sending_queue:
      enabled: false
service:
  pipelines:
    traces:
      receivers: [otlp]
      exporters: [otlp_http]
