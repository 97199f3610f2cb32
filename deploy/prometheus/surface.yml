# For the surface, in place of prometheus.yml: every face comes from `firedamp watch`.
# Do not scrape an agent as well, or its face has each alert twice.
global:
  scrape_interval: 10s
  evaluation_interval: 10s

rule_files:
  - rules.yml

scrape_configs:
  # The rules know `watch` by this job's name.
  - job_name: firedamp-watch
    # A face's samples come with the `job` and `instance` that a scrape of its agent would give.
    honor_labels: true
    static_configs:
      - targets: ["watch:9760"]

alerting:
  alertmanagers:
    - static_configs:
        - targets: ["alertmanager:9093"]
