# The agent decides every alarm state, with its hysteresis. These rules only pass it on, so the
# gas rules have no `for`. Their tests: promtool test rules *.test.yml
groups:
  - name: firedamp-gas
    rules:
      - alert: FiredampLimitExceeded
        # While a face is not heard, its last known state counts, so that the alert does not resolve
        # when an agent, a link or `watch` dies. After a day of failed scrapes the alert holds itself.
        # The count finds an exceedance that came and went between two scrapes.
        expr: |
          max by (instance, sensor, limit) (
              firedamp_alarm_state{state="exceeded"} == 1
            or
              (
                  last_over_time(firedamp_alarm_state{state="exceeded"}[1d])
                or on (instance, sensor, limit)
                  ALERTS{alertname="FiredampLimitExceeded"}
                  and on () (up{job=~"firedamp|firedamp-watch"} == 0)
              ) == 1
              unless on (instance) (up{job="firedamp"} == 1)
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
          max by (instance, sensor) (firedamp_sensor_trouble{reason!~"calibrating|reads low|reads high"})
          unless on (instance, sensor) (firedamp_sensor_maintenance == 1)
          unless on (instance) (firedamp_mqtt_connected == 0)
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.sensor }} at {{ $labels.instance }} gives no usable readings"

      - alert: FiredampHeadDisagrees
        expr: max by (instance, sensor, reason) (firedamp_sensor_trouble{reason=~"reads low|reads high"})
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.sensor }} at {{ $labels.instance }} {{ $labels.reason }} beside its neighbours: check the head"

      - alert: FiredampAlarmHeld
        expr: max by (instance, sensor, limit) (firedamp_alarm_held) == 1
        labels:
          severity: warning
        annotations:
          summary: "The {{ $labels.limit }} limit of {{ $labels.sensor }} at {{ $labels.instance }} changes too often, and is held at its worst"

      - alert: FiredampSettingNeeded
        # A head that disagrees needs a visit, and not a setting.
        expr: |
          max by (instance, reason, key) (
            firedamp_sensor_problem{key!=""} or firedamp_forecast_problem{key!=""} or firedamp_estimate_problem{key!=""}
          )
          unless on (instance, key) firedamp_sensor_problem{reason=~"reads low|reads high"}
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "Check {{ $labels.key }} at {{ $labels.instance }}: {{ $labels.reason }}"

  - name: firedamp-agent
    rules:
      - alert: FiredampAgentDown
        # What the surface cannot hear may be running, and has the alerts of the next group.
        expr: |
          max by (instance) (up{job="firedamp"} == 0 or firedamp_healthy == 0)
          unless on (instance) (firedamp_face_contact{contact=~"no_contact|not_listening"} == 1)
          or absent(up{job="firedamp"}) unless on () (up{job="firedamp-watch"} == 0)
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

      - alert: FiredampTrial
        # It mutes no gas alert, since a live gateway may have been made a trial by mistake.
        expr: max by (instance) (firedamp_trial) == 1
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} is a trial: it is fed replays, and watches no live mine"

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

  - name: firedamp-surface
    rules:
      - alert: FiredampWatchDown
        expr: max by (instance) (up{job="firedamp-watch"} == 0 or firedamp_watch_connected == 0)
        for: 30s
        labels:
          severity: critical
        annotations:
          summary: "firedamp watch is down or has no broker, so no face is heard"

      - alert: FiredampNoContact
        expr: max by (instance) (firedamp_face_contact{contact="no_contact"}) == 1
        for: 30s
        labels:
          severity: critical
        annotations:
          summary: "No contact with {{ $labels.instance }}: its link or its power may be down"

      - alert: FiredampFaceProblem
        # Such as a failing store, an overload or a wrong clock, of which the surface has only words.
        expr: |
          max by (instance) (firedamp_face_problems) > 0
          unless on (instance) (
            firedamp_ready == 0 or firedamp_refused_files > 0
            or firedamp_sensor_problem{key!=""} or firedamp_forecast_problem{key!=""}
            or firedamp_estimate_problem{key!=""}
          )
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} has a problem: the mine's page names it"

      - alert: FiredampRecordFailing
        expr: max by (instance) (firedamp_watch_store_failing) == 1
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: "firedamp watch cannot write its record of alarms and acknowledgements"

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
