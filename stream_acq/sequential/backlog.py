"""Examples that come a few at a time wait while they cannot cause an event.

Testing a candidate against 64 examples costs no more than testing it against one.
"""

import numpy as np

from stream_acq.sequential.rule import SequentialRule
from stream_acq.sequential.simd import WORD
from stream_acq.sequential.stored import Block, Stored

_LONGEST = 4 * WORD


class Backlog:
    def __init__(self) -> None:
        self._blocks: list[Block] = []
        self._examples = self._calm = 0

    def takes(self, block: Block, solutions: int, rule: SequentialRule, stored: Stored) -> bool:
        """Keep the block, which has so many `solutions`, if its test can wait."""
        rows, labels = block.rows, block.labels
        if len(labels) >= WORD or self._examples >= _LONGEST:
            return False
        if not self._blocks:
            self._calm = rule.calm(stored, block)
        if solutions > self._calm:
            return False
        self._calm -= solutions
        self._examples += len(labels)
        self._blocks.append(Block(rows.copy(), labels.copy(), *block[2:]))  # the caller may reuse its arrays
        return True

    def emptied(self, block: Block | None = None) -> Block | None:
        """All that waits, followed by `block`, as one block."""
        if not self._blocks:
            return block
        blocks, self._blocks, self._examples = [*self._blocks, *filter(None, [block])], [], 0
        rows, labels, counted, disputed, *_ = zip(*blocks, strict=True)
        return Block(*map(np.concatenate, (rows, labels, counted, disputed)), *blocks[0][4:])
