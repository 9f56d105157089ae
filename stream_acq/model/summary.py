"""The compact model in few lines: slices for runs of cells, and a loop for each repeated pattern."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from itertools import groupby, product
from typing import NamedTuple

from stream_acq.expression import Expression
from stream_acq.expression.expansion import MAX_STEPS
from stream_acq.expression.printing import PythonPrinter, printable, written
from stream_acq.expression.quantified import OPEN, for_all, limits, loop, name, shifted, unwrapped
from stream_acq.expression.tree import Node, constant
from stream_acq.model.lattices import find_patterns
from stream_acq.problem import Cell, Problem, Variable

_LISTS = {"+": "sum", "alldifferent": "alldifferent", "count": "count", "max": "max", "min": "min"}
_MOST_SLICES = 3
_WHOLE, _BACKWARDS = (Node("slice", (OPEN, OPEN, step)) for step in (OPEN, constant(-1)))


class Line(NamedTuple):
    text: str
    members: list[int]  # places in the compact model


class _Quantifier:
    """From a tree on cells back to a quantified one, with slices and loops in place of long lists."""

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self._cell = cache(lambda column: self._at(problem.cells[column]))

    def __call__(self, expression: Expression) -> Node:
        own = expression.form.quantified
        if own and any(node.op == "for" for node in own.walk()):  # as short as it gets
            return own
        return self._tree(expression.form.tree, expression.cells)

    def _tree(self, node: Node, columns: Sequence[int]) -> Node:
        if not node.args:
            return self._cell(columns[node.value]) if node.op == "cell" else node
        parts = [self._tree(part, columns) for part in node.args]
        if node.op in _LISTS:
            value = [parts.pop()] if node.op == "count" else []
            items = node.args[: len(parts)]
            cells = sorted(columns[item.value] for item in items) if {i.op for i in items} == {"cell"} else []
            if lists := self._runs([self._problem.cells[cell] for cell in cells]) or _comprehension(parts):
                lists = [Node("list", tuple(lists))] if value and len(lists) > 1 else lists
                return Node(_LISTS[node.op], (*lists, *value))
            parts += value
        return Node(node.op, tuple(parts))

    def _at(self, cell: Cell) -> Node:
        return _indexed(self._array(cell), [*map(constant, cell.position)])

    def _array(self, cell: Cell) -> Node:
        return name(self._problem.symbols[cell.variable.name])

    def _runs(self, cells: list[Cell]) -> list[Node]:
        """A few slices or a diagonal, if the ascending cells are just that."""
        if len(cells) > 2 and (whole := self._slice(cells)):
            return [whole]
        runs = [list(run) for _, run in groupby(cells, lambda cell: (cell.variable.name, cell.position[:1]))]
        if len(cells) > 2 and len(runs) <= min(_MOST_SLICES, len(cells) // 2):
            slices = [one for run in runs if (one := self._slice(run))]
            if len(slices) == len(runs):
                return slices
        return self._diagonal(cells) if len(cells) > 1 else []

    def _slice(self, cells: list[Cell]) -> Node | None:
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
            span = Node("slice", (constant(first), constant(last + 1), constant(step) if step > 1 else OPEN))
            parts.append(_WHOLE if len(indices) == length else constant(first) if first == last else span)
        if [cell.position for cell in cells] != list(product(*axes)):
            return None
        return _indexed(self._array(cells[0]), [] if set(parts) <= {_WHOLE} else parts)

    def _diagonal(self, cells: list[Cell]) -> list[Node]:
        variable = cells[0].variable
        if len(variable.shape) != 2 or variable.axes or any(cell.variable is not variable for cell in cells):
            return []
        (rows, columns), (row, column), array = variable.shape, cells[0].position, self._array(cells[0])
        for step, offset, flip in (
            (1, column - row, []),
            (-1, columns - 1 - column - row, [_WHOLE, _BACKWARDS]),
        ):
            whole = [(i, j) for i in range(rows) if 0 <= (j := column + step * (i - row)) < columns]
            if [cell.position for cell in cells] == whole:
                return [Node("diagonal", (_indexed(array, flip), constant(offset)))]
        return []


def _indexed(array: Node, indices: Sequence[Node]) -> Node:
    return Node("index", (array, *indices)) if indices else array


def _comprehension(items: list[Node]) -> list[Node]:
    if len(items) <= 3 or len(set(items)) < len(items):
        return []
    (body, loops, _), *others = find_patterns(items, "kmn")
    return [] if others else [Node("each", (body, *loops))]


class _AxisPrinter(PythonPrinter):
    """Names the places on the axes of a problem, if given one. A span of names includes both its ends."""

    def __init__(self, problem: Problem | None = None) -> None:
        self._arrays = {problem.symbols[v.name]: v for v in problem.variables} if problem else {}

    def call(self, node: Node) -> str:
        if node.op == "index" and (array := self._arrays.get(node.args[0].value)) and array.axes:
            places = map(self._place, node.args[1:], array.axes, strict=False)
            return f"{node.args[0].value}[{','.join(places)}]"
        return super().call(node)

    def sentence(self, root: Node) -> str:
        """`all(p for i in range(n))` as `for each i in 0..n-1: p`."""
        body, loops = unwrapped(root)
        heading = f"for each {', '.join(self._phrase(one, body) for one in loops)}: " if loops else ""
        return heading + self.text(body)

    def _place(self, index: Node, labels: Sequence[str]) -> str:
        match index:
            case Node("constant", kind="int", value=place) if 0 <= place < len(labels):
                return printable(labels[place])
            case Node("slice", (first, Node("constant", kind="int", value=end), step)) if end > 0:
                span = f"{self._place(first, labels)}..{printable(labels[:end][-1])}"
                return span if step == OPEN else f"{span}:{self.tight(step)}"
        return self.tight(index)

    def _phrase(self, loop: Node, body: Node) -> str:
        over, *tests = loop.args
        if tests or over.op != "range" or limits(over)[2].low < 1:
            return self.text(loop).removeprefix("for ")
        first, end, step = limits(over)
        axes = [
            (array, axis)
            for node in body.walk()
            if node.op == "index" and (array := self._arrays.get(node.args[0].value))
            for axis, index in enumerate(node.args[1:])
            if index == name(loop.value) and first.op == end.op == "constant"
        ]
        for array, axis in sorted(axes, key=lambda pair: pair[1]):
            if len(array.shape) == 2 and (first.value, end.value, step.value) == (0, array.shape[axis], 1):
                return f"{('row', 'column')[axis]} {loop.value}"
        labels = next((array.axes[axis] for array, axis in axes if array.axes), ())
        span = f"{self._place(first, labels)}..{self._place(shifted(end, -1), labels)}"
        return f"{loop.value} in {span}" + f" by {step.value}" * (step.value > 1)


def summarise(expressions: Sequence[Expression], problem: Problem) -> list[Line]:
    """The rules of a model of any size have their loops already."""
    if problem.sizes:
        texts = (_AxisPrinter().sentence(own) if (own := e.form.quantified) else e.text for e in expressions)
        return [Line(text, [place]) for place, text in enumerate(texts)]
    patterns, printer = (
        find_patterns([*map(_Quantifier(problem), expressions)], "ijpq"),
        _AxisPrinter(problem),
    )
    return [Line(printer.sentence(for_all(body, loops)), members) for body, loops, members in patterns]


def shortened(expressions: Sequence[Expression], problem: Problem) -> list[str]:
    quantified, printer = _Quantifier(problem), _AxisPrinter(problem)
    named = any(variable.axes for variable in problem.variables)
    return [
        printer.text(quantified(e)) if named or not e.form.operators.isdisjoint(_LISTS) else e.text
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
            indices = [letter + "_" * (letter == symbol) for letter in "ijkmnpqr"[: len(variable.shape)]]
            body = expressions[first].form.tree.with_cells([_indexed(name(symbol), [*map(name, indices)])])
            ranges = (Node("range", (constant(length),)) for length in variable.shape)
            texts[first] = written(for_all(body, [*map(loop, indices, ranges, strict=True)]))
            for place in others:
                del texts[place]
    return list(texts.values())
