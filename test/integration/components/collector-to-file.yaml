# Writes all that it receives to OUTPUT_FILE, adding to the file after a restart.
# OUTPUT_FORMAT is json (one request a line) or proto (each request after its length, in four big-endian bytes).
receivers:
  otlp:
    protocols:
      grpc:
        endpoint: ${env:OTLP_GRPC_ENDPOINT}
      http:
        endpoint: ${env:OTLP_HTTP_ENDPOINT}

exporters:
  file:
    path: ${env:OUTPUT_FILE}
    format: ${env:OUTPUT_FORMAT:-json}
    append: true
    flush_interval: 50ms

service:
  pipelines:
    traces:
      receivers: [otlp]
      exporters: [file]
    metrics:
      receivers: [otlp]
      exporters: [file]
    logs:
      receivers: [otlp]
      exporters: [file]
