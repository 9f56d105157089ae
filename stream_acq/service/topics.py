"""The topics of a problem: their names, and reading single records from them."""

import re
import time
from collections.abc import Iterator
from dataclasses import astuple, dataclass
from typing import Any, Literal, Self

from kafka import TopicPartition
from kafka.errors import OffsetOutOfRangeError

from bn_batch.common.errors import InputError
from stream_acq.service.cluster import PATIENCE, Cluster
from stream_acq.service.errors import Outage

Start = Literal["earliest", "latest"]  # where a new folder begins to read


@dataclass(frozen=True)
class Topics:
    examples: str
    events: str
    models: str
    networks: str
    dead_letters: str
    violations: str

    @classmethod
    def of(cls, name: str, **others: str | None) -> Self:
        """`<name>.examples` and so on, unless `others` gives another name."""
        topics = cls(
            *(others.get(kind) or f"{name}.{kind.replace('_', '-')}" for kind in cls.__dataclass_fields__)
        )
        names = [*astuple(topics), topics.checkpoints, topics.receipts]
        for topic in names:
            if not re.fullmatch(r"[A-Za-z0-9._-]{1,249}", topic) or topic in (".", ".."):
                raise InputError(
                    f"{topic!r} cannot name a topic: use up to 249 ASCII letters, digits, '.', '_' and '-'"
                )
            if names.count(topic) > 1:
                raise InputError(f"the topic {topic} is given for two purposes: each needs its own")
        return topics

    @classmethod
    def of_examples(cls, topic: str, **others: str | None) -> Self:
        """Named after the examples topic, less a final `.examples`."""
        return cls.of(topic.removesuffix(".examples"), **others | {"examples": topic})

    @property
    def checkpoints(self) -> str:
        return f"{self.events}.checkpoints"

    @property
    def receipts(self) -> str:
        """Which dead letters have been replayed."""
        return f"{self.dead_letters}.replayed"


def first_offsets(spans: dict[int, range], start: Start) -> dict[int, int]:
    return {p: span.start if start == "earliest" else span.stop for p, span in spans.items()}


class Inspector:
    """Looks at committed records, apart from the main stream."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._consumer = cluster.consumer(fetch_max_wait_ms=5, max_partition_fetch_bytes=65536)

    def close(self) -> None:
        self._cluster.close(self._consumer)

    def partitions(self, topic: str) -> list[TopicPartition]:
        return self._cluster.partitions(self._consumer, topic)

    def spans(self, partitions: list[TopicPartition]) -> dict[int, range]:
        """The offsets that each partition holds."""
        starts = self._cluster.patiently(lambda: self._consumer.beginning_offsets(partitions))
        ends = self._cluster.patiently(lambda: self._consumer.end_offsets(partitions))
        return {where.partition: range(starts[where], ends[where]) for where in partitions}

    def records(self, where: TopicPartition, offsets: range) -> Iterator[Any]:
        self._consumer.assign([where])
        self._consumer.seek(where, offsets.start)
        deadline = time.monotonic() + PATIENCE
        while self._consumer.position(where, timeout_ms=1000) < offsets.stop:
            if time.monotonic() > deadline or self._cluster.stopping.is_set():
                raise Outage(f"cannot read {where.topic}")
            # A short wait: a stretch of transaction markers moves the position but returns nothing.
            polled = self._consumer.poll(timeout_ms=10, max_records=len(offsets))
            yield from (record for record in polled.get(where, ()) if record.offset in offsets)

    def record_at(self, where: TopicPartition, offset: int) -> Any:
        """The record, or None if it has been deleted."""
        try:
            return next(self.records(where, range(offset, offset + 1)), None)
        except OffsetOutOfRangeError:
            return None

    def offset_after(self, where: TopicPartition, timestamp: int) -> int | None:
        """Of the first record with a later timestamp."""
        found = self._cluster.patiently(lambda: self._consumer.offsets_for_times({where: timestamp + 1}))
        return found[where].offset if found.get(where) else None

    def last_value(self, where: TopicPartition) -> bytes | None:
        """Reads backwards, so that the time does not grow with the topic."""
        span, length = self.spans([where])[where.partition], 16
        while span:
            if records := list(self.records(where, span[-length:])):
                return records[-1].value
            span, length = span[:-length], length * 4
        return None
