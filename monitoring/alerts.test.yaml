# promtool test rules monitoring/alerts.test.yaml
rule_files: [alerts.yaml]
tests:
  - name: a healthy pair, standing by for Volcano's controllers, raises nothing
    interval: 1m
    input_series:
      - {series: 'muster_leading{instance="a", role="scheduler"}', values: 1x90}
      - {series: 'muster_leading{instance="b", role="scheduler"}', values: 0x90}
      - {series: 'muster_leading{instance="a", role="controllers"}', values: 0x90}
      - {series: 'muster_volcano_running{instance="a", role="controllers"}', values: 1x90}
      - {series: muster_synced, values: 1x87 0 0 0}
      - {series: 'muster_requests_total{code="201"}', values: 0+100x90}
      - {series: 'muster_requests_total{code="409"}', values: 0+100x90}
      - {series: muster_bind_refusals_total, values: 0x73 1x16}
      - {series: 'muster_internal_errors_total{doing="reading a Pod"}', values: 1x90}
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 90m, exp_samples: []}
  - name: each trouble raises its alert
    interval: 1m
    input_series:
      - {series: 'muster_leading{role="scheduler"}', values: 0x90}
      - {series: muster_synced, values: 0x90}
      - {series: muster_configuration_valid, values: 0x90}
      - {series: muster_oldest_event_seconds, values: 60x90}
      - {series: 'muster_requests_total{code="0"}', values: 0+10x90}
      - {series: muster_bind_refusals_total, values: 0+1x90}
      - {series: 'muster_broken_gang_resources{resource="pods"}', values: 3x90}
      - {series: 'volcano_e2e_job_scheduling_duration{queue="a"}', values: 90000000x90}
      - {series: muster_audit_differences_total, values: 0x60 1x29}
      - {series: 'muster_internal_errors_total{doing="reading a Pod"}', values: _x80 1x10}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 90m
        exp_samples:
          - {labels: '{alertname="MusterHasNoLeader"}', value: 1}
          - {labels: '{alertname="MusterOutOfSync"}', value: 1}
          - {labels: '{alertname="MusterConfigurationRefused"}', value: 1}
          - {labels: '{alertname="MusterFallsBehind"}', value: 1}
          - {labels: '{alertname="MusterRequestsFail"}', value: 1}
          - {labels: '{alertname="MusterBindsRefused"}', value: 1}
          - {labels: '{alertname="MusterBrokenGangs"}', value: 1}
          - {labels: '{alertname="MusterGangWaitsLong"}', value: 1}
          - {labels: '{alertname="MusterLedgerRepaired"}', value: 1}
          - {labels: '{alertname="MusterInternalErrors"}', value: 1}
  - name: silence is an alert
    interval: 1m
    alert_rule_test:
      - alertname: MusterAbsent
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: No replica of muster is being scraped.}
