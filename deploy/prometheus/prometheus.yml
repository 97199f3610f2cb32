# For a Prometheus that can reach the agents. One at the surface takes surface.yml.
global:
  scrape_interval: 10s
  evaluation_interval: 10s

rule_files:
  - rules.yml

scrape_configs:
  # The rules and the dashboards know the agents by this job's name, and a face by its `instance`.
  - job_name: firedamp
    static_configs:
      - targets: ["agent:9750"]
      # One entry a face. Give each the name that the control room calls it by:
      # - targets: ["10.0.7.2:9750"]
      #   labels: { instance: face-7 }

alerting:
  alertmanagers:
    - static_configs:
        - targets: ["alertmanager:9093"]
