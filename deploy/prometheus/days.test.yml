# Cases that last over a day. The rules are evaluated seldom here, so that these are quick too.
rule_files:
  - rules.yml
evaluation_interval: 4m

tests:
  - name: only the exceedance that stood outlasts a dead watch, for days
    interval: 4m
    input_series:
      - series: firedamp_alarm_state{instance="f7", sensor="corner", limit="cut", state="exceeded"}
        values: 0 1 stale
      - series: firedamp_alarm_state{instance="f7", sensor="intake", limit="cut", state="exceeded"}
        values: 1 0 stale
      - series: up{job="firedamp", instance="f7"}
        values: 1 1 stale
      - series: up{job="firedamp-watch", instance="watch:9760"}
        values: 1 1 0x370
    alert_rule_test:
      - alertname: FiredampLimitExceeded
        eval_time: 24h20m
        exp_alerts:
          - exp_labels: { severity: critical, instance: f7, sensor: corner, limit: cut }
            exp_annotations: { summary: corner at f7 has passed its cut limit }
