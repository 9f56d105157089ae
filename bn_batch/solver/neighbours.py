"""Families one step from a given one, for networks that the exact search is too slow to reach."""

import numpy as np

from bn_batch.common.compiling import Array, inline, kernel
from bn_batch.scores.interface import Scorer, cost, extend
from bn_batch.sets import flip, has, members
from bn_batch.solver.problem import Families

_BEST = 12
_BEST_EARLIER = 4


@kernel
def _room_for(capacity: int, words: int) -> Families:
    return Families(np.empty(capacity, np.int64), np.empty((capacity, words), np.uint64), np.empty(capacity))


@inline
def _least(costs: Array, length: int, candidates: Array, position: Array, before: int, ceiling: float) -> int:
    """The place of the cheapest candidate under `ceiling` whose position is `before` that one, or -1."""
    best = -1
    for place in range(length):
        if costs[place] < ceiling and position[candidates[place]] < before:
            best, ceiling = place, costs[place]
    return best


@kernel
def expand(
    scorer: Scorer, children: Array, masks: Array, position: Array, allowed: Array, most: int, stop: Array
) -> Families:
    """Score these families, and the best ways to add one parent: of all, and of those earlier in an order."""
    count, capacity = len(allowed), len(children) * (1 + _BEST + _BEST_EARLIER)
    found = _room_for(capacity, masks.shape[1])
    parents, candidates = np.empty(count + 1, np.int64), np.empty(count + 1, np.int64)
    costs, floors = np.empty(count), np.empty(count)
    total = 0
    for origin in range(len(children)):
        child, mask = children[origin], masks[origin]
        size, length = members(mask, parents), 0
        own = np.inf if stop[0] else cost(scorer, child, parents, size)
        if own == np.inf:
            continue
        for variable in range(count if size < most else 0):
            candidates[length] = variable
            length += allowed[child, variable] and not has(mask, variable)
        extend(scorer, child, parents, size, size, candidates[:length], own, costs, floors)
        for pick in range(-1, _BEST + _BEST_EARLIER):
            for word in range(len(mask)):
                found.masks[total, word] = mask[word]
            found.children[total], found.costs[total] = child, own
            if pick >= 0:
                place = _least(
                    costs, length, candidates, position, count if pick < _BEST else position[child], own
                )
                if place < 0:
                    continue
                flip(found.masks[total], candidates[place])
                found.costs[total], costs[place] = costs[place], np.inf
            total += 1
        scorer.work[0] += 20 * count
    return Families(found.children[:total], found.masks[:total], found.costs[:total])


@kernel
def turned(scorer: Scorer, families: Families, allowed: Array, required: Array, stop: Array) -> Families:
    """Each family with one of its parents as the child instead: what reversing a covered arrow needs."""
    count, capacity = len(allowed), 0
    others, parents = np.empty(count + 1, np.int64), np.empty(count + 1, np.int64)
    for family in range(len(families.costs)):
        capacity += members(families.masks[family], others)
    found = _room_for(capacity, families.masks.shape[1])
    total = 0
    for family in range(len(families.costs)):
        for place in range(members(families.masks[family], others)):
            child, mask = others[place], found.masks[total]
            for word in range(len(mask)):
                mask[word] = families.masks[family, word]
            flip(mask, child)
            flip(mask, families.children[family])
            size, permitted = members(mask, parents), True
            for entry in range(size):
                permitted &= allowed[child, parents[entry]]
            for word in range(len(mask)):
                permitted &= required[child, word] & ~mask[word] == 0
            if permitted and not stop[0]:
                found.children[total], found.costs[total] = child, cost(scorer, child, parents, size)
                total += found.costs[total] < np.inf
    return Families(found.children[:total], found.masks[:total], found.costs[:total])
