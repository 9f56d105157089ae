"""The compact model in few lines: slices for runs of cells, and a loop for each repeated pattern."""

import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import groupby, product
from typing import NamedTuple

from stream_acq.expression import Expression, Form
from stream_acq.expression.printing import PythonPrinter
from stream_acq.expression.syntax import MAX_STEPS
from stream_acq.expression.tree import Node
from stream_acq.model.lattices import Loop, Pattern, find_patterns
from stream_acq.problem import Cell, Problem, Variable

_LISTS = ("+", "alldifferent", "count", "max", "min")
_MOST_SLICES = 3


class Line(NamedTuple):
    text: str
    members: list[int]  # places in the compact model


class _SlicingPrinter(PythonPrinter):
    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.cells: Sequence[int] = ()
        self._has_list: dict[Form, bool] = {}

    def shortened(self, expression: Expression) -> str:
        text, form, self.cells = expression
        if form not in self._has_list:
            self._has_list[form] = any(n.op in _LISTS and len(n.args) > 1 for n in form.tree.walk())
        # An expression with a loop is a user's own, and already as short as it gets.
        return self.text(form.tree) if self._has_list[form] and " for " not in text else text

    def cell(self, node: Node) -> str:
        return self.problem.cells[self.cells[node.value]].symbol

    def operation(self, node: Node) -> str:
        if node.op == "+" and (items := self._grouped(node.args)):
            return f"sum({items})"
        return super().operation(node)

    def call(self, node: Node) -> str:
        if node.op == "count" and (items := self._grouped(node.args[:-1])):
            listed = f"[{items}]" if " " in items else items
            return f"count({listed}, {self.text(node.args[-1])})"
        if node.op in _LISTS and node.op != "count" and (items := self._grouped(node.args)):
            return f"{node.op}({items})"
        return super().call(node)

    def _grouped(self, nodes: Sequence[Node]) -> str | None:
        if all(node.op == "cell" for node in nodes):
            columns = sorted(self.cells[node.value] for node in nodes)
            cells = [self.problem.cells[column] for column in columns]
            if slices := (len(cells) > 2 and _slices(cells)) or _diagonal(cells):
                return slices
        texts = [self.text(node) for node in nodes]
        pattern, *others = find_patterns(texts, "kmn") if len(set(texts)) == len(texts) > 3 else (None, None)
        if others or not pattern:
            return None
        return pattern.text + "".join(f" for {loop.name} in {_range(loop)}" for loop in pattern.loops)


def summarise(expressions: Sequence[Expression], problem: Problem) -> list[Line]:
    printer = _SlicingPrinter(problem)
    shapes = {problem.symbols[variable.name]: variable.shape for variable in problem.variables}
    patterns = find_patterns([printer.shortened(expression) for expression in expressions], "ijpq")
    return [Line(_heading(pattern, shapes) + pattern.text, pattern.members) for pattern in patterns]


def whole_arrays(expressions: Sequence[Expression], problem: Problem) -> list[tuple[Variable, list[int]]]:
    """The inferred arrays of whose every cell one thing is said, with the places of those expressions."""
    alike = defaultdict(list)
    for place, (_, form, cells) in enumerate(expressions):
        if len(cells) == 1 and (variable := problem.cells[cells[0]].variable).inferred:
            alike[variable.name, form.tree].append(place)
    found = [(problem.cells[expressions[places[0]].cells[0]].variable, places) for places in alike.values()]
    return [(v, places) for v, places in found if 1 < len({expressions[p].cells for p in places}) == v.size]


def briefly(expressions: Sequence[Expression], problem: Problem) -> list[str]:
    """Their texts, with one for what is said of every cell of an inferred array."""
    texts = dict(enumerate(expression.text for expression in expressions))
    for variable, (first, *others) in whole_arrays(expressions, problem):
        if variable.size * expressions[first].form.tree.size <= MAX_STEPS // 4:
            symbol = problem.symbols[variable.name]
            indices = [name + "_" * (name == symbol) for name in "ijkmnpqr"[: len(variable.shape)]]
            rule = PythonPrinter([f"{symbol}[{','.join(indices)}]"]).write(expressions[first].form, [0])
            loops = (f" for {name} in range({n})" for name, n in zip(indices, variable.shape, strict=True))
            texts[first] = f"all({rule}{''.join(loops)})"
            for place in others:
                del texts[place]
    return list(texts.values())


def shortened(expressions: Sequence[Expression], problem: Problem) -> list[str]:
    return list(map(_SlicingPrinter(problem).shortened, expressions))


def _slices(cells: list[Cell]) -> str | None:
    if whole := _slice(cells):
        return whole
    runs = [list(run) for _, run in groupby(cells, lambda cell: (cell.variable.name, cell.position[:1]))]
    parts = [_slice(run) for run in runs] if len(runs) <= min(_MOST_SLICES, len(cells) // 2) else [None]
    return ", ".join(map(str, parts)) if all(parts) else None


def _slice(cells: list[Cell]) -> str | None:
    """`grid[0:3,:]`, if the ascending cells are just that."""
    variable = cells[0].variable
    if any(cell.variable is not variable for cell in cells):
        return None
    axes = [sorted(set(indices)) for indices in zip(*(cell.position for cell in cells), strict=True)]
    parts, size = [], 1
    for indices, length in zip(axes, variable.shape, strict=True):
        first, last = indices[0], indices[-1]
        step = indices[1] - first if len(indices) > 1 else 1
        size *= len(indices)
        if indices != list(range(first, last + 1, step)) or size > len(cells):
            return None
        span = f"{first}:{last + 1}" + (f":{step}" if step > 1 else "")
        parts.append(":" if len(indices) == length else str(first) if first == last else span)
    if [cell.position for cell in cells] != list(product(*axes)):
        return None
    name = cells[0].symbol.partition("[")[0]
    return name if set(parts) <= {":"} else f"{name}[{','.join(parts)}]"


def _diagonal(cells: list[Cell]) -> str | None:
    variable = cells[0].variable
    if len(variable.shape) != 2 or any(cell.variable is not variable for cell in cells):
        return None
    (rows, columns), (row, column) = variable.shape, cells[0].position
    name = cells[0].symbol.partition("[")[0]
    for array, step, offset in ((name, 1, column - row), (f"{name}[:,::-1]", -1, columns - 1 - column - row)):
        whole = [(i, j) for i in range(rows) if 0 <= (j := column + step * (i - row)) < columns]
        if [cell.position for cell in cells] == whole:
            return f"{array}.diagonal({offset})"
    return None


def _range(loop: Loop) -> str:
    if loop.step > 1:
        return f"range({loop.first}, {loop.end}, {loop.step})"
    return f"range({loop.end})" if loop.first == "0" else f"range({loop.first}, {loop.end})"


def _heading(pattern: Pattern, shapes: dict[str, tuple[int, ...]]) -> str:
    def phrase(loop: Loop) -> str:
        for axis, (word, indexed) in enumerate(
            [("row", rf"{loop.name},"), ("column", rf"[^][,]+,{loop.name}\]")]
        ):
            for symbol in re.findall(rf"(\w+)\[{indexed}", pattern.text):
                shape = shapes.get(symbol, ())
                if len(shape) == 2 and loop[1:] == ("0", str(shape[axis] - 1), str(shape[axis]), 1):
                    return f"{word} {loop.name}"
        return f"{loop.name} in {loop.first}..{loop.last}" + (f" by {loop.step}" if loop.step > 1 else "")

    return f"for each {', '.join(map(phrase, pattern.loops))}: " if pattern.loops else ""
