# Torpor's three servers, for those who would rather have them in containers. See docs/setup.md.
name: torpor

services:
  nats:
    image: nats:2.10.27
    command: [--config, /etc/torpor/nats.conf, --store_dir, /data]
    environment:
      # NATS reads the value as part of its configuration, so it is quoted.
      NATS_PASSWORD: '"${SERVERS_PASSWORD:?Set SERVERS_PASSWORD}"'
    ports: ["127.0.0.1:4222:4222"]
    volumes: ["./infra:/etc/torpor:ro", "log:/data"]

  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: torpor
      POSTGRES_PASSWORD: ${SERVERS_PASSWORD}
    ports: ["127.0.0.1:5432:5432"]
    volumes: ["projections:/var/lib/postgresql/data"]

  redis:
    image: redis:7
    command: [redis-server, --save, "", --requirepass, "${SERVERS_PASSWORD}"]
    ports: ["127.0.0.1:6379:6379"]

volumes:
  log:
  projections:
