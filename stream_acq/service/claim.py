"""Whether a state folder may publish to the topics, and from where it goes on."""

from collections.abc import Sequence

import msgspec
from kafka import TopicPartition

from bn_batch.common.errors import InputError
from stream_acq.sequential.events import Event
from stream_acq.service.errors import RunError
from stream_acq.service.messages import Checkpoint
from stream_acq.service.state import State
from stream_acq.service.topics import Inspector, Topics

_READ_AT_ONCE = 20_000  # offsets


def starting_point(
    state: State, inspector: Inspector, topics: Topics, owner: str, claimed: bool
) -> Checkpoint:
    """The checkpoint to go on from. `claimed` says that this process has published before."""
    manifest, journal = state.manifest, state.journal
    events = TopicPartition(topics.events, manifest.shard[0])
    known = last_checkpoint(inspector, TopicPartition(topics.checkpoints, manifest.shard[0]))
    relearn = f"run `stream-acq relearn --state {state.folder}`, which starts a new epoch"
    if known and claimed and known.owner != owner:
        raise RunError(
            f"fenced: another instance has taken over shard {manifest.shard[0]} of {topics.events}"
        )
    reached = journal.at(known.entry) if known else None
    continues = known is not None and reached is not None and reached.checksum == known.checksum
    ours = known is not None and known.state == manifest.id

    if known and ours and (not continues or known.epoch > manifest.epoch):
        raise InputError(
            f"{state.folder} is an old or diverged copy: {topics.events} has events from examples that "
            f"its journal lacks. Use the current folder. If that is lost, {relearn}"
        )
    if known and ours and known.epoch == manifest.epoch:
        if inspector.spans([events])[events.partition].stop < known.seq - manifest.first_seq:
            raise InputError(f"{topics.events} has been re-created, and its events are gone. Now {relearn}")
        return msgspec.structs.replace(known, owner=owner)

    latest = _last(inspector, events, Event)
    if manifest.standing != "replacing" and not ours:
        if known or latest:
            raise InputError(
                f"{topics.events} is written from another state folder than {state.folder}. If an instance "
                f"runs there, leave it or give other topics. If that folder is lost, {relearn}"
            )
        if manifest.standing == "published":
            raise InputError(
                f"{state.folder} has published before, but {topics.checkpoints} has no trace of it. Check "
                f"--bootstrap and the topic names. If the topics were deleted, {relearn}"
            )
    return Checkpoint(
        state=manifest.id,
        owner=owner,
        epoch=max([manifest.epoch] + [earlier.epoch + 1 for earlier in (known, latest) if earlier]),
        seq=latest.seq + 1 if latest else 0,
        digest=0,
        dead_letters=known.dead_letters if known and continues else journal.end.dead_letters,
        judged=min(known.judged, journal.end.examples) if known and continues else journal.end.examples,
        violations=known.violations if known else 0,
        entry=journal.end.entry,
        checksum=journal.end.checksum,
    )


def held_by_consumers(
    inspector: Inspector, events: TopicPartition, assumed: Sequence[str]
) -> tuple[str, ...]:
    """The constraints that the events leave accepted. If the topic lacks their start, it is `assumed`."""
    span = inspector.spans([events])[events.partition]
    standing: dict[str, bool] = {}  # by the latest event about each
    for stop in range(span.stop, span.start, -_READ_AT_ONCE):
        records = list(inspector.records(events, range(max(span.start, stop - _READ_AT_ONCE), stop)))
        for record in reversed(records):
            event = _decoded(record.value, events, Event)
            if event.constraint and event.type != "reject":
                standing.setdefault(event.constraint, event.type == "accept")
            if event.type == "reset" or not event.seq:
                return tuple(text for text in reversed(standing) if standing[text])
    standing |= {text: True for text in assumed if text not in standing}
    return tuple(text for text in reversed(standing) if standing[text])


def last_checkpoint(inspector: Inspector, where: TopicPartition) -> Checkpoint | None:
    return _last(inspector, where, Checkpoint)


def _last[Record: (Checkpoint, Event)](
    inspector: Inspector, where: TopicPartition, kind: type[Record]
) -> Record | None:
    value = inspector.last_value(where)
    return None if value is None else _decoded(value, where, kind)


def _decoded[Record: (Checkpoint, Event)](value: bytes, where: TopicPartition, kind: type[Record]) -> Record:
    try:
        return msgspec.json.decode(value, type=kind)
    except msgspec.DecodeError as error:
        raise InputError(
            f"{where.topic} holds a record that no release up to this one wrote ({error}): give other topics"
        ) from None
