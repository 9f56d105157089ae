"""Drop the sums and counts whose bounds follow from cliques, or from other sums and counts."""

import heapq
import math
from collections import defaultdict
from collections.abc import Collection
from typing import NamedTuple

from stream_acq.expression.tree import Node
from stream_acq.model.compaction import values as sets
from stream_acq.model.compaction.cliques import Clique
from stream_acq.model.compaction.terms import LinearTerm, Pending, Terms

Ends = tuple[float, float]
MAX_VALUES = 10_000


class _Distinct(NamedTuple):
    """Cells that all differ, and the values that they share out."""

    cells: frozenset[int]
    values: list[int]


def is_sum(rule: Pending, terms: Terms) -> bool:
    """Whether the term adds up whole numbers, one for each cell."""
    if len(rule.term) < 2 or any(weight != 1 or terms.is_real(base) for base, weight in rule.term):
        return False
    return sorted([cell for base, _ in rule.term for cell in terms.bases[base][1]]) == sorted(
        rule.expression.cells
    ) and len(rule.term) == len(rule.expression.cells)


def measure_of(term: LinearTerm, terms: Terms) -> float | None:
    """What it adds up: cells (None), whether each has one value (that value), or something else (NaN)."""
    measures = {_measure(form.tree) for form in {terms.bases[base][0] for base, _ in term}}
    return measures.pop() if len(measures) == 1 else math.nan


def drop_implied_sums(rules: list[Pending], cliques: list[Clique], terms: Terms) -> None:
    sums = [rule for rule in rules if rule.live and is_sum(rule, terms)]
    if not sums:
        return
    premises = _Premises(sums, cliques, terms)
    # Rows are kept rather than their total, and a row rather than its windows.
    sums.sort(key=lambda rule: (-len(rule.term), -rule.place))
    # The greedy split does better once most of the overlapping sums have gone.
    for bounds in (premises.by_parts, premises.by_other_values, premises.by_parts):
        for rule in [rule for rule in sums if rule.live]:
            rule.live = False
            rule.live = not sets.covers(rule.values, *bounds(rule))


class _Premises:
    def __init__(self, sums: list[Pending], cliques: list[Clique], terms: Terms) -> None:
        self.terms = terms
        self.cliques_of: dict[int, list[_Distinct]] = defaultdict(list)
        self.sums_of: dict[int, list[Pending]] = defaultdict(list)
        self.bases: dict[Pending, frozenset[int]] = {}
        self.ends: dict[Pending, Ends] = {}
        self.counts: dict[frozenset[int], dict[int, list[Pending]]] = defaultdict(lambda: defaultdict(list))
        self.measures = {rule: measure_of(rule.term, terms) for rule in sums}
        for bases, slope, _ in cliques:
            if not slope and bases[-1] < terms.cell_count and (values := self._values(bases)):
                distinct = _Distinct(frozenset(bases), values)
                for cell in bases:
                    self.cliques_of[cell].append(distinct)
        for rule in sums:
            if rule.values:
                self.bases[rule] = frozenset(base for base, _ in rule.term)
                self.ends[rule] = self.terms.bounds(rule.term)
                for base in self.bases[rule]:
                    self.sums_of[base].append(rule)
                if isinstance(value := self.measures[rule], int):
                    self.counts[frozenset(rule.expression.cells)][value].append(rule)

    def by_parts(self, rule: Pending) -> Ends:
        """Bounds from splitting the sum, greedily, into parts that each lie in one clique or other sum."""
        base_of = {self.terms.bases[base][1][0]: base for base, _ in rule.term}
        whole, measure = frozenset(base_of.values()), self.measures[rule]
        overlaps: list[tuple[frozenset[int], Pending | _Distinct]] = []
        for other in dict.fromkeys(other for base in whole for other in self.sums_of[base] if other.live):
            if not self.terms.optional or all(map(self.terms.is_present, self.bases[other] - whole)):
                overlaps.append((self.bases[other] & whole, other))
        for clique in {c.cells: c for cell in base_of for c in self.cliques_of[cell]}.values():
            overlaps.append((frozenset(base_of[cell] for cell in clique.cells & base_of.keys()), clique))
        overlaps = [overlap for overlap in overlaps if len(overlap[0]) > 1]
        overlaps.sort(key=lambda overlap: (max(overlap[0]) - min(overlap[0]), min(overlap[0])))

        def gain(place: int, left: frozenset[int], side: int) -> float:
            part, source = overlaps[place][0] & left, overlaps[place][1]
            if not part:
                return 0
            if isinstance(source, _Distinct):
                bound = _clique_bounds(source, len(part), measure)[side]
            else:
                rest = self.ends[source][1 - side] - self._end(part, 1 - side)
                bound = source.values[-side][side] - rest
            return (bound - self._end(part, side)) * (-1 if side else 1)

        def total_gain(side: int) -> float:
            left, total = whole, 0
            queue = sorted((-gain(place, left, side), place) for place in range(len(overlaps)))
            while left and queue and queue[0][0] < 0:
                stale, place = heapq.heappop(queue)
                if (now := gain(place, left, side)) < -stale:
                    heapq.heappush(queue, (-now, place))
                else:
                    left, total = left - overlaps[place][0], total + int(now)
            return total

        return self._end(whole, 0) + total_gain(0), self._end(whole, 1) - total_gain(1)

    def by_other_values(self, rule: Pending) -> Ends:
        """Bounds from how often the same cells take each value."""
        cells, measure = rule.expression.cells, self.measures[rule]
        counts = self.counts.get(frozenset(cells), {})
        values = self._values(cells) if counts and not isinstance(measure, float) else []
        if not values:
            return -math.inf, math.inf
        lows, highs = dict.fromkeys(values, 0), dict.fromkeys(values, len(cells))
        siblings = [(value, other) for value in values for other in counts.get(value, ()) if other.live]
        for value, other in siblings:
            lows[value] = max(lows[value], other.values[0][0])
            highs[value] = min(highs[value], other.values[-1][1])
        if measure is None:
            least, most = (_fill(order, lows, highs, len(cells)) for order in (values, values[::-1]))
            return least, most
        # One of several like counts stays, so that the pattern reads whole.
        if (
            len(values) > 2
            and sets.size(rule.values) == 1
            and all(other.values == rule.values for _, other in siblings)
        ):
            return -math.inf, math.inf
        others = [value for value in values if value != measure]
        return len(cells) - sum(highs[v] for v in others), len(cells) - sum(lows[v] for v in others)

    def _values(self, cells: Collection[int]) -> list[int]:
        domains = {self.terms.domains[cell] for cell in cells}
        if sum(map(sets.size, domains)) > MAX_VALUES:
            return []
        return sorted({value for domain in domains for value in sets.members(domain)})

    def _end(self, bases: Collection[int], side: int) -> int:
        ranges = self.terms.ranges
        return sum([ranges[base][side] for base in bases])


def _measure(base: Node) -> float | None:
    match base:
        case Node("cell"):
            return None
        case Node("==", (Node("cell"), Node("constant", value=int(value)))):
            return value
    return math.nan


def _clique_bounds(clique: _Distinct, size: int, measure: float | None) -> Ends:
    """Bounds on the sum over `size` of a clique's cells."""
    if measure is None:
        return sum(clique.values[:size]), sum(clique.values[-size:])
    if isinstance(measure, float):
        return -math.inf, math.inf
    return int(size == len(clique.values) and measure in clique.values), 1


def _fill(values: list[int], lows: dict[int, int], highs: dict[int, int], size: int) -> int:
    """The sum of `size` values, each taken between its low and high count, the earlier ones first."""
    spare, total = max(0, size - sum(lows.values())), 0
    for value in values:
        extra = max(0, min(spare, highs[value] - lows[value]))
        spare -= extra
        total += value * (lows[value] + extra)
    return total
