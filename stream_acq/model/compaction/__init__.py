"""A short list of constraints that accepts the same rows as a long one, missing values and all.

It assumes each variable's type, and declared domains; of an inferred domain, only what was learned. Each
pass drops a rule only if the rules still live imply it, so the passes are sound in any order. They use no
solver and no clock: the same constraints always give the same result.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from stream_acq.expression import Expression, Parser, tree
from stream_acq.expression.printing import PythonPrinter
from stream_acq.model.across import MAX_ENTRIES, Lookup
from stream_acq.model.compaction import values as sets
from stream_acq.model.compaction.clauses import BUDGET, ClauseSet, Literal
from stream_acq.model.compaction.cliques import as_expression, find_cliques
from stream_acq.model.compaction.enumeration import Enumerator
from stream_acq.model.compaction.gaps import drop_ordered
from stream_acq.model.compaction.joining import join
from stream_acq.model.compaction.laws import is_opaque
from stream_acq.model.compaction.merging import drop_differences_of_distances, drop_implied_quotients, merge
from stream_acq.model.compaction.orderings import drop_transitive
from stream_acq.model.compaction.reading import Reader
from stream_acq.model.compaction.sums import drop_implied_sums
from stream_acq.model.compaction.terms import LinearTerm, Pending, Terms
from stream_acq.model.compaction.values import Values
from stream_acq.problem import Problem

MAX_PAIRS = 50_000  # that `alldifferent` rules are opened into, unless the other rules are as many


class Kept(NamedTuple):
    expression: Expression
    sources: list[int]  # the places of the given expressions that it states


def compact(
    expressions: Sequence[Expression], problem: Problem, reader: Reader, lookups: Mapping[str, Lookup]
) -> list[Kept]:
    """`lookups` has the table of each dependency, by its text."""
    terms = Terms(problem, reader)
    opaque = {form for form in {expression.form for expression in expressions} if is_opaque(form.tree)}
    pairs = (math.comb(len(e.cells), 2) for e in expressions if e.form.tree.op == "alldifferent")
    most = MAX_PAIRS + len(expressions)
    most = most if sum(count for count in pairs if count <= most) <= most else 0
    plain = [(n, e) for n, e in enumerate(expressions) if e.form not in opaque]
    parts = [(part, n) for n, e in plain for part in _opened(e, math.comb(len(e.cells), 2) <= most, terms)]
    rules, allowed = _merged([part for part, _ in parts], terms)
    drop_differences_of_distances(rules, terms)
    drop_implied_quotients(rules, allowed, terms)
    enumerator = Enumerator(terms)
    enumerator.drop_in_pairs(rules)
    cliques, absorbed = find_cliques(rules, allowed, terms)
    rules = [rule for rule in rules if rule.live]
    others = list({e.text: Kept(e, [n]) for n, e in enumerate(expressions) if e.form in opaque}.values())
    clauses = ClauseSet(rules, _entries([one.expression for one in others], lookups, terms), terms)
    clauses.drop(absorbed + rules, 0)
    drop_implied_sums(rules, cliques, terms)
    drop_transitive(rules, terms)
    enumerator.drop(rules, absorbed)
    clauses.drop(absorbed + [rule for rule in rules if rule.live], BUDGET)
    cliques = drop_ordered(rules, cliques, terms)
    join(rules, terms)

    kept = [(as_expression(clique, terms), clique.places) for clique in cliques]
    kept += [(rule.expression, [rule.place, *rule.joined]) for rule in rules if rule.live]
    printer, parser = PythonPrinter([cell.symbol for cell in problem.cells]), Parser(problem)

    def written(expression: Expression) -> Expression:
        text = expression.text or printer.write(expression.form, expression.cells)
        # Checks and solvers want the inferred bounds back.
        expression = expression._replace(text=text)
        return parser.rebound(expression) if expression.form.tree.inferred else expression

    return [Kept(written(e), sorted({parts[place][1] for place in places})) for e, places in kept] + others


def _merged(expressions: list[Expression], terms: Terms) -> tuple[list[Pending], dict[LinearTerm, Values]]:
    """The rules on one cell come first, since they say what the others may assume."""
    terms.optional -= {cells[0] for _, form, cells in expressions if form.is_presence}
    rules: list[Pending] = []
    allowed: dict[LinearTerm, Values] = {}
    for alone in (True, False):
        chosen = [(place, e) for place, e in enumerate(expressions) if (len(e.cells) == 1) == alone]
        group = [terms.rule(terms.lawful(expression), place) for place, expression in chosen]
        allowed |= merge(group, terms)
        rules += group
    return sorted(rules, key=lambda rule: rule.place), allowed


def _opened(expression: Expression, in_pairs: bool, terms: Terms) -> list[Expression]:
    """The pairs of an `alldifferent`, or the single cells' parts of an `and`, to meet the other rules."""
    root, cells = expression.form.tree, expression.cells
    distinct = in_pairs and root.op == "alldifferent" and root.size - 1 == len(root.args) == len(cells)
    if distinct:
        root = tree.in_pairs(root)
    elif root.op != "and":
        return [expression]
    parts = [part.by_itself() for part in (root.args if root.op == "and" else [root])]
    # A rule of any size is opened too, so that `check` can name the instance that is broken.
    if distinct or terms.problem.sizes or all(len(slots) == 1 for _, slots in parts):
        return [Expression("", terms.form(own), tuple(cells[slot] for slot in slots)) for own, slots in parts]
    return [expression]


def _entries(
    expressions: list[Expression], lookups: Mapping[str, Lookup], terms: Terms
) -> Iterator[tuple[Pending, list[Literal]]]:
    """The clause that each entry of a short table makes."""
    for expression in expressions:
        lookup, rule = lookups.get(expression.text), Pending(expression, 0)
        for entry in lookup.entries.tolist() if lookup and len(lookup.entries) <= MAX_ENTRIES else ():
            clause: list[Literal] = []
            for cell, code in zip(expression.cells, entry, strict=True):
                values = sets.points([code], real := terms.is_real(cell))
                is_key = cell != expression.cells[-1]
                clause.append((((cell, 1),), sets.complement(values, real) if is_key else values, True))
            yield rule, clause
