"""Patterns: sets of like candidates, such as one rule in each row, that share their evidence."""

from typing import NamedTuple

import numpy as np

from bn_batch.common.compiling import helper, lean_kernel
from stream_acq.bias.catalogue import Bias
from stream_acq.sequential.shard import Shard, owned


class Pooled(NamedTuple):
    """The members of some patterns, end to end. Those of pattern `i` are from `starts[i]` to the next."""

    members: np.ndarray
    starts: np.ndarray

    @classmethod
    def none(cls) -> Pooled:
        return cls(np.empty(0, np.int64), np.zeros(1, np.int64))

    def only(self, chosen: np.ndarray) -> Pooled:
        if chosen.all():
            return self
        sizes = np.diff(self.starts)
        return Pooled(self.members[np.repeat(chosen, sizes)], np.append(0, np.cumsum(sizes[chosen])))

    def renumbered(self, kept: np.ndarray) -> Pooled:
        """With the members as places among those `kept`."""
        places, order = np.empty(len(kept), np.int64), np.flatnonzero(kept)
        places[order] = np.arange(len(order))
        return Pooled(places.take(self.members), self.starts)


class PatternTable:
    def __init__(self, bias: Bias, shard: Shard) -> None:
        self._firsts, self._table = bias.patterns
        self._shard = shard

    def plausible(self, indices: np.ndarray, excess: np.ndarray, *, forget: bool) -> Pooled:
        """The patterns that are wholly among the ascending `indices`, with no `excess` in sum, as places.

        With `forget`, those that lack a member are dropped for good.
        """
        table = self._table
        members = np.empty((table[:, 1] - table[:, 0]).sum(), np.int64)
        starts, intact = np.zeros(len(table) + 1, np.int64), np.ones(len(table), np.bool_)
        count = _gather(self._firsts, table, self._shard, indices, excess, intact, members, starts)
        if forget:
            self._table = table.compress(intact, axis=0)
        return Pooled(members[: starts[count]], starts[: count + 1])


@helper
def _place_of(index: int, indices: np.ndarray, earlier: int) -> int:
    """Or -1. It is not before the place `earlier`, and while nothing is rejected the first guess is right."""
    low, high = earlier, min(earlier + index - indices[np.uint64(earlier)], len(indices) - 1)
    if high < low:
        return -1
    if indices[np.uint64(high)] > index:
        while high - low > 1:
            middle = (low + high) >> 1
            low, high = (middle, high) if indices[np.uint64(middle)] <= index else (low, middle)
        high = low
    return high if indices[np.uint64(high)] == index else -1


@lean_kernel
def _gather(
    firsts: np.ndarray,
    table: np.ndarray,
    shard: Shard,
    indices: np.ndarray,
    excess: np.ndarray,
    intact: np.ndarray,
    members: np.ndarray,
    starts: np.ndarray,
) -> int:
    count = 0
    for pattern in range(len(table)):
        end, place, total = starts[count], 0, 0.0
        for i in range(np.uint64(table[pattern, 0]), np.uint64(table[pattern, 1])):
            index = firsts[i] + table[pattern, 2]
            if shard.count > 1 and not owned(index, shard):
                continue
            place = _place_of(index, indices, place)
            if place < 0:
                intact[pattern] = False
                break
            members[np.uint64(end)] = place
            end, total = end + 1, total + excess[np.uint64(place)]
        if intact[pattern] and total <= 0 and end > starts[count]:
            count += 1
            starts[count] = end
    return count
