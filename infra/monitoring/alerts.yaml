# Prometheus's alert rules for Torpor. They expect its metrics under the job "torpor".
groups:
  - name: torpor
    rules:
      - alert: TorporProcessDown
        expr: up{job="torpor"} == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} does not answer. `torpor status` tells what depends on it."

      - alert: TorporProcessRestarting
        expr: resets(process_uptime{job="torpor"}[15m]) > 2
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.service_name }} keeps starting again. Its last log line says why."

      # The metric is also missing while Postgres or every worker-registry is down.
      - alert: TorporNoWorkers
        expr: absent(ate_workerpool_workers{job="torpor", ate_worker_state!="unschedulable"} > 0)
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: No worker is known to take actors. See `torpor status`.

      - alert: TorporOutOfSlots
        expr: sum(rate(ate_scheduler_assignment_duration_count{job="torpor", ate_scheduler_outcome="no_free_worker"}[5m])) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Wakes fail for lack of room. Add workers or slots.

      # A series begins at its first crash, which increase() alone would miss.
      - alert: TorporActorsCrashing
        expr: |
          sum by (ate_template_atespace, ate_template_name) (
            (ate_actor_crashes_total{job="torpor"} unless ate_actor_crashes_total{job="torpor"} offset 10m)
            or increase(ate_actor_crashes_total{job="torpor"}[10m])
          ) > 0
        labels: { severity: warning }
        annotations:
          summary: "Actors of {{ $labels.ate_template_atespace }}/{{ $labels.ate_template_name }} have crashed."

      - alert: TorporSlowWakes
        expr: |
          histogram_quantile(0.95, sum by (le) (
            rate(atenet_router_route_duration_bucket{job="torpor", ate_router_resume="triggered"}[5m])
          )) > 2.5
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: One wake in twenty takes over 2.5 s.

      - alert: TorporRequestsFailing
        expr: |
          sum(rate(atenet_router_route_duration_count{job="torpor", ate_router_outcome=~"unavailable|deadline_exceeded|internal"}[5m]))
          / sum(rate(atenet_router_route_duration_count{job="torpor"}[5m])) > 0.05
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: Over 5% of requests do not reach their actors.

      - alert: TorporRequestsShed
        expr: sum(rate(atenet_router_parking_rejected_total{job="torpor"}[5m])) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: Routers refuse requests, since too many wait for a wake.

      - alert: TorporCallsFailing
        expr: |
          sum(rate(rpc_server_call_duration_count{job="torpor", rpc_response_status_code=~"UNAVAILABLE|INTERNAL|DATA_LOSS"}[5m]))
          / sum(rate(rpc_server_call_duration_count{job="torpor"}[5m])) > 0.05
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: Over 5% of API calls fail through no fault of their callers.

      - alert: TorporMessagesGivenUp
        expr: max(torpor_log_failed_messages{job="torpor"}) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: A consumer of the log has given up messages. Retry or dismiss them.
