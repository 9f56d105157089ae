"""Events, violations and dead letters, each published exactly once."""

import logging
import time
from collections.abc import Sequence
from typing import Any

import msgspec
import numpy as np
from kafka import OffsetAndMetadata, TopicPartition

from stream_acq.sequential.events import Event
from stream_acq.service.cluster import Cluster
from stream_acq.service.entries import NO_PARTITION, Position
from stream_acq.service.loop import Step
from stream_acq.service.messages import Checkpoint, DeadLetter, ViolationRecord
from stream_acq.service.metrics import Metrics
from stream_acq.service.provisioning import Traits
from stream_acq.service.snapshots import digest_of
from stream_acq.service.sparing import Sparing
from stream_acq.service.state import State
from stream_acq.service.topics import Topics

HEARTBEAT_SECONDS = 5.0
_RECORDS_AT_ONCE = 10_000  # keeps a transaction far from its time limit, and bounds memory
_TRANSACTION_SECONDS = 8.0  # the client can lose a request when its broker restarts, and then waits for ever
_encode = msgspec.json.Encoder().encode
log = logging.getLogger(__name__)


class Diverged(Exception):
    """A replay does not give the events that were published, though the engine's signature is the same."""


class Publisher:
    """`checkpoint` is what Kafka has committed. After any error, discard the publisher and load it again."""

    checkpoint: Checkpoint

    def __init__(
        self, cluster: Cluster, topics: Topics, state: State, metrics: Metrics, traits: dict[str, Traits]
    ) -> None:
        self._cluster, self._topics, self._state, self._metrics = cluster, topics, state, metrics
        self._letter_limit = traits[topics.dead_letters].room
        self._shard = state.manifest.shard[0]
        self._name = f"stream-acq.{topics.events}.{self._shard}"
        self._beat_at, self._tell_of_letters = time.monotonic(), Sparing(log)
        room = min(traits[topic].room for topic in (topics.events, topics.violations, topics.dead_letters))
        self._producer = cluster.producer(transactional_id=self._name, batch_size=min(1 << 17, room))

    def close(self) -> None:
        self._cluster.close(self._producer)

    def fence(self) -> None:
        """Shut out any other instance of the shard, and settle the transaction that it left open."""
        self._cluster.patiently(self._producer.init_transactions)

    def claim(self, checkpoint: Checkpoint, problem: bytes | None) -> None:
        self._commit(msgspec.structs.replace(checkpoint, problem_at=None), problem=problem)

    def publish(self, step: Step) -> None:
        """Send what the checkpoint does not cover yet: everything, except in a replay."""
        events, letters, position = step.events, step.entry.dead_letters, step.entry.position
        assert position
        sent = self.checkpoint.seq - events.first_seq
        if sent <= len(events):
            repeated = digest_of(events.table[:sent], step.digest) == self.checkpoint.digest
        else:
            repeated = position.entry < self.checkpoint.entry
        if not repeated:
            raise Diverged
        owed = position.dead_letters - self.checkpoint.dead_letters
        letters, violations = letters[-owed:] if owed > 0 else (), self._violations(step)
        for start in range(0, max(len(events) - sent, len(letters), len(violations)), _RECORDS_AT_ONCE):
            span, old = slice(start, start + _RECORDS_AT_ONCE), self.checkpoint
            table, some_letters, some_violations = events.table[sent:][span], letters[span], violations[span]
            first = self._state.manifest.first_example
            checkpoint = self._advanced(
                position,
                seq=old.seq + len(table),
                digest=digest_of(table, old.digest),
                dead_letters=old.dead_letters + len(some_letters),
                violations=old.violations + len(some_violations),
                judged=first + some_violations[-1].example + 1 if some_violations else old.judged,
            )
            some_events = events[sent + start : sent + start + len(table)] if len(table) else ()
            self._commit(checkpoint, some_events, some_letters, some_violations)
            if len(table):
                self._metrics.published(table, step.entry.produced)
        if letters:
            last = letters[-1]
            self._tell_of_letters(
                "%d record(s) so far could not be read, and are in %s. The latest, at offset %d of partition "
                "%d: %.300r",
                *(position.dead_letters, self._topics.dead_letters, last.offset, last.partition, last.reason),
            )
        # With nothing to say, a transaction still finds an outage or a rival, and moves the group's offsets.
        if time.monotonic() - self._beat_at > HEARTBEAT_SECONDS:
            self.beat(position)

    def beat(self, position: Position) -> None:
        offsets = {
            TopicPartition(self._topics.examples, partition): OffsetAndMetadata(cursor.next, "", -1)
            for partition, cursor in self._state.journal.cursors().items()
        }
        judged = max(self.checkpoint.judged, position.examples)
        self._commit(self._advanced(position, judged=judged), offsets=offsets)
        self._beat_at = time.monotonic()

    def _violations(self, step: Step) -> list[ViolationRecord]:
        """Those of records in Kafka that have not been judged, in this epoch or an earlier one."""
        entry, manifest = step.entry, self._state.manifest
        assert entry.position
        from_kafka = any(stretch.partition != NO_PARTITION for stretch in entry.stretches)
        if entry.position.examples <= self.checkpoint.judged or not from_kafka:
            return []
        found = [
            one
            for one in step.events.violations
            if manifest.first_example + one.example >= self.checkpoint.judged
        ]
        if not found:
            return []
        before = entry.position.examples - len(entry.examples.labels) - manifest.first_example
        origins = entry.origins(np.array([one.example - before for one in found])).tolist()
        topic, place = self._topics.examples, (self._shard, manifest.epoch)
        return [
            ViolationRecord(topic, partition, offset, row, one.example, one.violated, *place)
            for one, (partition, offset, row) in zip(found, origins, strict=True)
            if partition != NO_PARTITION and offset >= manifest.covered.get(partition, 0)
        ]

    def _advanced(self, position: Position, **changes: int) -> Checkpoint:
        if position.entry > self.checkpoint.entry:
            changes |= {"entry": position.entry, "checksum": position.checksum}
        return msgspec.structs.replace(self.checkpoint, **changes)

    def _commit(
        self,
        checkpoint: Checkpoint,
        events: Sequence[Event] = (),
        letters: Sequence[DeadLetter] = (),
        violations: Sequence[ViolationRecord] = (),
        offsets: dict[TopicPartition, Any] | None = None,
        problem: bytes | None = None,
    ) -> None:
        topics, producer = self._topics, self._producer

        def begin() -> list[Any]:
            nonlocal checkpoint
            producer.begin_transaction()
            if problem:
                sent = producer.send(topics.checkpoints, problem, b"problem", partition=self._shard).get()
                checkpoint = msgspec.structs.replace(checkpoint, problem_at=sent.offset)
            sends = [producer.send(topics.events, _encode(event), partition=self._shard) for event in events]
            sends += [
                producer.send(topics.violations, _encode(one), partition=self._shard) for one in violations
            ]
            sends += [producer.send(topics.dead_letters, self._fitted(one), partition=0) for one in letters]
            sends += [
                producer.send(topics.checkpoints, _encode(checkpoint), b"latest", partition=self._shard)
            ]
            if offsets:
                producer.send_offsets_to_transaction(offsets, self._name)
            return sends

        sends = self._cluster.patiently(begin, _TRANSACTION_SECONDS)
        # The records travel meanwhile. No reader sees them before the commit.
        self._state.journal.make_durable()
        self._cluster.patiently(lambda: producer.commit_if_sent(sends), _TRANSACTION_SECONDS)
        self.checkpoint = checkpoint
        self._metrics.committed(checkpoint.violations)

    def _fitted(self, letter: DeadLetter) -> bytes:
        whole = _encode(letter)
        if len(whole) <= self._letter_limit:
            return whole
        return _encode(msgspec.structs.replace(letter, value=None, value_base64=None, value_omitted=True))
