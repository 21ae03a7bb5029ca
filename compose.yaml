# A fleet whose services share only Redis and an object store. docs/operations.md says how to use it.
name: perennial

x-environment: &environment
  PERENNIAL_REDIS_URL: redis://default:${REDIS_PASSWORD:?Set it to a long random word}@redis:6379
  PERENNIAL_STORE_URL: s3://perennial:${STORE_SECRET:?Set it to a long random word}@perennial?endpoint=http://store:8333&region=us-east-1
  PERENNIAL_LOG_FORMAT: json

x-perennial: &perennial
  build: .
  restart: unless-stopped
  depends_on: [redis, store]
  environment: *environment
  networks: [default]
  volumes: [/var/lib/perennial]  # Each container's own cache.

x-with-key: &with-key
  <<: *perennial
  stop_grace_period: 610s  # For `drain_seconds`.
  environment:
    <<: *environment
    ANTHROPIC_API_KEY: ${ANTHROPIC_API_KEY:?Set it to your key}

services:
  redis:
    image: redis:7.4
    restart: unless-stopped
    command:
      - redis-server
      - --requirepass
      - ${REDIS_PASSWORD}
      - --appendonly
      - "yes"
      - --appendfsync
      - always
      - --save
      - ""
      - --maxmemory-policy
      - noeviction
    volumes: [redis:/data]
  # Its master, volumes and filer ask for no key, so they stay on its own loopback.
  store:
    image: chrislusf/seaweedfs:4.18
    restart: unless-stopped
    command: >-
      server -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false
      -s3 -s3.ip.bind=0.0.0.0 -s3.port.iceberg=0
    environment:
      AWS_ACCESS_KEY_ID: perennial
      AWS_SECRET_ACCESS_KEY: ${STORE_SECRET}
    volumes: [store:/data]

  coordinator:
    <<: *perennial
    command: coordinator
  worker:
    <<: *with-key
    command: worker
  judge:
    <<: *with-key
    command: judge
  jobs:
    <<: *perennial
    command: jobs
  web:
    <<: *perennial
    command: serve --host 0.0.0.0
    ports: ["127.0.0.1:7420:7420"]
    networks: [default, monitoring]
  cli:
    <<: *perennial
    profiles: [cli]
    restart: "no"
    volumes:
      - cli:/var/lib/perennial
      - ${PROJECTS:?Set it to the folder that holds your repositories}:/projects

  # On a network of their own, so that no agent's command can silence an alert.
  prometheus:
    image: prom/prometheus:v2.53.0
    restart: unless-stopped
    ports: ["127.0.0.1:9090:9090"]
    networks: [monitoring]
    volumes:
      - ./ops/metrics/prometheus:/etc/prometheus:ro
      - prometheus:/prometheus
  alertmanager:
    image: prom/alertmanager:v0.27.0
    restart: unless-stopped
    command: [--config.file=/etc/alertmanager/alertmanager.yml, --cluster.listen-address=]
    networks: [monitoring]
    volumes: [./ops/metrics/prometheus:/etc/alertmanager:ro]
  grafana:
    image: grafana/grafana:11.1.0
    restart: unless-stopped
    ports: ["127.0.0.1:3000:3000"]
    networks: [monitoring]
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?Set it to a password for the user admin}
    volumes:
      - ./ops/metrics/grafana/provisioning:/etc/grafana/provisioning:ro
      - ./ops/metrics/grafana/dashboards:/etc/grafana/dashboards:ro

networks:
  monitoring:

volumes:
  cli:
  redis:
  store:
  prometheus:
