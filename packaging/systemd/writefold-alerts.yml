# Prometheus alert rules for writefold. Name this file under `rule_files` in prometheus.yml.
# They work on series for each service (label `service`) and for each process (`pid` and `name`).

groups:
  - name: writefold
    rules:
      # A service's sum falls when a worker ends, and increase() would count the rest as new. So
      # this looks for a rise above the recent minimum, or for a new series that starts above 0.
      # The reason "error" is left out: any client that resets its connection can cause it.
      - alert: WritefoldDroppedBytes
        expr: |
          writefold_dropped_bytes_total{reason!="error"}
            > min_over_time(writefold_dropped_bytes_total[10m])
          or (
            writefold_dropped_bytes_total{reason!="error"} > 0
              unless writefold_dropped_bytes_total offset 10m
              and on (job, instance) up offset 10m == 1
          )
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ or $labels.service $labels.name }} on {{ $labels.instance }} lost bytes that
            writefold was holding ({{ $labels.reason }}).
          description: >-
            The server wrote these bytes, but they were never sent. `writefold off PID` stops the
            holding without a restart.

      - alert: WritefoldStoppedHolding
        expr: writefold_processes_retired > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ or $labels.service $labels.name }} on {{ $labels.instance }} has stopped holding
            writes in {{ $value }} of its processes.
          description: >-
            They still work, but they may need more CPU until they restart. `writefold stat PID`
            gives the reason.

      # node_exporter goes on serving an old file, which would keep the alerts above silent.
      - alert: WritefoldExportStale
        expr: time() - node_textfile_mtime_seconds{file=~"(.*/)?writefold\\.prom"} > 300
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: The counters of writefold on {{ $labels.instance }} are no longer updated.
          description: "`systemctl status writefold-prometheus.service` shows the last run."
