# Prometheus alert rules for muster. docs/monitoring.md says what to do about each.
groups:
  - name: muster
    rules:
      - alert: MusterAbsent
        expr: absent(muster_leading)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No replica of muster is being scraped.
      - alert: MusterHasNoLeader
        # Standing by for Volcano is on purpose.
        expr: max by (job, role) (muster_leading) == 0 unless max by (job, role) (muster_volcano_running) == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No replica of muster leads as {{ $labels.role }}.
      - alert: MusterOutOfSync
        expr: muster_synced == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot follow the API server, and schedules nothing meanwhile."
      - alert: MusterConfigurationRefused
        expr: min by (job) (muster_configuration_valid) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The latest scheduler configuration has a mistake, and is not in use.
      - alert: MusterFallsBehind
        expr: muster_oldest_event_seconds > 30 or muster_loop_stall_seconds > 5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot keep up with the cluster."
      - alert: MusterRequestsFail
        expr: |
          sum by (job) (rate(muster_requests_total{code=~"0|401|403|5.."}[10m]))
            / sum by (job) (rate(muster_requests_total[10m])) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of muster's requests to the API server fail."
      - alert: MusterBindsRefused
        expr: sum by (job) (increase(muster_bind_refusals_total[15m])) > 0
        for: 20m
        labels: {severity: warning}
        annotations:
          summary: The API server keeps refusing to bind pods.
      - alert: MusterBrokenGangs
        expr: max by (job) (muster_broken_gang_resources{resource="pods"}) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} pods hold room for gangs that are short of their minimum."
      - alert: MusterGangWaitsLong
        expr: max by (job, queue) (volcano_e2e_job_scheduling_duration) / 1000 > 24 * 3600
        for: 1h
        labels: {severity: info}
        annotations:
          summary: A PodGroup of queue {{ $labels.queue }} is {{ $value | humanizeDuration }} old, and waits.
      - alert: MusterLedgerRepaired
        expr: increase(muster_audit_differences_total[1h]) > 0
        labels: {severity: warning}
        annotations:
          summary: The audit on {{ $labels.instance }} found the ledger wrong, and repaired it.
      - alert: MusterInternalErrors
        # A series begins at its first error, which increase() alone would miss.
        expr: |
          increase(muster_internal_errors_total[1h]) > 0
            or (muster_internal_errors_total unless muster_internal_errors_total offset 1h)
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} survived an exception while {{ $labels.doing }}."
