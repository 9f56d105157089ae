"""Whether a state folder may publish to the topics, and from where it goes on."""

from typing import TypeVar

import msgspec
from kafka import TopicPartition

from bn_batch.common.errors import InputError
from stream_acq.sequential.events import Event
from stream_acq.service.errors import RunError
from stream_acq.service.messages import Checkpoint
from stream_acq.service.state import State
from stream_acq.service.topics import Inspector, Topics

Record = TypeVar("Record", Checkpoint, Event)


def starting_point(
    state: State, inspector: Inspector, topics: Topics, owner: str, claimed: bool
) -> Checkpoint:
    """The checkpoint to go on from. `claimed` says that this process has published before."""
    manifest, journal = state.manifest, state.journal
    events = TopicPartition(topics.events, manifest.shard[0])
    known = _last(inspector, TopicPartition(topics.checkpoints, manifest.shard[0]), Checkpoint)
    relearn = f"run `stream-acq relearn --state {state.folder} --problem FILE`, which starts a new epoch"
    if known and claimed and known.owner != owner:
        raise RunError(
            f"fenced: another instance has taken over shard {manifest.shard[0]} of {topics.events}"
        )
    reached = journal.at(known.entry) if known else None
    continues = known is not None and reached is not None and reached.checksum == known.checksum

    if known and known.state == manifest.id:
        if not continues:
            raise InputError(
                f"{state.folder} is an old or diverged copy: {topics.events} has events from examples that "
                f"its journal lacks. Use the current folder. If that is lost, {relearn}"
            )
        if inspector.spans([events])[events.partition].stop < known.seq - manifest.first_seq:
            raise InputError(f"{topics.events} has been re-created, and its events are gone. Now {relearn}")
        return msgspec.structs.replace(known, owner=owner)

    latest = _last(inspector, events, Event)
    if manifest.standing != "replacing":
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
        entry=journal.end.entry,
        checksum=journal.end.checksum,
    )


def _last(inspector: Inspector, where: TopicPartition, kind: type[Record]) -> Record | None:
    value = inspector.last_value(where)
    try:
        return None if value is None else msgspec.json.decode(value, type=kind)
    except msgspec.DecodeError as error:
        raise InputError(
            f"{where.topic} ends in a record that this release did not write ({error}): give other topics"
        ) from None
