"""Records that Kafka loses: the others are counted once, and the loss is told."""

import time

import pytest
from kafka import KafkaProducer, TopicPartition

from tests.service.harness import Stream, as_records, latin_examples, until
from tests.service.test_failures import token


def produce(stream, records, **fields):
    """`fields` give each record's partition, key or timestamp_ms."""
    with KafkaProducer(bootstrap_servers=stream.bootstrap, linger_ms=5) as producer:
        for place, record in enumerate(records):
            producer.send(
                stream.topic("examples"), record, **{name: of(place) for name, of in fields.items()}
            )


@pytest.mark.parametrize(("lost", "added"), [(1, 0), (40, 10), (40, 90)])
def test_a_truncated_partition_is_read_on_from_where_it_differs(
    bootstrap, tmp_path, unique_name, lost, added
):
    records, start = as_records(*latin_examples(600)), int(time.time() - 100) * 1000
    fields = {"partition": lambda place: place // 200, "timestamp_ms": lambda place: start + place // 50}
    with Stream(bootstrap, tmp_path, unique_name, partitions=3) as stream:
        produce(stream, records, **fields)
        stream.serve().counted(600).stop()
        # To a client, this is a broker that has lost the end of one log.
        stream.delete("examples")
        stream.create("examples", 3)
        produce(stream, records[:-lost], **fields)
        stream.send_latin(added, seed=1, partition=2)
        log = stream.serve().ended(2)
        service = stream.serve("--accept-gap", token(log)).ready()
        stream.send_latin(3, seed=2)
        service.until(lambda: service.metric("stream_acq_examples_total") >= 603 + added, "the new ones")
        service.until(lambda: service.metric("stream_acq_consumer_lag_records") == 0, "the end")
        service.counted(603 + added)
        assert f"partition 2 was truncated to offset {200 - lost}" in log


def test_records_that_compaction_removed_are_counted_and_told(stream):
    stream.delete("examples")
    eager = {"segment.bytes": "20000", "min.cleanable.dirty.ratio": "0", "cleanup.policy": "compact"}
    stream.create("examples", **eager)
    produce(stream, as_records(*latin_examples(2000)), key=lambda place: b"%d" % (place % 50))

    def is_compacted():
        with stream.consumer() as consumer:
            consumer.assign([TopicPartition(stream.topic("examples"), 0)])
            return next(consumer).offset > 0

    until(is_compacted, "the broker's cleaner")
    service = stream.serve().ready()

    def accounted():
        return service.metric("stream_acq_examples_total") + service.metric(
            "stream_acq_removed_records_total"
        )

    service.until(lambda: accounted() == 2000, "every record")
    removed = service.metric("stream_acq_removed_records_total")
    assert removed > 1000 and "Compaction has removed" in service.stop()
    assert stream.serve().ready().metric("stream_acq_removed_records_total") == removed
