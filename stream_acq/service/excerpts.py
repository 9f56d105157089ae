"""A look at a topic's records, apart from the reading that counts them."""

from contextlib import suppress
from typing import Any, NamedTuple

from kafka import TopicPartition
from kafka.errors import CorruptRecordError

from stream_acq.service.topics import Inspector

RECORDS, _BYTES = 20_000, 32 << 20


class Excerpt(NamedTuple):
    records: list[Any]
    spans: dict[int, range]  # of the partitions, at that time
    is_whole: bool

    @property
    def ends(self) -> dict[int, int]:
        return {partition: span.stop for partition, span in self.spans.items()}


def spans_of(inspector: Inspector, topic: str) -> dict[int, range]:
    return inspector.spans(inspector.partitions(topic))


def take_excerpt(inspector: Inspector, topic: str) -> Excerpt:
    """All of a small topic. Of a large one, each partition's first and latest records: fields come and go."""
    spans = spans_of(inspector, topic)
    used = [partition for partition, span in spans.items() if span]
    is_whole = sum(map(len, spans.values())) < RECORDS
    most = RECORDS if is_whole else max(1, RECORDS // (2 * len(used)))
    parts = [(p, part) for p in used for part in (spans[p][:most], spans[p][most:][-most:]) if part]
    records = []
    for partition, offsets in parts:
        room = _BYTES // len(parts)
        with suppress(CorruptRecordError):
            for record in inspector.records(TopicPartition(topic, partition), offsets):
                records.append(record)
                if (room := room - len(record.value or b"")) < 0:
                    is_whole = False
                    break
    return Excerpt(records, spans, is_whole)
