"""Write as one constraint what several that are left say about one term."""

import math
from functools import lru_cache, reduce

from stream_acq.expression import Expression, Form, tree
from stream_acq.expression.tree import Node
from stream_acq.model.compaction import values as sets
from stream_acq.model.compaction.terms import Pending, Terms, by_term, is_plain_difference


def join(rules: list[Pending], terms: Terms) -> None:
    for term, group in by_term(rules).items():
        if len(group) > 1:
            declared = terms.bases[term[0][0]][0].tree
            bounds = (declared.low, declared.high) if terms.is_cell(term) else terms.bounds(term)
            values = reduce(sets.intersection, [(bounds,), *(rule.values for rule in group)])
            if len(values) == 1:
                _join_bounds(group, *values[0], bounds, terms)
            else:
                _pair_opposites(group, terms)


def _join_bounds(
    group: list[Pending], low: float, high: float, bounds: tuple[float, float], terms: Terms
) -> None:
    for rule in group:
        reading = terms.reading(rule.expression.form)
        if reading and reading.real and low < high:
            return _join_reals(group) if terms.is_cell(rule.term) else None
        if reading and reading.written:
            # `placed <= shipped` reads better by itself than as one end of a range.
            if (
                low < high
                and _is_order(group, terms)
                and (reading.written.unit or bounds[0] < low < high < bounds[1])
            ):
                return None
            if low < high:
                low, high = (low if low > bounds[0] else -math.inf), (high if high < bounds[1] else math.inf)
            if rule.flipped:
                low, high = -high, -low
            if math.isfinite(low) or math.isfinite(high):
                form = _bounded(reading.written, low + reading.offset, high + reading.offset)
                rule.expression = Expression("", form, rule.expression.cells)
                for other in group:
                    other.live = other is rule
                rule.joined = tuple(other.place for other in group if other is not rule)
            break
    return None


def _is_order(group: list[Pending], terms: Terms) -> bool:
    """Whether they are on the difference of two times, or of two variables of their own."""
    variables = [terms.problem.cells[cell].variable for cell in group[0].expression.cells]
    return is_plain_difference(group[0].term) and all(v.is_time or not v.shape for v in variables)


def _join_reals(group: list[Pending]) -> None:
    """From the bounds as written, since a strict one would come back as its neighbouring float."""
    ends = {}
    for rule in group:
        root = rule.expression.form.tree
        if root.op in ("<", "<=", ">=", ">") and {side.op for side in root.args} == {"cell", "constant"}:
            root = tree.comparison(tree.MIRRORED[root.op], *root.args[::-1]) if ">" in root.op else root
            ends[root.args[0].op] = root
    if len(ends) == len(group) == 2:
        both = Form(tree.connective("and", [ends["constant"], ends["cell"]]))
        group[0].expression, group[1].live = Expression("", both, group[0].expression.cells), False
        group[0].joined = (group[1].place,)


def _pair_opposites(group: list[Pending], terms: Terms) -> None:
    """`x - y != k` and `x - y != -k` become `abs(x - y) != k`."""
    by_values = {rule.values: rule for rule in group}
    for rule in group:
        _, form, cells = rule.expression
        opposite = by_values.get(sets.negated(rule.values))
        match form.tree:
            case Node(
                "!=", (Node("-", (Node("cell"), Node("cell")), "int", unit="") as term, Node("constant") as k)
            ):
                if k.value > 0 and opposite and rule.live and opposite is not rule:
                    both = tree.comparison("!=", tree.arithmetic("abs", term), k)
                    rule.expression, opposite.live = Expression("", terms.form(both), cells), False
                    rule.joined = (opposite.place,)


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
    least, most = (tree.constant(end if math.isfinite(end) else 0, term.unit) for end in (low, high))
    if low == high or low == -math.inf:
        return tree.comparison("==" if low == high else "<=", term, most)
    if high == math.inf:
        return tree.comparison(">=", term, least)
    if low == -high and term.op != "cell":
        return tree.comparison("<=", tree.arithmetic("abs", term), most)
    return tree.connective("and", [tree.comparison("<=", least, term), tree.comparison("<=", term, most)])
