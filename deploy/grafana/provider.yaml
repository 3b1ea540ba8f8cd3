apiVersion: 1
providers:
  - name: panewise
    type: file
    options:
      path: /etc/grafana/dashboards
