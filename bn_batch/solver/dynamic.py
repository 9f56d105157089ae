"""The best order of a few variables, by dynamic programming over the subsets that could come first.

A subset is dropped once its cost, plus a floor under the cost of the other variables, reaches the ceiling.
The floors are static pattern databases (Yuan and Malone, 2013). Subsets that agree in their high bits form
a *block*, which fits the processor's cache; blocks with equally many high bits are filled at the same time.
"""

from typing import NamedTuple

import numpy as np

from bn_batch.common.compiling import Array, inline, kernel, lowest_bit
from bn_batch.sets import ONE, unpack
from bn_batch.solver.problem import Families
from bn_batch.solver.workers import Workers

FEW_VARIABLES = 14
"""So many are solved at once, whatever the ceiling."""
ALWAYS_VARIABLES = 25
"""So many can be solved even if nothing is dropped."""
MOST_VARIABLES = 32
_MOST_SUBSETS = 60_000_000  # of 10 bytes each
_CHUNK, _CHUNKS = 8, 4
_LOW_BITS = 14
_LARGEST_GROUP = 18
_PARTINGS_TRIED, _PARTINGS_USED = 3, 4  # for each size, and in all


class _Index(NamedTuple):
    """fits[chunk, bits, word] flags the families whose parents in that chunk of variables lie in `bits`."""

    first_words: Array  # of each child
    fits: Array
    costs: Array  # by bit position in `fits`


class _Floors(NamedTuple):
    """Groups 2p and 2p + 1 share out the variables, so their floors add up."""

    values: Array
    by_low: Array  # (low bits, groups): with `by_high`, a subset's place in `values`
    by_high: Array


class _Layer(NamedTuple):
    """The subsets that were kept, in blocks[i], are starts[i] : starts[i + 1]."""

    blocks: Array
    starts: Array
    lows: Array
    costs: Array


def best_order(families: Families, count: int, ceiling: float, workers: Workers, stop: Array) -> Array | None:
    """The order of a cheapest network; empty if none costs under `ceiling`. None if stopped, or too large."""
    index, low_bits = _make_index(families, count), min(count, _LOW_BITS)
    floors = _make_floors(index, _groups(families, count), low_bits, workers)
    high_bits = 1 << np.arange(count - low_bits)
    layers = [_Layer(np.zeros(0, np.int64), np.zeros(1, np.int64), np.zeros(0, np.uint16), np.zeros(0))]
    blocks = np.zeros(1, np.int64)
    for _ in range(len(high_bits) + 1):
        tasks = np.array_split(blocks, min(len(blocks), 16 + len(blocks) // 16))
        parts = workers.map(lambda part: _fill(index, floors, layers[-1], part, ceiling, stop), tasks)
        sizes, lows, costs = map(np.concatenate, zip(*parts, strict=True))
        layers.append(_Layer(blocks[sizes > 0], np.append(0, np.cumsum(sizes[sizes > 0])), lows, costs))
        workers.work += 10.0 * count * len(costs)
        if stop[0] or sum(len(layer.costs) for layer in layers) > _MOST_SUBSETS:
            return None
        if not len(costs):
            return np.zeros(0, np.int64)
        blocks = np.setdiff1d(layers[-1].blocks[:, None] | high_bits, layers[-1].blocks)
    return _trace_back(families, layers[1:], count, low_bits)


def _trace_back(families: Families, layers: list[_Layer], count: int, low_bits: int) -> Array:
    def cost_of(subset: int) -> float:
        high, low = divmod(subset, 1 << low_bits)
        layer = layers[high.bit_count()]
        block = int(layer.blocks.searchsorted(high))
        if block == len(layer.blocks) or layer.blocks[block] != high:
            return np.inf
        first, end = layer.starts[block : block + 2]
        place = first + layer.lows[first:end].searchsorted(np.uint16(low))
        return float(layer.costs[place]) if place < end and layer.lows[place] == low else np.inf

    placed, order, starts = (1 << count) - 1, [], families.starts(count)[:-1]
    if cost_of(placed) == np.inf:
        return np.zeros(0, np.int64)
    while placed:
        own = np.minimum.reduceat(
            np.where(families.masks[:, 0] & ~np.uint64(placed), np.inf, families.costs), starts
        )
        lasts = [child for child in range(count) if placed >> child & 1]
        order.append(min(lasts, key=lambda child: cost_of(placed ^ 1 << child) + own[child]))
        placed ^= 1 << order[-1]
    return np.array(order[::-1])


def _make_index(families: Families, count: int) -> _Index:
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
    return index


def _groups(families: Families, count: int) -> list[Array]:
    """Partings of the variables. Floors ignore cycles between the two, so few ties should cross."""
    if count <= FEW_VARIABLES:
        return [np.arange(count // 2), np.arange(count // 2, count)]
    flags, starts = unpack(families.masks, count), families.starts(count)
    ties = np.zeros((count, count))
    for child in range(count):
        own = slice(starts[child], starts[child + 1])
        gains = families.costs[own][-1] - families.costs[own]
        ties[child] = (gains @ flags[own]) / len(gains)
    ties += ties.T
    inside, groups = np.eye(count, dtype=bool), []
    for size in range(2, count // 2 + 1):
        # One group grows from each variable.
        inside[np.arange(count), np.where(inside, -np.inf, (2 * inside - 1) @ ties).argmax(axis=1)] = True
        if count - size <= min(_LARGEST_GROUP, count * 2 // 3):
            sides = np.unique(inside ^ inside[:, :1], axis=0)
            for side in sides[np.argsort((sides @ ties * ~sides).sum(axis=1))[:_PARTINGS_TRIED]]:
                groups += [np.flatnonzero(side), np.flatnonzero(~side)]
    return groups


def _make_floors(index: _Index, groups: list[Array], low_bits: int, workers: Workers) -> _Floors:
    """From the partings that give the highest floor under a whole network."""
    values = list(workers.map(lambda group: _group_floors(index, group), groups))
    best = sorted(range(0, len(groups), 2), key=lambda first: -values[first][0] - values[first + 1][0])
    used = [first + side for first in best[:_PARTINGS_USED] for side in (0, 1)]
    values, groups = [values[place] for place in used], [groups[place] for place in used]
    worth = np.zeros((len(index.first_words) - 1, len(groups)), np.uint32)
    for column, group in enumerate(groups):
        worth[group, column] = 1 << np.arange(len(group))
    offsets = np.cumsum([0, *map(len, values[:-1])]).astype(np.uint32)
    return _Floors(np.concatenate(values), _sums(worth[:low_bits]), _sums(worth[low_bits:]) + offsets)


def _sums(rows: Array) -> Array:
    """The sum of each subset of the rows."""
    sums = np.zeros((1, rows.shape[1]), rows.dtype)
    for row in rows:
        sums = np.concatenate([sums, sums + row])
    return sums


@inline
def _least_cost(index: _Index, child: int, allowed: int, ceiling: float) -> float:
    """The child's least cost within `allowed`; perhaps infinity if that reaches `ceiling`."""
    low = (1 << _CHUNK) - 1
    first, second = index.fits[0, allowed & low], index.fits[1, allowed >> _CHUNK & low]
    third, fourth = index.fits[2, allowed >> 2 * _CHUNK & low], index.fits[3, allowed >> 3 * _CHUNK]
    for word in range(np.uint64(index.first_words[child]), np.uint64(index.first_words[child + 1])):
        if index.costs[64 * np.int64(word)] >= ceiling:
            break
        fitting = first[word] & second[word] & third[word] & fourth[word]
        if fitting:
            return index.costs[64 * np.int64(word) + lowest_bit(fitting)]
    return np.inf


@kernel
def _group_floors(index: _Index, group: Array) -> Array:
    """For each placed subset of the group, the least cost of its other members if all else came earlier."""
    floors = np.zeros(1 << len(group))
    for placed in range(len(floors) - 2, -1, -1):
        allowed, least = (1 << len(index.first_words) - 1) - 1, np.inf
        for bit in range(len(group)):
            allowed ^= (~placed >> bit & 1) << group[bit]
        waiting = np.uint64(len(floors) - 1 - placed)
        while waiting:
            bit = lowest_bit(waiting)
            waiting &= waiting - ONE
            rest = floors[placed | 1 << bit]
            least = min(least, rest + _least_cost(index, group[bit], allowed, least - rest))
        floors[placed] = least
    return floors


@inline
def _floor(floors: _Floors, high: int, low: int) -> float:
    floor, lows, highs = -np.inf, floors.by_low[low], floors.by_high[high]
    for group in range(0, len(lows), 2):
        floor = max(
            floor,
            floors.values[lows[group] + highs[group]] + floors.values[lows[group + 1] + highs[group + 1]],
        )
    return floor


@kernel
def _fill(
    index: _Index, floors: _Floors, earlier: _Layer, blocks: Array, ceiling: float, stop: Array
) -> tuple[Array, Array, Array]:
    """How many subsets each block keeps, their low bits, and their least costs."""
    width = len(floors.by_low)
    low_bits = lowest_bit(np.uint64(width))
    sizes = np.zeros(len(blocks), np.int64)
    lows, costs = np.empty(len(blocks) * width, np.uint16), np.empty(len(blocks) * width)
    to_beat, reached = np.empty(width), np.empty(width, np.bool_)
    kept = 0
    for block in range(0 if stop[0] else len(blocks)):
        high = blocks[block]
        to_beat[:], reached[:] = np.nan, False
        if not high:
            to_beat[0], reached[0] = 0.0, True
        waiting = np.uint64(high)
        while waiting:
            bit = lowest_bit(waiting)
            waiting &= waiting - ONE
            source = np.searchsorted(earlier.blocks, high ^ 1 << bit)
            if source < len(earlier.blocks) and earlier.blocks[source] == high ^ 1 << bit:
                for entry in range(earlier.starts[source], earlier.starts[source + 1]):
                    low, cost = earlier.lows[entry] & width - 1, earlier.costs[entry]
                    if np.isnan(to_beat[low]):
                        to_beat[low] = ceiling - _floor(floors, high, low)
                    cost += _least_cost(index, low_bits + bit, high << low_bits | low, to_beat[low] - cost)
                    if cost < to_beat[low]:
                        to_beat[low], reached[low] = cost, True
        for low in range(width):
            if not reached[low]:
                continue
            lows[kept], costs[kept] = low, to_beat[low]
            kept += 1
            sizes[block] += 1
            waiting = np.uint64(width - 1 - low)
            while waiting:
                child = lowest_bit(waiting)
                waiting &= waiting - ONE
                after, cost = low | 1 << child, to_beat[low]
                if np.isnan(to_beat[after]):
                    to_beat[after] = ceiling - _floor(floors, high, after)
                cost += _least_cost(index, child, high << low_bits | low, to_beat[after] - cost)
                if cost < to_beat[after]:
                    to_beat[after], reached[after] = cost, True
    return sizes, lows[:kept].copy(), costs[:kept].copy()
