"""Drop what follows from how far apart the cells lie, as their chains of orderings tell."""

from collections import defaultdict
from itertools import combinations, permutations

import numpy as np

from stream_acq.model.compaction import values as sets
from stream_acq.model.compaction.cliques import Clique
from stream_acq.model.compaction.reading import divisor_of, is_distance
from stream_acq.model.compaction.sums import measure_of
from stream_acq.model.compaction.terms import LinearTerm, Pending, Terms, is_plain_difference
from stream_acq.model.compaction.values import Values

MAX_CELLS = 300
_LARGEST = 2**44  # so that every sum along a chain is exact


def drop_ordered(rules: list[Pending], cliques: list[Clique], terms: Terms) -> list[Clique]:
    """Returns the cliques that are still needed."""
    live = [rule for rule in rules if rule.live and rule.values]
    steps = {
        rule: (rule.term[0][0], rule.term[1][0])
        for rule in live
        if len(rule.values) == 1 and is_plain_difference(rule.term) and rule.term[1][0] < terms.cell_count
    }
    if not 0 < len({cell for pair in steps.values() for cell in pair}) <= MAX_CELLS:
        return cliques
    gaps = _Gaps(steps, terms)
    for rule in live:
        if rule not in steps and len(rule.term) > 1:
            rule.live = not gaps.imply(rule.term, rule.values)
    gaps.drop_ends([rule for rule in live if terms.is_cell(rule.term)])
    return [clique for clique in cliques if clique.slope or not gaps.separate(clique.bases)]


class _Gaps:
    def __init__(self, steps: dict[Pending, tuple[int, int]], terms: Terms) -> None:
        self._terms = terms
        cells = sorted({cell for pair in steps.values() for cell in pair})
        self._places = {cell: place for place, cell in enumerate(cells)}
        most = np.full((len(cells), len(cells)), np.inf)  # at [a, b], the most that a - b can be
        for rule, (a, b) in steps.items():
            ((low, high),), real = rule.values, terms.is_real(a) or terms.is_real(b)
            for first, second, end in ((a, b, high), (b, a, -low)):
                # Of reals only the order carries over, since their differences round.
                if end <= 0 if real else abs(end) <= _LARGEST:
                    at = self._places[first], self._places[second]
                    most[at] = min(most[at], 0 if real else end)
        for cell, place in self._places.items():
            if terms.is_present(cell):
                most = np.minimum(most, most[:, [place]] + most[place])
        # Orderings that contradict each other show nothing that is worth having.
        self._most = most if (most.diagonal() >= 0).all() else np.full_like(most, np.inf)

    def separate(self, bases: list[int]) -> bool:
        return all(self.imply(((a, 1), (b, -1)), sets.NOT_ZERO) for a, b in combinations(bases, 2))

    def imply(self, term: LinearTerm, values: Values) -> bool:
        roots = [self._terms.bases[base][0].tree for base, _ in term]
        cells = [self._terms.bases[base][1] for base, _ in term]
        if any(root.kind == "real" for root in roots) or any(own[0] not in self._places for own in cells):
            return False
        if all(weight == 1 for _, weight in term) and isinstance(measure_of(term, self._terms), int):
            return sets.covers(values, 0, 1) and self.separate([own[0] for own in cells])
        if is_plain_difference(term) and (k := divisor_of(roots[0])) == divisor_of(roots[1]) > 1:
            (a,), (b,) = cells
            return min(self._gap(a, b), self._gap(b, a)) <= -k and values == sets.NOT_ZERO
        weights: dict[int, int] = defaultdict(int)
        for root, own, (_, weight) in zip(roots, cells, term, strict=True):
            if root.op == "cell":
                weights[own[0]] += weight
            elif is_distance(root) and min(self._gap(*own), self._gap(*own[::-1])) <= 0:
                lower, upper = own if self._gap(*own) <= 0 else own[::-1]
                weights[upper] += weight
                weights[lower] -= weight
            else:
                return False
        if sum(weights.values()) or sum(map(abs, weights.values())) > 4:
            return False
        added, taken = (
            [c for c, weight in weights.items() for _ in range(sign * weight)] for sign in (1, -1)
        )
        high = min(sum(map(self._gap, added, order, strict=True)) for order in permutations(taken))
        low = -min(sum(map(self._gap, taken, order, strict=True)) for order in permutations(added))
        return sets.covers(values, low, high)

    def drop_ends(self, rules: list[Pending]) -> None:
        """`a <= 9` follows from `a <= b` and `b <= 9`."""
        terms = self._terms
        for sign, most in ((1, self._most), (-1, self._most.T)):
            ends, bounds = np.full(len(most), np.inf), []
            for rule in (rule for rule in rules if rule.term[0][0] in self._places):
                cell, values = rule.term[0][0], rule.values if sign > 0 else sets.negated(rule.values)
                if abs(end := values[-1][1]) <= _LARGEST:
                    bounds += [(rule, self._places[cell], end)] * (
                        len(values) == 1 and values[0][0] == -np.inf
                    )
                    if terms.is_present(cell):
                        ends[self._places[cell]] = min(ends[self._places[cell]], end)
            for rule, place, end in bounds:
                own, ends[place] = ends[place], np.inf
                rule.live = bool((most[place] + ends).min() > end)
                ends[place] = own if rule.live else np.inf

    def _gap(self, a: int, b: int) -> float:
        """The most that `a - b` can be."""
        known = a in self._places and b in self._places
        return self._most.item(self._places[a], self._places[b]) if known else np.inf
