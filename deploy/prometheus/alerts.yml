# docs/operations.md says what each alert calls for. Give each worker group a `job` of its own.
groups:
  - name: panewise
    rules:
      - alert: PanewiseAbsent
        expr: absent(panewise_events_total)
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: No worker is answering scrapes

      - alert: PanewiseStalled
        expr: |
          sum by (job, instance) (panewise_lag_records) > 0
          and on (job, instance) rate(panewise_commits_total[2m]) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has records waiting and commits nothing"

      - alert: PanewiseFallingBehind
        expr: |
          sum by (job) (panewise_lag_records) > 100000
          and sum by (job) (panewise_lag_records) > sum by (job) (panewise_lag_records offset 5m)
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The lag of {{ $labels.job }} is large and growing"

      # A gap is usually found at start-up, before the first scrape, where increase() cannot see it.
      - alert: PanewiseGap
        expr: |
          increase(panewise_gaps_total[15m]) > 0
          or (panewise_gaps_total > 0 unless panewise_gaps_total offset 15m)
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} needed records that Kafka had deleted"

      - alert: PanewiseBadRecords
        expr: sum by (job) (rate(panewise_bad_records_total[5m])) > 0.01 * sum by (job) (rate(panewise_events_total[5m]))
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Over 1% of the records of {{ $labels.job }} are dead-lettered"

      - alert: PanewiseLimitedWindows
        expr: sum by (job) (increase(panewise_limited_windows_total[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "Results of {{ $labels.job }} are cut to fit --max-itemsets"

      - alert: PanewiseAborting
        expr: sum by (job) (increase(panewise_aborts_total[5m])) > 5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Transactions of {{ $labels.job }} keep aborting"
