# docker compose -f collector-config/compose/compose.yaml up --build
name: retry-audit

services:
  sidecar:
    build:
      context: ../..
      dockerfile: collector-config/Dockerfile
    command: [sidecar, --listen, "0.0.0.0:4319", --forward, "http://collector:4318"]
    ports: ["127.0.0.1:4319:4319"]
    # Longer than the sidecar's 25 seconds of draining.
    stop_grace_period: 30s
    depends_on: [collector]

  collector:
    image: otel/opentelemetry-collector-contrib:0.165.0
    command: [--config, /etc/retry-audit/collector.yaml]
    environment:
      OTLP_GRPC_ENDPOINT: 0.0.0.0:4317
      OTLP_HTTP_ENDPOINT: 0.0.0.0:4318
      METRICS_ENDPOINT: 0.0.0.0:8889
      JAEGER_ENDPOINT: jaeger:4317
    volumes: ["../findings-metrics.yaml:/etc/retry-audit/collector.yaml:ro"]
    mem_limit: 512m
    depends_on: [jaeger]

  jaeger:
    image: jaegertracing/jaeger:2.11.0
    ports: ["127.0.0.1:16686:16686"]

  prometheus:
    image: prom/prometheus:v3.6.0
    command: [--config.file, /etc/retry-audit/prometheus.yaml, --storage.tsdb.path, /prometheus]
    volumes: ["../prometheus:/etc/retry-audit:ro"]
    ports: ["127.0.0.1:9090:9090"]

  grafana:
    image: grafana/grafana:12.3.0
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
      GF_NEWS_NEWS_FEED_ENABLED: "false"
      GF_PLUGINS_PREINSTALL_DISABLED: "true"
    volumes:
      - ./grafana-datasources.yaml:/etc/grafana/provisioning/datasources/retry-audit.yaml:ro
      - ./grafana-dashboards.yaml:/etc/grafana/provisioning/dashboards/retry-audit.yaml:ro
      - ../grafana:/etc/retry-audit/dashboards:ro
    ports: ["127.0.0.1:3000:3000"]
