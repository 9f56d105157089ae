"""The normal form of a comparison: a linear term, and the values that it may take.

A term is a sum of *bases* with whole coefficients. Base `i` is cell `i`; later bases are whatever is not
linear, such as a distance, a quotient or whether a cell has some value.
"""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from stream_acq.expression import Expression, Form, tree
from stream_acq.model.compaction import values as sets
from stream_acq.model.compaction.laws import widened
from stream_acq.model.compaction.reading import Piece, Reader
from stream_acq.model.compaction.values import Values
from stream_acq.problem import Problem

LinearTerm = tuple[
    tuple[int, int], ...
]  # (base, coefficient) by ascending base; the first coefficient is positive


@dataclass(eq=False, slots=True)
class Pending:
    """A constraint on its way through compaction. Where it has a `term`, it says that this is in `values`."""

    expression: Expression
    place: int  # in the learned list, once ranges and the like are opened
    term: LinearTerm = ()
    values: Values = ()
    flipped: bool = False  # `term` is the negation of what the expression's LinearForm adds up
    live: bool = True  # false once the live rules and the cliques imply it
    joined: tuple[int, ...] = ()  # the places of the other rules that it has come to state


class Terms:
    """Numbers the bases, and holds each cell's domain and whether it can be missing."""

    def __init__(self, problem: Problem, reader: Reader) -> None:
        self.problem = problem
        nodes = {variable.name: widened(tree.cell(0, variable), [0]) for variable in problem.variables}
        self.form, self.reading = reader.form, reader.reading
        cell_forms = {name: self.form(node) for name, node in nodes.items()}
        self.bases: list[tuple[Form, tuple[int, ...]]] = [
            (cell_forms[cell.variable.name], (column,)) for column, cell in enumerate(problem.cells)
        ]
        self.ranges: list[tuple[Any, Any]] = [(form.tree.low, form.tree.high) for form, _ in self.bases]
        self.domains: list[Values] = [(bounds,) for bounds in self.ranges]
        self.cell_count = len(self.bases)
        self.optional = {n for n, c in enumerate(problem.cells) if c.variable.optional or c.variable.inferred}
        self._numbers: dict[tuple[Form, tuple[int, ...]], int] = {}
        self._widened: dict[tuple[Form, tuple[int, ...]], Form] = {}

    def lawful(self, expression: Expression) -> Expression:
        """With bounds that hold: a cell keeps its inferred ones only if it has been narrowed to them."""
        text, form, cells = expression
        if not form.tree.inferred:
            return expression
        seen = [self.problem.cells[cell].variable for cell in cells]
        ranges = [self.ranges[cell] for cell in cells]
        slots = tuple(n for n, v in enumerate(seen) if not v.low <= ranges[n][0] <= ranges[n][1] <= v.high)
        if (form, slots) not in self._widened:
            root = widened(form.tree, set(slots))
            self._widened[form, slots] = Form(root, form.quantified) if form.quantified else self.form(root)
        return Expression(text, self._widened[form, slots], cells)

    def base(self, piece: Piece, cells: tuple[int, ...]) -> int:
        form, slots, symmetric = piece
        if form is None:
            return cells[slots[0]]
        own = [cells[slot] for slot in slots]
        key = (form, tuple(sorted(own) if symmetric else own))
        number = self._numbers.get(key)
        if number is None:
            number = self._numbers[key] = len(self.bases)
            self.bases.append(key)
            self.ranges.append((form.tree.low, form.tree.high))
        return number

    def is_cell(self, term: LinearTerm) -> bool:
        return len(term) == 1 and term[0][0] < self.cell_count and term[0][1] == 1

    def is_real(self, base: int) -> bool:
        return self.bases[base][0].tree.kind == "real"

    def is_flag(self, base: int) -> bool:
        return not self.is_real(base) and 0 <= self.ranges[base][0] <= self.ranges[base][1] <= 1

    def is_present(self, base: int) -> bool:
        """Whether it has a value in every row."""
        form, cells = self.bases[base]
        return form.tree.op == "missing" or self.optional.isdisjoint(cells)

    def narrow(self, cell: int, domain: Values) -> None:
        self.domains[cell] = domain
        self.ranges[cell] = (domain[0][0], domain[-1][1])

    def bounds(self, term: LinearTerm) -> tuple[Any, Any]:
        low = high = 0
        for base, coefficient in term:
            least, most = self.ranges[base]
            if coefficient < 0:
                least, most = most, least
            low += coefficient * least
            high += coefficient * most
        return low, high

    def rule(self, expression: Expression, place: int) -> Pending:
        reading = self.reading(expression.form)
        if reading is None:
            return Pending(expression, place)
        cells = expression.cells
        term, flipped = normal([(self.base(piece, cells), weight) for piece, weight in reading.addends])
        if len(term) < len(reading.addends) and not self.optional.isdisjoint(cells):
            return Pending(expression, place)
        return Pending(
            expression, place, term, sets.negated(reading.values) if flipped else reading.values, flipped
        )


def by_term(rules: list[Pending]) -> dict[LinearTerm, list[Pending]]:
    """The live rules that have a term."""
    groups = defaultdict(list)
    for rule in rules:
        if rule.term and rule.live:
            groups[rule.term].append(rule)
    return groups


def normal(addends: list[tuple[int, int]]) -> tuple[LinearTerm, bool]:
    """The term of (base, coefficient) pairs, and whether it had to be negated."""
    if len(weights := dict(addends)) < len(addends):
        weights = {base: sum(weight for other, weight in addends if other == base) for base in weights}
        addends = [(base, weight) for base, weight in weights.items() if weight]
    addends.sort()
    if addends and addends[0][1] < 0:
        return tuple([(base, -weight) for base, weight in addends]), True
    return tuple(addends), False


def is_plain_difference(term: LinearTerm) -> bool:
    return len(term) == 2 and term[0][1] == 1 and term[1][1] == -1
