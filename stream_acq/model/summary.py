"""The compact model in few lines: slices for runs of cells, and a loop for each repeated pattern."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from itertools import groupby, product
from typing import NamedTuple

from stream_acq.expression import Expression, Form
from stream_acq.expression.printing import PythonPrinter, printable
from stream_acq.expression.syntax import MAX_STEPS
from stream_acq.expression.tree import Node
from stream_acq.model.lattices import Loop, find_patterns
from stream_acq.model.templates import Role, marked, plain
from stream_acq.problem import Cell, Problem, Variable

_LISTS = ("+", "alldifferent", "count", "max", "min")
_MOST_SLICES = 3


class Line(NamedTuple):
    text: str
    members: list[int]  # places in the compact model


class _MarkedConstants(PythonPrinter):
    def constant(self, node: Node) -> str:
        return marked(node.value, Role.CONSTANT) if _is_whole(node) else super().constant(node)

    def operand(self, node: Node, level: int) -> str:
        in_arithmetic = _is_whole(node) and level > self.binding["+"]
        return marked(node.value, Role.FACTOR) if in_arithmetic else super().operand(node, level)


class _MarkingPrinter(_MarkedConstants):
    """Gives marked text, with slices for runs of cells."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.cells: Sequence[int] = ()
        self.axes = [(v, axis) for v in problem.variables for axis in range(len(v.shape))]
        self.names = [[*map(printable, v.axes[axis])] if v.axes else [] for v, axis in self.axes]
        self._first_axis = {v.name: number for number, (v, axis) in enumerate(self.axes) if not axis}
        self._symbol = cache(self._marked_symbol)
        self._has_list: dict[Form, bool] = {}
        self._by_slots = _MarkedConstants([])

    def marked(self, expression: Expression) -> str:
        text, form, self.cells = expression
        if " for " in text:  # a user's own loop is as short as it gets
            return printable(text)
        if self.has_list(form):
            return self.text(form.tree)
        self._by_slots.symbols = [*map(self._symbol, self.cells)]
        return self._by_slots.write(form, range(len(self.cells)))

    def has_list(self, form: Form) -> bool:
        if form not in self._has_list:
            self._has_list[form] = any(n.op in _LISTS and len(n.args) > 1 for n in form.tree.walk())
        return self._has_list[form]

    def cell(self, node: Node) -> str:
        return self._symbol(self.cells[node.value])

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

    def _marked_symbol(self, column: int) -> str:
        cell = self.problem.cells[column]
        first = self._first_axis.get(cell.variable.name, 0)
        indices = ",".join(
            marked(index, Role.INDEX, first + axis) for axis, index in enumerate(cell.position)
        )
        return self.problem.symbols[cell.variable.name] + (indices and f"[{indices}]")

    def _grouped(self, nodes: Sequence[Node]) -> str | None:
        if all(node.op == "cell" for node in nodes):
            columns = sorted(self.cells[node.value] for node in nodes)
            cells = [self.problem.cells[column] for column in columns]
            if slices := (len(cells) > 2 and self._slices(cells)) or self._diagonal(cells):
                return slices
        texts = [self.text(node) for node in nodes]
        pattern, *others = find_patterns(texts, "kmn") if len(set(texts)) == len(texts) > 3 else (None, None)
        if others or not pattern:
            return None
        return pattern.text + "".join(f" for {loop.name} in {_range(loop)}" for loop in pattern.loops)

    def _slices(self, cells: list[Cell]) -> str | None:
        if whole := self._slice(cells):
            return whole
        runs = [list(run) for _, run in groupby(cells, lambda cell: (cell.variable.name, cell.position[:1]))]
        parts = [*map(self._slice, runs)] if len(runs) <= min(_MOST_SLICES, len(cells) // 2) else [None]
        return ", ".join(map(str, parts)) if all(parts) else None

    def _slice(self, cells: list[Cell]) -> str | None:
        """`grid[0:3,:]`, if the ascending cells are just that."""
        variable = cells[0].variable
        if any(cell.variable is not variable for cell in cells):
            return None
        axes = [sorted(set(indices)) for indices in zip(*(cell.position for cell in cells), strict=True)]
        parts, size = [], 1
        for axis, (indices, length) in enumerate(
            zip(axes, variable.shape, strict=True), self._first_axis.get(variable.name, 0)
        ):
            first, last = indices[0], indices[-1]
            step = indices[1] - first if len(indices) > 1 else 1
            size *= len(indices)
            if indices != list(range(first, last + 1, step)) or size > len(cells):
                return None
            span = f"{marked(first, Role.START, axis)}:{marked(last + 1, Role.END, axis)}"
            span += f":{marked(step, Role.LIMIT)}" * (step > 1)
            parts.append(
                ":" if len(indices) == length else marked(first, Role.INDEX, axis) if first == last else span
            )
        if [cell.position for cell in cells] != list(product(*axes)):
            return None
        name = self.problem.symbols[variable.name]
        return name if set(parts) <= {":"} else f"{name}[{','.join(parts)}]"

    def _diagonal(self, cells: list[Cell]) -> str | None:
        variable = cells[0].variable
        if len(variable.shape) != 2 or variable.axes or any(cell.variable is not variable for cell in cells):
            return None
        (rows, columns), (row, column) = variable.shape, cells[0].position
        name = self.problem.symbols[variable.name]
        for array, step, offset in (
            (name, 1, column - row),
            (f"{name}[:,::-1]", -1, columns - 1 - column - row),
        ):
            whole = [(i, j) for i in range(rows) if 0 <= (j := column + step * (i - row)) < columns]
            if [cell.position for cell in cells] == whole:
                return f"{array}.diagonal({marked(offset, Role.CONSTANT)})"
        return None


def summarise(expressions: Sequence[Expression], problem: Problem) -> list[Line]:
    printer = _MarkingPrinter(problem)

    def phrase(loop: Loop) -> str:
        for axis, length in sorted(loop.spanned, key=lambda span: printer.axes[span[0]][1]):
            variable, place = printer.axes[axis]
            if len(variable.shape) == 2 and variable.shape[place] == length:
                return f"{('row', 'column')[place]} {loop.name}"
        return f"{loop.name} in {loop.span}" + f" by {loop.step}" * (loop.step > 1)

    lines = []
    for loops, text, members in find_patterns([*map(printer.marked, expressions)], "ijpq"):
        heading = f"for each {', '.join(map(phrase, loops))}: " if loops else ""
        lines.append(Line(plain(heading + text, printer.names), members))
    return lines


def shortened(expressions: Sequence[Expression], problem: Problem) -> list[str]:
    printer = _MarkingPrinter(problem)
    named = any(printer.names)
    return [
        plain(printer.marked(e), printer.names) if named or printer.has_list(e.form) else e.text
        for e in expressions
    ]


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
        if not variable.axes and variable.size * expressions[first].form.tree.size <= MAX_STEPS // 4:
            symbol = problem.symbols[variable.name]
            indices = [name + "_" * (name == symbol) for name in "ijkmnpqr"[: len(variable.shape)]]
            rule = PythonPrinter([f"{symbol}[{','.join(indices)}]"]).write(expressions[first].form, [0])
            loops = (f" for {name} in range({n})" for name, n in zip(indices, variable.shape, strict=True))
            texts[first] = f"all({rule}{''.join(loops)})"
            for place in others:
                del texts[place]
    return list(texts.values())


def _is_whole(node: Node) -> bool:
    return node.op == "constant" and node.kind == "int" and not node.unit


def _range(loop: Loop) -> str:
    if loop.step > 1:
        return f"range({loop.first}, {loop.end}, {marked(loop.step, Role.LIMIT)})"
    return f"range({loop.end})" if loop.first == marked(0, Role.LIMIT) else f"range({loop.first}, {loop.end})"
