apiVersion: 1
providers:
  - name: retry-audit
    type: file
    options:
      path: /etc/retry-audit/dashboards
