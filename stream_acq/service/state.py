"""The state folder: a manifest, the journal and the latest snapshot."""

import fcntl
import logging
import os
import uuid
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Self

import msgspec
import numpy as np

from bn_batch.common.errors import InputError
from stream_acq.problem import Problem, problem_from_dict, problem_to_dict
from stream_acq.sequential.engine import Engine
from stream_acq.sequential.events import Events
from stream_acq.service.journal import Batch, Journal, Position
from stream_acq.service.storage import lock, storing

JOURNAL, SNAPSHOT = "journal.sqlite", "snapshot.npz"
_HEADER = "__header__"
log = logging.getLogger(__name__)


class Manifest(msgspec.Struct, kw_only=True, frozen=True):
    """What the folder learns. `standing` says whether Kafka knows this `id`, or it may replace another."""

    id: str = msgspec.field(default_factory=lambda: uuid.uuid4().hex)
    problem: dict[str, Any]
    shard: tuple[int, int] = (0, 1)
    epoch: int = 0
    first_seq: int = 0
    origin: Position = Position()  # the epoch's examples come after it
    standing: Literal["unpublished", "published", "replacing"] = "unpublished"
    examples_topic: str | None = None
    files: tuple[tuple[int, int], ...] = ()  # the size and checksum of the examples of each file learned
    unfinished: Position | None = None  # a file is being added after this


class _SnapshotHeader(msgspec.Struct):
    epoch: tuple[str, int, int]  # the manifest's id, epoch and first seq
    position: Position
    seq: int
    digest: int


@dataclass
class Learning:
    """An engine, the journal position that it has reached, and the CRC-32 of its events so far."""

    engine: Engine
    position: Position
    digest: int = 0

    def advance(self, batch: Batch) -> Events:
        events = self.engine.update(batch.rows, batch.labels)
        self.digest = digest_of(events.table, self.digest)
        self.position = batch.position or self.position
        return events


def digest_of(table: np.ndarray, digest: int) -> int:
    return zlib.crc32(table.tobytes(), digest)


class State:
    """A state folder, opened for reading, or locked for writing if given the manifest for a new one."""

    def __init__(self, folder: Path, new: Manifest | None = None) -> None:
        self.folder = folder = Path(folder)
        with ExitStack() as stack:
            if new:
                refusal = f"{folder} is in use by another instance: stop that one, or give another --state"
                stack.enter_context(lock(folder / "lock", refusal))
            if not (folder / JOURNAL).exists() and not new:
                raise InputError(f"{folder} is not a state folder: `serve` and `learn --state` make one")
            # Readers share a lock on the folder itself, which holds retention back.
            self._handle = os.open(folder, os.O_RDONLY)
            stack.callback(os.close, self._handle)
            if not new:
                fcntl.flock(self._handle, fcntl.LOCK_SH)
            self.journal = Journal(folder / JOURNAL, writable=new is not None)
            stack.callback(self.journal.close)
            stored = self.journal.note("manifest")
            if stored is None and new and not self.journal.end.entry and not (folder / SNAPSHOT).exists():
                self.adopt(new)
            else:
                try:
                    self._take(msgspec.json.decode(stored or b"", type=Manifest))
                except msgspec.DecodeError as error:
                    raise self.journal.damaged("it is empty or has lost its manifest") from error
            if new:
                self.take_back()
            self._stack = stack.pop_all()

    @classmethod
    def for_learning(cls, folder: Path, problem: Problem, shard: tuple[int, int] = (0, 1)) -> Self:
        """Lock the folder, and see that it learns this problem."""
        wanted = Manifest(problem=problem_to_dict(problem), shard=shard)
        state = cls(folder, wanted)
        held, asked = problem_to_dict(state.problem), wanted.problem
        changed = [f"`{key}`" for key in held | asked if held.get(key) != asked.get(key)]
        if held["variables"] == asked["variables"] and list(held["variables"]) != list(asked["variables"]):
            changed.append("the order of `variables`")
        changed += ["--shard"] * (state.manifest.shard != shard)
        if changed and state.is_blank:
            state.adopt(wanted)
        elif changed == ["`name`"] and state.manifest.standing != "published":
            state.amend(problem=asked)  # the name only picks the topics
        elif changed:
            state.close()
            raise InputError(
                f"{folder} was learned with other settings for {' and '.join(changed)}. Go back to those "
                f"(`stream-acq init --state {folder}` prints its problem file), or run "
                f"`stream-acq relearn --state {folder} --problem FILE` to learn again from its journal"
            )
        return state

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._stack.close()

    @property
    def is_blank(self) -> bool:
        """Whether nothing depends on the folder's settings yet."""
        return not self.journal.end.entry and self.manifest.standing == "unpublished"

    def follow(self, topic: str) -> None:
        """See that the folder reads this topic. It is bound to one by the first example from there."""
        if self.manifest.examples_topic in (None, topic):
            return
        if self.journal.end.examples > sum(count for count, _ in self.manifest.files):
            raise InputError(
                f"{self.folder} reads {self.manifest.examples_topic}, not {topic}: give that topic, or "
                "another --state"
            )
        self.journal.forget_cursors()
        self.amend(examples_topic=topic)

    def take_back(self) -> None:
        """Drop the part of a file that a failed or killed run left, which a rerun would count twice."""
        if self.manifest.unfinished is not None:
            self.journal.drop_after(self.manifest.unfinished)
            self.amend(unfinished=None)

    def adopt(self, manifest: Manifest) -> None:
        self.journal.write_note("manifest", msgspec.json.encode(manifest))
        self._take(manifest)

    def amend(self, **changes: Any) -> None:
        self.adopt(msgspec.structs.replace(self.manifest, **changes))

    def _take(self, manifest: Manifest) -> None:
        self.manifest, self.problem = manifest, problem_from_dict(manifest.problem)

    def batches(self, after: Position | None = None) -> Iterator[Batch]:
        """The journal after a position; by default, all that it holds."""
        return self.journal.read(after or self.journal.start(), self.problem.dtype, len(self.problem.cells))

    def trim(self, entry: int) -> bool:
        """Drop the journal before an entry, unless another process is reading the folder."""
        try:
            fcntl.flock(self._handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        self.journal.drop_before(entry)
        fcntl.flock(self._handle, fcntl.LOCK_UN)
        return True

    def resume(self, published: tuple[int, int] | None = None) -> Learning:
        """The snapshot, or else the epoch's start. The caller replays `batches(learning.position)`.

        `published` counts events and dead letters. A snapshot past either would hide some, so it is not used.
        """
        try:
            if learning := self._load_snapshot(published):
                return learning
        except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile, msgspec.DecodeError) as error:
            log.warning("%s cannot be used (%s): replaying the journal", self.folder / SNAPSHOT, error)
        if self.journal.start().entry > self.manifest.origin.entry:
            raise InputError(
                f"{self.folder} has no snapshot that this release can use, and retention has removed the "
                "journal's first examples. Go back to the release or backup that had one, or run "
                "`stream-acq relearn` to learn from the examples that remain"
            )
        return Learning(self._new_engine(), self.manifest.origin)

    def caught_up(self) -> Learning:
        learning = self.resume()
        for batch in self.batches(learning.position):
            learning.advance(batch)
        return learning

    def freeze(self, learning: Learning) -> dict[str, np.ndarray]:
        """A copy of the learning for `save`, which may then run in another thread."""
        self.journal.make_durable()
        header = _SnapshotHeader(self._epoch(), learning.position, learning.engine.seq, learning.digest)
        return learning.engine.snapshot() | {_HEADER: np.frombuffer(msgspec.json.encode(header), np.uint8)}

    def save(self, arrays: dict[str, Any]) -> None:
        with storing(self.folder / SNAPSHOT) as file:
            np.savez(file, **arrays)

    def _load_snapshot(self, published: tuple[int, int] | None) -> Learning | None:
        if not (self.folder / SNAPSHOT).exists():
            return None
        with (self.folder / SNAPSHOT).open("rb") as file, np.load(file, allow_pickle=False) as stored:
            header = msgspec.json.decode(stored[_HEADER].tobytes(), type=_SnapshotHeader)
            if header.epoch != self._epoch() or self.journal.at(header.position.entry) != header.position:
                return None
            if published and (header.seq > published[0] or header.position.dead_letters > published[1]):
                return None
            engine = self._new_engine()
            engine.restore({name: stored[name] for name in stored.files if name != _HEADER})
        return Learning(engine, header.position, header.digest)

    def _epoch(self) -> tuple[str, int, int]:
        return self.manifest.id, self.manifest.epoch, self.manifest.first_seq

    def _new_engine(self) -> Engine:
        manifest = self.manifest
        return Engine(self.problem, shard=manifest.shard, epoch=manifest.epoch, first_seq=manifest.first_seq)


def read_engine(state_dir: Path) -> Engine:
    """The learner as of the journal's end. Safe while `serve` runs."""
    with State(state_dir) as state:
        return state.caught_up().engine


def read_problem(state_dir: Path) -> Problem | None:
    """The problem that a folder is bound to, or None if it is new or blank."""
    if not (state_dir / JOURNAL).exists():
        return None
    with State(state_dir) as state:
        return None if state.is_blank else state.problem
