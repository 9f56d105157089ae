groups:
  - name: stream-acq
    rules:
      - alert: StreamAcqDown
        expr: up{job=~"stream-acq.*"} == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: Prometheus cannot reach the service.
          action: >-
            Read the end of its log: a refusal to start names the cause and the remedy. Examples wait
            in Kafka.

      - alert: StreamAcqStalled
        expr: stream_acq_ready == 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: The service runs, but has not been learning for five minutes.
          action: >-
            Its log says whether it waits for Kafka or replays its journal. Restore Kafka and it goes
            on by itself; if the log is silent, restart it.

      - alert: StreamAcqFallingBehind
        expr: stream_acq_consumer_lag_records > 1000 and deriv(stream_acq_consumer_lag_records[5m]) >= 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: More than 1,000 records wait, and the backlog is not shrinking.
          action: >-
            If the kernels are busy, add cores or shards or narrow the bias. If they are not, send
            many examples in each record.

      - alert: StreamAcqDeadLetters
        expr: increase(stream_acq_dead_letters_total[15m]) > 0
        labels: { severity: warning }
        annotations:
          summary: Some records could not be read, and their examples were not counted.
          action: >-
            Run `stream-acq watch --show dead-letters` for each origin and reason, mend the producer,
            and send them again with `stream-acq replay`.

      - alert: StreamAcqViolations
        expr: >-
          increase(stream_acq_violations_total[15m]) > 0 unless
          increase(stream_acq_violations_total[15m]) / ignoring (label)
          increase(stream_acq_examples_total{label="solution"}[15m]) <= 3 *
          increase(stream_acq_violations_total[1d] offset 15m) / ignoring (label)
          increase(stream_acq_examples_total{label="solution"}[1d] offset 15m)
        labels: { severity: warning }
        annotations:
          summary: Records break accepted rules, over three times as often as in the day before.
          action: >-
            Run `stream-acq watch --show violations` for each record's offset and the rules that it
            breaks. If the rule has changed instead, the service will retract it.

      - alert: StreamAcqRecordsRemoved
        expr: increase(stream_acq_removed_records_total[15m]) > 0
        labels: { severity: warning }
        annotations:
          summary: Kafka removed records before the service had read them.
          action: >-
            Their examples are not counted. On a compacted topic, raise min.compaction.lag.ms above
            the service's longest lag.

      - alert: StreamAcqJournalDamaged
        expr: stream_acq_journal_damaged == 1
        labels: { severity: warning }
        annotations:
          summary: Old examples in the journal fail their checksum.
          action: >-
            Learning goes on. Check the disk, and read the log, which names the damaged examples and
            the remedy.

      - alert: StreamAcqRetraction
        expr: increase(stream_acq_events_total{type="retract"}[15m]) > 0
        labels: { severity: warning }
        annotations:
          summary: An accepted constraint was withdrawn.
          action: >-
            Find it with `stream-acq watch` or `stream-acq report`. Ask whether the rule has changed
            or the labels have gone wrong.

      - alert: StreamAcqDiskLow
        expr: >-
          stream_acq_disk_free_bytes / stream_acq_disk_size_bytes < 0.1 or (stream_acq_disk_free_bytes
          / stream_acq_disk_size_bytes < 0.5 and predict_linear(stream_acq_disk_free_bytes[1h], 6 *
          3600) < 0)
        for: 10m
        labels: { severity: critical }
        annotations:
          summary: The state folder's disk is nearly full, or will be within six hours.
          action: >-
            Grow the volume, or bound the journal with --retain-examples. On a full disk the service
            stops, and loses nothing.

      - alert: StreamAcqNetworkStale
        expr: >-
          time() - bn_batch_last_success_timestamp_seconds > 3600 and (bn_batch_pending_examples > 0
          or bn_batch_last_success_timestamp_seconds == 0) and bn_batch_runs_total > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: Examples have arrived, but no network has been learned for an hour.
          action: >-
            Run `stream-acq network` on the state folder to see why. If it runs out of memory, set
            --network-max-parents or --network-examples.
