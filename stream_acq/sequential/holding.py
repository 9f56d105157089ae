"""Holds examples back while a bias is too large to store, until a screen leaves few enough candidates."""

from collections.abc import Callable

import numpy as np

from stream_acq.sequential.rule import Arrays, SequentialRule
from stream_acq.sequential.screen import Screen
from stream_acq.sequential.stored import Block, Stored

_MOST_BYTES = 1 << 29


class Holdback:
    def __init__(self, screen: Screen, rule: SequentialRule, no_rows: np.ndarray) -> None:
        self.screen, self._rule = screen, rule
        self._rows, self._labels, self._count = no_rows, np.empty(0, np.bool_), 0
        self._safe_until = rule.earliest_accept - 1  # with so many non-solutions, nothing is accepted yet

    @property
    def _capacity(self) -> int:
        return max(_MOST_BYTES // (self._rows.shape[1] * self._rows.itemsize + 1), self._count)

    def widen(self) -> None:
        self._rows = self._held()[0].astype(np.float64)

    def _held(self) -> tuple[np.ndarray, np.ndarray]:
        return self._rows[: self._count], self._labels[: self._count]

    def room_for(self, labels: np.ndarray) -> int:
        """How many of the next examples can be held without delaying an accept or outgrowing memory."""
        non_solutions, most = np.flatnonzero(~labels), self._rule.earliest_accept - 1
        while True:
            allowed = self._safe_until - self._rule.non_solutions
            count = int(non_solutions[allowed]) if allowed < len(non_solutions) else len(labels)
            if count:
                return min(count, self._capacity - self._count)
            rows, held_labels = self._held()
            slack = most - self.screen.most_violations(rows[~held_labels])
            if slack <= 0:
                return 0
            self._safe_until += slack

    def add(self, rows: np.ndarray, labels: np.ndarray) -> None:
        count = self._count + len(rows)
        if count > len(self._rows):
            room = max(min(2 * count, self._capacity), count)
            self._rows = np.resize(self._rows, (room, self._rows.shape[1]))
            self._labels = np.resize(self._labels, len(self._rows))
        self._rows[self._count : count], self._labels[self._count : count] = rows, labels
        self._count = count

    def survivors(
        self, store: Callable[[np.ndarray], Stored], room: int, *, forced: bool, final: bool
    ) -> tuple[Stored, int] | None:
        """The candidates left, brought up to date, and how many were rejected; None if over `room` are left.

        `forced` says that the bias cannot be held any longer; `final` says that no more examples follow.
        """
        rows, labels = self._held()
        sieves = self._rule.sieves(rows, labels, forced=forced, final=final)
        indices = self.screen.first_fitting(sieves, room, min(4 * room, self._rule.most_stored))
        if indices is None:
            return None
        stored = store(indices)
        rejections, block = self.screen.size - len(stored), stored.evaluator.block
        for start in range(0, len(rows), block):
            some = Block.plain(rows[start : start + block], labels[start : start + block])
            rejections += stored.advance(some, self._rule.lines, False)[1]
            self._rule.note_missing(stored, some)
        stored.close(self._rule.carried)
        return stored, rejections

    def snapshot(self) -> Arrays:
        rows, labels = self._held()
        return {
            "held_rows": rows.copy(),
            "held_labels": labels.copy(),
            "safe_until": np.array(self._safe_until),
        }

    def restore(self, arrays: Arrays) -> None:
        self.add(arrays["held_rows"], arrays["held_labels"])
        self._safe_until = int(arrays["safe_until"])
