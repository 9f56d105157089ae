"""Whether a topic still continues what was read from it, and where to go on if it does not."""

import zlib
from collections.abc import Sequence
from typing import Any, NamedTuple

from kafka import TopicPartition

from stream_acq.service.entries import Cursor
from stream_acq.service.topics import Inspector


class Gap(NamedTuple):
    fault: str
    remedy: str
    cursors: dict[int, Cursor]  # of the partitions that it concerns, past the gap


def after_reading(cursor: Cursor, records: Sequence[Any]) -> Cursor:
    first, last = records[0], records[-1]
    if cursor.first < 0:
        cursor = cursor._replace(first=first.offset, first_fingerprint=_fingerprint(first))
    return cursor._replace(
        next=last.offset + 1,
        last=last.offset,
        last_fingerprint=_fingerprint(last),
        latest_time=max(cursor.latest_time, max([record.timestamp for record in records])),
    )


def has_changed(inspector: Inspector, where: TopicPartition, cursor: Cursor) -> bool:
    """Whether another record stands in the place of the last one read. One that has expired says nothing."""
    return _matches(inspector, where, cursor.last, cursor.last_fingerprint) is False


def find_gap(
    inspector: Inspector, topic: str, cursors: dict[int, Cursor], spans: dict[int, range]
) -> Gap | None:
    held = {p: spans.get(p, range(0)) for p in cursors}
    shortened = [
        p
        for p, cursor in cursors.items()
        if cursor.next > held[p].stop
        or (p in spans and has_changed(inspector, TopicPartition(topic, p), cursor))
    ]
    if shortened and not _is_the_same_topic(inspector, topic, cursors, spans):
        return Gap(
            f"{topic} has been re-created: it no longer holds what was read from it",
            "keep what was learned and read the new topic from its start",
            {p: Cursor(held[p].start, removed=cursor.removed) for p, cursor in cursors.items()},
        )
    jumps, faults = {}, []
    for p in shortened:
        offset = _first_unread(inspector, TopicPartition(topic, p), cursors[p], held[p])
        jumps[p] = cursors[p]._replace(next=offset, last=-1)
        faults.append(
            f"partition {p} was truncated to offset {offset}, after {cursors[p].next} had been reached"
        )
    for p, cursor in cursors.items():
        if p not in jumps and (lost := held[p].start - cursor.next) > 0:
            jumps[p] = cursor._replace(next=held[p].start, removed=cursor.removed + lost)
            faults.append(
                f"offsets {cursor.next} to {held[p].start - 1} of partition {p} were deleted unread"
            )
    fault = f"Kafka has lost records of {topic} ({'; '.join(faults)})"
    return Gap(fault, "go on with the records not yet read", jumps) if jumps else None


def _is_the_same_topic(
    inspector: Inspector, topic: str, cursors: dict[int, Cursor], spans: dict[int, range]
) -> bool:
    """It is, if a record that was read still stands in its place, or has expired: a new topic starts at 0."""
    return cursors.keys() <= spans.keys() and any(
        0 <= offset < spans[p].start or _matches(inspector, TopicPartition(topic, p), offset, fingerprint)
        for p, cursor in cursors.items()
        for offset, fingerprint in (
            (cursor.first, cursor.first_fingerprint),
            (cursor.last, cursor.last_fingerprint),
        )
        if offset < spans[p].stop
    )


def _first_unread(inspector: Inspector, where: TopicPartition, cursor: Cursor, span: range) -> int:
    """Records written after a truncation take old offsets, but are later than all that were read."""
    newer = inspector.offset_after(where, cursor.latest_time) if cursor.latest_time >= 0 else None
    if newer is not None and newer < cursor.next:
        return newer
    return span.stop if cursor.next > span.stop else cursor.last


def _matches(inspector: Inspector, where: TopicPartition, offset: int, fingerprint: int) -> bool | None:
    record = inspector.record_at(where, offset) if offset >= 0 else None
    return _fingerprint(record) == fingerprint if record else None


def _fingerprint(record: Any) -> int:
    return zlib.crc32(record.value or b"", record.timestamp & 0xFFFFFFFF)
