"""Following a topic that the service writes."""

import logging
import time
from collections.abc import Iterator

import msgspec
from kafka import TopicPartition

from bn_batch.common.errors import InputError
from stream_acq.service.cluster import Cluster

_PARTITION_CHECK_SECONDS = 3
log = logging.getLogger(__name__)


def follow(cluster: Cluster, topic: str, *, from_start: bool, forever: bool) -> Iterator[list[bytes]]:
    """The committed values of each poll, from every partition, including those that appear later."""
    settings = {"auto_offset_reset": "earliest", "metadata_max_age_ms": 1000 * _PARTITION_CHECK_SECONDS}
    with cluster.closing(cluster.consumer(max_poll_records=10_000, **settings)) as consumer:

        def current() -> list[TopicPartition]:
            numbers = cluster.patiently(lambda: consumer.partitions_for_topic(topic))
            return [TopicPartition(topic, number) for number in sorted(numbers)]

        if not (partitions := current()):
            if not forever:
                raise InputError(f"there is no topic {topic}: `stream-acq serve` creates it")
            log.warning("Waiting for `stream-acq serve` to create %s.", topic)
            from_start = True
            while not (partitions := current()):
                time.sleep(0.5)
        consumer.assign(partitions)
        ends = consumer.end_offsets(partitions)
        for where in () if from_start else partitions:
            consumer.seek(where, ends[where])
        while forever or any((consumer.position(p, timeout_ms=1000) or 0) < end for p, end in ends.items()):
            polled = consumer.poll(timeout_ms=200)
            yield [record.value for records in polled.values() for record in records if record.value]
            if forever and not polled and len(grown := current()) > len(partitions):
                consumer.assign(partitions := grown)


def event_line(value: bytes) -> bytes:
    """An event for people to read. Any other record is left as it is."""
    try:
        event = msgspec.json.decode(value)
        if "constraint" in event:
            said = f"{event['constraint']}  (a={event['a']}, r={event['r']})"
        else:
            said = f"{event['count']:,} candidates" if "count" in event else f"epoch {event['epoch']}"
        return f"example {event['example']:>7}  {event['type']:<14}  {said}".encode()
    except (ValueError, LookupError, TypeError, msgspec.DecodeError):
        return value
