# After a change: amtool check-config alertmanager.yml
route:
  receiver: control-room
  # One notification a face.
  group_by: [instance]
  # An exceedance may join a group that was just sent, so neither wait can have its usual minutes.
  # `group_interval` is also the time allowed for sending: a slower receiver is sent the same again.
  group_wait: 1s
  group_interval: 20s
  repeat_interval: 1h

# An exceedance mutes the warning of its own limit, and not that of a higher one. Nothing else is
# muted. Above all, an exceedance is not muted by a dead agent or link, and does not mute the
# news that its sensor has fallen silent.
inhibit_rules:
  - source_matchers: [alertname="FiredampLimitExceeded"]
    target_matchers: [alertname="FiredampExceedanceLikely"]
    equal: [instance, sensor, limit]

# As shipped, alerts show on Alertmanager's page and are sent nowhere. Add your own webhook, email or
# pager. Put each password into a file in secrets/, which git ignores, and name it with a `_file` key.
# Keep `send_resolved`: without it, a second exceedance can pass for the first, and wait for the repeat.
receivers:
  - name: control-room
    # webhook_configs:
    #   - url: https://dispatch.mine.example/alerts
    #     send_resolved: true
    #     http_config:
    #       authorization:
    #         credentials_file: secrets/dispatch.token
