# A fleet on one host. docs/operations.md says how to use it.
name: perennial

x-environment: &environment
  PERENNIAL_REDIS_URL: redis://default:${REDIS_PASSWORD:?Set it to a long random word}@redis:6379
  PERENNIAL_LOG_FORMAT: json

x-perennial: &perennial
  build: .
  restart: unless-stopped
  depends_on: [redis]
  environment: *environment
  networks: [default]
  volumes:
    - home:/var/lib/perennial
    - ${PROJECTS:?Set it to the folder that holds your repositories}:/projects

x-with-key: &with-key
  <<: *perennial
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
    <<: *with-key
    profiles: [cli]
    restart: "no"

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
  home:
  redis:
  prometheus:
