# For `promtool test rules`.
rule_files: [../../infra/monitoring/alerts.yaml]

tests:
  - name: a busy, healthy installation with an old crash raises nothing
    interval: 1m
    input_series:
      - { series: 'up{job="torpor"}', values: 1x30 }
      - { series: 'up{job="other"}', values: 0x30 }
      - { series: 'process_uptime{job="torpor"}', values: 0+60x20 0+60x9 }
      - { series: 'ate_workerpool_workers{job="torpor", ate_worker_state="at_capacity"}', values: 1x30 }
      - {
          series: 'ate_scheduler_assignment_duration_count{job="torpor", ate_scheduler_outcome="assigned"}',
          values: 0+9x30,
        }
      - { series: 'ate_actor_crashes_total{job="torpor"}', values: 1x30 }
      - {
          series: 'atenet_router_route_duration_bucket{job="torpor", ate_router_resume="triggered", le="1"}',
          values: 0+99x30,
        }
      - {
          series: 'atenet_router_route_duration_bucket{job="torpor", ate_router_resume="triggered", le="10"}',
          values: 0+100x30,
        }
      - {
          series: 'atenet_router_route_duration_bucket{job="torpor", ate_router_resume="triggered", le="+Inf"}',
          values: 0+100x30,
        }
      - {
          series: 'atenet_router_route_duration_count{job="torpor", ate_router_outcome="not_found"}',
          values: 0+99x30,
        }
      - {
          series: 'atenet_router_route_duration_count{job="torpor", ate_router_outcome="unavailable"}',
          values: 0+1x30,
        }
      - { series: 'atenet_router_parking_rejected_total{job="torpor"}', values: 5x30 }
      - {
          series: 'rpc_server_call_duration_count{job="torpor", rpc_response_status_code="NOT_FOUND"}',
          values: 0+99x30,
        }
      - {
          series: 'rpc_server_call_duration_count{job="torpor", rpc_response_status_code="UNAVAILABLE"}',
          values: 0+1x30,
        }
      - { series: 'torpor_log_failed_messages{job="torpor"}', values: 0x30 }
    promql_expr_test:
      - { expr: ALERTS, eval_time: 30m, exp_samples: [] }

  - name: each fault raises its alert
    interval: 1m
    input_series:
      - { series: 'up{job="torpor"}', values: 0x30 }
      - { series: 'process_uptime{job="torpor"}', values: 0+60x24 5 60 5 60 5 60 }
      - { series: 'ate_workerpool_workers{job="torpor", ate_worker_state="idle"}', values: 0x30 }
      - { series: 'ate_workerpool_workers{job="torpor", ate_worker_state="unschedulable"}', values: 2x30 }
      - {
          series: 'ate_scheduler_assignment_duration_count{job="torpor", ate_scheduler_outcome="no_free_worker"}',
          values: 0+1x30,
        }
      - { series: 'ate_actor_crashes_total{job="torpor", ate_template_name="first"}', values: _x27 1 1 1 1 }
      - { series: 'ate_actor_crashes_total{job="torpor", ate_template_name="again"}', values: 1x26 2 2 2 2 }
      - {
          series: 'atenet_router_route_duration_bucket{job="torpor", ate_router_resume="triggered", le="2.5"}',
          values: 0+90x30,
        }
      - {
          series: 'atenet_router_route_duration_bucket{job="torpor", ate_router_resume="triggered", le="10"}',
          values: 0+100x30,
        }
      - {
          series: 'atenet_router_route_duration_bucket{job="torpor", ate_router_resume="triggered", le="+Inf"}',
          values: 0+100x30,
        }
      - {
          series: 'atenet_router_route_duration_count{job="torpor", ate_router_outcome="ok"}',
          values: 0+90x30,
        }
      - {
          series: 'atenet_router_route_duration_count{job="torpor", ate_router_outcome="unavailable"}',
          values: 0+10x30,
        }
      - { series: 'atenet_router_parking_rejected_total{job="torpor"}', values: 0+1x30 }
      - {
          series: 'rpc_server_call_duration_count{job="torpor", rpc_response_status_code="OK"}',
          values: 0+90x30,
        }
      - {
          series: 'rpc_server_call_duration_count{job="torpor", rpc_response_status_code="UNAVAILABLE"}',
          values: 0+10x30,
        }
      - { series: 'torpor_log_failed_messages{job="torpor"}', values: 1x30 }
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - { labels: '{alertname="TorporProcessDown"}', value: 1 }
          - { labels: '{alertname="TorporProcessRestarting"}', value: 1 }
          - { labels: '{alertname="TorporNoWorkers"}', value: 1 }
          - { labels: '{alertname="TorporOutOfSlots"}', value: 1 }
          - { labels: '{alertname="TorporActorsCrashing"}', value: 2 }
          - { labels: '{alertname="TorporSlowWakes"}', value: 1 }
          - { labels: '{alertname="TorporRequestsFailing"}', value: 1 }
          - { labels: '{alertname="TorporRequestsShed"}', value: 1 }
          - { labels: '{alertname="TorporCallsFailing"}', value: 1 }
          - { labels: '{alertname="TorporMessagesGivenUp"}', value: 1 }
