# The Prometheus of docker-compose.yml. It asks each process, so that `up` tells which one is gone.
global:
  scrape_interval: 10s
  evaluation_interval: 10s

rule_files: [alerts.yaml]

scrape_configs:
  # The alerts and the dashboard count on this name.
  - job_name: torpor
    static_configs:
      - targets:
          - api-gateway:7409
          - router:7409
          - actor-workflows:7409
          - scheduler:7409
          - worker-registry:7409
          - tag-gc:7409
          - identity:7409
          - stacks:7409
          - worker:7409
