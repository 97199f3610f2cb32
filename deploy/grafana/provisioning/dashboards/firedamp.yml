apiVersion: 1

providers:
  - name: firedamp
    folder: firedamp
    type: file
    options:
      path: /etc/grafana/dashboards
