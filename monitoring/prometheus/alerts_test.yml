# promtool test rules monitoring/prometheus/alerts_test.yml
rule_files: [alerts.yml]
evaluation_interval: 1m
tests:
  - name: a stall alerts at once, with its cause
    interval: 1m
    input_series:
      - {series: 'headrace_stalls{topology="rooms", cause="redis-full", subject=""}', values: 0 1}
      - {series: 'headrace_stalls{topology="rooms", cause="function", subject="score"}', values: _ 2}
    alert_rule_test:
      - {alertname: HeadraceOutputStalled, eval_time: 0m, exp_alerts: []}
      - alertname: HeadraceOutputStalled
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: critical, topology: rooms, cause: redis-full}
            exp_annotations:
              summary: "Output of rooms is stalled: redis-full."
              runbook_url: docs/runbook.md#headraceoutputstalled
          - exp_labels: {severity: critical, topology: rooms, cause: function, subject: score}
            exp_annotations:
              summary: "Output of rooms is stalled: function (score)."
              runbook_url: docs/runbook.md#headraceoutputstalled

  - name: a hot key alerts only where its slot falls behind
    interval: 1m
    input_series:
      - {series: 'headrace_hot_key_share_ratio{topology="rooms", slot="0"}', values: 0x3}
      - {series: 'headrace_hot_key_share_ratio{topology="rooms", stage="s", slot="0"}', values: 0.9x3}
      - {series: 'headrace_hot_key_share_ratio{topology="rooms", stage="s", slot="1"}', values: 0.9x3}
      - {series: 'headrace_input_lag_records{topology="rooms", slot="0", topic="a"}', values: 0 0 20000 40000}
      - {series: 'headrace_input_lag_records{topology="rooms", slot="1", topic="a"}', values: 0x3}
    alert_rule_test:
      - {alertname: HeadraceHotKey, eval_time: 1m, exp_alerts: []}
      - alertname: HeadraceHotKey
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: warning, topology: rooms, stage: s, slot: "0"}
            exp_annotations:
              summary: Slot 0 of rooms is behind, with a hot key in s.
              runbook_url: docs/runbook.md#headracehotkey

  - name: a worker that stays down alerts, and a restart does not
    interval: 1m
    input_series:
      - {series: 'up{topology="rooms", job="headrace", instance="a"}', values: 1 0x9}
      - {series: 'up{topology="rooms", job="headrace", instance="b"}', values: 1 1 1 0 1x6}
    alert_rule_test:
      - {alertname: HeadraceWorkerDown, eval_time: 1m, exp_alerts: []}
      - alertname: HeadraceWorkerDown
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: warning, topology: rooms, job: headrace, instance: a}
            exp_annotations:
              summary: Worker a of rooms can't be scraped.
              runbook_url: docs/runbook.md#headraceworkerdown

  - name: a topology whose targets all vanish alerts, and one with a worker left does not
    interval: 1m
    input_series:
      - {series: 'up{topology="rooms", job="headrace", instance="a"}', values: 1 1 stale}
      - {series: 'up{topology="logins", job="headrace", instance="b"}', values: 1 1 stale}
      - {series: 'up{topology="logins", job="headrace", instance="c"}', values: 1x9}
    alert_rule_test:
      - {alertname: HeadraceNoWorkers, eval_time: 2m, exp_alerts: []}
      - alertname: HeadraceNoWorkers
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: critical, topology: rooms}
            exp_annotations:
              summary: rooms has no worker left.
              runbook_url: docs/runbook.md#headracenoworkers

  - name: a stable offset that stays stuck alerts, and one that moves on does not
    interval: 1m
    input_series:
      - {series: 'headrace_stuck_partitions{topology="rooms", topic="a"}', values: 1x9}
      - {series: 'headrace_stuck_partitions{topology="rooms", topic="b"}', values: 1 stale}
    alert_rule_test:
      - {alertname: HeadraceTransactionStuck, eval_time: 1m, exp_alerts: []}
      - alertname: HeadraceTransactionStuck
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: critical, topology: rooms, topic: a}
            exp_annotations:
              summary: A transaction hangs in a, and its last stable offset is stuck.
              runbook_url: docs/runbook.md#headracetransactionstuck

  - name: a stalled loop alerts, and a start does not
    interval: 1m
    input_series:
      - {series: 'headrace_processes_unhealthy{topology="rooms", instance="a"}', values: 0 1x9}
      - {series: 'headrace_processes_unhealthy{topology="rooms", instance="b"}', values: 1 0x9}
    alert_rule_test:
      - {alertname: HeadraceWorkerStalled, eval_time: 2m, exp_alerts: []}
      - alertname: HeadraceWorkerStalled
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: critical, topology: rooms, instance: a}
            exp_annotations:
              summary: The loop of worker a of rooms is not turning.
              runbook_url: docs/runbook.md#headraceworkerstalled

  - name: an outage alerts once for all workers of a topology
    interval: 1m
    input_series:
      - {series: 'headrace_processes{topology="rooms", phase="paused", instance="a"}', values: 0 1x9}
      - {series: 'headrace_processes{topology="rooms", phase="paused", instance="b"}', values: 0 1x9}
      - {series: 'headrace_processes{topology="logins", phase="running"}', values: 1x9}
    alert_rule_test:
      - {alertname: HeadraceWorkerPaused, eval_time: 2m, exp_alerts: []}
      - alertname: HeadraceWorkerPaused
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: critical, topology: rooms}
            exp_annotations:
              summary: rooms is waiting for Kafka, Redis or another service.
              runbook_url: docs/runbook.md#headraceworkerpaused

  - name: a slot that no worker owns alerts, and one that moves does not
    interval: 1m
    input_series:
      - {series: 'headrace_slot_owned{topology="rooms", slot="0", instance="a"}', values: 1 0x9}
      - {series: 'headrace_slot_owned{topology="rooms", slot="0", instance="b"}', values: 0 0 1x8}
      - {series: 'headrace_slot_owned{topology="rooms", slot="1", instance="a"}', values: 1 0x9}
    alert_rule_test:
      - {alertname: HeadraceSlotUnowned, eval_time: 3m, exp_alerts: []}
      - alertname: HeadraceSlotUnowned
        eval_time: 4m
        exp_alerts:
          - exp_labels: {severity: critical, topology: rooms, slot: '1'}
            exp_annotations:
              summary: Slot 1 of rooms has no owner.
              runbook_url: docs/runbook.md#headraceslotunowned

  - name: a large lag alerts while it grows, but not while it drains or while it is small
    interval: 1m
    input_series:
      - {series: 'headrace_lag_records{topology="rooms"}', values: 20000+1000x20}
      - {series: 'headrace_lag_records{topology="logins"}', values: 900000-1000x20}
      - {series: 'headrace_lag_records{topology="purchases"}', values: 0+10x20}
    alert_rule_test:
      - {alertname: HeadraceLagGrowing, eval_time: 10m, exp_alerts: []}
      - alertname: HeadraceLagGrowing
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, topology: rooms}
            exp_annotations:
              summary: rooms is falling behind its input.
              runbook_url: docs/runbook.md#headracelaggrowing

  - name: time that stands still alerts only if rows wait; a steady delay does not
    interval: 1m
    input_series:
      - {series: 'headrace_event_time_delay_seconds{topology="rooms"}', values: 2+60x20}
      - {series: 'headrace_held_rows{topology="rooms"}', values: 7x20}
      - {series: 'headrace_event_time_delay_seconds{topology="logins"}', values: 2+60x20}
      - {series: 'headrace_held_rows{topology="logins"}', values: 0x20}
      - {series: 'headrace_event_time_delay_seconds{topology="purchases"}', values: 9000x20}
      - {series: 'headrace_held_rows{topology="purchases"}', values: 7x20}
    alert_rule_test:
      - {alertname: HeadraceEventTimeHeld, eval_time: 5m, exp_alerts: []}
      - alertname: HeadraceEventTimeHeld
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: warning, topology: rooms}
            exp_annotations:
              summary: Rows of rooms are waiting, and its event time stands still.
              runbook_url: docs/runbook.md#headraceeventtimeheld

  - name: slow commits alert when they are over one in a hundred
    interval: 1m
    input_series:
      - {series: 'headrace_commit_latency_seconds_bucket{topology="rooms", le="2.5"}', values: 0+900x20}
      - {series: 'headrace_commit_latency_seconds_bucket{topology="rooms", le="5.0"}', values: 0+1000x20}
      - {series: 'headrace_commit_latency_seconds_bucket{topology="rooms", le="+Inf"}', values: 0+1000x20}
      - {series: 'headrace_commit_latency_seconds_bucket{topology="logins", le="2.5"}', values: 0+995x20}
      - {series: 'headrace_commit_latency_seconds_bucket{topology="logins", le="5.0"}', values: 0+1000x20}
      - {series: 'headrace_commit_latency_seconds_bucket{topology="logins", le="+Inf"}', values: 0+1000x20}
    alert_rule_test:
      - {alertname: HeadraceCommitsSlow, eval_time: 9m, exp_alerts: []}
      - alertname: HeadraceCommitsSlow
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: warning, topology: rooms}
            exp_annotations:
              summary: The slowest commits of rooms take over 2.5 seconds.
              runbook_url: docs/runbook.md#headracecommitsslow

  - name: repeated recoveries alert, and one rebalance does not
    interval: 1m
    input_series:
      - {series: 'headrace_recoveries_total{topology="rooms"}', values: 0+2x20}
      - {series: 'headrace_recoveries_total{topology="logins"}', values: 0 0 4x18}
    alert_rule_test:
      - {alertname: HeadraceRecoveringOften, eval_time: 6m, exp_alerts: []}
      - alertname: HeadraceRecoveringOften
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, topology: rooms}
            exp_annotations:
              summary: rooms keeps dropping uncommitted work.
              runbook_url: docs/runbook.md#headracerecoveringoften

  - name: a long restore alerts, and one that ends does not
    interval: 1m
    input_series:
      - {series: 'headrace_restore_progress_ratio{topology="rooms", slot="0"}', values: 0+0.01x20}
      - {series: 'headrace_restore_progress_ratio{topology="rooms", slot="1"}', values: 0 0.5 1x18}
    alert_rule_test:
      - {alertname: HeadraceRestoreSlow, eval_time: 14m, exp_alerts: []}
      - alertname: HeadraceRestoreSlow
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, topology: rooms, slot: '0'}
            exp_annotations:
              summary: Slot 0 of rooms has been restoring for 15 minutes.
              runbook_url: docs/runbook.md#headracerestoreslow

  - name: a single dead letter alerts with its cause, and old ones do not
    interval: 1m
    input_series:
      - {series: 'headrace_dead_letter_causes_total{topology="rooms", cause="decode"}', values: 0 0 0 1x9}
      - {series: 'headrace_dead_letter_causes_total{topology="rooms", cause="query"}', values: 5x12}
    alert_rule_test:
      - {alertname: HeadraceDeadLetters, eval_time: 2m, exp_alerts: []}
      - alertname: HeadraceDeadLetters
        eval_time: 4m
        exp_alerts:
          - exp_labels: {severity: warning, topology: rooms, cause: decode}
            exp_annotations:
              summary: rooms wrote dead letters with the cause decode.
              runbook_url: docs/runbook.md#headracedeadletters

  - name: a single late event alerts, and old ones do not
    interval: 1m
    input_series:
      - {series: 'headrace_late_events_total{topology="rooms"}', values: 0 0 0 1x9}
      - {series: 'headrace_late_events_total{topology="logins"}', values: 5x12}
    alert_rule_test:
      - {alertname: HeadraceLateEvents, eval_time: 2m, exp_alerts: []}
      - alertname: HeadraceLateEvents
        eval_time: 4m
        exp_alerts:
          - exp_labels: {severity: info, topology: rooms}
            exp_annotations:
              summary: rooms got events that were behind its clock.
              runbook_url: docs/runbook.md#headracelateevents
