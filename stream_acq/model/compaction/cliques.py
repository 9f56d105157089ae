"""Things that differ in pairs become `alldifferent`."""

import math
from collections import defaultdict
from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

from stream_acq.expression import Expression, tree
from stream_acq.model.compaction import values as sets
from stream_acq.model.compaction.terms import LinearTerm, Pending, Terms, is_plain_difference
from stream_acq.model.compaction.values import Values

Edge = tuple[int, int]


class Clique(NamedTuple):
    """The bases all differ, once `slope` times a cell's place in its array is added to it."""

    bases: list[int]
    slope: int
    places: list[int]  # of the rules that it replaces


def find_cliques(
    rules: list[Pending], allowed: dict[LinearTerm, Values], terms: Terms
) -> tuple[list[Clique], list[Pending]]:
    """The cliques, and the rules that they replace. Slopes of 1 and -1 give the diagonals of a chessboard."""
    places = [cell.position[0] if len(cell.position) == 1 else None for cell in terms.problem.cells]
    counted = [cell.variable.kind in ("int", "bool") for cell in terms.problem.cells]
    edges: dict[int, set[Edge]] = {0: set(), 1: set(), -1: set()}

    def crossings(first: int, second: int) -> dict[int, int]:
        """For each slope, the value of `first - second` that it forbids."""
        if second >= terms.cell_count or not counted[first]:
            return {0: 0}
        a, b = places[first], places[second]
        return {0: 0, 1: b - a, -1: a - b} if a is not None and b == a + second - first else {0: 0}

    for term, values in allowed.items():
        if is_plain_difference(term):
            edge = (term[0][0], term[1][0])
            for slope, gap in crossings(*edge).items():
                if not sets.covers(values, gap, gap):
                    edges[slope].add(edge)

    # What would have to be covered for each rule to go.
    claims: list[tuple[Pending, Edge, list[int]]] = []
    for rule in rules:
        reading = terms.reading(rule.expression.form)
        if reading and reading.sides and not is_plain_difference(rule.term):
            first, second = sorted(terms.base(side, rule.expression.cells) for side in reading.sides)
            if first != second:
                edges[0].add((first, second))
                claims.append((rule, (first, second), [0]))
        elif rule.live and is_plain_difference(rule.term):
            edge = (rule.term[0][0], rule.term[1][0])
            if slopes := _forbidding(rule, crossings(*edge), terms):
                claims.append((rule, edge, slopes))
    claims = [claim for claim in claims if claim[0].live]

    cliques: list[Clique] = []
    covered = {}
    for slope, present in edges.items():
        wanted = [edge for _, edge, slopes in claims if slope in slopes]
        found = _cover(present, wanted)
        joined = _neighbours(found)
        found += _cover(set(wanted), [(a, b) for a, b in wanted if not joined[a] >> b & 1])
        found = [bases for bases in found if _comparable(bases, slope, terms)]
        places_of: dict[Edge, list[int]] = defaultdict(list)
        for rule, edge, slopes in claims if found else ():
            places_of[edge] += [rule.place] * (slope in slopes)
        for bases in found:
            cliques.append(
                Clique(bases, slope, [p for edge in combinations(bases, 2) for p in places_of[edge]])
            )
        covered[slope] = _neighbours(found)
    absorbed = [
        rule for rule, (a, b), slopes in claims if all(covered[slope][a] >> b & 1 for slope in slopes)
    ]
    for rule in absorbed:
        rule.live = False
    return cliques, absorbed


def _forbidding(rule: Pending, crossings: dict[int, int], terms: Terms) -> list[int]:
    """The slopes that between them forbid all that the rule does, or none."""
    if rule.values == sets.NOT_ZERO:
        return [0]
    low, high = terms.bounds(rule.term)
    slopes = [
        s for s, gap in crossings.items() if low <= gap <= high and not sets.covers(rule.values, gap, gap)
    ]
    left = sets.size(sets.intersection(rule.values, ((low, high),)))
    return slopes if high - low < 2**53 and high - low + 1 - left == len(slopes) else []


def _comparable(bases: list[int], slope: int, terms: Terms) -> bool:
    roots = [terms.bases[base][0].tree for base in bases]
    return len(bases) > 2 + abs(slope) and not any(root.kind == "real" or root.op == "word" for root in roots)


def _neighbours(cliques: list[list[int]]) -> dict[int, int]:
    neighbours: dict[int, int] = defaultdict(int)
    for clique in cliques:
        together = sum(1 << base for base in clique)
        for base in clique:
            neighbours[base] |= together
    return neighbours


def _cover(edges: set[Edge], wanted: list[Edge]) -> list[list[int]]:
    """Maximal cliques, grown greedily. Each is mostly of `wanted` edges, and newly covers two or more."""
    if not wanted:
        return []
    neighbours: dict[int, int] = defaultdict(int)
    uncovered: dict[int, int] = defaultdict(int)
    for table, pairs in ((neighbours, edges), (uncovered, wanted)):
        for a, b in pairs:
            table[a] |= 1 << b
            table[b] |= 1 << a
    cliques, needed = [], uncovered.copy()
    for a, b in sorted(wanted):
        if not uncovered[a] >> b & 1:
            continue
        clique, candidates = 1 << a | 1 << b, neighbours[a] & neighbours[b]
        while candidates:
            degrees = {base: (neighbours[base] & candidates).bit_count() for base in _bits(candidates)}
            most = max(degrees.values())
            best = [base for base, degree in degrees.items() if degree == most]
            # Those that meet every other candidate rule nothing out, so they can all join at once.
            if most < len(degrees) - 1:
                best = [max(best, key=lambda base: (uncovered[base] & clique).bit_count())]
            for base in best:
                clique |= 1 << base
                candidates &= neighbours[base]
        bases = list(_bits(clique))
        fresh, useful = (
            sum((t[base] & clique).bit_count() for base in bases) // 2 for t in (uncovered, needed)
        )
        if fresh >= 2 and 2 * useful > math.comb(len(bases), 2):
            cliques.append(bases)
            for base in bases:
                uncovered[base] &= ~clique
    return cliques


def _bits(bits: int) -> Iterator[int]:
    while bits:
        lowest = bits & -bits
        yield lowest.bit_length() - 1
        bits ^= lowest


def as_expression(clique: Clique, terms: Terms) -> Expression:
    slots: dict[int, int] = {}
    items = []
    for form, cells in sorted((terms.bases[base] for base in clique.bases), key=lambda base: base[1]):
        item = form.tree.with_slots([slots.setdefault(cell, len(slots)) for cell in cells])
        if clique.slope:
            place = tree.constant(terms.problem.cells[cells[0]].position[0])
            item = tree.arithmetic("+" if clique.slope > 0 else "-", item, place)
        items.append(item)

    return Expression("", terms.form(tree.alldifferent(items)), tuple(slots))
