"""Which candidates an instance owns."""

from typing import NamedTuple

import numpy as np

from bn_batch.common.compiling import helper

_LONGEST_RUN = 4096


@helper
def owned(index: int, shard: tuple[int, int, int]) -> bool:
    number, count, run = shard
    return index // run % count == number


class Shard(NamedTuple):
    """The bias is dealt out in runs of neighbouring candidates, so that a screen can skip whole runs."""

    number: int
    count: int  # type: ignore[assignment]
    run: int

    @classmethod
    def of(cls, number: int, count: int, candidates: int) -> Shard:
        return cls(number, count, min(max(candidates // (256 * count), 1), _LONGEST_RUN))

    def owns(self, indices: np.ndarray) -> np.ndarray:
        return owned.py_func(indices, self)

    def indices(self, first: int, stop: int) -> np.ndarray:
        indices = np.arange(first, stop)
        return indices if self.count == 1 else indices[self.owns(indices)]

    def size(self, candidates: int) -> int:
        rounds, rest = divmod(candidates, self.run * self.count)
        return rounds * self.run + min(max(rest - self.number * self.run, 0), self.run)
