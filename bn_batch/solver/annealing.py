"""Simulated annealing over orders, at a cost per move that does not grow with the number of variables.

An order is a time in (0, 1) for each variable, which takes its cheapest family among the earlier ones.
A move draws one variable's time afresh from the Boltzmann distribution, given all the others.
"""

import math
from typing import NamedTuple

import numpy as np

from bn_batch.common.compiling import Array, inline, inner, kernel
from bn_batch.sets import draw, members
from bn_batch.solver.problem import Families

_GRAINS = 1 << 30
_NEGLIGIBLE = 30.0  # times the temperature
_NARROWEST = 1e-13


class Landscape(NamedTuple):
    """Families sorted by child and cost. A *link* is an arrow that some of them hold."""

    starts: Array
    costs: Array
    parents: Array  # (families, most parents), padded with a variable that is earlier than all
    link_starts: Array  # of each parent
    link_children: Array
    holder_starts: Array  # of each link
    holders: Array


class _Events(NamedTuple):
    """The times at which the network's cost changes as one variable moves later."""

    times: Array
    changes: Array
    children: Array
    before: Array  # that child's family while the mover is earlier than this time
    after: Array
    order: Array
    weights: Array


def make_landscape(families: Families, count: int) -> Landscape:
    width = max(1, int(np.bitwise_count(families.masks).sum(axis=1).max(initial=0)))
    parents = np.full((len(families.costs), width), count, np.uint16)
    return Landscape(families.starts(count), families.costs, parents, *_link(families, parents, count))


@kernel
def _link(families: Families, parents: Array, count: int) -> tuple[Array, Array, Array, Array]:
    """Fill in `parents`, and sort the families that hold each parent by counting."""
    ends = np.zeros(count + 2, np.int64)
    for family in range(len(parents)):
        for place in range(members(families.masks[family], parents[family])):
            ends[parents[family, place] + 2] += 1
    for parent in range(count):
        ends[parent + 2] += ends[parent + 1]
    holders = np.empty(ends[-1], np.int64)
    for family in range(len(parents)):
        for parent in parents[family]:
            if parent < count:
                holders[ends[parent + 1]] = family
                ends[parent + 1] += 1
    most = min(len(holders), count * count) + 1
    link_starts, children, starts = (
        np.zeros(count + 1, np.int64),
        np.empty(most, np.int64),
        np.empty(most, np.int64),
    )
    links = 0
    for parent in range(count):
        for entry in range(ends[parent], ends[parent + 1]):
            child = families.children[holders[entry]]
            if entry == ends[parent] or child != children[links - 1]:
                children[links], starts[links] = child, entry
                links += 1
        link_starts[parent + 1] = links
    starts[links] = len(holders)
    return link_starts, children[:links], starts[: links + 1], holders


@inline
def _ready_at(land: Landscape, times: Array, family: int) -> float:
    """The time of the family's latest parent."""
    ready = 0.0
    for place in range(land.parents.shape[1]):
        ready = max(ready, times[land.parents[np.uint64(family), place]])
    return ready


@inline
def _note(
    events: _Events, size: int, time: float, change: float, child: int, before: int, after: int
) -> None:
    events.times[size], events.changes[size], events.children[size] = time, change, child
    events.before[size], events.after[size] = before, after
    place = size
    while place and events.times[events.order[place - 1]] > time:
        events.order[place] = events.order[place - 1]
        place -= 1
    events.order[place] = size


@inner
def _gather(
    land: Landscape, times: Array, choice: Array, mover: int, events: _Events
) -> tuple[int, float, float, int]:
    """List the events. Returns their number, the earliest and latest possible times, and the work done."""
    home, size, latest, work = times[mover], 0, 1.0, 0
    for link in range(land.link_starts[mover], land.link_starts[mover + 1]):
        child = land.link_children[link]
        current, time = choice[child], times[child]
        with_it = without_it = current
        if time <= home:
            times[mover] = 0.0
            for entry in range(land.holder_starts[link], land.holder_starts[link + 1]):
                work += 1
                if land.holders[entry] > current:
                    break
                if _ready_at(land, times, land.holders[entry]) < time:
                    with_it = land.holders[entry]
                    break
        else:
            times[mover] = 1.0
            while without_it < land.starts[child + 1] and _ready_at(land, times, without_it) >= time:
                without_it += 1
            work += 1 + without_it - current
        if without_it == land.starts[child + 1]:
            latest = min(latest, time)
        elif with_it != without_it:
            _note(
                events, size, time, land.costs[without_it] - land.costs[with_it], child, with_it, without_it
            )
            size += 1
    times[mover] = home
    better = land.starts[mover]
    earliest = _ready_at(land, times, better)
    for family in range(better + 1, land.starts[mover + 1]):
        ready = _ready_at(land, times, family)
        if ready < earliest:
            _note(events, size, earliest, land.costs[better] - land.costs[family], mover, family, better)
            earliest, better, size = ready, family, size + 1
    return size, earliest, latest, work + land.starts[mover + 1] - land.starts[mover] + 10 * size


@inner
def _move(
    land: Landscape, times: Array, choice: Array, mover: int, heat: float, events: _Events, state: Array
) -> int:
    size, earliest, latest, work = _gather(land, times, choice, mover, events)
    # Span i ends at event i. The first pass finds the least cost, and the second weighs each span.
    least, total = np.inf, 0.0
    for weighing in range(2):
        cost, start = 0.0, earliest
        for span in range(size + 1):
            end = min(latest, events.times[events.order[span]]) if span < size else latest
            if end - start > _NARROWEST:
                least = min(least, cost)
                if weighing and cost - least < _NEGLIGIBLE * heat:
                    total += (end - start) * math.exp((least - cost) / heat)
            events.weights[span], start = total, max(start, end)
            cost += events.changes[events.order[span]] if span < size else 0.0
    if not total:
        return work
    drawn, span = total * draw(state, _GRAINS) / _GRAINS, 0
    while events.weights[span] <= drawn:
        span += 1
    start = max(earliest, events.times[events.order[span - 1]]) if span else earliest
    end = min(latest, events.times[events.order[span]]) if span < size else latest
    times[mover] = start + (end - start) * (0.01 + 0.98 * draw(state, _GRAINS) / _GRAINS)
    for place in range(size - 1, span - 1, -1):
        choice[events.children[events.order[place]]] = events.before[events.order[place]]
    for place in range(span):
        choice[events.children[events.order[place]]] = events.after[events.order[place]]
    return work


@kernel
def anneal(
    land: Landscape, order: Array, choice: Array, heats: Array, state: Array, stop: Array
) -> tuple[Array, float]:
    """Move every variable once at each temperature, changing `choice`. Returns the times, and the work."""
    count = len(order)
    times = np.zeros(count + 1)
    for place in range(count):
        times[order[place]] = (place + 0.5) / count
    numbers, places = np.empty((3, 2 * count + 2)), np.empty((4, 2 * count + 2), np.int64)
    events = _Events(numbers[0], numbers[1], places[0], places[1], places[2], places[3], numbers[2])
    work = 0.0
    for heat in heats:
        for mover in range(0 if stop[0] else count):
            work += 80 + (1 + land.parents.shape[1]) * _move(land, times, choice, mover, heat, events, state)
    return times[:count], work
