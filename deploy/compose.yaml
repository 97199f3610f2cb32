# One face in containers: broker, agent, Prometheus and Grafana. See docs/install.md.
# The agent's config and models go into site/, and four passwords into .env. None has a default.
# Write each in single quotes, or Compose takes a $ in it for a variable.

x-service: &service
  restart: unless-stopped
  security_opt: ["no-new-privileges:true"]
  logging:
    driver: local  # it rotates, which Docker's default does not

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
    <<: *service
    # Built here or loaded from a file; the prefix keeps it from being looked for on a registry.
    image: localhost/firedamp
    build:  # needs BuildKit
      context: ..
      dockerfile: Dockerfile.arm
    depends_on: [broker]
    init: true
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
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

  prometheus:
    <<: *service
    image: prom/prometheus:v3.5.0
    command:
      - --config.file=/etc/prometheus/prometheus.yml
      - --storage.tsdb.path=/prometheus
      - --storage.tsdb.retention.time=90d
      - --storage.tsdb.retention.size=2GB
    cap_drop: [ALL]
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./prometheus:/etc/prometheus:ro
      - prometheus:/prometheus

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
  prometheus:
  grafana:
