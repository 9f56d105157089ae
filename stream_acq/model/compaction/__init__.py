"""A short list of constraints that accepts the same assignments as a long one, within the domains.

Each pass drops a rule only if the rules still live imply it, so the passes are sound in any order. They
use no solver and no clock: the same constraints always give the same result.
"""

from collections.abc import Iterator, Sequence
from itertools import combinations

from stream_acq.expression import Expression, tree
from stream_acq.expression.printing import PythonPrinter
from stream_acq.model.compaction.clauses import drop_implied_clauses, drop_satisfied_clauses
from stream_acq.model.compaction.cliques import as_expression, find_cliques
from stream_acq.model.compaction.enumeration import Enumerator
from stream_acq.model.compaction.joining import join
from stream_acq.model.compaction.merging import drop_differences_of_distances, drop_implied_quotients, merge
from stream_acq.model.compaction.orderings import drop_transitive
from stream_acq.model.compaction.reading import Reader
from stream_acq.model.compaction.sums import drop_implied_sums
from stream_acq.model.compaction.terms import Terms
from stream_acq.problem import Problem

MAX_OPENED = 300  # cells of a user's own `alldifferent`


def compact(expressions: Sequence[Expression], problem: Problem, reader: Reader) -> list[Expression]:
    terms = Terms(problem, reader)
    rules = [terms.rule(expression, place) for place, expression in enumerate(_opened(expressions, terms))]
    allowed = merge(rules, terms)
    drop_differences_of_distances(rules, terms)
    drop_implied_quotients(rules, allowed, terms)
    enumerator = Enumerator(terms)
    enumerator.drop_in_pairs(rules)
    cliques, absorbed = find_cliques(rules, allowed, terms)
    rules = [rule for rule in rules if rule.live]
    drop_satisfied_clauses(rules, absorbed, terms)
    drop_implied_sums(rules, cliques, terms)
    drop_transitive(rules, terms)
    enumerator.drop(rules, absorbed)
    drop_implied_clauses(rules, terms)
    join(rules, terms)

    kept = [as_expression(clique, terms) for clique in cliques] + [r.expression for r in rules if r.live]
    printer = PythonPrinter([cell.symbol for cell in problem.cells])
    return [e if e.text else printer.expression(e.form, e.cells) for e in kept]


def _opened(expressions: Sequence[Expression], terms: Terms) -> Iterator[Expression]:
    """An `alldifferent` of cells is opened into pairs, to meet the other comparisons of those cells."""
    for expression in expressions:
        root, cells = expression.form.tree, expression.cells
        small = root.op == "alldifferent" and len(root.args) == len(cells) <= MAX_OPENED
        if small and all(item.op == "cell" for item in root.args):
            for a, b in combinations(root.args, 2):
                form = terms.form(tree.comparison("!=", a._replace(value=0), b._replace(value=1)))
                yield Expression("", form, (cells[a.value], cells[b.value]))
        else:
            yield expression
