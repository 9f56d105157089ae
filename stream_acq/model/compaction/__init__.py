"""A short list of constraints that accepts the same rows as a long one, missing values and all.

It assumes each variable's type, and declared domains; of an inferred domain, only what was learned. Each
pass drops a rule only if the rules still live imply it, so the passes are sound in any order. They use no
solver and no clock: the same constraints always give the same result.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations

from stream_acq.expression import Expression, Parser, tree
from stream_acq.expression.printing import PythonPrinter
from stream_acq.expression.tree import Node
from stream_acq.model.across import Lookup
from stream_acq.model.compaction import values as sets
from stream_acq.model.compaction.clauses import BUDGET, Clauses, Literal
from stream_acq.model.compaction.cliques import as_expression, find_cliques
from stream_acq.model.compaction.enumeration import Enumerator
from stream_acq.model.compaction.joining import join
from stream_acq.model.compaction.laws import is_opaque
from stream_acq.model.compaction.merging import drop_differences_of_distances, drop_implied_quotients, merge
from stream_acq.model.compaction.orderings import drop_transitive
from stream_acq.model.compaction.reading import Reader
from stream_acq.model.compaction.sums import drop_implied_sums
from stream_acq.model.compaction.terms import Rule, Term, Terms
from stream_acq.model.compaction.values import Values
from stream_acq.problem import Problem

MAX_OPENED = 300  # cells of a user's own `alldifferent`
MAX_ENTRIES = 300  # of a dependency's table, to be drawn on


def compact(
    expressions: Sequence[Expression], problem: Problem, reader: Reader, lookups: Mapping[str, Lookup]
) -> list[Expression]:
    """`lookups` has the table of each dependency, by its text."""
    terms = Terms(problem, reader)
    opaque = {form for form in {expression.form for expression in expressions} if is_opaque(form.tree)}
    rules, allowed = _merged([*_opened([e for e in expressions if e.form not in opaque], terms)], terms)
    drop_differences_of_distances(rules, terms)
    drop_implied_quotients(rules, allowed, terms)
    enumerator = Enumerator(terms)
    enumerator.drop_in_pairs(rules)
    cliques, absorbed = find_cliques(rules, allowed, terms)
    rules = [rule for rule in rules if rule.live]
    others = list({e.text: e for e in expressions if e.form in opaque}.values())
    clauses = Clauses(rules, _entries(others, lookups, terms), terms)
    clauses.drop(absorbed + rules, 0)
    drop_implied_sums(rules, cliques, terms)
    drop_transitive(rules, terms)
    enumerator.drop(rules, absorbed)
    clauses.drop(absorbed + [rule for rule in rules if rule.live], BUDGET)
    join(rules, terms)

    kept = [as_expression(clique, terms) for clique in cliques] + [r.expression for r in rules if r.live]
    printer, parser = PythonPrinter([cell.symbol for cell in problem.cells]), Parser(problem)
    kept = [e if e.text else printer.expression(e.form, e.cells) for e in kept]
    # Checks and solvers want the inferred bounds back.
    return [parser.parse(e.text) if e.form.tree.inferred else e for e in kept] + others


def _merged(expressions: list[Expression], terms: Terms) -> tuple[list[Rule], dict[Term, Values]]:
    """The rules on one cell come first, since they say what the others may assume."""
    for _, form, cells in expressions:
        match form.tree:
            case Node("not", (Node("missing", (cell,)),)):
                terms.optional.discard(cells[cell.value])
    rules: list[Rule] = []
    allowed: dict[Term, Values] = {}
    for alone in (True, False):
        chosen = [(place, e) for place, e in enumerate(expressions) if (len(e.cells) == 1) == alone]
        group = [terms.rule(terms.lawful(expression), place) for place, expression in chosen]
        allowed |= merge(group, terms)
        rules += group
    return sorted(rules, key=lambda rule: rule.place), allowed


def _opened(expressions: Sequence[Expression], terms: Terms) -> Iterator[Expression]:
    """Opens an `alldifferent` of cells into pairs, and a range into its ends, to meet the other rules."""
    for expression in expressions:
        root, cells = expression.form.tree, expression.cells
        small = root.op == "alldifferent" and len(root.args) == len(cells) <= MAX_OPENED
        if small and all(item.op == "cell" for item in root.args):
            for a, b in combinations(root.args, 2):
                form = terms.form(tree.comparison("!=", a._replace(value=0), b._replace(value=1)))
                yield Expression("", form, (cells[a.value], cells[b.value]))
        elif root.op == "and" and len(cells) == 1:
            yield from (Expression("", terms.form(part), cells) for part in root.args)
        else:
            yield expression


def _entries(
    expressions: list[Expression], lookups: Mapping[str, Lookup], terms: Terms
) -> Iterator[tuple[Rule, list[Literal]]]:
    """The clause that each entry of a short table makes."""
    for expression in expressions:
        lookup, rule = lookups.get(expression.text), Rule(expression, 0)
        for entry in lookup.entries.tolist() if lookup and len(lookup.entries) <= MAX_ENTRIES else ():
            clause: list[Literal] = []
            for cell, code in zip(expression.cells, entry, strict=True):
                values = sets.points([code], real := terms.is_real(cell))
                is_key = cell != expression.cells[-1]
                clause.append((((cell, 1),), sets.complement(values, real) if is_key else values, True))
            yield rule, clause
