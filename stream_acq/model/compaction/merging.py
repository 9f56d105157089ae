"""Of the comparisons on one term, keep the strongest, and write two bounds as one."""

import math
from collections import defaultdict
from functools import lru_cache

from stream_acq.expression import Expression, Form, tree
from stream_acq.expression.tree import Node
from stream_acq.model.compaction import values as sets
from stream_acq.model.compaction.terms import Rule, Term, Terms, is_distance, is_plain_difference, normal
from stream_acq.model.compaction.values import Values


def merge(rules: list[Rule], terms: Terms) -> dict[Term, Values]:
    """Also narrows the domains. Returns the values left to each term."""
    by_term = defaultdict(list)
    for rule in rules:
        if rule.term:
            by_term[rule.term].append(rule)
    allowed = {}
    for term in sorted(by_term, key=len):
        group = by_term[term]
        is_cell = len(term) == 1 and term[0][0] < terms.cell_count and term[0][1] == 1
        low, high = terms.bounds(term)
        needed, values = _strongest(low, high, tuple([rule.values for rule in group]))
        allowed[term] = values
        for place, rule in enumerate(group):
            rule.live = place in needed
        if len(needed) > 1 and len(values) == 1:
            _join(group, values[0], (low, high), terms)
        elif len(needed) > 1 and len(term) == 2:
            _pair_opposites([rule for rule in group if rule.live], terms)
        if is_cell and values:
            terms.narrow(term[0][0], values)
    return allowed


@lru_cache(maxsize=4096)
def _strongest(low: float, high: float, options: tuple[Values, ...]) -> tuple[set[int], Values]:
    """The places of a few `options` that leave as little of `low..high` as all of them do, and what is left."""
    whole: Values = ((low, high),)
    within = [sets.intersection(whole, option) for option in options]

    def meet(places: set[int]) -> Values:
        left = whole
        for place in places:
            left = sets.intersection(left, within[place])
        return left

    left, needed = whole, []
    for place in sorted(range(len(options)), key=lambda place: sets.size(within[place])):
        if (less := sets.intersection(left, within[place])) != left:
            left = less
            needed.append(place)
    kept = set(needed)
    # Whole numbers came strongest first. The unbounded sets of reals have no sizes to sort by.
    for place in needed[:-1] if math.isinf(high - low) or len(needed) < 10 else ():
        if meet(kept - {place}) == left:
            kept.remove(place)
    return kept, left


def _join(
    group: list[Rule], interval: tuple[float, float], bounds: tuple[float, float], terms: Terms
) -> None:
    """Replaces the live rules of `group` by one that says the term lies in `interval`."""
    for rule in sorted(group, key=lambda rule: not rule.live):
        reading = terms.reading(rule.expression.form)
        if not reading or reading.written is None:
            continue
        if reading.written.kind == "real" and interval[0] != interval[1]:
            return
        low, high = interval
        if low < high:
            low, high = (low if low > bounds[0] else -math.inf), (high if high < bounds[1] else math.inf)
        rule.values = ((low, high),)
        if rule.flipped:
            low, high = -high, -low
        form = _bounded(reading.written, low + reading.offset, high + reading.offset)
        for other in group:
            other.live = other is rule
        rule.expression = Expression("", form, rule.expression.cells)
        return


def _pair_opposites(group: list[Rule], terms: Terms) -> None:
    """`x - y != k` and `x - y != -k` become `abs(x - y) != k`."""
    by_values = {rule.values: rule for rule in group}
    for rule in group:
        _, form, cells = rule.expression
        opposite = by_values.get(sets.negated(rule.values))
        match form.tree:
            case Node("!=", (Node("-", kind="int") as term, Node("constant", value=k))) if k > 0 and opposite:
                if opposite.live and opposite is not rule and all(side.op == "cell" for side in term.args):
                    both = tree.comparison("!=", tree.arithmetic("abs", term), tree.constant(k))
                    rule.expression, opposite.live = Expression("", terms.form(both), cells), False
                    rule.values = sets.intersection(rule.values, opposite.values)


@lru_cache(maxsize=4096, typed=True)
def _bounded(term: Node, low: float, high: float) -> Form:
    return Form(_between(term, low, high))


def _between(term: Node, low: float, high: float) -> Node:
    sided = {
        (0, 0): "==",
        (-math.inf, 0): "<=",
        (-math.inf, -1): "<",
        (0, math.inf): ">=",
        (1, math.inf): ">",
    }
    if term.op == "-" and (low, high) in sided:
        return tree.comparison(sided[low, high], *term.args)
    if low == high or low == -math.inf:
        return tree.comparison("==" if low == high else "<=", term, tree.constant(high))
    if high == math.inf:
        return tree.comparison(">=", term, tree.constant(low))
    if low == -high:
        return tree.comparison("<=", tree.arithmetic("abs", term), tree.constant(high))
    ends = [tree.comparison("<=", tree.constant(low), term), tree.comparison("<=", term, tree.constant(high))]
    return tree.connective("and", ends)


def drop_differences_of_distances(rules: list[Rule], terms: Terms) -> None:
    """`abs(a - b) != abs(c - d)` implies both `a - b != c - d` and `a - b != d - c`."""
    weaker = defaultdict(list)
    for rule in rules:
        if rule.live and len(rule.term) > 2 and rule.values == sets.satisfying("!=", 0):
            weaker[rule.term].append(rule)
    for rule in rules if weaker else ():
        if not rule.live or not is_plain_difference(rule.term) or sets.covers(rule.values, 0, 0):
            continue
        distances = [terms.bases[base] for base, _ in rule.term]
        if all(is_distance(form.tree) and form.tree.kind == "int" for form, _ in distances):
            (a, b), (c, d) = (cells for _, cells in distances)
            for sign in (1, -1):
                for implied in weaker.get(normal([(a, 1), (b, -1), (c, sign), (d, -sign)])[0], ()):
                    implied.live = False
