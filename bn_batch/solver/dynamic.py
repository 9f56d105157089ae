"""The best order of a few variables, by dynamic programming over their subsets."""

from typing import NamedTuple

import numpy as np

from bn_batch.common.compiling import Array, inline, kernel, lowest_bit
from bn_batch.sets import ONE
from bn_batch.solver.problem import Families

MOST_VARIABLES = 25
_CHUNK = 7
_CHUNKS = 4


class _Index(NamedTuple):
    """fits[chunk, bits, word] flags the families whose parents in that chunk of variables lie in `bits`."""

    first_words: Array  # of each child
    fits: Array
    costs: Array  # by bit position in `fits`


def best_order(families: Families, count: int, ceiling: float, stop: Array) -> Array | None:
    """The order of a cheapest network, given one that costs under `ceiling`. None if stopped."""
    starts = families.starts(count)
    first_words = np.concatenate([[0], np.cumsum(-(-np.diff(starts) // 64))])
    positions = (
        64 * first_words[families.children] + np.arange(len(families.costs)) - starts[families.children]
    )
    index = _Index(
        first_words,
        np.zeros((_CHUNKS, 1 << _CHUNK, first_words[-1]), np.uint64),
        np.full(64 * first_words[-1], np.inf),
    )
    index.costs[positions] = families.costs
    for chunk, fits in enumerate(index.fits):
        bits = families.masks[:, 0] >> np.uint64(_CHUNK * chunk) & np.uint64((1 << _CHUNK) - 1)
        np.bitwise_or.at(fits, (bits, positions >> 6), ONE << (positions & 63).astype(np.uint64))
        for bit in range(_CHUNK):
            halves = fits.reshape(-1, 2, fits.shape[1] << bit)
            halves[:, 1] |= halves[:, 0]
    order = np.empty(count, np.int64)
    return order if _solve(index, order, np.full(1 << count, np.inf), ceiling, stop) else None


@inline
def _least_cost(index: _Index, child: int, allowed: int, ceiling: float) -> float:
    """The child's least cost within `allowed`; perhaps infinity if that reaches `ceiling`."""
    low = (1 << _CHUNK) - 1
    first, second = index.fits[0, allowed & low], index.fits[1, allowed >> _CHUNK & low]
    third, fourth = index.fits[2, allowed >> 2 * _CHUNK & low], index.fits[3, allowed >> 3 * _CHUNK]
    for word in range(np.uint64(index.first_words[child]), np.uint64(index.first_words[child + 1])):
        fitting = first[word] & second[word] & third[word] & fourth[word]
        if fitting:
            return index.costs[64 * np.int64(word) + lowest_bit(fitting)]
        if not word & np.uint64(7) and index.costs[64 * np.int64(word)] >= ceiling:
            break
    return np.inf


@kernel
def _floors(index: _Index, first: int, width: int, everything: int) -> Array:
    """For each placed subset of `width` variables, the least cost of the others if all else came earlier."""
    floors = np.zeros(1 << width)
    outside = everything & ~((len(floors) - 1) << first)
    for placed in range(len(floors) - 2, -1, -1):
        floors[placed] = np.inf
        for bit in range(width):
            if not placed >> bit & 1:
                own = _least_cost(index, first + bit, outside | placed << first, np.inf)
                floors[placed] = min(floors[placed], own + floors[placed | 1 << bit])
    return floors


@kernel
def _solve(index: _Index, order: Array, least: Array, ceiling: float, stop: Array) -> bool:
    count, everything = len(order), len(least) - 1
    half = count // 2
    low = (1 << half) - 1
    low_floors = _floors(index, np.int64(0), half, everything)
    high_floors = _floors(index, half, count - half, everything)
    least[0] = 0.0
    for placed in range(everything):
        if least[placed] == np.inf:
            continue
        if stop[0]:
            return False
        waiting = np.uint64(everything & ~placed)
        while waiting:
            child = lowest_bit(waiting)
            waiting &= waiting - ONE
            after = placed | 1 << child
            to_beat = min(least[after], ceiling - low_floors[after & low] - high_floors[after >> half])
            total = least[placed] + _least_cost(index, child, placed, to_beat - least[placed])
            if total < to_beat:
                least[after] = total
    placed = everything
    for place in range(count - 1, -1, -1):
        best = np.inf
        for child in range(count):
            if placed >> child & 1:
                total = least[placed ^ 1 << child] + _least_cost(index, child, placed ^ 1 << child, np.inf)
                if total < best:
                    best, order[place] = total, child
        placed ^= 1 << order[place]
    return True
