"""Following a topic that the service writes."""

import logging
import time
from collections.abc import Iterator
from typing import Any

import msgspec

from bn_batch.common.errors import InputError
from stream_acq.expression.printing import printable
from stream_acq.service.cluster import PARTITION_CHECK_SECONDS, Cluster

log = logging.getLogger(__name__)


def follow(cluster: Cluster, topic: str, *, from_start: bool, forever: bool) -> Iterator[list[bytes]]:
    """The committed values of each poll, from every partition, including those that appear later."""
    settings = {"auto_offset_reset": "earliest", "metadata_max_age_ms": 1000 * PARTITION_CHECK_SECONDS}
    with cluster.closing(cluster.consumer(max_poll_records=10_000, **settings)) as consumer:
        if not (partitions := cluster.partitions(consumer, topic)):
            if not forever:
                raise InputError(f"there is no topic {topic}: `stream-acq serve` creates it")
            log.warning("Waiting for `stream-acq serve` to create %s.", topic)
            from_start = True
            while not (partitions := cluster.partitions(consumer, topic)):
                time.sleep(0.5)
        consumer.assign(partitions)
        ends = consumer.end_offsets(partitions)
        for where in () if from_start else partitions:
            consumer.seek(where, ends[where])
        while forever or any((consumer.position(p, timeout_ms=1000) or 0) < end for p, end in ends.items()):
            polled = consumer.poll(timeout_ms=200)
            yield [
                record.value
                for where, records in polled.items()
                for record in records
                if record.value and (forever or record.offset < ends[where])
            ]
            if forever and not polled and len(grown := cluster.partitions(consumer, topic)) > len(partitions):
                consumer.assign(partitions := grown)


def _event_line(event: dict[str, Any]) -> str:
    if "constraint" in event:
        said = f"{event['constraint']}  (a={event['a']}, r={event['r']})"
    else:
        said = f"{event['count']:,} candidates" if "count" in event else f"epoch {event['epoch']}"
    return f"example {event['example']:>7}  {event['type']:<14}  {said}"


def _violation_line(violation: dict[str, Any]) -> str:
    place = "{topic}[{partition}] offset {offset}".format_map(violation)
    row = f" row {violation['row']}" if violation["row"] else ""
    return f"{place}{row}  breaks  {';  '.join(violation['violated'])}"


LINES = {"events": _event_line, "violations": _violation_line}


def readable(kind: str, value: bytes) -> bytes:
    """A record for people to read, on one line. One of another shape is not laid out."""
    try:
        line = LINES[kind](msgspec.json.decode(value))
    except ValueError, LookupError, TypeError, msgspec.DecodeError:
        line = value.decode(errors="replace")
    return printable(line).encode()
