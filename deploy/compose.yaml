# firedamp in containers, with Prometheus, Alertmanager and Grafana. See docs/install.md
# for a face, and docs/surface.md for the surface.
#
#   docker compose up -d                  at a face: with its broker and its agent
#   docker compose up -d watch grafana    at the surface: with `watch`, and no route underground
#
# Configs, models and password files go into site/, and four passwords into .env. None has a default.
# Write each in single quotes, or Compose takes a $ in it for a variable.

x-service: &service
  restart: unless-stopped
  security_opt: ["no-new-privileges:true"]
  logging:
    driver: local  # it rotates, which Docker's default does not

x-firedamp: &firedamp
  <<: *service
  # Built here or loaded from a file; the prefix keeps it from being looked for on a registry.
  image: localhost/firedamp
  build:  # needs BuildKit
    context: ..
    dockerfile: Dockerfile.arm
  init: true
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]

services:
  broker:
    <<: *service
    image: eclipse-mosquitto:2.0.20
    entrypoint: ["sh", "/container.sh"]
    environment:
      AGENT_PASSWORD: ${AGENT_PASSWORD:?set it in .env}
      SENSORS_PASSWORD: ${SENSORS_PASSWORD:?set it in .env}
      VIEWER_PASSWORD: ${VIEWER_PASSWORD:?set it in .env}
    ports: ["1883:1883"]
    volumes:
      - ./mosquitto/container.sh:/container.sh:ro
      - ./mosquitto/gateway.conf:/etc/mosquitto/conf.d/gateway.conf:ro
      - ./mosquitto/gateway.acl:/etc/mosquitto/gateway.acl:ro
      # To bridge to the surface, save what mosquitto/bridge.sh prints as site/bridge.conf, and add:
      # - ./site/bridge.conf:/etc/mosquitto/conf.d/bridge.conf:ro
      # - ./site/surface.crt:/etc/mosquitto/ca_certificates/surface.crt:ro
      - broker:/mosquitto/data

  agent:
    <<: *firedamp
    depends_on: [broker]
    environment:
      # These override the config's, and the password takes the place of a password_file.
      FIREDAMP_MQTT__URL: mqtt://broker:1883
      FIREDAMP_MQTT__USERNAME: agent
      FIREDAMP_MQTT__PASSWORD: ${AGENT_PASSWORD:?set it in .env}
    # The live page asks for no password, so it is offered to other machines only if you say so.
    ports: ["${PAGE_ADDRESS:-127.0.0.1}:9750:9750"]
    volumes:
      - ./site:/etc/firedamp:ro
      - state:/var/lib/firedamp

  watch:
    <<: *firedamp
    profiles: [surface]  # it starts only when it is named
    command:
      - watch
      # SURFACE, in .env, is the name in the surface broker's certificate.
      - --url=mqtts://${SURFACE:-}:8883
      - --ca-file=/etc/firedamp/surface.crt
      - --username=watch
      - --password-file=/etc/firedamp/watch.password
      - --operator-password-file=/etc/firedamp/operator.password
      - --listen=0.0.0.0:9760
      - --host-name=${SURFACE:-}
      - --state-dir=/var/lib/firedamp
    environment:
      FIREDAMP_HTTP__LISTEN: 0.0.0.0:9760  # where the image's health check asks
    # Reading the page takes no password, so it is offered to other machines only if you say so.
    ports: ["${PAGE_ADDRESS:-127.0.0.1}:9760:9760"]
    volumes:
      - ./site:/etc/firedamp:ro
      - record:/var/lib/firedamp

  prometheus:
    <<: *service
    image: prom/prometheus:v3.5.0
    depends_on: [alertmanager]
    command:
      # At the surface, set PROMETHEUS_CONFIG=surface.yml in .env.
      - --config.file=/etc/prometheus/${PROMETHEUS_CONFIG:-prometheus.yml}
      - --storage.tsdb.path=/prometheus
      - --storage.tsdb.retention.time=90d
      - --storage.tsdb.retention.size=2GB
    cap_drop: [ALL]
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./prometheus:/etc/prometheus:ro
      - prometheus:/prometheus

  alertmanager:
    <<: *service
    image: prom/alertmanager:v0.28.1
    command:
      - --config.file=/etc/alertmanager/alertmanager.yml
      - --storage.path=/alertmanager
      - --cluster.listen-address=  # it has no peers, so it listens for none
    cap_drop: [ALL]
    # Whoever reaches it can silence any alert, with no password.
    ports: ["127.0.0.1:9093:9093"]
    volumes:
      - ./alertmanager:/etc/alertmanager:ro
      - alertmanager:/alertmanager

  grafana:
    <<: *service
    image: grafana/grafana:12.1.0
    depends_on: [prometheus]
    cap_drop: [ALL]
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?set it in .env}
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
    ports: ["3000:3000"]
    volumes:
      - ./grafana/provisioning:/etc/grafana/provisioning:ro
      - ./grafana/dashboards:/etc/grafana/dashboards:ro
      - grafana:/var/lib/grafana

volumes:
  broker:
  state:
  record:
  prometheus:
  alertmanager:
  grafana:
