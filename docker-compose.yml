# Torpor on one machine, with each part in a container of its own. See docs/deployment.md.
#
#   infra/compose/make-env.sh
#   docker compose up --build --wait
name: torpor

x-image: &image
  image: torpor:local
  pull_policy: never
  restart: unless-stopped
  logging: &logging { driver: local }
  healthcheck:
    test: [CMD, curl, --fail, --silent, "http://127.0.0.1:7409/readyz"]
    <<: &pace { interval: 5s, timeout: 5s, retries: 3, start_period: 2m }

x-server: &server
  restart: unless-stopped
  logging: *logging

x-service: &service
  <<: *image
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  networks: [default, projections]
  stop_grace_period: 20s
  depends_on:
    nats: &healthy { condition: service_healthy }
    postgres: *healthy
    redis: *healthy
    s3: *healthy

# Each container gets only the secrets that it reads.
x-environment:
  process: &process
    TORPOR_LISTEN_ADDRESS: 0.0.0.0
    # The containers' networks are private, and the ports below are published on loopback alone.
    TORPOR_ALLOW_PLAINTEXT: "true"
    TORPOR_OPERATIONS_PORT: "7409"
    OTEL_EXPORTER_OTLP_TRACES_ENDPOINT: ${TRACES_URL:-}
  nats: &nats
    <<: *process
    TORPOR_NATS_URL: nats://torpor@nats:4222
    TORPOR_NATS_PASSWORD: ${NATS_PASSWORD:?Run infra/compose/make-env.sh}
  postgres: &postgres
    TORPOR_POSTGRES_URL: postgres://torpor:${POSTGRES_PASSWORD:?Run infra/compose/make-env.sh}@postgres:5432/torpor
  store: &store
    TORPOR_STORE_URL: s3://torpor:${S3_PASSWORD:?Run infra/compose/make-env.sh}@torpor/store?endpoint=http://s3:9000

services:
  nats:
    <<: *server
    image: nats:2.10.27-alpine
    command: [nats-server, --config, /etc/torpor/compose/nats.conf, --store_dir, /data]
    environment:
      # NATS reads a value as part of its configuration, so they are quoted.
      NATS_PASSWORD: '"${NATS_PASSWORD}"'
      NATS_WORKER_PASSWORD: '"${NATS_WORKER_PASSWORD:?Run infra/compose/make-env.sh}"'
    volumes: ["./infra:/etc/torpor:ro", "nats:/data"]
    stop_grace_period: 30s
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8222/healthz"]
      <<: *pace

  postgres:
    <<: *server
    image: postgres:17
    command: [postgres, -c, max_connections=200, -c, jit=off, -c, synchronous_commit=off]
    environment:
      POSTGRES_USER: torpor
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    networks: [projections]
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      # Over TCP, since the server that the image runs during its first set-up has only a socket.
      test: [CMD, pg_isready, --quiet, --host, 127.0.0.1, --username, torpor]
      <<: *pace

  redis:
    <<: *server
    image: redis:7
    command: [redis-server, --save, "", --requirepass, "${REDIS_PASSWORD:?Run infra/compose/make-env.sh}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD}
    networks: [projections]
    healthcheck:
      test: [CMD, redis-cli, -e, ping]
      <<: *pace

  s3:
    <<: *server
    image: quay.io/minio/minio:RELEASE.2025-09-07T16-13-09Z
    # A directory at the top is a bucket.
    entrypoint: [sh, -c, "mkdir -p /data/torpor && exec minio server /data"]
    environment:
      MINIO_ROOT_USER: torpor
      MINIO_ROOT_PASSWORD: ${S3_PASSWORD}
      MINIO_BROWSER: "off"
      MINIO_UPDATE: "off"
    volumes: ["s3:/data"]
    healthcheck:
      test: [CMD, curl, --fail, --silent, "http://127.0.0.1:9000/minio/health/cluster"]
      <<: *pace

  api-gateway:
    <<: *service
    # The others use the image that this one builds.
    build: { context: ., dockerfile: infra/Dockerfile }
    command: [serve, api-gateway]
    environment:
      <<: [*nats, *postgres, *store]
      TORPOR_BOOTSTRAP: never
    ports: ["127.0.0.1:7400:7400", "127.0.0.1:7401:7401"]

  router:
    <<: *service
    command: [serve, router]
    environment: *nats
    ports: ["127.0.0.1:7402:7402"]

  actor-workflows:
    <<: *service
    command: [serve, actor-workflows]
    environment:
      <<: [*nats, *postgres]

  scheduler:
    <<: *service
    command: [serve, scheduler]
    environment:
      <<: *nats
      TORPOR_REDIS_URL: redis://:${REDIS_PASSWORD}@redis:6379

  worker-registry:
    <<: *service
    command: [serve, worker-registry]
    environment:
      <<: [*nats, *postgres]

  tag-gc:
    <<: *service
    command: [serve, tag-gc]
    environment:
      <<: [*nats, *postgres, *store]
      TORPOR_REGISTRIES: ${REGISTRIES:-}

  identity:
    <<: *service
    command: [serve, identity]
    environment:
      <<: *nats
      TORPOR_ROOT_TOKEN: ${ROOT_TOKEN:?Run infra/compose/make-env.sh}
      TORPOR_MASTER_KEY: ${MASTER_KEY:?Run infra/compose/make-env.sh}

  stacks:
    <<: *service
    command: [serve, stacks]
    environment:
      <<: [*nats, *postgres]

  worker:
    <<: *image
    command: [worker, --join, "nats://nats:4222", --name, worker-0, --directory, /var/lib/torpor]
    environment:
      <<: [*process, *store]
      TORPOR_NATS_PASSWORD: ${NATS_WORKER_PASSWORD}
      TORPOR_WORKER_SLOTS: ${WORKER_SLOTS:-8}
    # gVisor makes namespaces, mounts and cgroups.
    privileged: true
    user: root
    volumes: ["worker:/var/lib/torpor"]
    # It has 100 s to suspend its actors, for which it needs the services. They stop after it.
    stop_grace_period: 2m
    depends_on:
      api-gateway: *healthy
      router: *healthy
      actor-workflows: *healthy
      scheduler: *healthy
      worker-registry: *healthy
      tag-gc: *healthy
      identity: *healthy
      stacks: *healthy

  collector:
    <<: *server
    profiles: [observability]
    image: otel/opentelemetry-collector:0.135.0
    command: [--config, /etc/torpor/collector.yaml]
    volumes: ["./infra/monitoring:/etc/torpor:ro"]

  prometheus:
    <<: *server
    profiles: [observability]
    image: prom/prometheus:v3.5.0
    entrypoint: [prometheus, --config.file, /etc/torpor/prometheus.yaml, --storage.tsdb.path, /prometheus]
    volumes: ["./infra/monitoring:/etc/torpor:ro", "prometheus:/prometheus"]
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:9090/-/ready"]
      <<: *pace

  grafana:
    <<: *server
    profiles: [observability]
    image: grafana/grafana:12.1.1
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?Run infra/compose/make-env.sh}
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/torpor/dashboard.json
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./infra/monitoring/dashboard.json:/etc/torpor/dashboard.json:ro
      - ./infra/monitoring/grafana-sources.yaml:/etc/grafana/provisioning/datasources/torpor.yaml:ro
      - ./infra/monitoring/grafana-dashboards.yaml:/etc/grafana/provisioning/dashboards/torpor.yaml:ro
      - grafana:/var/lib/grafana
    depends_on: { prometheus: *healthy }
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:3000/api/health"]
      <<: *pace

networks:
  # The worker, which runs untrusted code, is not on it.
  projections: { internal: true }

volumes:
  nats:
  postgres:
  s3:
  worker:
  prometheus:
  grafana:
