# The agent decides every alarm state, with its hysteresis. These rules only pass it on, so the
# gas rules have no `for`. Their tests: promtool test rules rules.test.yml
groups:
  - name: firedamp-gas
    rules:
      - alert: FiredampLimitExceeded
        # The last known state, so that an agent or a watch which dies does not resolve the alert.
        # The count finds an exceedance that came and went between two scrapes.
        expr: |
          max by (instance, sensor, limit) (
              firedamp_alarm_state{state="exceeded"} == 1
            or
              (last_over_time(firedamp_alarm_state{state="exceeded"}[1d]) == 1)
              and on (instance) (up{job="firedamp"} == 0)
            or
              (last_over_time(firedamp_alarm_state{state="exceeded"}[1d]) == 1)
              and on () (up{job="firedamp-watch"} == 0)
            or
              increase(firedamp_alarm_changes_total{state="exceeded"}[1m]) > 0
          )
          unless on (instance, sensor, limit)
            (last_over_time(firedamp_alarm_maintenance[1d]) == 1)
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.sensor }} at {{ $labels.instance }} has passed its {{ $labels.limit }} limit"

      - alert: FiredampExceedanceLikely
        expr: max by (instance, sensor, limit) (firedamp_alarm_state{state="warning"}) == 1
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.sensor }} at {{ $labels.instance }} is likely to reach its {{ $labels.limit }} limit"

      - alert: FiredampSensorSilent
        # Whatever the reason, and across changes of reason: nobody knows what the gas is doing.
        # A lost broker puts every sensor in doubt, and has one alert of its own.
        expr: |
          max by (instance, sensor) (firedamp_sensor_trouble{reason!="calibrating"})
          unless on (instance, sensor) (firedamp_sensor_maintenance == 1)
          unless on (instance) (firedamp_mqtt_connected == 0)
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.sensor }} at {{ $labels.instance }} gives no usable readings"

      - alert: FiredampAlarmHeld
        expr: max by (instance, sensor, limit) (firedamp_alarm_held) == 1
        labels:
          severity: warning
        annotations:
          summary: "The {{ $labels.limit }} limit of {{ $labels.sensor }} at {{ $labels.instance }} changes too often, and is held at its worst"

      - alert: FiredampSettingNeeded
        expr: |
          max by (instance, reason, key) (
            firedamp_sensor_problem{key!=""} or firedamp_forecast_problem{key!=""} or firedamp_estimate_problem{key!=""}
          )
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "Check {{ $labels.key }} at {{ $labels.instance }}: {{ $labels.reason }}"

  - name: firedamp-agent
    rules:
      - alert: FiredampAgentDown
        expr: |
          max by (instance) (up{job="firedamp"} == 0 or firedamp_healthy == 0)
          or absent(up{job="firedamp"})
        for: 30s
        labels:
          severity: critical
        annotations:
          summary: "The agent at {{ or $labels.instance \"every face\" }} is down or stalled, and gives no warnings"

      - alert: FiredampBrokerLost
        expr: max by (instance) (firedamp_mqtt_connected) == 0
        for: 30s
        labels:
          severity: critical
        annotations:
          summary: "The agent at {{ $labels.instance }} has no broker, and so no readings"

      - alert: FiredampAgentNotReady
        # A stall and a lost broker have alerts of their own. A backlog may take a few minutes.
        expr: |
          max by (instance) (firedamp_ready) == 0
          unless on (instance) (firedamp_mqtt_connected == 0 or firedamp_healthy == 0)
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "The agent at {{ $labels.instance }} is not ready, and may give no warnings: its status says why"

      - alert: FiredampFileRefused
        # A gauge, so that it lasts until the file is mended, also across a restart.
        expr: max by (instance, kind) (firedamp_refused_files) > 0
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: "The agent at {{ $labels.instance }} refused a {{ $labels.kind }} file, and runs the last good one"

      - alert: FiredampStoreFailing
        expr: max by (instance, state) (firedamp_store_state{state!="ok"}) == 1
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: "The store at {{ $labels.instance }} is {{ if eq $labels.state \"failing\" }}not being written{{ else }}new: a damaged one was set aside{{ end }}"

      - alert: FiredampAlarmsDropped
        expr: max by (instance) (increase(firedamp_queue_dropped_total{queue="alarms"}[1h])) > 0
        labels:
          severity: warning
        annotations:
          summary: "Alarm changes from {{ $labels.instance }} never reached the broker"

      - alert: FiredampOverloaded
        expr: max by (instance) (firedamp_overloaded) == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "The agent at {{ $labels.instance }} is leaving out forecasts to keep up"

  - name: firedamp-models
    rules:
      - alert: FiredampModelWorseThanPersistence
        # In still air nothing beats holding the last value, so a ratio near 1 is no fault.
        expr: |
          max by (instance, forecast) (
            firedamp_forecast_model_error_ratio > 1.05 or firedamp_forecast_fallback == 1
          )
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: "The model of {{ $labels.forecast }} at {{ $labels.instance }} does worse than holding the last value"

      - alert: FiredampModelFailing
        expr: |
          max by (instance, forecast, estimate) (
            firedamp_forecast_status{status="failed"} or firedamp_estimate_status{status="failed"}
          ) == 1
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: "The model of {{ or $labels.forecast $labels.estimate }} at {{ $labels.instance }} gives no answer"
