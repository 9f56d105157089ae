"""The one loop behind `learn`, `demo` and `serve`: journal, learn, publish, snapshot."""

import logging
import time
import zlib
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from bn_batch.common.errors import InputError
from stream_acq.examples.value import Examples
from stream_acq.problem import Problem
from stream_acq.sequential.engine import Engine
from stream_acq.sequential.events import Events
from stream_acq.service.entries import Entry, Position
from stream_acq.service.learners import engine_for
from stream_acq.service.snapshots import Learning
from stream_acq.service.state import State

if TYPE_CHECKING:
    from stream_acq.service.metrics import Metrics

SNAPSHOT_SECONDS = 30.0
SNAPSHOT_EXAMPLES = 1_000_000
log = logging.getLogger(__name__)


class Step(NamedTuple):
    """An entry and what was learned from it. `digest` covers the events before these."""

    entry: Entry
    events: Events
    digest: int


class Loop:
    """`saved` is the position of the latest snapshot known to be on the disk."""

    def __init__(self, learning: Learning, state: State | None, metrics: Metrics | None = None) -> None:
        self.learning, self._state, self._metrics = learning, state, metrics
        self.saved = learning.position
        self._saved_at = time.monotonic()
        self._saving: Future[Position] | None = None

    def run(self, entries: Iterable[Entry], publish: Callable[[Step], None]) -> None:
        """The commit order. Entries that have a position come from the journal, and are being replayed."""
        with ThreadPoolExecutor(1) as writer, ThreadPoolExecutor(1) as saver:
            for entry in entries:
                # 1. The journal fixes the order.
                appending = None
                if self._state and not entry.position:
                    appending = writer.submit(self._state.journal.append, entry)
                # 2. Learn meanwhile. Nothing of it leaves memory until the journal holds the entry.
                digest = self.learning.digest
                events = self.learning.advance(entry)
                if appending:
                    self.learning.position = appending.result()
                    entry = entry._replace(position=self.learning.position)
                # 3. Publish. For Kafka: send records and a checkpoint, sync the journal, and commit.
                publish(Step(entry, events, digest))
                if self._metrics:
                    self._metrics.learned(
                        self.learning.engine, self._state.journal.end if self._state else None
                    )
                # 4. Snapshot now and then. Only after publishing, or a replay would miss what is owed.
                if self._state and self._snapshot_is_due():
                    self._saved_at = time.monotonic()
                    arrays = self._state.freeze(self.learning)
                    self._saving = saver.submit(_save, self._state, arrays, self.learning.position)
                    del arrays

    def snapshot(self) -> None:
        if self._saving:
            self.saved, self._saving = self._saving.result(), None
        if self._state and self.learning.position != self.saved:
            self.saved = _save(self._state, self._state.freeze(self.learning), self.learning.position)

    def _snapshot_is_due(self) -> bool:
        if self._saving:
            if not self._saving.done():
                return False
            self.saved, self._saving = self._saving.result(), None
        fresh = self.learning.position.examples - self.saved.examples
        waited = time.monotonic() - self._saved_at
        return self.learning.position != self.saved and (
            waited >= SNAPSHOT_SECONDS or (fresh >= SNAPSHOT_EXAMPLES and waited >= 1)
        )


def _save(state: State, arrays: dict[str, np.ndarray], position: Position) -> Position:
    state.save(arrays)
    return position


def learn_batches(
    problem: Problem,
    batches: Iterable[Examples],
    *,
    state: Path | None = None,
    on_events: Callable[[Events], None],
) -> Engine:
    """Learn a finite run of examples, and return the flushed engine.

    A state folder that holds examples is continued. A run that fails or is killed adds nothing to it.
    There is no warm-up, which would compile kernels that these examples may never need.
    """

    def announce(step: Step) -> None:
        on_events(step.events)

    entries = (Entry(Examples(*part)) for part in batches)
    if state is None:
        loop = Loop(Learning(engine_for(problem), Position()), None)
        loop.run(entries, announce)
    else:
        with State.for_learning(state, problem) as folder:
            if folder.manifest.examples_topic:
                raise InputError(f"{state} belongs to `serve`: add examples with `stream-acq send`")
            learning, start = folder.resume() or folder.move_on(), folder.journal.end
            loop, backlog = Loop(learning, folder), folder.ahead_of(learning)
            if not learning.engine.epoch or learning.engine.examples:  # only a new epoch is announced whole
                for entry in backlog:
                    learning.advance(entry)
            if start.examples:
                log.warning("Adding to the %s examples in %s.", f"{start.examples:,}", state)
            folder.amend(unfinished=start)
            try:
                loop.run(chain(backlog, _counted_once(entries, folder)), announce)
            except BaseException:
                folder.take_back()
                raise
            loop.snapshot()
    on_events(loop.learning.engine.flush())
    return loop.learning.engine


def _counted_once(entries: Iterable[Entry], state: State) -> Iterator[Entry]:
    """Running the same command again must not double the evidence."""
    count = of_rows = of_labels = 0
    for entry in entries:
        rows, labels = entry.examples[:2]
        count += len(labels)
        of_rows, of_labels = zlib.crc32(rows.tobytes(), of_rows), zlib.crc32(labels.tobytes(), of_labels)
        yield entry
    mark = (count, of_rows << 31 ^ of_labels)
    if count and mark in state.manifest.files:
        raise InputError(
            f"{state.folder} already holds these {count:,} examples, so they were not added. "
            f"`stream-acq model --state {state.folder}` prints its model; another --state starts afresh"
        )
    state.amend(files=(*state.manifest.files, mark), unfinished=None)
