"""Good networks from orders of the variables: each takes its cheapest family among those before it."""

from typing import NamedTuple

import numpy as np

from bn_batch.common.compiling import Array, inline, inner, kernel
from bn_batch.sets import draw, flip, has, is_subset, members, unpack
from bn_batch.solver.problem import Families


class Menu(NamedTuple):
    """Families sorted by child and cost, with the list of those that hold each arrow."""

    starts: Array
    masks: Array
    costs: Array
    arrow_starts: Array  # of arrow child * count + parent
    holders: Array


def make_menu(families: Families, count: int) -> Menu:
    return Menu(families.starts(count), families.masks, families.costs, *holders_by_arrow(families, count))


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
def _cheapest(menu: Menu, child: int, first: int, allowed: Array) -> int:
    for family in range(first, menu.starts[child + 1]):
        if is_subset(menu.masks[family], allowed):
            return family
    return -1


@kernel
def choose(menu: Menu, order: Array) -> Array:
    """Each child's family under `order`, which is repaired in place where a child has none yet.

    Children left with -1 have no family in any acyclic network.
    """
    choice = np.full(len(order), -1)
    before = np.zeros(menu.masks.shape[1], np.uint64)
    for place in range(len(order)):
        for later in range(place, len(order)):
            child = order[later]
            choice[child] = _cheapest(menu, child, menu.starts[child], before)
            if choice[child] >= 0:
                for moved in range(later, place, -1):
                    order[moved] = order[moved - 1]
                order[place] = child
                flip(before, child)
                break
        else:
            break
    return choice


class _Scratch(NamedTuple):
    """By position in the order without the variable that moves."""

    before: Array  # masks of the variables up to each position
    with_it: Array  # the family of the variable there, if the mover comes earlier
    without_it: Array
    own: Array  # the mover's family, if put there
    allowed: Array


@inner
def _move(
    menu: Menu, order: Array, choice: Array, mover: int, at_random: bool, scratch: _Scratch, state: Array
) -> tuple[float, int]:
    """Put `mover` at its best position, or a random one. Returns the change in cost, and the work done."""
    count, work, home = len(order), 0, 0
    before, with_it, without_it, own, allowed = scratch
    while order[home] != mover:
        home += 1
    for place in range(home, count - 1):
        order[place] = order[place + 1]
    before[0] = 0
    for place in range(count - 1):
        other = order[place]
        with_it[place] = without_it[place] = choice[other]
        if place < home:
            for word in range(len(allowed)):
                allowed[word] = before[place, word]
            flip(allowed, mover)
            arrow = other * count + mover
            for entry in range(menu.arrow_starts[arrow], menu.arrow_starts[arrow + 1]):
                work += 1
                if menu.holders[entry] > choice[other]:
                    break
                if is_subset(menu.masks[menu.holders[entry]], allowed):
                    with_it[place] = menu.holders[entry]
                    break
        elif has(menu.masks[choice[other]], mover):
            without_it[place] = _cheapest(menu, other, choice[other], before[place])
            work += max(0, without_it[place] - choice[other])
        for word in range(len(allowed)):
            before[place + 1, word] = before[place, word]
        flip(before[place + 1], other)
    family = menu.starts[mover]
    for place in range(count - 1, -1, -1):
        if family >= 0:
            family = _cheapest(menu, mover, family, before[place])
        own[place] = family
    work += menu.starts[mover + 1] - menu.starts[mover] + 8 * count

    target, ties, least, at_target, at_home, others = home, 0, np.inf, 0.0, 0.0, 0.0
    for place in range(count):
        if own[place] >= 0:
            total = others + menu.costs[own[place]]
            if place == home:
                at_home = total
            key = 0.0 if at_random else total
            if key < least:
                least, ties = key, 0
            if key == least:
                ties += 1
                if draw(state, ties) == 0:
                    target, at_target = place, total
        if place == count - 1 or without_it[place] < 0:
            break
        others += menu.costs[without_it[place]] - menu.costs[with_it[place]]
    for place in range(count - 1):
        choice[order[place]] = without_it[place] if place < target else with_it[place]
    for place in range(count - 1, target, -1):
        order[place] = order[place - 1]
    order[target], choice[mover] = mover, own[target]
    return at_target - at_home, work


@inline
def _copy(target: Array, source: Array) -> None:
    for place in range(len(source)):
        target[place] = source[place]


@kernel
def improve(
    menu: Menu,
    order: Array,
    choice: Array,
    kicks: int,
    budget: float,
    tolerance: float,
    state: Array,
    stop: Array,
) -> None:
    """Iterated local search by moving one variable at a time. Leaves the best order and choice in place."""
    count, words = len(order), menu.masks.shape[1]
    scratch = _Scratch(
        np.empty((count, words), np.uint64),
        np.empty(count, np.int64),
        np.empty(count, np.int64),
        np.empty(count, np.int64),
        np.empty(words, np.uint64),
    )
    trial_order, trial_choice, base_order, base_choice = (
        order.copy(),
        choice.copy(),
        order.copy(),
        choice.copy(),
    )
    base_excess, failures = 0.0, 0
    for kick in range(kicks + 1):
        excess = base_excess  # over the best cost
        random_moves = 2 + draw(state, 2 + count // 6) if kick else 0
        idle, mover = 0, 0
        while idle < count:
            at_random = random_moves > 0
            random_moves -= 1
            mover = draw(state, count) if at_random else (mover + 1) % count
            change, work = _move(menu, trial_order, trial_choice, mover, at_random, scratch, state)
            idle = 0 if at_random or change < -tolerance else idle + 1
            excess += change
            budget -= work
        failures = 0 if excess < base_excess - tolerance else failures + 1
        if excess < -tolerance:
            _copy(order, trial_order)
            _copy(choice, trial_choice)
            excess = 0.0
        if excess <= base_excess + tolerance or failures > 60:
            _copy(base_order, trial_order)
            _copy(base_choice, trial_choice)
            base_excess, failures = excess, failures if failures <= 60 else 0
        else:
            _copy(trial_order, base_order)
            _copy(trial_choice, base_choice)
        if budget < 0 or stop[0]:
            break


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
