"""The exact pricer: branch and bound over one child's parent sets."""

from typing import NamedTuple

import numpy as np

from bn_batch.common.compiling import Array, inline, kernel
from bn_batch.scores.interface import Scorer, cost, extend, trim
from bn_batch.sets import words_for, write_mask
from bn_batch.solver.cuts import Prices, cuts_holding, reach, toll
from bn_batch.solver.problem import Families


class Query(NamedTuple):
    """Find the useful families whose value is below `best + slack`, where `best` falls as they are found.

    A family is useful unless a subset that keeps the `required` parents costs no more.
    """

    child: int
    required: Array
    candidates: Array
    max_parents: int
    look_up_to: int  # larger sets are left unexplored
    best: float
    slack: float
    budget: float  # of the scorer's work


class Found(NamedTuple):
    families: Families
    rest: float
    """A floor under the value of every useful family that was not found; infinite if there is none."""
    finished: bool
    full: bool


def search(scorer: Scorer, query: Query, prices: Prices, capacity: int, stop: Array) -> Found:
    masks = np.empty((capacity, words_for(len(prices.arrows))), np.uint64)
    costs = np.empty(capacity)
    count, rest, finished = _search(scorer, query, prices, masks, costs, stop)
    families = Families(np.full(count, query.child), masks[:count].copy(), costs[:count].copy())
    return Found(families, rest, finished, count + len(query.candidates) > capacity)


class _Stack(NamedTuple):
    """Row d describes the branches under the node that has d parents beyond the required ones."""

    candidates: Array
    to_beat: Array  # the least known cost among the branch's set and its subsets
    floors: Array  # under the cost of its supersets
    paid: Array  # its prices


@inline
def _sort(order: Array, keys: Array) -> None:
    for place in range(1, len(order)):
        entry = order[place]
        while place and keys[order[place - 1]] > keys[entry]:
            order[place] = order[place - 1]
            place -= 1
        order[place] = entry


@kernel
def _search(
    scorer: Scorer, query: Query, prices: Prices, found_masks: Array, found_costs: Array, stop: Array
) -> tuple[int, float, bool]:
    child, fixed, width, weight = query.child, len(query.required), len(query.candidates), prices.weight
    cuts, tolls = cuts_holding(prices, child)
    arrows = prices.arrows[child]
    shape = (max(0, min(width, query.look_up_to - fixed)) + 1, width)
    stack = _Stack(np.empty(shape, np.int64), np.empty(shape), np.empty(shape), np.empty(shape))
    lengths, branches, cursors = np.empty((3, shape[0]), np.int64)
    parents = np.empty(fixed + width + 1, np.int64)
    candidates, order = np.empty(width, np.int64), np.empty(width, np.int64)
    costs, floors, to_beat, paid = np.empty(width), np.empty(width), np.empty(width), np.empty(width)
    reached = np.empty(len(tolls), np.uint16)

    node_paid = rebate = 0.0  # rebate: the most that further arrows can take off a value
    for place in range(fixed):
        parents[place] = query.required[place]
        node_paid += arrows[parents[place]]
    for place in range(width):
        candidates[place], to_beat[place] = query.candidates[place], np.inf
        rebate += min(0.0, arrows[candidates[place]])
    reach(cuts.groups, parents, fixed, reached)
    node_paid += toll(cuts, tolls, child, reached, reached)
    node_best = cost(scorer, child, parents, fixed)
    if node_best == np.inf:
        return 0, np.inf, True
    write_mask(found_masks[0], parents, fixed)
    found_costs[0] = node_best
    found = 1
    threshold = min(query.best, weight * node_best + node_paid) + query.slack
    if fixed >= query.max_parents or not width:
        return found, np.inf, True
    unexplored = np.inf
    work_limit = scorer.work[0] + query.budget

    depth, length = 0, width
    while True:
        # Score every way to add one parent, and keep the candidates worth building on.
        size = fixed + depth
        ceiling = min(node_best, threshold - node_paid - rebate) if weight else node_best
        extend(scorer, child, parents, size, fixed, candidates[:length], ceiling, costs, floors)
        reach(cuts.groups, parents, size, reached)
        arrows_paid = node_paid - toll(cuts, tolls, child, reached, reached)
        kept = 0
        for place in range(length):
            candidate, own_cost = candidates[place], costs[place]
            rival = min(node_best, to_beat[place])
            if size + 1 == query.max_parents:
                floors[place] = np.inf
            if min(own_cost, floors[place]) >= min(rival, ceiling):
                continue
            price = (
                arrows_paid + arrows[candidate] + toll(cuts, tolls, child, reached, cuts.groups[candidate])
            )
            if own_cost < rival and weight * own_cost + price < threshold:
                parents[size] = candidate
                write_mask(found_masks[found], parents, size + 1)
                found_costs[found] = own_cost
                found += 1
                threshold = min(threshold, weight * own_cost + price + query.slack)
            to_beat[place], paid[place] = min(rival, own_cost), price
            if floors[place] < to_beat[place] and weight * floors[place] + price + rebate < threshold:
                order[kept] = place
                kept += 1
        scorer.work[0] += 60 + length * (5 + len(tolls))

        hopeful = kept - 1
        if size + 1 >= query.look_up_to:
            for place in range(kept if kept > 1 else 0):
                unexplored = min(unexplored, weight * floors[order[place]] + paid[order[place]] + rebate)
            hopeful = 0
        elif kept > 1:
            _sort(order[:kept], costs)
            if size + 2 < query.look_up_to and kept > 2:
                hopeful = min(hopeful, trim(scorer, child, parents, size, candidates, order[:kept], ceiling))
            for place in range(kept):
                entry = order[place]
                stack.candidates[depth, place], stack.to_beat[depth, place] = (
                    candidates[entry],
                    to_beat[entry],
                )
                stack.floors[depth, place], stack.paid[depth, place] = floors[entry], paid[entry]
        lengths[depth], branches[depth], cursors[depth] = kept, hopeful, 0

        # Move to the next open branch. When giving up, only gather the floors of the open branches.
        giving_up = stop[0] != 0 or scorer.work[0] > work_limit or found + width > len(found_costs)
        finished = True
        while depth >= 0:
            branch = cursors[depth]
            if branch >= branches[depth]:
                depth -= 1
                continue
            cursors[depth] += 1
            floor = weight * stack.floors[depth, branch] + stack.paid[depth, branch] + rebate
            if floor < threshold:
                if not giving_up:
                    break
                unexplored, finished = min(unexplored, floor), False
        if depth < 0:
            return found, min(unexplored, threshold), finished
        parents[fixed + depth] = stack.candidates[depth, branch]
        node_best, node_paid = stack.to_beat[depth, branch], stack.paid[depth, branch]
        length = lengths[depth] - branch - 1
        for place in range(length):
            candidates[place] = stack.candidates[depth, branch + 1 + place]
            to_beat[place] = stack.to_beat[depth, branch + 1 + place]
        depth += 1
