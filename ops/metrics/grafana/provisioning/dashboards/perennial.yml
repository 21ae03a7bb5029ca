apiVersion: 1
providers:
  - name: perennial
    folder: perennial
    type: file
    options: {path: /etc/grafana/dashboards}
