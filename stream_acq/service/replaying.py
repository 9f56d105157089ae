"""Sending dead letters to the examples topic again, each at most once.

A receipt goes in the same transaction as the records. A consumer group's offset would not do: it expires, and
a new epoch can publish a dead letter again.
"""

from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from kafka import TopicPartition
from kafka.errors import CorruptRecordError, KafkaError

from bn_batch.common.errors import InputError
from stream_acq.service.cluster import Cluster
from stream_acq.service.messages import DeadLetter
from stream_acq.service.provisioning import KEPT, Need, ensure_topics
from stream_acq.service.topics import Inspector, Topics
from stream_acq.service.watching import follow

_LETTERS_AT_ONCE, _BYTES_AT_ONCE = 1000, 8 << 20
_decode = msgspec.json.Decoder(DeadLetter).decode


class _Origin(NamedTuple):
    """The timestamp tells apart the records of a topic that was re-created."""

    topic: str
    partition: int
    offset: int
    timestamp: int


class _Parcel(NamedTuple):
    origin: _Origin
    value: bytes
    content_type: str | None


class Replayed(msgspec.Struct):
    sent: int = 0
    repeated: int = 0  # replayed before
    unsendable: int = 0  # with no content to be had, or too large for the topic
    foreign: int = 0  # from another topic


def waiting_letters(cluster: Cluster, topics: Topics) -> Iterator[DeadLetter]:
    """Those that have not been replayed."""
    return _unreplayed(_published(cluster, topics), topics, _receipts(cluster, topics), Replayed())


def read_letters(path: Path) -> Iterator[DeadLetter]:
    try:
        with path.open("rb") as file:
            for number, line in enumerate(file, 1):
                if line.strip():
                    yield _letter(line, f"{path}, line {number},")
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None


def replay(cluster: Cluster, topics: Topics, letters: Iterable[DeadLetter] | None = None) -> Replayed:
    """Send the `letters`, by default all that are published, unless they have been replayed."""
    letters, tally = _published(cluster, topics) if letters is None else letters, Replayed()
    with closing(Inspector(cluster)) as inspector:
        for topic in (topics.examples, topics.dead_letters):
            if not inspector.partitions(topic):
                raise InputError(f"there is no topic {topic}: check the names, which are those of `serve`")
        traits = ensure_topics(cluster, {topics.examples: Need(), topics.receipts: Need(vital=KEPT)})
        if traits[topics.examples].compacted:
            raise InputError(
                f"{topics.examples} is compacted, so an old record could replace a newer one of its key: "
                "have its producer send the records again. --list shows them"
            )
        room, name = traits[topics.examples].room, f"stream-acq.{topics.receipts}"
        with cluster.closing(cluster.producer(transactional_id=name)) as producer:
            # First, so that a run that was killed is settled, and one that still runs can add no receipt.
            cluster.patiently(producer.init_transactions)
            fresh = _unreplayed(letters, topics, _receipts(cluster, topics), tally)
            for parcels in _grouped(_parcels(fresh, inspector, room, tally)):
                cluster.patiently(lambda: _commit(producer, topics, parcels))  # noqa: B023
                tally.sent += len(parcels)
    return tally


def _letter(text: bytes, place: str) -> DeadLetter:
    try:
        return _decode(text)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{place} is not a dead letter: {error}") from None


def _origin(letter: DeadLetter) -> _Origin:
    return _Origin(letter.topic, letter.partition, letter.offset, letter.timestamp)


def _published(cluster: Cluster, topics: Topics) -> Iterator[DeadLetter]:
    for values in follow(cluster, topics.dead_letters, from_start=True, forever=False):
        yield from (_letter(value, f"a record of {topics.dead_letters}") for value in values)


def _receipts(cluster: Cluster, topics: Topics) -> set[_Origin]:
    with closing(Inspector(cluster)) as inspector:
        if not inspector.partitions(topics.receipts):
            return set()
    decode = msgspec.json.Decoder(list[_Origin]).decode
    polls = follow(cluster, topics.receipts, from_start=True, forever=False)
    try:
        return {origin for values in polls for value in values for origin in decode(value)}
    except msgspec.DecodeError as error:
        raise InputError(f"{topics.receipts} holds a record that `replay` did not write: {error}") from None


def _unreplayed(
    letters: Iterable[DeadLetter], topics: Topics, done: set[_Origin], tally: Replayed
) -> Iterator[DeadLetter]:
    for letter in letters:
        if letter.topic != topics.examples:
            tally.foreign += 1
        elif _origin(letter) in done:
            tally.repeated += 1
        else:
            done.add(_origin(letter))
            yield letter


def _parcels(
    letters: Iterable[DeadLetter], inspector: Inspector, room: int, tally: Replayed
) -> Iterator[_Parcel]:
    for letter in letters:
        value = letter.value_base64 if letter.value is None else letter.value.encode()
        if value is None and letter.value_omitted:
            value = _at_origin(inspector, letter)
        if value and len(value) <= room:
            yield _Parcel(_origin(letter), value, letter.content_type)
        else:
            tally.unsendable += 1


def _at_origin(inspector: Inspector, letter: DeadLetter) -> bytes | None:
    where = TopicPartition(letter.topic, letter.partition)
    if where not in inspector.partitions(letter.topic):
        return None
    try:
        record = inspector.record_at(where, letter.offset)
    except CorruptRecordError:
        return None
    return record.value if record and record.timestamp == letter.timestamp else None


def _grouped(parcels: Iterable[_Parcel]) -> Iterator[list[_Parcel]]:
    group: list[_Parcel] = []
    size = 0
    for parcel in parcels:
        group.append(parcel)
        size += len(parcel.value)
        if len(group) == _LETTERS_AT_ONCE or size >= _BYTES_AT_ONCE:
            yield group
            group, size = [], 0
    if group:
        yield group


def _commit(producer: Any, topics: Topics, parcels: list[_Parcel]) -> None:
    partitions = producer.partitions_for(topics.examples)
    producer.begin_transaction()
    try:
        sends = [producer.send(topics.receipts, msgspec.json.encode([parcel.origin for parcel in parcels]))]
        for origin, value, content_type in parcels:
            headers = [("content-type", content_type.encode())] if content_type else None
            partition = origin.partition if origin.partition in partitions else None
            sends.append(producer.send(topics.examples, value, headers=headers, partition=partition))
        producer.commit_if_sent(sends)
    except KafkaError:
        with suppress(KafkaError):  # an open transaction would hold up the topic's readers for a minute
            producer.abort_transaction()
        raise
