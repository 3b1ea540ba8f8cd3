# For `promtool test rules`: each alert fires on the worker that is in trouble, and none on the healthy one.
rule_files: [../deploy/prometheus/alerts.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'panewise_events_total{job="well",instance="a"}', values: 0+1000x30}
      - {series: 'panewise_bad_records_total{job="well",instance="a"}', values: 0+1x30}
      - {series: 'panewise_commits_total{job="well",instance="a"}', values: 0+600x30}
      - {series: 'panewise_lag_records{job="well",instance="a",partition="0"}', values: 900000-1000x30}
      - {series: 'panewise_gaps_total{job="well",instance="a"}', values: 1+0x30}
      - {series: 'panewise_aborts_total{job="well",instance="a"}', values: 0+1x30}
      - {series: 'panewise_limited_windows_total{job="well",instance="a"}', values: 4+0x30}
      - {series: 'panewise_events_total{job="ill",instance="b"}', values: 0+1000x30}
      - {series: 'panewise_bad_records_total{job="ill",instance="b"}', values: 0+20x30}
      - {series: 'panewise_commits_total{job="ill",instance="b"}', values: 7+0x30}
      - {series: 'panewise_lag_records{job="ill",instance="b",partition="0"}', values: 900000+1000x30}
      - {series: 'panewise_gaps_total{job="ill",instance="b"}', values: _x25 1+0x5}
      - {series: 'panewise_aborts_total{job="ill",instance="b"}', values: 0+3x30}
      - {series: 'panewise_limited_windows_total{job="ill",instance="b"}', values: 0+1x30}
    promql_expr_test:
      - expr: count by (alertname, job) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="PanewiseStalled",job="ill"}', value: 1}
          - {labels: '{alertname="PanewiseFallingBehind",job="ill"}', value: 1}
          - {labels: '{alertname="PanewiseGap",job="ill"}', value: 1}
          - {labels: '{alertname="PanewiseBadRecords",job="ill"}', value: 1}
          - {labels: '{alertname="PanewiseLimitedWindows",job="ill"}', value: 1}
          - {labels: '{alertname="PanewiseAborting",job="ill"}', value: 1}
      - expr: count by (alertname) (ALERTS{alertname="PanewiseAbsent",alertstate="firing"})
        eval_time: 45m
        exp_samples:
          - {labels: '{alertname="PanewiseAbsent"}', value: 1}
