# kubectl apply -k collector-config
# This file is here, and not in kubernetes/, because Kustomize reads no file above its own folder.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources:
  - kubernetes/collector.yaml
  # Two ways to place the sidecar. Keep the one that you need.
  - kubernetes/sidecar-in-pod.yaml
  - kubernetes/sidecar-pool.yaml

configMapGenerator:
  - name: retry-audit-collector
    files: [collector.yaml=findings-metrics.yaml]
  - name: retry-audit-balancer
    files: [collector.yaml=load-balancer-dns.yaml]

images:
  # Where you pushed the image that the Dockerfile builds.
  - name: retry-audit
    newName: retry-audit
    newTag: local
