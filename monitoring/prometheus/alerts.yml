# `namespace` keeps topologies of one name apart on Kubernetes. Elsewhere it is absent, which does no harm.
groups:
  - name: headrace
    # A stall is to be told within a minute, and a worker takes a good part of that to be sure of one.
    interval: 5s
    rules:
      - alert: HeadraceOutputStalled
        expr: max by (namespace, topology, cause, subject) (headrace_stalls) > 0
        labels:
          severity: critical
        annotations:
          summary: >-
            Output of {{ $labels.topology }} is stalled: {{ $labels.cause }}{{ with $labels.subject }} ({{ . }}){{ end }}.
          runbook_url: docs/runbook.md#headraceoutputstalled

      - alert: HeadraceHotKey
        expr: |
          max by (namespace, topology, stage, slot) (headrace_hot_key_share_ratio) > 0
          and on (namespace, topology, slot) sum by (namespace, topology, slot) (headrace_input_lag_records) > 10000
        for: 30s
        labels:
          severity: warning
        annotations:
          summary: "Slot {{ $labels.slot }} of {{ $labels.topology }} is behind, with a hot key in {{ $labels.stage }}."
          runbook_url: docs/runbook.md#headracehotkey

      - alert: HeadraceWorkerDown
        expr: up{job="headrace"} == 0
        for: 30s
        labels:
          severity: warning
        annotations:
          summary: "Worker {{ $labels.instance }} of {{ $labels.topology }} can't be scraped."
          runbook_url: docs/runbook.md#headraceworkerdown

      - alert: HeadraceNoWorkers
        expr: |
          count by (namespace, topology) (max_over_time(up{job="headrace"}[1h]))
          unless count by (namespace, topology) (up{job="headrace"} == 1)
        for: 30s
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.topology }} has no worker left."
          runbook_url: docs/runbook.md#headracenoworkers

      - alert: HeadraceWorkerStalled
        expr: headrace_processes_unhealthy > 0
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "The loop of worker {{ $labels.instance }} of {{ $labels.topology }} is not turning."
          runbook_url: docs/runbook.md#headraceworkerstalled

      - alert: HeadraceWorkerPaused
        expr: sum by (namespace, topology) (headrace_processes{phase="paused"}) > 0
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.topology }} is waiting for Kafka, Redis or another service."
          runbook_url: docs/runbook.md#headraceworkerpaused

      - alert: HeadraceSlotUnowned
        expr: max by (namespace, topology, slot) (headrace_slot_owned) == 0
        for: 3m
        labels:
          severity: critical
        annotations:
          summary: "Slot {{ $labels.slot }} of {{ $labels.topology }} has no owner."
          runbook_url: docs/runbook.md#headraceslotunowned

      - alert: HeadraceLagGrowing
        expr: |
          sum by (namespace, topology) (headrace_lag_records) > 10000
          and sum by (namespace, topology) (headrace_lag_records)
            > sum by (namespace, topology) (headrace_lag_records offset 5m)
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.topology }} is falling behind its input."
          runbook_url: docs/runbook.md#headracelaggrowing

      - alert: HeadraceEventTimeHeld
        expr: |
          max by (namespace, topology) (
            delta(headrace_event_time_delay_seconds[5m]) > 270 and headrace_held_rows > 0
          )
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "Rows of {{ $labels.topology }} are waiting, and its event time stands still."
          runbook_url: docs/runbook.md#headraceeventtimeheld

      - alert: HeadraceTransactionStuck
        expr: max by (namespace, topology, topic) (headrace_stuck_partitions) > 0
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "A transaction hangs in {{ $labels.topic }}, and its last stable offset is stuck."
          runbook_url: docs/runbook.md#headracetransactionstuck

      - alert: HeadraceCommitsSlow
        expr: |
          histogram_quantile(
            0.99, sum by (namespace, topology, le) (rate(headrace_commit_latency_seconds_bucket[5m]))
          ) > 2.5
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "The slowest commits of {{ $labels.topology }} take over 2.5 seconds."
          runbook_url: docs/runbook.md#headracecommitsslow

      - alert: HeadraceRecoveringOften
        expr: sum by (namespace, topology) (increase(headrace_recoveries_total[15m])) > 10
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.topology }} keeps dropping uncommitted work."
          runbook_url: docs/runbook.md#headracerecoveringoften

      - alert: HeadraceRestoreSlow
        expr: min by (namespace, topology, slot) (headrace_restore_progress_ratio) < 1
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "Slot {{ $labels.slot }} of {{ $labels.topology }} has been restoring for 15 minutes."
          runbook_url: docs/runbook.md#headracerestoreslow

      - alert: HeadraceDeadLetters
        expr: sum by (namespace, topology, cause) (increase(headrace_dead_letter_causes_total[10m])) > 0
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.topology }} wrote dead letters with the cause {{ $labels.cause }}."
          runbook_url: docs/runbook.md#headracedeadletters

      - alert: HeadraceLateEvents
        expr: sum by (namespace, topology) (increase(headrace_late_events_total[10m])) > 0
        labels:
          severity: info
        annotations:
          summary: "{{ $labels.topology }} got events that were behind its clock."
          runbook_url: docs/runbook.md#headracelateevents
