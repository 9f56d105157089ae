"""Examples that come a few at a time wait while they cannot cause an event.

Testing a candidate against 64 examples costs no more than testing it against one.
"""

import numpy as np

from stream_acq.sequential.rule import SequentialRule
from stream_acq.sequential.simd import WORD
from stream_acq.sequential.stored import Block, Stored

_MOST_BLOCKS = 128


class Backlog:
    """The examples are kept as bytes: a copy, since the caller may reuse its arrays, and quick to join."""

    def __init__(self) -> None:
        self._first: Block | None = None
        self._waiting: list[tuple[bytes, ...]] = []
        self._calm = 0

    def takes(self, block: Block, solutions: int, rule: SequentialRule, stored: Stored) -> bool:
        """Keep the block, which has so many `solutions`, if its test can wait."""
        if len(block.labels) >= WORD or len(self._waiting) >= _MOST_BLOCKS:
            return False
        if self._first is None:
            self._calm = rule.calm(stored, block)
        if solutions > self._calm:
            return False
        self._calm -= solutions
        self._add(block)
        return True

    def _add(self, block: Block) -> None:
        self._first = self._first or block
        self._waiting.append(
            (block.rows.tobytes(), block.labels.tobytes(), block.counted.tobytes(), block.disputed.tobytes())
        )

    def emptied(self, latest: Block | None) -> Block | None:
        """All that waits, followed by the `latest` examples, as one block."""
        if (first := self._first) is None:
            return latest
        if latest:
            self._add(latest)
        rows, *marks = map(bytearray().join, zip(*self._waiting, strict=True))
        self._first, self._waiting = None, []
        labels, counted, disputed = (np.frombuffer(mark, np.bool_) for mark in marks)
        table = np.frombuffer(rows, first.rows.dtype).reshape(len(labels), -1)
        return Block(
            table, labels, counted, disputed, first.first_example, first.solutions_before, first.clock
        )
