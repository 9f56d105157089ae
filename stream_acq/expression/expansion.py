"""From a quantified tree to one on the cells of a problem: loops are unrolled, and kinds are checked."""

import math
from collections.abc import Iterator, Sequence
from datetime import timedelta
from functools import reduce

import numpy as np

from bn_batch.common.errors import InputError
from stream_acq.expression import tree
from stream_acq.expression.printing import written
from stream_acq.expression.quantified import LISTS, OPEN
from stream_acq.expression.tree import ARITHMETIC, COMPARISONS, Node
from stream_acq.problem import Problem

MAX_STEPS = 500_000
MAX_EXPONENT = 8

Item = Node | str  # a quoted name stays text until it meets its category


def expand(root: Node, problem: Problem, *, number: bool = False) -> tuple[Node, tuple[int, ...]]:
    """A condition or else a `number`, and the cell that each of its slots stands for.

    A `cell` in `root` holds a column, so a tree that was expanded for one problem can be again for another.
    """
    expander = _Expander(problem)
    if number and root.op in tree.ACROSS_ROWS:
        raise InputError("a rule across rows is not a number")
    expanded = tree.arithmetic("+", expander.number(root)) if number else expander.condition(root)
    return expanded, tuple(expander.slots)


class _Expander:
    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.names = {symbol: name for name, symbol in problem.symbols.items()}
        self.slots: dict[int, int] = {}
        self.indices: dict[str, Item] = {name: tree.constant(size) for name, size in problem.sizes.items()}
        self.steps = 0

    def condition(self, node: Node) -> Node:
        return tree.condition(_node(self.item(node), truth=True))

    def number(self, node: Node) -> Node:
        return _node(self.item(node))

    def integer(self, node: Node) -> int:
        fixed = self.number(node)
        if fixed.op != "constant" or fixed.kind == "real":
            raise InputError(f"{written(node)} must be a fixed whole number")
        return int(fixed.value)

    def item(self, node: Node) -> Item:
        self._spend(1)
        op, args = node.op, node.args
        match op:
            case "constant":
                return node.word if tree.is_worded(node) else node
            case "cell":
                return self._cell(node.value)
            case "name" if node.value in self.indices:
                return self.indices[node.value]
            case "name" | "index":
                columns = self._columns(node)
                if columns.ndim:
                    raise InputError(f"{written(node)} is an array: index it, or pass it to a function")
                return self._cell(int(columns))
            case _ if op in COMPARISONS:
                return _compare(op, *map(self.item, args))
            case _ if op in ARITHMETIC or op == "abs":
                return tree.arithmetic(op, *map(self.number, args))
            case "neg":
                return tree.arithmetic("-", tree.constant(0), self.number(args[0]))
            case "**":
                base, exponent = self.number(args[0]), self.integer(args[1])
                if not 1 <= exponent <= MAX_EXPONENT:
                    raise InputError(f"an exponent must be from 1 to {MAX_EXPONENT}")
                return reduce(lambda a, b: tree.arithmetic("*", a, b), [base] * exponent)
            case "isqrt":
                return tree.constant(math.isqrt(max(self.integer(args[0]), 0)))
            case "not":
                return tree.negation(self.condition(args[0]))
            case "and" | "or":
                parts = [_node(self.item(part), truth=True) for part in args]
                joined = tree.connective(op, [*map(tree.condition, parts)])
                # Python would give one of the operands, so this may serve as a condition alone.
                return joined if all(part.kind == "bool" for part in parts) else _Truth(*joined)
            case "in":
                return _among(self.item(args[0]), self.items(args[1:]))
            case "missing":
                return tree.missing(self.number(args[0]))
            case "word":
                return self.item(args[0])
            case "timedelta":
                return self._duration(node)
            case _ if op in LISTS or op == "slice":
                raise InputError(f"{written(node)} is not allowed here: pass a list to a function")
        return self._of_list(op, args)

    def _duration(self, node: Node) -> Node:
        amounts = dict(zip(node.names, map(self.number, node.args), strict=True))
        if any(amount.op != "constant" for amount in amounts.values()):
            raise InputError("timedelta takes fixed numbers: write n * timedelta(days=1)")
        try:
            length = timedelta(**{unit: amount.value for unit, amount in amounts.items()})
        except TypeError, OverflowError:
            raise InputError("timedelta takes days, hours, minutes, seconds and the like") from None
        return tree.constant(length // tree.MICROSECOND, "duration")

    def _of_list(self, function: str, args: Sequence[Node]) -> Node:
        if function == "count":
            counted, value = [*map(_node, self.items(args[:-1]))], self.item(args[-1])
            if isinstance(value, str):
                value = tree.named(value, counted[0]) if counted else tree.constant(0)
            return tree.count(counted, _node(value))
        items = [_node(item, truth=function in ("all", "any")) for item in self.items(args)]
        match function:
            case "decides" if len(args) != 2 or len(self.items(args[1:])) != 1:
                raise InputError("write decides(key, value), or decides([key, key], value)")
            case "decides" | "unique":
                return tree.across_rows(function, items)
            case "all" | "any":
                return tree.connective("and" if function == "all" else "or", [*map(tree.condition, items)])
            case "alldifferent":
                return tree.alldifferent(items)
            case "sum":
                return tree.arithmetic("+", *(items or [tree.constant(0)]))
        if not items:
            raise InputError(f"{function} of nothing has no value")
        return tree.arithmetic(function, *items)

    def items(self, nodes: Sequence[Node]) -> list[Item]:
        """Everything in some lists, slices, ranges or comprehensions, flattened."""
        return [item for node in nodes for item in self._flattened(node)]

    def _flattened(self, node: Node) -> list[Item]:
        match node.op:
            case "list":
                return self.items(node.args)
            case "range":
                limits = [*map(self.integer, node.args)]
                if limits[2:] == [0]:
                    raise InputError("a step cannot be zero")
                self._spend(len(range(*limits)[: MAX_STEPS + 1]))
                return [tree.constant(number) for number in range(*limits)]
            case "each":
                return list(self._comprehension(node.args[0], node.args[1:]))
            case "name" | "index" | "diagonal" if node.value not in self.indices:
                columns = self._columns(node)
                self._spend(columns.size)
                return [self._cell(column) for column in columns.ravel().tolist()]
        return [self.item(node)]

    def _comprehension(self, element: Node, loops: Sequence[Node]) -> Iterator[Item]:
        if not loops:
            yield from self._flattened(element)
            return
        (over, *tests), outer = loops[0].args, self.indices
        for item in self._flattened(over):
            self.indices = outer | {loops[0].value: item}
            if all(map(self.integer, tests)):
                yield from self._comprehension(element, loops[1:])
        self.indices = outer

    def _columns(self, node: Node) -> np.ndarray:
        if node.op == "diagonal":
            array, *offset = node.args
            if array.op not in ("name", "index") or (grid := self._columns(array)).ndim != 2:
                raise InputError("only an array of two dimensions has diagonals")
            return grid.diagonal(*(np.clip(self.integer(k), -grid.size, grid.size) for k in offset))
        indices = []
        while node.op == "index":
            indices.append(node.args[1:])
            node = node.args[0]
        if node.op != "name":
            raise InputError("only a variable can be indexed")
        symbol = node.value
        if not indices and symbol not in self.names and symbol in self.problem.places:
            return np.array(self.problem.places[symbol])
        if symbol not in self.names:
            known = ", ".join(list(self.names)[:10]) + (", ..." if len(self.names) > 10 else "")
            raise InputError(f"there is no variable {symbol}: the variables are {known}")
        whole = columns = self.problem.columns[self.names[symbol]]
        axes = self.problem.cells[whole.flat[0]].variable.axes if len(indices) == 1 else ()
        for parts in reversed(indices):
            index = tuple(self._index(part, axes[n] if n < len(axes) else ()) for n, part in enumerate(parts))
            try:
                columns = columns[index]
            except IndexError, OverflowError, ValueError:
                raise InputError(f"an index does not fit {symbol}, of shape {list(whole.shape)}") from None
        return columns

    def _index(self, node: Node, axis: tuple[str, ...]) -> int | slice:
        match node:
            case Node("name", value=name) | Node("constant", kind="text", word=name) if (
                axis and name not in self.indices
            ):
                if name not in axis:
                    raise InputError(
                        f"{name!r} is not on that axis, which runs from {axis[0]!r} to {axis[-1]!r}"
                    )
                return axis.index(name)
            case Node("slice", ends):
                return slice(*(None if end == OPEN else self.integer(end) for end in ends))
        return self.integer(node)

    def _cell(self, column: int) -> Node:
        return tree.cell(self.slots.setdefault(column, len(self.slots)), self.problem.cells[column].variable)

    def _spend(self, steps: int) -> None:
        self.steps += steps
        if self.steps > MAX_STEPS:
            raise InputError(f"it expands to more than {MAX_STEPS:,} terms")


class _Truth(Node):
    """`and` or `or` of numbers."""


def _node(item: Item, truth: bool = False) -> Node:
    if isinstance(item, str):
        raise InputError(f"{item!r} is not compared with a category")
    if isinstance(item, _Truth) and not truth:
        raise InputError("`and` or `or` of numbers cannot be used as a number")
    return item


def _among(item: Item, options: list[Item]) -> Node:
    if isinstance(item, str):
        return tree.connective("or", [_compare("==", item, option) for option in options])
    return tree.membership(
        _node(item), [tree.named(o, item) if isinstance(o, str) else _node(o) for o in options]
    )


def _compare(relation: str, left: Item, right: Item) -> Node:
    if isinstance(left, str):
        left = tree.named(left, _node(right))
    if isinstance(right, str):
        right = tree.named(right, left)
    return tree.comparison(relation, _node(left), _node(right))
