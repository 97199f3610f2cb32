#!/bin/sh
# Start the compose file's broker, with accounts made from the passwords in its environment.
set -eu
umask 077
passwords=/etc/mosquitto/passwords
printf '%s:%s\n' agent "${AGENT_PASSWORD:?}" sensors "${SENSORS_PASSWORD:?}" \
  viewer "${VIEWER_PASSWORD:?}" > $passwords
mosquitto_passwd -U $passwords

cat > /etc/mosquitto/mosquitto.conf <<CONFIG
persistence_location /mosquitto/data/
include_dir /etc/mosquitto/conf.d
CONFIG
chown mosquitto $passwords /mosquitto/data
exec mosquitto -c /etc/mosquitto/mosquitto.conf
