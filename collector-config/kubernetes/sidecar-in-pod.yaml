# One sidecar in each pod of an application. Needs Kubernetes 1.29 or later.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: example-app
spec:
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: example-app
  template:
    metadata:
      labels:
        app.kubernetes.io/name: example-app
    spec:
      # The application's own shutdown, then the sidecar's 25 seconds of draining.
      terminationGracePeriodSeconds: 60
      initContainers:
        - name: retry-audit
          # Starts before the application and stops after it, so the last spans still get through.
          restartPolicy: Always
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
          startupProbe:
            httpGet: { path: /healthz, port: 4319 }
            periodSeconds: 1
            failureThreshold: 30
      containers:
        - name: app
          # Your application.
          image: example.invalid/app:1
          env:
            - { name: OTEL_SERVICE_NAME, value: example-app }
            - { name: OTEL_EXPORTER_OTLP_TRACES_PROTOCOL, value: http/protobuf }
            - { name: OTEL_EXPORTER_OTLP_TRACES_ENDPOINT, value: "http://127.0.0.1:4319/v1/traces" }
