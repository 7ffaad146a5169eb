# The Collector that the sidecars forward to.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: retry-audit-collector
spec:
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: retry-audit-collector
  template:
    metadata:
      labels:
        app.kubernetes.io/name: retry-audit-collector
    spec:
      containers:
        - name: collector
          image: otel/opentelemetry-collector-contrib:0.165.0
          args: [--config, /etc/retry-audit/collector.yaml]
          env:
            - { name: OTLP_GRPC_ENDPOINT, value: "0.0.0.0:4317" }
            - { name: OTLP_HTTP_ENDPOINT, value: "0.0.0.0:4318" }
            - { name: METRICS_ENDPOINT, value: "0.0.0.0:8889" }
            # Your Jaeger, or any other OTLP/gRPC backend.
            - { name: JAEGER_ENDPOINT, value: "jaeger:4317" }
          ports:
            - { name: otlp-grpc, containerPort: 4317 }
            - { name: otlp-http, containerPort: 4318 }
            - { name: metrics, containerPort: 8889 }
          readinessProbe:
            tcpSocket: { port: otlp-http }
          resources:
            requests: { cpu: 100m, memory: 512Mi }
            limits: { memory: 512Mi }
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
          volumeMounts:
            - { name: config, mountPath: /etc/retry-audit, readOnly: true }
      volumes:
        - name: config
          configMap: { name: retry-audit-collector }
---
apiVersion: v1
kind: Service
metadata:
  name: retry-audit-collector
spec:
  selector:
    app.kubernetes.io/name: retry-audit-collector
  ports:
    - { name: otlp-grpc, port: 4317 }
    - { name: otlp-http, port: 4318 }
    - { name: metrics, port: 8889 }
