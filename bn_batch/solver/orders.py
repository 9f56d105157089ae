"""Good networks from orders of the variables: each takes its cheapest family among those before it."""

import numpy as np

from bn_batch.common.compiling import Array, inline, kernel
from bn_batch.sets import flip, has, is_subset, members, unpack
from bn_batch.solver.problem import Families


@kernel
def holders_by_arrow(families: Families, count: int) -> tuple[Array, Array]:
    """The families that hold arrow a = child * count + parent are holders[starts[a] : starts[a + 1]]."""
    starts = np.zeros(count * count + 2, np.int64)
    parents = np.empty(count, np.int64)
    for family in range(len(families.costs)):
        for place in range(members(families.masks[family], parents)):
            starts[families.children[family] * count + parents[place] + 2] += 1
    for arrow in range(1, len(starts)):
        starts[arrow] += starts[arrow - 1]
    holders = np.empty(starts[-1], np.int64)
    for family in range(len(families.costs)):
        for place in range(members(families.masks[family], parents)):
            arrow = families.children[family] * count + parents[place]
            holders[starts[arrow + 1]] = family
            starts[arrow + 1] += 1
    return starts[:-1], holders


@inline
def _cheapest(masks: Array, starts: Array, child: int, allowed: Array) -> int:
    for family in range(starts[child], starts[child + 1]):
        if is_subset(masks[family], allowed):
            return family
    return -1


@kernel
def choose(masks: Array, starts: Array, order: Array) -> Array:
    """Each child's family under `order`, which is repaired in place where a child has none yet.

    Children left with -1 have no family in any acyclic network.
    """
    choice = np.full(len(order), -1)
    before = np.zeros(masks.shape[1], np.uint64)
    for place in range(len(order)):
        for later in range(place, len(order)):
            child = order[later]
            choice[child] = _cheapest(masks, starts, child, before)
            if choice[child] >= 0:
                for moved in range(later, place, -1):
                    order[moved] = order[moved - 1]
                order[place] = child
                flip(before, child)
                break
        else:
            break
    return choice


@kernel
def sinks_last(support: Families, amounts: Array, count: int) -> Array:
    """An order from an LP solution: again and again, the variable that the rest need least goes last."""
    order = np.empty(count, np.int64)
    need = np.zeros(count)
    parents = np.empty(count, np.int64)
    alive = np.ones(len(amounts), np.bool_)
    for family in range(len(amounts)):
        for entry in range(members(support.masks[family], parents)):
            need[parents[entry]] += amounts[family]
    for place in range(count - 1, -1, -1):
        sink = 0
        for variable in range(count):
            if need[variable] < need[sink]:
                sink = variable
        order[place], need[sink] = sink, np.inf
        for family in range(len(amounts)):
            if alive[family] and (support.children[family] == sink or has(support.masks[family], sink)):
                alive[family] = False
                for entry in range(members(support.masks[family], parents)):
                    need[parents[entry]] -= amounts[family]
    return order


def arrows_of(families: Families, count: int) -> Array:
    """[child, parent]: whether any of the families holds the arrow."""
    masks = np.zeros((count, families.masks.shape[1]), np.uint64)
    np.bitwise_or.at(masks, families.children, families.masks)
    return unpack(masks, count)
