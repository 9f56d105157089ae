"""Large parent sets found greedily, for networks that the exact search is too slow to reach."""

import numpy as np

from bn_batch.common.compiling import Array, kernel
from bn_batch.scores.interface import Scorer, cost, extend
from bn_batch.sets import flip, has, members, write_mask
from bn_batch.solver.problem import Families


@kernel
def climb(
    scorer: Scorer, starts: Families, allowed: Array, required: Array, max_parents: int, stop: Array
) -> Families:
    """From each start, add, drop or swap one parent while that pays. Returns the families on the way.

    Row i of `allowed` flags the parents open to start i.
    """
    count = len(required)
    capacity = len(starts.costs) * count
    children, masks = np.empty(capacity, np.int64), np.empty((capacity, starts.masks.shape[1]), np.uint64)
    found_costs = np.empty(capacity)
    current, parents = np.empty(count, np.int64), np.empty(count + 1, np.int64)
    candidates, costs, floors = np.empty(count + 1, np.int64), np.empty(count), np.empty(count)
    found = 0
    for start in range(len(starts.costs)):
        child, mask, least = starts.children[start], starts.masks[start].copy(), starts.costs[start]
        for _ in range(count):
            size, length = members(mask, current), 0
            for variable in range(count):
                candidates[length] = variable
                length += allowed[start, variable] and not has(mask, variable)
            best_drop = best_add = -1
            least -= 1e-11 * abs(least)
            for drop in range(size, -1, -1):  # `size` drops nothing
                if stop[0] or (drop < size and required[child, current[drop]]):
                    continue
                kept = size - (drop < size)
                for place in range(kept):
                    parents[place] = current[place + (place >= drop)]
                dropped = current[drop] if drop < size else -1
                smaller = cost(scorer, child, parents, kept)
                if dropped >= 0 and smaller < least:
                    least, best_drop, best_add = smaller, dropped, -1
                if kept < max_parents:
                    extend(scorer, child, parents, kept, kept, candidates[:length], least, costs, floors)
                    for place in range(length):
                        if costs[place] < least:
                            least, best_drop, best_add = costs[place], dropped, candidates[place]
                if drop == size and best_add >= 0:
                    break  # swaps are dear, so they wait until adding fails
            if best_drop < 0 and best_add < 0:
                break
            if best_drop >= 0:
                flip(mask, best_drop)
            if best_add >= 0:
                flip(mask, best_add)
            write_mask(masks[found], current, members(mask, current))
            children[found], found_costs[found] = child, least
            found += 1
    return Families(children[:found], masks[:found], found_costs[:found])
