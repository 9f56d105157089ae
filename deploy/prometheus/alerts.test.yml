# promtool test rules deploy/prometheus/alerts.test.yml
# In each case the instances named `ill` must fire the alert, and the others must not.
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: StreamAcqDown
    interval: 1m
    input_series:
      - series: 'up{job="stream-acq", instance="ill"}'
        values: 1 1 0x10
      - series: 'up{job="stream-acq", instance="restarted"}'
        values: 1 1 0 1x10
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="StreamAcqDown", alertstate="firing"})
        eval_time: 5m
        exp_samples:
          - { labels: '{instance="ill"}', value: 1 }

  - name: StreamAcqStalled
    interval: 1m
    input_series:
      - series: 'stream_acq_ready{job="stream-acq", instance="ill"}'
        values: 1 0x10
      - series: 'stream_acq_ready{job="stream-acq", instance="starting"}'
        values: 0 0 0 1x10
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="StreamAcqStalled", alertstate="firing"})
        eval_time: 7m
        exp_samples:
          - { labels: '{instance="ill"}', value: 1 }

  - name: StreamAcqFallingBehind
    interval: 1m
    input_series:
      - series: 'stream_acq_consumer_lag_records{job="stream-acq", instance="ill"}'
        values: 0+500x20
      - series: 'stream_acq_consumer_lag_records{job="stream-acq", instance="catching-up"}'
        values: 900000-10000x20
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="StreamAcqFallingBehind", alertstate="firing"})
        eval_time: 15m
        exp_samples:
          - { labels: '{instance="ill"}', value: 1 }

  - name: StreamAcqDeadLetters
    interval: 1m
    input_series:
      - series: 'stream_acq_dead_letters_total{job="stream-acq", instance="ill"}'
        values: 4x18 5x2
      - series: 'stream_acq_dead_letters_total{job="stream-acq", instance="long-ago"}'
        values: 4 5x20
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="StreamAcqDeadLetters", alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - { labels: '{instance="ill"}', value: 1 }

  - name: StreamAcqViolations
    interval: 1m
    input_series:
      - series: 'stream_acq_violations_total{job="stream-acq", instance="ill"}'
        values: 0+1x49 60+10x10
      - series: 'stream_acq_examples_total{job="stream-acq", instance="ill", label="solution"}'
        values: 0+100x60
      - series: 'stream_acq_violations_total{job="stream-acq", instance="ill-for-the-first-time"}'
        values: 0x57 1x2
      - series: 'stream_acq_examples_total{job="stream-acq", instance="ill-for-the-first-time", label="solution"}'
        values: 0+100x60
      - series: 'stream_acq_violations_total{job="stream-acq", instance="as-ever"}'
        values: 0+1x60
      - series: 'stream_acq_examples_total{job="stream-acq", instance="as-ever", label="solution"}'
        values: 0+100x60
      - series: 'stream_acq_violations_total{job="stream-acq", instance="busier"}'
        values: 0+1x49 59+10x10
      - series: 'stream_acq_examples_total{job="stream-acq", instance="busier", label="solution"}'
        values: 0+100x49 5900+1000x10
      - series: 'stream_acq_violations_total{job="stream-acq", instance="clean"}'
        values: 0x60
      - series: 'stream_acq_examples_total{job="stream-acq", instance="clean", label="solution"}'
        values: 0+100x60
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="StreamAcqViolations", alertstate="firing"})
        eval_time: 60m
        exp_samples:
          - { labels: '{instance="ill"}', value: 1 }
          - { labels: '{instance="ill-for-the-first-time"}', value: 1 }

  - name: StreamAcqRecordsRemoved
    interval: 1m
    input_series:
      - series: 'stream_acq_removed_records_total{job="stream-acq", instance="ill"}'
        values: 0x57 9x2
      - series: 'stream_acq_removed_records_total{job="stream-acq", instance="long-ago"}'
        values: 0 9x59
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="StreamAcqRecordsRemoved", alertstate="firing"})
        eval_time: 60m
        exp_samples:
          - { labels: '{instance="ill"}', value: 1 }

  - name: StreamAcqJournalDamaged
    interval: 1m
    input_series:
      - series: 'stream_acq_journal_damaged{job="stream-acq", instance="ill"}'
        values: 0x57 1x2
      - series: 'stream_acq_journal_damaged{job="stream-acq", instance="mended"}'
        values: 1x57 0x2
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="StreamAcqJournalDamaged", alertstate="firing"})
        eval_time: 60m
        exp_samples:
          - { labels: '{instance="ill"}', value: 1 }

  - name: StreamAcqRetraction
    interval: 1m
    input_series:
      - series: 'stream_acq_events_total{job="stream-acq", instance="ill", type="retract"}'
        values: 0x18 6x2
      - series: 'stream_acq_events_total{job="stream-acq", instance="restarted", type="retract"}'
        values: 6x18 0x2
      - series: 'stream_acq_events_total{job="stream-acq", instance="restarted", type="accept"}'
        values: 0+5x20
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="StreamAcqRetraction", alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - { labels: '{instance="ill"}', value: 1 }

  - name: StreamAcqDiskLow
    interval: 1m
    input_series:
      - series: 'stream_acq_disk_free_bytes{job="stream-acq", instance="ill"}'
        values: 400-2x30
      - series: 'stream_acq_disk_size_bytes{job="stream-acq", instance="ill"}'
        values: 1000x30
      - series: 'stream_acq_disk_free_bytes{job="stream-acq", instance="steady"}'
        values: 400x30
      - series: 'stream_acq_disk_size_bytes{job="stream-acq", instance="steady"}'
        values: 1000x30
      - series: 'stream_acq_disk_free_bytes{job="stream-acq", instance="ill-full"}'
        values: 50x30
      - series: 'stream_acq_disk_size_bytes{job="stream-acq", instance="ill-full"}'
        values: 1000x30
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="StreamAcqDiskLow", alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - { labels: '{instance="ill"}', value: 1 }
          - { labels: '{instance="ill-full"}', value: 1 }

  - name: StreamAcqNetworkStale
    interval: 1m
    input_series:
      - series: 'bn_batch_last_success_timestamp_seconds{job="stream-acq", instance="ill"}'
        values: 60x90
      - series: 'bn_batch_pending_examples{job="stream-acq", instance="ill"}'
        values: 0+10x90
      - series: 'bn_batch_runs_total{job="stream-acq", instance="ill"}'
        values: 1+1x90
      - series: 'bn_batch_last_success_timestamp_seconds{job="stream-acq", instance="idle"}'
        values: 60x90
      - series: 'bn_batch_pending_examples{job="stream-acq", instance="idle"}'
        values: 0x90
      - series: 'bn_batch_runs_total{job="stream-acq", instance="idle"}'
        values: 1x90
      - series: 'bn_batch_last_success_timestamp_seconds{job="stream-acq", instance="other-shard"}'
        values: 0x90
      - series: 'bn_batch_pending_examples{job="stream-acq", instance="other-shard"}'
        values: 0+10x90
      - series: 'bn_batch_runs_total{job="stream-acq", instance="other-shard"}'
        values: 0x90
      - series: 'bn_batch_last_success_timestamp_seconds{job="stream-acq", instance="fresh"}'
        values: 60+60x90
      - series: 'bn_batch_pending_examples{job="stream-acq", instance="fresh"}'
        values: 10x90
      - series: 'bn_batch_runs_total{job="stream-acq", instance="fresh"}'
        values: 1+1x90
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="StreamAcqNetworkStale", alertstate="firing"})
        eval_time: 80m
        exp_samples:
          - { labels: '{instance="ill"}', value: 1 }
