"""Opening a state folder, and seeing that it learns what is asked."""

from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self

import msgspec
import numpy as np

from bn_batch.common.errors import InputError
from stream_acq.examples.value import Examples
from stream_acq.problem import Problem, problem_from_dict, problem_to_dict
from stream_acq.problem.values import text_code
from stream_acq.service.entries import Entry, Position
from stream_acq.service.journal import Journal
from stream_acq.service.manifest import Manifest
from stream_acq.service.snapshots import SNAPSHOT
from stream_acq.service.storage import lock, make_private, reading

JOURNAL, MANIFEST = "journal.sqlite", "manifest"


class Folder:
    """A state folder, opened for reading, or locked for writing if given the manifest for a new one.

    A reader's changes stay in its memory.
    """

    def __init__(self, folder: Path, new: Manifest | None = None) -> None:
        self.folder = folder = Path(folder)
        self.writable = new is not None
        with ExitStack() as stack:
            if new:
                refusal = f"{folder} is in use by another instance: stop that one, or give another --state"
                stack.enter_context(lock(folder / "lock", refusal))
                make_private(folder, JOURNAL)
            elif (folder / JOURNAL).exists():
                stack.enter_context(reading(folder))
            else:
                raise InputError(f"{folder} is not a state folder: `serve` and `learn --state` make one")
            self.journal = Journal(folder / JOURNAL, writable=new is not None)
            stack.callback(self.journal.close)
            stored = self.journal.note(MANIFEST)
            if stored is None and new and not self.journal.end.entry and not (folder / SNAPSHOT).exists():
                self.adopt(new)
            else:
                try:
                    self.assume(msgspec.json.decode(stored or b"", type=Manifest))
                except msgspec.DecodeError as error:
                    raise self.journal.damaged("it is empty or has lost its manifest") from error
            if new:
                self.take_back()
            self._stack = stack.pop_all()

    @classmethod
    def for_learning(cls, folder: Path, problem: Problem | None, shard: tuple[int, int] = (0, 1)) -> Self:
        """Lock the folder, and see that it learns this problem. With none, it keeps its own or awaits one."""
        wanted = Manifest.of(problem, shard)
        state = cls(folder, wanted)
        held = problem_to_dict(state.problem)
        asked = wanted.problem if problem else held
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
        if problem and state.manifest.inference:
            state.amend(inference=None)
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

    @property
    def has_examples_from_kafka(self) -> bool:
        return self.journal.end.examples > sum(count for count, _ in self.manifest.files)

    def require_problem(self) -> None:
        if self.manifest.awaits_problem:
            raise InputError(f"{self.folder} has no problem yet: `serve` infers one from the first records")

    def follow(self, topic: str) -> None:
        """See that the folder reads this topic. It is bound to one by the first example from there."""
        if self.manifest.examples_topic in (None, topic):
            return
        if self.has_examples_from_kafka:
            raise InputError(
                f"{self.folder} reads {self.manifest.examples_topic}, not {topic}: give that topic, or "
                "another --state"
            )
        self.journal.forget_cursors()
        self.amend(examples_topic=topic, inference=self.manifest.inference_after_gap, covered={})

    def take_back(self) -> None:
        """Drop the part of a file that a failed or killed run left, which a rerun would count twice."""
        if self.manifest.unfinished is not None:
            self.journal.drop_after(self.manifest.unfinished)
            self.amend(unfinished=None)

    def adopt(self, manifest: Manifest) -> None:
        if self.writable:
            self.journal.write_note(MANIFEST, msgspec.json.encode(manifest))
        self.assume(manifest)

    def amend(self, **changes: Any) -> None:
        self.adopt(msgspec.structs.replace(self.manifest, **changes))

    def assume(self, manifest: Manifest) -> None:
        """The disk gets it only with the next `amend`."""
        self.manifest, self.problem = manifest, problem_from_dict(manifest.problem)
        self.journal.floor = max(manifest.floor, manifest.origin.entry)

    def entries(self, after: Position | None = None) -> Iterator[Entry]:
        """The journal after a position; by default, all that it holds."""
        for entry in self.journal.read(after or self.journal.start(), self.problem):
            _place_listed_categories(entry.examples, self.problem)
            yield entry


def _place_listed_categories(examples: Examples, problem: Problem) -> None:
    """A category that was stored as a hash has a place in the list, once `relearn` has added it there."""
    for variable in problem.variables if examples.names else ():
        for name in variable.codes.keys() & examples.names.values():
            columns = problem.columns[variable.name].ravel()
            cells = examples.rows[:, columns]
            examples.rows[:, columns] = np.where(cells == text_code(name), variable.code(name), cells)
