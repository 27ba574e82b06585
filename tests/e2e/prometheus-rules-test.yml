# For `promtool test rules`; test_alerts.py runs it.
rule_files: [../../docs/prometheus-rules.yml]
evaluation_interval: 1m
tests:
  - name: a leak fires after an hour and across a restart, unless it is slow, brief or in doubt
    interval: 1m
    input_series:
      - series: memprofd_service_leak_bytes_per_second{instance="a",service="api",kind="heap"}
        values: 6144x30 stale _ 6144x40 0x10
      - series: memprofd_service_leak_standard_error_bytes_per_second{instance="a",service="api",kind="heap"}
        values: 1024x30 stale _ 1024x40 0x10
      - series: memprofd_service_leak_bytes_per_second{instance="a",service="slow",kind="heap"}
        values: 2900x90
      - series: memprofd_service_leak_standard_error_bytes_per_second{instance="a",service="slow",kind="heap"}
        values: 0x90
      - series: memprofd_service_leak_bytes_per_second{instance="a",service="doubt",kind="heap"}
        values: 6144x90
      - series: memprofd_service_leak_standard_error_bytes_per_second{instance="a",service="doubt",kind="heap"}
        values: 2000x90
    alert_rule_test:
      - {eval_time: 59m, alertname: MemprofdMemoryLeak}
      - eval_time: 61m
        alertname: MemprofdMemoryLeak
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, service: api, kind: heap}
            exp_annotations:
              summary: api leaks at least 4kiB/s (heap)
              description: "To see where, ask the daemon on a: memprofctl growth --service api --since 6h"
      - {eval_time: 80m, alertname: MemprofdMemoryLeak}

  - name: the first kill fires, for a quarter of an hour
    interval: 1m
    input_series:
      - series: memprofd_service_last_unclean_exit_time_seconds{instance="a",service="api"}
        values: _x10 590x30
    alert_rule_test:
      - {eval_time: 9m, alertname: MemprofdProcessKilled}
      - eval_time: 10m
        alertname: MemprofdProcessKilled
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, service: api}
            exp_annotations:
              summary: A process of api has ended without a clean exit
              description: "A signal, a crash or the OOM killer ended it. To find it, ask the daemon on a: memprofctl processes --service api --since 1h"
      - {eval_time: 26m, alertname: MemprofdProcessKilled}

  - name: only a target that was a memprofd is missed
    interval: 1m
    input_series:
      - {series: 'up{job="j",instance="a"}', values: 1x5 0x30}
      - {series: 'memprofd_build_info{job="j",instance="a",version="1"}', values: 1x5 stale}
      - {series: 'up{job="other",instance="b"}', values: 1x5 0x30}
    alert_rule_test:
      - {eval_time: 8m, alertname: MemprofdDown}
      - eval_time: 30m
        alertname: MemprofdDown
        exp_alerts:
          - exp_labels: {severity: critical, job: j, instance: a}
            exp_annotations:
              summary: memprofd on a does not answer
              description: See 'systemctl status memprofd' there.

  - name: two parts can fail at once, and a brief failure passes
    interval: 1m
    input_series:
      - {series: 'memprofd_writes_failing{instance="a"}', values: 1x20}
      - {series: 'memprofd_upstream_failing{instance="a"}', values: 1x20}
      - {series: 'memprofd_clickhouse_failing{instance="a"}', values: 0x10 1x10}
      - {series: 'memprofd_listen_failing{instance="a"}', values: 0x20}
    alert_rule_test:
      - eval_time: 15m
        alertname: MemprofdFailing
        exp_alerts:
          - exp_labels: {severity: critical, instance: a, part: writes}
            exp_annotations:
              summary: "memprofd on a is failing: writes"
              description: For the cause, see 'memprofctl status' and the daemon's log there.
          - exp_labels: {severity: critical, instance: a, part: upstream}
            exp_annotations:
              summary: "memprofd on a is failing: upstream"
              description: For the cause, see 'memprofctl status' and the daemon's log there.

  - name: new drops fire, but not old ones, a restart or a full disk's routine eviction
    interval: 1m
    input_series:
      - {series: 'memprofd_limit_outbox_total{instance="a"}', values: 0x10 3x30}
      - {series: 'memprofd_limit_series_total{instance="a"}', values: 7x10 0x30}
      - {series: 'memprofd_limit_disk_total{instance="a"}', values: 0+1x40}
    alert_rule_test:
      - {eval_time: 10m, alertname: MemprofdDroppingData}
      - eval_time: 12m
        alertname: MemprofdDroppingData
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, counter: limit_outbox}
            exp_annotations:
              summary: "memprofd on a is dropping data: limit_outbox"
              description: The daemon's log says what was dropped, and limits.md which setting to raise.
      - {eval_time: 30m, alertname: MemprofdDroppingData}
