# Shared sidecars behind a balancer. Applications send traces to retry-audit-balancer, port 4317 or 4318.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: retry-audit-pool
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: retry-audit-pool
  template:
    metadata:
      labels:
        app.kubernetes.io/name: retry-audit-pool
    spec:
      # Longer than the sidecar's 25 seconds of draining.
      terminationGracePeriodSeconds: 30
      containers:
        - name: retry-audit
          image: retry-audit
          # Probes and Prometheus come to the pod's address, so loopback is not enough.
          args: [sidecar, --listen, "0.0.0.0:4319", --forward, "http://retry-audit-collector:4318"]
          ports:
            - { name: otlp, containerPort: 4319 }
          resources:
            requests: { cpu: 100m, memory: 256Mi }
            limits: { memory: 512Mi }
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
          readinessProbe:
            httpGet: { path: /healthz, port: 4319 }
---
apiVersion: v1
kind: Service
metadata:
  name: retry-audit-pool
spec:
  # Headless, so that the name resolves to every ready pod and the balancer chooses among them.
  clusterIP: None
  selector:
    app.kubernetes.io/name: retry-audit-pool
  ports:
    - { name: otlp, port: 4319 }
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: retry-audit-balancer
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: retry-audit-balancer
  template:
    metadata:
      labels:
        app.kubernetes.io/name: retry-audit-balancer
    spec:
      containers:
        - name: collector
          image: otel/opentelemetry-collector-contrib:0.165.0
          args: [--config, /etc/retry-audit/collector.yaml]
          env:
            - { name: OTLP_GRPC_ENDPOINT, value: "0.0.0.0:4317" }
            - { name: OTLP_HTTP_ENDPOINT, value: "0.0.0.0:4318" }
            - { name: SIDECAR_HOST, value: retry-audit-pool }
          ports:
            - { name: otlp-grpc, containerPort: 4317 }
            - { name: otlp-http, containerPort: 4318 }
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
          configMap: { name: retry-audit-balancer }
---
apiVersion: v1
kind: Service
metadata:
  name: retry-audit-balancer
spec:
  selector:
    app.kubernetes.io/name: retry-audit-balancer
  ports:
    - { name: otlp-grpc, port: 4317 }
    - { name: otlp-http, port: 4318 }
