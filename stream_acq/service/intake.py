"""Entries for the journal, from every partition of a topic. It never skips a record unasked."""

import logging
import time
import zlib
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain
from typing import Any, NamedTuple

import msgspec
from kafka import TopicPartition
from kafka.errors import CorruptRecordError

from bn_batch.common.errors import InputError
from stream_acq.service.cluster import PARTITION_CHECK_SECONDS, Cluster
from stream_acq.service.continuity import after_reading, find_gap, has_changed
from stream_acq.service.decoding import Decode, content_type
from stream_acq.service.entries import Cursor, Entry, Stretch, stretches_of
from stream_acq.service.errors import Outage
from stream_acq.service.messages import DeadLetter
from stream_acq.service.sparing import Sparing
from stream_acq.service.state import State
from stream_acq.service.topics import Inspector, Start, first_offsets

# A topic cannot be deleted, made again and refilled without a pause in the records.
_SUSPICIOUS_PAUSE = 0.1
_BACKLOG = 2000  # examples
_LONGEST_REASON = 2000
log = logging.getLogger(__name__)


class _Fetched(NamedTuple):
    records: dict[TopicPartition, list[Any]]
    moved: dict[int, Cursor]
    lag: int  # after them


class Intake:
    """`lag` is how many records lie ahead, and `removed` how many Kafka has removed unread."""

    def __init__(
        self,
        cluster: Cluster,
        inspector: Inspector,
        topic: str,
        state: State,
        decode: Decode,
        compacted: bool | None,
    ) -> None:
        self._cluster, self._inspector, self._topic, self._state = cluster, inspector, topic, state
        self._decode = decode
        self._cursors = state.journal.cursors()
        self._partitions: list[TopicPartition] = []
        self._checked_at = self._received_at = self._located_at = time.monotonic()
        self._compacted, self._tell_removed = compacted, Sparing(log)
        self.lag, self.removed = 0, self._removed()
        self._fetcher, self._decoder = ThreadPoolExecutor(1, "fetch"), ThreadPoolExecutor(1, "decode")
        self._ahead: deque[Future[tuple[Entry, int]]] = deque()
        self._has_failed = False
        self._consumer = cluster.consumer(
            # The client asks for the next fetch only once a poll has taken the whole of this one.
            max_poll_records=50_000,
            max_partition_fetch_bytes=4 << 20,
            fetch_max_bytes=4 << 20,
            metadata_max_age_ms=1000 * PARTITION_CHECK_SECONDS,
        )

    def open(self, start: Start, accepted_gap: str | None) -> Entry:
        """Go to the journal's offsets. The entry has no examples: it records where reading starts."""
        partitions = self._current_partitions()
        spans = self._inspector.spans(partitions)
        if not self._cursors:
            moved = {p: Cursor(offset) for p, offset in first_offsets(spans, start).items()}
        else:
            moved = {partition: Cursor(0) for partition in spans if partition not in self._cursors}
            moved |= self._jumps(self._cursors | moved, spans, accepted_gap)
        self._cursors |= moved
        if self._compacted:
            log.warning("%s is compacted, so Kafka may remove records before they are read.", self._topic)
        self.removed = self._removed()
        letters = [
            letter for where in partitions for letter in self._pass_unreadable(where, spans[where.partition])
        ]
        moved |= {letter.partition: self._cursors[letter.partition] for letter in letters}
        self._follow(partitions)
        return self._entry(_Fetched({}, moved, 0))[0]._replace(dead_letters=self._owed(letters))

    def close(self) -> None:
        self._decoder.shutdown()
        self._fetcher.shutdown()
        self._cluster.close(self._consumer)

    def poll(self) -> Entry:
        """Whatever has arrived, at once; or, after a short wait, nothing.

        In a backlog, the next entry is decoded and the one after it fetched while the caller learns this one.
        Otherwise they are not, since they would lack the records that arrive meanwhile, and delay them.
        """
        entry, self.lag = self._ahead.popleft().result() if self._ahead else self._entry(self._fetch())
        # Records of many examples count for more. A partition may end with a transaction marker.
        records = sum(stretch.records for stretch in entry.stretches) or 1
        behind = (self.lag - len(self._partitions)) * max(1, len(entry.examples.labels) // records)
        depth = 2 if entry.cursors and behind > _BACKLOG else 0
        while len(self._ahead) < depth:
            fetching = self._fetcher.submit(self._fetch)
            self._ahead.append(self._decoder.submit(lambda ahead: self._entry(ahead.result()), fetching))
        return entry

    def _fetch(self) -> _Fetched:
        if self._has_failed:  # after an exception, the client's next poll may hang
            raise Outage("an earlier poll has failed")
        self._has_failed = True
        if time.monotonic() - self._checked_at > PARTITION_CHECK_SECONDS:
            self._follow(self._current_partitions())
        polled = self._consumer.poll(timeout_ms=200)
        now = time.monotonic()
        if polled:
            if now - self._received_at > _SUSPICIOUS_PAUSE and any(
                has_changed(self._inspector, where, self._cursors[where.partition]) for where in polled
            ):
                raise Outage(f"{self._topic} has changed")
            self._received_at = time.monotonic()
        moved = {}
        for where, records in polled.items():
            cursor = self._cursors[where.partition]
            skipped = records[-1].offset + 1 - cursor.next - len(records)
            moved[where.partition] = after_reading(self._skipping(cursor, skipped), records)
        self._cursors |= moved
        if not polled or now - self._located_at > 1:
            moved |= self._past_markers()
            self._cursors |= moved
            self._located_at = now
        ends = [(self._consumer.highwater(where), where.partition) for where in self._partitions]
        lag = sum(max(0, end - self._cursors[p].next) for end, p in ends if end is not None)
        if self._compacted and (removed := self._removed()) > self.removed:
            self._tell_removed(
                "Compaction has removed %d unread record(s) of %s so far.", removed, self._topic
            )
            self.removed = removed
        self._has_failed = False
        return _Fetched(polled, moved, lag)

    def _skipping(self, cursor: Cursor, offsets: int) -> Cursor:
        """The client shows no difference between a record that is gone and a transaction marker."""
        return cursor._replace(removed=cursor.removed + offsets) if self._compacted else cursor

    def _removed(self) -> int:
        return sum(cursor.removed for cursor in self._cursors.values())

    def _entry(self, fetched: _Fetched) -> tuple[Entry, int]:
        polled, moved, lag = fetched
        records = list(chain.from_iterable(polled.values()))
        decoded = self._decode(records)
        letters = self._owed(_dead_letter(records[place], reason) for place, reason in decoded.errors)
        stretches: list[Stretch] = []
        counts = decoded.counts
        for where, some in polled.items():
            offsets: Sequence[int] = range(some[0].offset, some[-1].offset + 1)
            if len(offsets) > len(some):
                offsets = [record.offset for record in some]
            stretches += stretches_of(where.partition, offsets, counts[: len(some)])
            counts = counts[len(some) :]
        produced = records[0].timestamp / 1000 if records else None
        return Entry(decoded.examples, letters, moved, stretches, produced=produced), lag

    def _owed(self, letters: Iterable[DeadLetter]) -> list[DeadLetter]:
        manifest = self._state.manifest
        if manifest.shard[0]:
            return []
        return [letter for letter in letters if letter.offset >= manifest.covered.get(letter.partition, 0)]

    def _pass_unreadable(self, where: TopicPartition, span: range) -> Iterator[DeadLetter]:
        """A record that broke the client ends a session. If it does so again, it is a dead letter."""
        while (cursor := self._cursors[where.partition]).next in span:
            try:
                self._inspector.record_at(where, cursor.next)
                return
            except CorruptRecordError as error:
                self._cursors[where.partition] = cursor._replace(next=cursor.next + 1, last=-1)
                reason = f"the Kafka client cannot read this record, or one before it in its batch: {error}"
                origin = where._asdict() | {"offset": cursor.next, "timestamp": -1}
                yield DeadLetter(**origin, reason=reason[:_LONGEST_REASON], value_omitted=True)

    def _past_markers(self) -> dict[int, Cursor]:
        """Transaction markers and aborted records take offsets too."""
        moved = {}
        for where in self._partitions:
            cursor, position = self._cursors[where.partition], self._consumer.position(where, timeout_ms=0)
            if position is not None and position > cursor.next:
                moved[where.partition] = self._skipping(cursor, position - cursor.next)._replace(
                    next=position
                )
        return moved

    def _current_partitions(self) -> list[TopicPartition]:
        partitions = self._cluster.partitions(self._consumer, self._topic)
        self._checked_at = time.monotonic()
        if not partitions:
            raise Outage(f"{self._topic} is gone")
        return partitions

    def _follow(self, partitions: list[TopicPartition]) -> None:
        if added := [where for where in partitions if where not in self._partitions]:
            self._partitions += added
            self._consumer.assign(self._partitions)
            for where in added:
                self._consumer.seek(where, self._cursors.setdefault(where.partition, Cursor(0)).next)
            log.info("Reading %d partition(s) of %s.", len(self._partitions), self._topic)

    def _jumps(
        self, cursors: dict[int, Cursor], spans: dict[int, range], accepted_gap: str | None
    ) -> dict[int, Cursor]:
        """Where reading must go on if the topic no longer continues the journal."""
        gap = find_gap(self._inspector, self._topic, cursors, spans)
        if gap is None:
            return {}
        # The token changes with the journal, so one left in a deployment excuses no later gap.
        token = f"{zlib.crc32(msgspec.json.encode([self._state.manifest.id, self._state.journal.end])):08x}"
        if accepted_gap != token:
            raise InputError(f"{gap.fault}. To {gap.remedy}, start once with --accept-gap {token}")
        log.warning("%s. Going on, as --accept-gap asks.", gap.fault)
        manifest = self._state.manifest
        self._state.amend(
            covered={p: offset for p, offset in manifest.covered.items() if p not in gap.cursors},
            inference=manifest.inference_after_gap,
        )
        return gap.cursors


def _dead_letter(record: Any, reason: str) -> DeadLetter:
    letter = DeadLetter(
        topic=record.topic,
        partition=record.partition,
        offset=record.offset,
        timestamp=record.timestamp,
        reason=reason[:_LONGEST_REASON].encode(errors="replace").decode(),
        content_type=content_type(record),
    )
    if record.value is not None:
        try:
            letter.value = record.value.decode()
        except UnicodeDecodeError:
            letter.value_base64 = record.value
    return letter
