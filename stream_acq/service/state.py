"""A state folder's learner: going on with its epoch, or starting the next."""

import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from stream_acq.examples.value import Examples, no_examples
from stream_acq.problem import Problem
from stream_acq.sequential.engine import Engine
from stream_acq.service import format1
from stream_acq.service.entries import Cursor, Entry, Position
from stream_acq.service.folder import JOURNAL, MANIFEST, Folder
from stream_acq.service.learners import engine_for
from stream_acq.service.manifest import Inference, Manifest
from stream_acq.service.packing import pack, stacked, unpack
from stream_acq.service.snapshots import SNAPSHOT, Arrays, Learning, SnapshotHeader, read_snapshot, unusable
from stream_acq.service.storage import storing

_SALVAGED = "salvaged examples"
_VERIFIED_AT_ONCE = 64 << 20  # bytes
log = logging.getLogger(__name__)


class State(Folder):
    _salvaged: bytes | None = None  # in place of the journal's note, which a reader cannot write

    def new_engine(self) -> Engine:
        """At the start of the epoch."""
        self.require_problem()
        manifest = self.manifest
        return engine_for(
            self.problem,
            shard=manifest.shard,
            epoch=manifest.epoch,
            first_seq=manifest.first_seq,
            carried=manifest.carried,
        )

    def resume(self, published: tuple[int, int] | None = None) -> Learning | None:
        """The snapshot, or else the epoch's start. None if the epoch cannot go on.

        `published` counts events and dead letters. A snapshot past either would hide some, so it is not used.
        """
        engine = self.new_engine()
        if self.manifest.signature != engine.signature:
            if not self.is_blank:
                return None
            self.amend(signature=engine.signature)
        if found := read_snapshot(self.folder):
            header, position = found[0], found[0].position
            hides = published and (header.seq > published[0] or position.dead_letters > published[1])
            if not hides and self._holds(header) and header.belongs_to(self.manifest):
                if self._restored(engine, found[1]):
                    return Learning(engine, position, header.digest)
                engine = self.new_engine()
        self._pass_damage()
        origin = self.manifest.origin
        return Learning(engine, origin) if self.journal.start().entry <= origin.entry else None

    def move_on(self, **changes: Any) -> Learning:
        """Assume the next epoch: the examples that remain, after the constraints accepted on the others."""
        self._pass_damage()
        old, start, found = self.manifest, self.journal.start(), read_snapshot(self.folder)
        carried, salvaged = old.carried, old.salvaged if start == old.origin else 0
        if start.examples and old.signature is None:
            carried, salvaged = self._salvage(found[1] if found and found[0].epoch[0] == old.id else {})
        elif start.examples or carried:
            carried = self._accepted()
        epoch = {
            "standing": "replacing" if old.standing == "replacing" else "unpublished",
            "epoch": old.epoch + 1,
            "first_seq": found[0].seq if found else old.first_seq,
            "origin": start,
            "salvaged": salvaged,
            "carried": carried,
            "accepted": None,
        }
        return Learning(self._open_epoch(msgspec.structs.replace(old, **epoch | changes)), start)

    def start_over(self, problem: dict[str, Any], inference: Inference, spans: dict[int, range]) -> None:
        """Take a problem that the journal's examples do not fit, and read the topic again."""
        old, end, read = self.manifest, self.journal.end, self.journal.cursors()
        wanted = {p: (inference.start or {}).get(p, 0) for p in spans}
        has_expired = any(span.start > wanted[p] for p, span in spans.items())
        origin = end._replace(entry=end.entry + 1, examples=0, solutions=0)
        new = Manifest(
            problem=problem,
            inference=inference,
            shard=old.shard,
            standing=old.standing if old.awaits_problem else "replacing",
            epoch=old.epoch + (not old.awaits_problem),
            examples_topic=old.examples_topic,
            origin=origin,
            carried=self._accepted() if has_expired and not old.awaits_problem else (),
            covered=old.covered | {p: max(cursor.next, old.covered.get(p, 0)) for p, cursor in read.items()},
            retained=old.retained,
        )
        self._open_epoch(new)
        cursors = {p: Cursor(max(wanted[p], span.start)) for p, span in spans.items()}
        self.journal.start_over(origin, cursors, MANIFEST, msgspec.json.encode(self.manifest))

    def ahead_of(self, learning: Learning) -> Iterator[Entry]:
        """What is left to learn. The first entry opens a new epoch, and comes even if it is empty."""
        start = learning.position
        opens = self.manifest.salvaged and not learning.engine.examples and start == self.manifest.origin
        yield Entry(self._salvaged_examples() if opens else no_examples(self.problem), position=start)
        yield from self.entries(start)

    def caught_up(self, learning: Learning | None = None) -> Learning:
        """At the journal's end. By default, the folder's own learning is brought there."""
        learning = learning or self.resume() or self.move_on()
        for entry in self.ahead_of(learning):
            learning.advance(entry)
        return learning

    def freeze(self, learning: Learning) -> Arrays:
        """A copy of the learning for `save`, which may then run in another thread."""
        self.journal.make_durable()
        return learning.frozen(self.manifest)

    def save(self, arrays: dict[str, Any]) -> None:
        with storing(self.folder / SNAPSHOT) as file:
            np.savez(file, **arrays)

    def verify(self, after: Position, end: int, most_bytes: int) -> Position:
        """Check some entries, and say how far that came.

        If one is damaged, the journal starts after it from then on. That takes a snapshot which has learned
        from it, or else examples would be lost that nothing stands for.
        """
        reached, damage = self.journal.verify(after, end, most_bytes)
        if damage is None:
            return reached
        found = read_snapshot(self.folder)
        saved = found[0].position if found and self._holds(found[0]) else Position()
        if saved.entry <= reached.entry:
            raise damage
        # The entry after the damaged one is checked against it, so it may fail too.
        beyond = min(self.journal.at(reached.entry + 2) or saved, saved)
        log.error(
            "%s is damaged after example %d: check the disk. The model is kept, but the examples before %d "
            "can no longer be learned again.",
            *(self.journal.path, reached.examples, beyond.examples),
        )
        self.amend(floor=beyond.entry, accepted=self._accepted())
        return beyond

    def forget_salvaged(self) -> None:
        self._salvaged = None
        if self.journal.note(_SALVAGED):
            self.journal.write_note(_SALVAGED, b"")

    def _open_epoch(self, manifest: Manifest) -> Engine:
        """Assume the manifest, with the signature of the engine that it gives."""
        self.assume(manifest)
        engine = self.new_engine()
        self.assume(msgspec.structs.replace(manifest, signature=engine.signature))
        return engine

    def _holds(self, header: SnapshotHeader) -> bool:
        return self.journal.at(header.position.entry) == header.position

    def _restored(self, engine: Engine, arrays: Arrays) -> bool:
        try:
            engine.restore(arrays)
        except (ValueError, KeyError) as error:
            unusable(self.folder, error)
            return False
        return True

    def _accepted(self) -> tuple[str, ...]:
        """As of the snapshot, or else of the last time that the journal lost examples."""
        manifest, found, engine = self.manifest, read_snapshot(self.folder), self.new_engine()
        readable = found and found[0].belongs_to(manifest) and manifest.signature == engine.signature
        if found and readable and self._restored(engine, found[1]):
            return tuple(engine.accepted_texts())
        return manifest.carried if manifest.accepted is None else manifest.accepted

    def _pass_damage(self) -> None:
        """Check all of the journal, before a replay depends on it."""
        after, end = self.journal.start(), self.journal.end.entry
        while after.entry < end:
            after = self.verify(after, end, _VERIFIED_AT_ONCE)

    def _salvage(self, arrays: Arrays) -> tuple[tuple[str, ...], int]:
        """The accepted constraints in a snapshot of format 1, and how many more examples it has."""
        window = format1.window(arrays, self.journal.start().examples - self.manifest.origin.examples)
        if window:
            self._salvaged = msgspec.msgpack.encode((window.labels.tobytes(), *pack(window.rows)))
            if self.writable:
                self.journal.write_note(_SALVAGED, self._salvaged)
        accepted = format1.accepted(arrays, self.problem, self.manifest.shard) if arrays else None
        if accepted is None:
            log.warning(
                "Retention has cut the journal in %s. What release 0.1.0 accepted on the examples that are "
                "gone is in the events topic, and `serve` takes it over from there.",
                self.folder,
            )
        return accepted or (), len(window.labels) if window else 0

    def _salvaged_examples(self) -> Examples:
        stored = self._salvaged or self.journal.note(_SALVAGED) or b""
        labels, packing, cells = msgspec.msgpack.decode(stored, type=tuple[bytes, str, bytes])
        rows = unpack(packing, cells, len(labels), len(self.problem.cells))
        return Examples(stacked([rows], self.problem), np.frombuffer(labels, bool))


def read_engine(state_dir: Path) -> Engine:
    """The learner as of the journal's end. Safe while `serve` runs."""
    with State(state_dir) as state:
        return state.caught_up().engine


def read_problem(state_dir: Path) -> Problem | None:
    """The problem that a folder is bound to, or None if it is new or blank."""
    if not (state_dir / JOURNAL).exists():
        return None
    with State(state_dir) as state:
        return None if state.is_blank or state.manifest.awaits_problem else state.problem
