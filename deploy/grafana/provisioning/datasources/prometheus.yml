apiVersion: 1

datasources:
  - name: Prometheus
    uid: firedamp-prometheus
    type: prometheus
    access: proxy
    url: http://prometheus:9090
    isDefault: true
    jsonData:
      timeInterval: 10s # the scrape interval, from which Grafana sizes the windows of rates
