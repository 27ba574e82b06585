# Alerts for memprofd's /metrics. List this file under rule_files in prometheus.yml.
groups:
  - name: memprofd
    rules:
      - alert: MemprofdMemoryLeak
        # More than 10 MiB an hour, beyond doubt from sampling. The last rate bridges a restart.
        expr: >-
          last_over_time(memprofd_service_leak_bytes_per_second[5m])
          - 2 * last_over_time(memprofd_service_leak_standard_error_bytes_per_second[5m])
          > 10 * 2^20 / 3600
        # Caches also rise, while they fill.
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ $labels.service }} leaks at least {{ humanize1024 $value }}B/s
            ({{ $labels.kind }})
          description: >-
            To see where, ask the daemon on {{ $labels.instance }}:
            memprofctl growth --service {{ $labels.service }} --since 6h

      - alert: MemprofdProcessKilled
        expr: time() - memprofd_service_last_unclean_exit_time_seconds < 15 * 60
        labels:
          severity: warning
        annotations:
          summary: A process of {{ $labels.service }} has ended without a clean exit
          description: >-
            A signal, a crash or the OOM killer ended it. To find it, ask the daemon on
            {{ $labels.instance }}: memprofctl processes --service {{ $labels.service }} --since 1h

      - alert: MemprofdDown
        # Any target that was a memprofd within a day, so the name of the job does not matter.
        expr: up == 0 and on (job, instance) last_over_time(memprofd_build_info[1d])
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: memprofd on {{ $labels.instance }} does not answer
          description: See 'systemctl status memprofd' there.

      - alert: MemprofdFailing
        expr: >-
          label_replace({__name__=~"memprofd_.+_failing"}, "part", "$1", "__name__",
          "memprofd_(.+)_failing") == 1
        for: 10m
        labels:
          severity: critical
        annotations:
          summary: "memprofd on {{ $labels.instance }} is failing: {{ $labels.part }}"
          description: For the cause, see 'memprofctl status' and the daemon's log there.

      - alert: MemprofdDroppingData
        expr: >-
          label_replace(increase(memprofd_limit_connections_total[15m]) > 0, "counter", "limit_connections", "", "")
          or label_replace(increase(memprofd_limit_series_total[15m]) > 0, "counter", "limit_series", "", "")
          or label_replace(increase(memprofd_limit_contexts_total[15m]) > 0, "counter", "limit_contexts", "", "")
          or label_replace(increase(memprofd_limit_memory_total[15m]) > 0, "counter", "limit_memory", "", "")
          or label_replace(increase(memprofd_limit_outbox_total[15m]) > 0, "counter", "limit_outbox", "", "")
          or label_replace(increase(memprofd_fleet_gaps_total[15m]) > 0, "counter", "fleet_gaps", "", "")
          or label_replace(increase(memprofd_fleet_bad_requests_total[15m]) > 0, "counter", "fleet_bad_requests", "", "")
          or label_replace(increase(memprofd_bad_messages_total[15m]) > 0, "counter", "bad_messages", "", "")
          or label_replace(increase(memprofd_spool_files_rejected_total[15m]) > 0, "counter", "spool_files_rejected", "", "")
        labels:
          severity: warning
        annotations:
          summary: "memprofd on {{ $labels.instance }} is dropping data: {{ $labels.counter }}"
          description: The daemon's log says what was dropped, and limits.md which setting to raise.
