"""The candidates that are stored, and so tested against every example."""

from typing import NamedTuple

import numpy as np

from stream_acq.bias.catalogue import Bias
from stream_acq.sequential import stepping
from stream_acq.sequential.columns import Evaluator, Tables, untried
from stream_acq.sequential.events import NO_EVENTS
from stream_acq.sequential.simd import words_for
from stream_acq.sequential.stepping import CLOSED, Lines
from stream_acq.sequential.threads import run_sliced


class Block(NamedTuple):
    rows: np.ndarray
    labels: np.ndarray
    counted: np.ndarray  # which rows are evidence
    disputed: np.ndarray  # which are solutions that were known as non-solutions
    first_example: int = 0
    solutions_before: int = 0  # that were evidence
    clock: int = 0  # solutions before, repeats included

    @classmethod
    def plain(cls, rows: np.ndarray, labels: np.ndarray, first_example: int = 0, before: int = 0) -> Block:
        """Every row is evidence."""
        disputed = np.zeros(len(rows), np.bool_)
        return cls(rows, labels, ~disputed, disputed, first_example, before, before)

    def packed(self) -> np.ndarray:
        """Its label table."""
        table = np.zeros((4, words_for(len(self.rows))), np.int64)
        stepping.pack_labels(self.labels, self.counted, self.disputed, table)
        return table


def places_of(indices: np.ndarray, ascending: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Which of the indices are among the `ascending` ones, and the places of those that are."""
    places = np.searchsorted(ascending, indices)
    there = places < len(ascending)
    there[there] = ascending[places[there]] == indices[there]
    return there, places[there]


class Stored:
    """Parallel arrays, in ascending order of candidate index. Closed candidates are dropped now and then."""

    def __init__(
        self, bias: Bias, tables: Tables, indices: np.ndarray, tally: np.ndarray, threads: int
    ) -> None:
        self.tables, self.threads = tables, threads
        self.indices, self.tally = indices, tally
        self.codes = bias.codes(indices)
        self.states = np.zeros(len(indices), np.int8)
        self.evaluator = Evaluator(tables, self.codes)
        self._closings = 0

    def __len__(self) -> int:
        return len(self.indices)

    def find(self, indices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Which of these candidates are stored and not closed, and the places of those that are."""
        there, places = places_of(indices, self.indices)
        there[there] = still_open = self.states[places] != CLOSED
        return there, places[still_open]

    def advance(self, block: Block, lines: Lines, announce_rejections: bool) -> tuple[list[np.ndarray], int]:
        """Test against one block. Returns tables of events, in no order, and the number of rejections."""
        if not len(self.indices):
            return [], 0
        words = words_for(len(block.rows))
        table = block.packed()
        shared = (self.evaluator.columns(block.rows), table, block.first_example, lines, announce_rejections)

        def step(part: slice) -> tuple[np.ndarray, int]:
            states = self.states[part]
            events = np.empty((len(states), NO_EVENTS.shape[1]), np.int64)
            own = (self.indices[part], self.codes[part], states, self.tally[part])
            written, rejected = stepping.advance(*shared, *own, np.empty((1, words), np.int64), events)
            return (events[:written].copy() if written else NO_EVENTS), rejected

        tables, rejections = [], 0
        for events, rejected in run_sliced(step, len(self.indices), words, self.threads):
            if len(events):
                tables.append(events)
            rejections += rejected
            self._closings += max(rejected, len(events))
        if 2 * self._closings > len(self.indices):
            self.drop_closed()
        return tables, rejections

    def close(self, indices: np.ndarray) -> None:
        """Stop testing these candidates, if they are stored."""
        self.states[self.find(indices)[1]] = CLOSED

    def untried(self, rows: np.ndarray) -> np.ndarray | int:
        """How many of the rows say nothing about each candidate, because a cell that it reads is missing."""
        return untried(self.tables, self.codes, rows, self.threads)

    def widen(self, tables: Tables) -> None:
        self.tables, self.evaluator = tables, Evaluator(tables, self.codes)

    def snapshot(self) -> dict[str, np.ndarray]:
        kept = self.states != CLOSED
        return {"indices": self.indices[kept], "tally": self.tally[kept], "states": self.states[kept]}

    def restore(self, arrays: dict[str, np.ndarray]) -> None:
        """Continue from a snapshot of the same candidates."""
        self.tally, self.states = arrays["tally"], arrays["states"]

    def drop_closed(self) -> None:
        self._closings = 0
        kept = np.flatnonzero(self.states != CLOSED)
        if len(kept) < len(self.indices):
            self.indices, self.codes, self.states, self.tally = (
                array.take(kept, axis=0) for array in (self.indices, self.codes, self.states, self.tally)
            )
            self.evaluator = Evaluator(self.tables, self.codes)
