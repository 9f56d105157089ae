"""Events and dead letters, each published exactly once."""

import time
from collections.abc import Sequence
from typing import Any

import msgspec
from kafka import OffsetAndMetadata, TopicPartition

from bn_batch.common.errors import InputError
from stream_acq.sequential.events import Event
from stream_acq.service.cluster import Cluster
from stream_acq.service.journal import Position
from stream_acq.service.loop import Step
from stream_acq.service.messages import Checkpoint, DeadLetter
from stream_acq.service.metrics import Metrics
from stream_acq.service.state import State, digest_of
from stream_acq.service.topics import Topics

HEARTBEAT_SECONDS = 5.0
_RECORDS_AT_ONCE = 10_000  # keeps a transaction far from its time limit, and bounds memory
_RECORD_OVERHEAD = 1024
_TRANSACTION_SECONDS = 8.0  # the client can lose a request when its broker restarts, and then waits for ever
_encode = msgspec.json.Encoder().encode


class Publisher:
    """`checkpoint` is what Kafka has committed. After any error, discard the publisher and load it again."""

    checkpoint: Checkpoint

    def __init__(
        self, cluster: Cluster, topics: Topics, state: State, metrics: Metrics, limits: dict[str, int]
    ) -> None:
        self._cluster, self._topics, self._state, self._metrics = cluster, topics, state, metrics
        self._letter_limit = limits[topics.dead_letters] - _RECORD_OVERHEAD
        self._shard = state.manifest.shard[0]
        self._name = f"stream-acq.{topics.events}.{self._shard}"
        self._beat_at = time.monotonic()
        self._producer = cluster.producer(
            transactional_id=self._name,
            batch_size=min(1 << 17, self._letter_limit, limits[topics.events] - _RECORD_OVERHEAD),
        )

    def close(self) -> None:
        self._cluster.close(self._producer)

    def fence(self) -> None:
        """Shut out any other instance of the shard, and settle the transaction that it left open."""
        self._cluster.patiently(self._producer.init_transactions)

    def claim(self, checkpoint: Checkpoint) -> None:
        self._commit(checkpoint)

    def publish(self, step: Step) -> None:
        """Send what the checkpoint does not cover yet: everything, except in a replay."""
        events, letters, position = step.events, step.batch.dead_letters, step.batch.position
        assert position
        sent = self.checkpoint.seq - events.first_seq
        if sent <= len(events):
            repeated = digest_of(events.table[:sent], step.digest) == self.checkpoint.digest
        else:
            repeated = position.entry < self.checkpoint.entry
        if not repeated:
            raise InputError(
                f"replaying {self._state.folder} does not give the events that were published from it, as "
                "when another release wrote them. Go back to that release, or run `stream-acq relearn`"
            )
        for start in range(sent, len(events), _RECORDS_AT_ONCE):
            some = events.table[start : start + _RECORDS_AT_ONCE]
            checkpoint = self._advanced(
                position, seq=self.checkpoint.seq + len(some), digest=digest_of(some, self.checkpoint.digest)
            )
            self._commit(checkpoint, events=events[start : start + len(some)])
            self._metrics.published(some, step.batch.produced)
        while (owed := position.dead_letters - self.checkpoint.dead_letters) > 0:
            some_letters = letters[-owed:][:_RECORDS_AT_ONCE]
            total = self.checkpoint.dead_letters + len(some_letters)
            self._commit(self._advanced(position, dead_letters=total), letters=some_letters)
        # With nothing to say, a transaction still finds an outage or a rival, and moves the group's offsets.
        if time.monotonic() - self._beat_at > HEARTBEAT_SECONDS:
            self.beat(position)

    def beat(self, position: Position) -> None:
        offsets = {
            TopicPartition(self._topics.examples, partition): OffsetAndMetadata(cursor.next, "", -1)
            for partition, cursor in self._state.journal.cursors().items()
        }
        self._commit(self._advanced(position), offsets=offsets)
        self._beat_at = time.monotonic()

    def _advanced(self, position: Position, **changes: int) -> Checkpoint:
        if position.entry > self.checkpoint.entry:
            changes |= {"entry": position.entry, "checksum": position.checksum}
        return msgspec.structs.replace(self.checkpoint, **changes)

    def _commit(
        self,
        checkpoint: Checkpoint,
        events: Sequence[Event] = (),
        letters: Sequence[DeadLetter] = (),
        offsets: dict[TopicPartition, Any] | None = None,
    ) -> None:
        topics, producer = self._topics, self._producer

        def transact() -> None:
            producer.begin_transaction()
            sends = [producer.send(topics.events, _encode(event), partition=self._shard) for event in events]
            sends += [producer.send(topics.dead_letters, self._fitted(one), partition=0) for one in letters]
            sends += [
                producer.send(topics.checkpoints, _encode(checkpoint), b"latest", partition=self._shard)
            ]
            if offsets:
                producer.send_offsets_to_transaction(offsets, self._name)
            for send in sends:
                send.get()  # the client would commit the rest of a transaction after some failed sends
            producer.commit_transaction()

        self._state.journal.make_durable()
        self._cluster.patiently(transact, _TRANSACTION_SECONDS)
        self.checkpoint = checkpoint
        self._metrics.committed()

    def _fitted(self, letter: DeadLetter) -> bytes:
        whole = _encode(letter)
        if len(whole) <= self._letter_limit:
            return whole
        return _encode(msgspec.structs.replace(letter, value=None, value_base64=None, value_omitted=True))
