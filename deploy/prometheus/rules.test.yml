# A series has one sample an `interval`, from time 0. `1x4` is five ones.
rule_files:
  - rules.yml
evaluation_interval: 10s

tests:
  - name: an exceedance fires at once and resolves with the agent's word
    interval: 1m
    input_series:
      - series: firedamp_alarm_state{instance="f7", sensor="corner", limit="cut", state="exceeded"}
        values: 0 0 1 1 0
      - series: firedamp_alarm_state{instance="f7", sensor="corner", limit="cut", state="clear"}
        values: 1 1 0 0 1
      - series: up{job="firedamp", instance="f7"}
        values: 1x4
    alert_rule_test:
      - { alertname: FiredampLimitExceeded, eval_time: 1m50s }
      - alertname: FiredampLimitExceeded
        eval_time: 2m
        exp_alerts: &exceeded
          - exp_labels: { severity: critical, instance: f7, sensor: corner, limit: cut }
            exp_annotations: { summary: corner at f7 has passed its cut limit }
      - { alertname: FiredampLimitExceeded, eval_time: 4m }

  - name: an exceedance outlasts the agent that dies in it
    interval: 1m
    input_series:
      - series: firedamp_alarm_state{instance="f7", sensor="corner", limit="cut", state="exceeded"}
        values: 0 1 stale
      - series: firedamp_alarm_state{instance="f7", sensor="intake", limit="cut", state="exceeded"}
        values: 1 0 stale
      - series: up{job="firedamp", instance="f7"}
        values: 1 1 0x60
    alert_rule_test:
      - { alertname: FiredampLimitExceeded, eval_time: 1h, exp_alerts: *exceeded }

  - name: an exceedance between two scrapes is seen
    interval: 10s
    input_series:
      - series: firedamp_alarm_state{instance="f7", sensor="corner", limit="cut", state="exceeded"}
        values: 0x30
      - series: firedamp_alarm_changes_total{instance="f7", sensor="corner", limit="cut", state="exceeded"}
        values: 0x5 1x24
    alert_rule_test:
      - { alertname: FiredampLimitExceeded, eval_time: 50s }
      - { alertname: FiredampLimitExceeded, eval_time: 1m, exp_alerts: *exceeded }
      - { alertname: FiredampLimitExceeded, eval_time: 3m }

  - name: calibration gas pages nobody, before or after, until it outlasts the calibration
    interval: 10s
    input_series:
      - series: firedamp_alarm_state{instance="f7", sensor="corner", limit="cut", state="exceeded"}
        values: 0 1x2 0x7 1x12
      - series: firedamp_alarm_maintenance{instance="f7", sensor="corner", limit="cut"}
        values: 0 1x2 0x7 1x5 0x6
    alert_rule_test:
      - { alertname: FiredampLimitExceeded, eval_time: 20s }
      - { alertname: FiredampLimitExceeded, eval_time: 50s }
      - { alertname: FiredampLimitExceeded, eval_time: 2m30s }
      - { alertname: FiredampLimitExceeded, eval_time: 3m, exp_alerts: *exceeded }

  - name: a warning fires at once
    interval: 1m
    input_series:
      - series: firedamp_alarm_state{instance="f7", sensor="corner", limit="alarm", state="warning"}
        values: 0 1 0
      - series: firedamp_alarm_state{instance="f7", sensor="corner", limit="alarm", state="clear"}
        values: 1 0 1
    alert_rule_test:
      - { alertname: FiredampExceedanceLikely, eval_time: 50s }
      - alertname: FiredampExceedanceLikely
        eval_time: 1m
        exp_alerts:
          - exp_labels: { severity: warning, instance: f7, sensor: corner, limit: alarm }
            exp_annotations: { summary: corner at f7 is likely to reach its alarm limit }
      - { alertname: FiredampExceedanceLikely, eval_time: 2m }

  - name: a sensor in trouble fires whatever the reason, unless it is being calibrated
    interval: 1m
    input_series:
      - series: firedamp_sensor_trouble{instance="f7", sensor="corner", reason="fault code"}
        values: 1 stale
      - series: firedamp_sensor_trouble{instance="f7", sensor="corner", reason="silent"}
        values: _ 1 1 stale
      - series: firedamp_sensor_trouble{instance="f7", sensor="intake", reason="calibrating"}
        values: 1x3
      - series: firedamp_sensor_trouble{instance="f7", sensor="return", reason="silent"}
        values: 1x3
      - series: firedamp_sensor_maintenance{instance="f7", sensor="return"}
        values: 1x3
    alert_rule_test:
      - { alertname: FiredampSensorSilent, eval_time: 50s }
      - alertname: FiredampSensorSilent
        eval_time: 1m
        exp_alerts:
          - exp_labels: { severity: warning, instance: f7, sensor: corner }
            exp_annotations: { summary: corner at f7 gives no usable readings }
      - { alertname: FiredampSensorSilent, eval_time: 3m }

  - name: an agent is down when it does not answer, or answers that it has stalled
    interval: 1m
    input_series:
      - series: up{job="firedamp", instance="f7"}
        values: 1 0 0 1 1 1
      - series: firedamp_healthy{job="firedamp", instance="f7"}
        values: 1 stale _ 1 0 0
      - series: up{job="node", instance="f8"}
        values: 0x5
    alert_rule_test:
      - { alertname: FiredampAgentDown, eval_time: 1m20s }
      - alertname: FiredampAgentDown
        eval_time: 1m30s
        exp_alerts: &down
          - exp_labels: { severity: critical, instance: f7 }
            exp_annotations: { summary: "The agent at f7 is down or stalled, and gives no warnings" }
      - { alertname: FiredampAgentDown, eval_time: 3m }
      - { alertname: FiredampAgentDown, eval_time: 5m, exp_alerts: *down }

  - name: a Prometheus that scrapes no agent says so
    alert_rule_test:
      - alertname: FiredampAgentDown
        eval_time: 1m
        exp_alerts:
          - exp_labels: { severity: critical, job: firedamp }
            exp_annotations:
              summary: The agent at every face is down or stalled, and gives no warnings

  - name: a lost broker fires, and a quick reconnection does not
    interval: 10s
    input_series:
      - series: firedamp_mqtt_connected{instance="f7"}
        values: 0 0 1 0x4
    alert_rule_test:
      - { alertname: FiredampBrokerLost, eval_time: 50s }
      - alertname: FiredampBrokerLost
        eval_time: 1m
        exp_alerts:
          - exp_labels: { severity: critical, instance: f7 }
            exp_annotations: { summary: "The agent at f7 has no broker, and so no readings" }

  - name: an agent that stays unready fires, unless another alert gives the cause
    interval: 1m
    input_series:
      - series: firedamp_ready{instance="f7"}
        values: 0 0 1 0x5 1
      - series: firedamp_mqtt_connected{instance="f7"}
        values: 1x9
      - series: firedamp_ready{instance="unlinked"}
        values: 0x9
      - series: firedamp_mqtt_connected{instance="unlinked"}
        values: 0x9
      - series: firedamp_ready{instance="stalled"}
        values: 0x9
      - series: firedamp_healthy{instance="stalled"}
        values: 0x9
    alert_rule_test:
      - { alertname: FiredampAgentNotReady, eval_time: 7m50s }
      - alertname: FiredampAgentNotReady
        eval_time: 8m
        exp_alerts:
          - exp_labels: { severity: critical, instance: f7 }
            exp_annotations: { summary: "The agent at f7 is not ready, and may give no warnings: its status says why" }
      - { alertname: FiredampAgentNotReady, eval_time: 9m }

  - name: a refused model or config fires until it is mended
    interval: 1m
    input_series:
      - series: firedamp_refused_files{instance="f7", kind="model"}
        values: 0 2x60 0
      - series: firedamp_refused_files{instance="f7", kind="config"}
        values: 0x61 1 1
    alert_rule_test:
      - { alertname: FiredampFileRefused, eval_time: 1m50s }
      - alertname: FiredampFileRefused
        eval_time: 1h
        exp_alerts:
          - exp_labels: { severity: warning, instance: f7, kind: model }
            exp_annotations: { summary: "The agent at f7 refused a model file, and runs the last good one" }
      - alertname: FiredampFileRefused
        eval_time: 1h3m
        exp_alerts:
          - exp_labels: { severity: warning, instance: f7, kind: config }
            exp_annotations: { summary: "The agent at f7 refused a config file, and runs the last good one" }

  - name: a trial fires at once, and a live gateway does not
    interval: 1m
    input_series:
      - series: firedamp_trial{instance="bench"}
        values: 1 0
      - series: firedamp_trial{instance="f7"}
        values: 0 0
    alert_rule_test:
      - { alertname: FiredampTrial, eval_time: 1m }
      - alertname: FiredampTrial
        eval_time: 10s
        exp_alerts:
          - exp_labels: { severity: warning, instance: bench }
            exp_annotations: { summary: "bench is a trial: it is fed replays, and watches no live mine" }

  - name: a store that fails or was replaced fires
    interval: 1m
    input_series:
      - series: firedamp_store_state{instance="f7", state="ok"}
        values: 1 1 0x3
      - series: firedamp_store_state{instance="f7", state="failing"}
        values: 0 0 1 1 0 0
      - series: firedamp_store_state{instance="f7", state="replaced"}
        values: 0x3 1 1
    alert_rule_test:
      - { alertname: FiredampStoreFailing, eval_time: 1m50s }
      - alertname: FiredampStoreFailing
        eval_time: 3m
        exp_alerts:
          - exp_labels: { severity: warning, instance: f7, state: failing }
            exp_annotations: { summary: The store at f7 is not being written }
      - alertname: FiredampStoreFailing
        eval_time: 5m
        exp_alerts:
          - exp_labels: { severity: warning, instance: f7, state: replaced }
            exp_annotations: { summary: "The store at f7 is new: a damaged one was set aside" }

  - name: dropped alarms fire, and dropped forecasts do not
    interval: 1m
    input_series:
      - series: firedamp_queue_dropped_total{instance="f7", queue="forecasts"}
        values: 0+9x3
      - series: firedamp_queue_dropped_total{instance="f7", queue="alarms"}
        values: 0 0 0 1
    alert_rule_test:
      - { alertname: FiredampAlarmsDropped, eval_time: 2m }
      - alertname: FiredampAlarmsDropped
        eval_time: 3m
        exp_alerts:
          - exp_labels: { severity: warning, instance: f7 }
            exp_annotations: { summary: Alarm changes from f7 never reached the broker }

  - name: lasting overload fires, and a backlog does not
    interval: 1m
    input_series:
      - series: firedamp_overloaded{instance="f7"}
        values: 1 1 0 1x5
    alert_rule_test:
      - { alertname: FiredampOverloaded, eval_time: 7m }
      - alertname: FiredampOverloaded
        eval_time: 8m
        exp_alerts:
          - exp_labels: { severity: warning, instance: f7 }
            exp_annotations: { summary: The agent at f7 is leaving out forecasts to keep up }

  - name: a model fires after an hour of losing to persistence, and not for a tie
    interval: 1m
    input_series:
      - series: firedamp_forecast_model_error_ratio{instance="f7", forecast="corner"}
        values: 1.2x30 1.02x30
      - series: firedamp_forecast_fallback{instance="f7", forecast="corner"}
        values: 0x20 1x40
      - series: firedamp_forecast_model_error_ratio{instance="f7", forecast="return"}
        values: 1.1x61
      - series: firedamp_forecast_model_error_ratio{instance="f7", forecast="intake"}
        values: 1.01x61
    alert_rule_test:
      - { alertname: FiredampModelWorseThanPersistence, eval_time: 59m }
      - alertname: FiredampModelWorseThanPersistence
        eval_time: 1h
        exp_alerts:
          - exp_labels: { severity: warning, instance: f7, forecast: corner }
            exp_annotations:
              summary: The model of corner at f7 does worse than holding the last value
          - exp_labels: { severity: warning, instance: f7, forecast: return }
            exp_annotations:
              summary: The model of return at f7 does worse than holding the last value

  - name: a failing model fires, for a forecast or an estimate
    interval: 1m
    input_series:
      - series: firedamp_forecast_status{instance="f7", forecast="corner", status="failed"}
        values: 1x2
      - series: firedamp_forecast_status{instance="f7", forecast="return", status="failed"}
        values: 0x2
      - series: firedamp_estimate_status{instance="f7", estimate="coal", status="failed"}
        values: 1x2
    alert_rule_test:
      - { alertname: FiredampModelFailing, eval_time: 1m }
      - alertname: FiredampModelFailing
        eval_time: 2m
        exp_alerts:
          - exp_labels: { severity: warning, instance: f7, forecast: corner }
            exp_annotations: { summary: The model of corner at f7 gives no answer }
          - exp_labels: { severity: warning, instance: f7, estimate: coal }
            exp_annotations: { summary: The model of coal at f7 gives no answer }

  - name: a count that goes on across a restart is no exceedance
    interval: 10s
    input_series:
      - series: firedamp_alarm_changes_total{instance="f7", sensor="corner", limit="cut", state="exceeded"}
        values: 3x5 stale _ 3x10
    alert_rule_test:
      - { alertname: FiredampLimitExceeded, eval_time: 1m30s }

  - name: a lost broker does not also page for each sensor
    interval: 1m
    input_series:
      - series: firedamp_sensor_trouble{instance="f7", sensor="corner", reason="link lost"}
        values: 1x5
      - series: firedamp_mqtt_connected{instance="f7"}
        values: 0x5
    alert_rule_test:
      - { alertname: FiredampSensorSilent, eval_time: 4m }

  - name: a head that reads low has an alert of its own, and no other
    interval: 1m
    input_series:
      - series: firedamp_sensor_trouble{instance="f7", sensor="corner", reason="reads low"}
        values: 1x20
      - series: firedamp_sensor_problem{instance="f7", sensor="corner", reason="reads low", key="sensors.corner.neighbours"}
        values: 1x20
    alert_rule_test:
      - { alertname: FiredampHeadDisagrees, eval_time: 30m }
      - alertname: FiredampHeadDisagrees
        eval_time: 30s
        exp_alerts:
          - exp_labels: { severity: warning, instance: f7, sensor: corner, reason: reads low }
            exp_annotations: { summary: "corner at f7 reads low beside its neighbours: check the head" }
      - { alertname: FiredampSensorSilent, eval_time: 20m }
      - { alertname: FiredampSettingNeeded, eval_time: 20m }

  - name: a held alarm is told at once
    interval: 1m
    input_series:
      - series: firedamp_alarm_held{instance="f7", sensor="corner", limit="cut"}
        values: 0 1
    alert_rule_test:
      - { alertname: FiredampAlarmHeld, eval_time: 50s }
      - alertname: FiredampAlarmHeld
        eval_time: 1m
        exp_alerts:
          - exp_labels: { severity: warning, instance: f7, sensor: corner, limit: cut }
            exp_annotations:
              summary: The cut limit of corner at f7 changes too often, and is held at its worst

  - name: a lasting problem names its key, once for a sensor and its forecast
    interval: 1m
    input_series:
      - series: firedamp_sensor_problem{instance="f7", sensor="corner", reason="flat", key="sensors.corner.max_flat"}
        values: 1x20
      - series: firedamp_forecast_problem{instance="f7", forecast="corner", reason="flat", key="sensors.corner.max_flat"}
        values: 1x20
      - series: firedamp_sensor_problem{instance="f7", sensor="intake", reason="silent"}
        values: 1x20
    alert_rule_test:
      - { alertname: FiredampSettingNeeded, eval_time: 14m }
      - alertname: FiredampSettingNeeded
        eval_time: 15m
        exp_alerts:
          - exp_labels: { severity: warning, instance: f7, reason: flat, key: sensors.corner.max_flat }
            exp_annotations: { summary: "Check sensors.corner.max_flat at f7: flat" }

  - name: a dead watch fires once, and only the exceedance that stood outlasts it
    interval: 1m
    input_series:
      - series: firedamp_alarm_state{instance="f7", sensor="corner", limit="cut", state="exceeded"}
        values: 0 1 stale
      - series: firedamp_alarm_state{instance="f7", sensor="intake", limit="cut", state="exceeded"}
        values: 1 0 stale
      - series: up{job="firedamp", instance="f7"}
        values: 1 1 stale
      - series: up{job="firedamp-watch", instance="watch:9760"}
        values: 1 1 0x10
    alert_rule_test:
      - { alertname: FiredampWatchDown, eval_time: 2m20s }
      - alertname: FiredampWatchDown
        eval_time: 2m30s
        exp_alerts: &blind
          - exp_labels: { severity: critical, instance: "watch:9760" }
            exp_annotations: { summary: "firedamp watch is down or has no broker, so no face is heard" }
      - { alertname: FiredampAgentDown, eval_time: 10m }
      - { alertname: FiredampLimitExceeded, eval_time: 10m, exp_alerts: *exceeded }

  - name: an exceedance resolves when watch is back and the face says so
    interval: 1m
    input_series:
      - series: firedamp_alarm_state{instance="f7", sensor="corner", limit="cut", state="exceeded"}
        values: 1 stale _ 0
      - series: up{job="firedamp", instance="f7"}
        values: 1 stale _ 1
      - series: up{job="firedamp-watch", instance="watch:9760"}
        values: 1 0 1 1
    alert_rule_test:
      - { alertname: FiredampLimitExceeded, eval_time: 2m50s, exp_alerts: *exceeded }
      - { alertname: FiredampLimitExceeded, eval_time: 3m }

  - name: the surface tells no contact from a stopped agent, and both from its own lost broker
    interval: 1m
    input_series:
      - series: up{job="firedamp", instance="f7"}
        values: 0x2
      - series: firedamp_face_contact{instance="f7", contact="no_contact"}
        values: 1 0 0
      - series: firedamp_face_contact{instance="f7", contact="stopped"}
        values: 0 1 0
      - series: firedamp_face_contact{instance="f7", contact="not_listening"}
        values: 0 0 1
      - series: firedamp_watch_connected{instance="watch:9760"}
        values: 1 1 0
    alert_rule_test:
      - alertname: FiredampNoContact
        eval_time: 30s
        exp_alerts:
          - exp_labels: { severity: critical, instance: f7 }
            exp_annotations: { summary: "No contact with f7: its link or its power may be down" }
      - { alertname: FiredampAgentDown, eval_time: 30s }
      - { alertname: FiredampNoContact, eval_time: 1m30s }
      - { alertname: FiredampAgentDown, eval_time: 1m30s, exp_alerts: *down }
      - { alertname: FiredampAgentDown, eval_time: 2m30s }
      - { alertname: FiredampWatchDown, eval_time: 2m30s, exp_alerts: *blind }

  - name: a face's problem fires at the surface, unless it has an alert of its own
    interval: 1m
    input_series:
      - series: firedamp_face_problems{instance="f7"}
        values: 1x15
      - series: firedamp_refused_files{instance="f7", kind="model"}
        values: 0x15
      - series: firedamp_face_problems{instance="f8"}
        values: 1x15
      - series: firedamp_refused_files{instance="f8", kind="model"}
        values: 1x15
    alert_rule_test:
      - { alertname: FiredampFaceProblem, eval_time: 14m }
      - alertname: FiredampFaceProblem
        eval_time: 15m
        exp_alerts:
          - exp_labels: { severity: warning, instance: f7 }
            exp_annotations: { summary: "f7 has a problem: the mine's page names it" }

  - name: a record that is not being written fires
    interval: 1m
    input_series:
      - series: firedamp_watch_store_failing{instance="watch:9760"}
        values: 0 1 1
    alert_rule_test:
      - { alertname: FiredampRecordFailing, eval_time: 1m50s }
      - alertname: FiredampRecordFailing
        eval_time: 2m
        exp_alerts:
          - exp_labels: { severity: warning, instance: "watch:9760" }
            exp_annotations: { summary: "firedamp watch cannot write its record of alarms and acknowledgements" }
