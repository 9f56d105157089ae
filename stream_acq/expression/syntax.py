"""From Python syntax to a tree. Python's parser reads the text, and nothing is executed."""

import ast
import math
import re
from collections.abc import Iterator
from datetime import timedelta
from functools import reduce

import numpy as np

from bn_batch.common.errors import InputError
from stream_acq.expression import tree
from stream_acq.expression.tree import Node
from stream_acq.problem import Problem

MAX_LENGTH = 1_000_000
MAX_NESTING = 50
MAX_STEPS = 500_000
MAX_EXPONENT = 8

_OPERATORS = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.FloorDiv: "//", ast.Mod: "%"}
_RELATIONS = {ast.Lt: "<", ast.LtE: "<=", ast.Eq: "==", ast.NotEq: "!=", ast.GtE: ">=", ast.Gt: ">"}
_FUNCTIONS = "abs, all, alldifferent, any, count, decides, isqrt, max, min, sum, timedelta and unique"
# Python's parser recurses once for each `+`, so the middle of a long sum reaches it as a list.
_LONG_SUM = re.compile(r"(?<=[\w\]]) \+ ((?:\w+(?:\[[\d,]+\])? \+ ){100,})")

Item = Node | str  # a quoted name stays text until it meets its category


def read(text: str, problem: Problem, *, number: bool = False) -> tuple[Node, tuple[int, ...]]:
    """The tree of `text`, and the cell that each of its slots stands for."""
    try:
        if len(text) > MAX_LENGTH:
            raise InputError(f"it is longer than {MAX_LENGTH:,} characters")
        source = _LONG_SUM.sub(lambda run: f" + sum([{run[1].replace(' +', ',')}]) + ", text.strip())
        try:
            syntax = ast.parse(source, mode="eval").body
        except (SyntaxError, ValueError) as error:
            raise InputError(f"it is not a Python expression ({error.args[0]})") from None
        except RecursionError, MemoryError:
            raise InputError(f"it nests more than {MAX_NESTING} deep") from None
        reader = _Reader(problem)
        root = tree.arithmetic("+", reader.number(syntax)) if number else reader.condition(syntax)
        if number and any(node.op in tree.ACROSS_ROWS for node in root.walk()):
            raise InputError("a rule across rows is not a number")
        return root, tuple(reader.slots)
    except InputError as error:
        shown = text if len(text) <= 80 else f"{text[:77]}..."
        raise InputError(f"expression {shown!r}: {error}") from None


class _Reader:
    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.names = {symbol: name for name, symbol in problem.symbols.items()}
        self.slots: dict[int, int] = {}
        self.indices: dict[str, Item] = {name: tree.constant(size) for name, size in problem.sizes.items()}
        self.depth = 0
        self.steps = 0

    def condition(self, syntax: ast.expr) -> Node:
        return tree.condition(_node(self.item(syntax), truth=True))

    def number(self, syntax: ast.expr) -> Node:
        return _node(self.item(syntax))

    def integer(self, syntax: ast.expr) -> int:
        node = self.number(syntax)
        if node.op != "constant" or node.kind == "real":
            raise InputError(f"{ast.unparse(syntax)} must be a fixed whole number")
        return int(node.value)

    def item(self, syntax: ast.expr) -> Item:
        self.depth += 1
        if self.depth > MAX_NESTING:
            raise InputError(f"it nests more than {MAX_NESTING} deep")
        self._spend(1)
        item = self._item(syntax)
        self.depth -= 1
        return item

    def _item(self, syntax: ast.expr) -> Item:
        match syntax:
            case ast.Constant(value=str(name)):
                return name
            case ast.Constant(value=int(value) | float(value)):
                return tree.constant(value)
            case ast.Name(id=name) if name in self.indices:
                return self.indices[name]
            case ast.Name() | ast.Subscript():
                columns = self._columns(syntax)
                if columns.ndim:
                    raise InputError(f"{ast.unparse(syntax)} is an array: index it, or pass it to a function")
                return self._cell(int(columns))
            case ast.UnaryOp(op=ast.Not(), operand=operand):
                return tree.negation(self.condition(operand))
            case ast.UnaryOp(op=ast.USub() | ast.UAdd() as sign, operand=operand):
                return tree.arithmetic(
                    "-" if isinstance(sign, ast.USub) else "+", tree.constant(0), self.number(operand)
                )
            case ast.BinOp(op=ast.Add()):
                addends = []
                while isinstance(syntax, ast.BinOp) and isinstance(syntax.op, ast.Add):
                    addends.append(syntax.right)
                    syntax = syntax.left
                return tree.arithmetic("+", *map(self.number, [syntax, *reversed(addends)]))
            case ast.BinOp(left=left, op=ast.Pow(), right=right):
                base, exponent = self.number(left), self.integer(right)
                if not 1 <= exponent <= MAX_EXPONENT:
                    raise InputError(f"an exponent must be from 1 to {MAX_EXPONENT}")
                return reduce(lambda a, b: tree.arithmetic("*", a, b), [base] * exponent)
            case ast.BinOp(left=left, op=op, right=right) if type(op) in _OPERATORS:
                return tree.arithmetic(_OPERATORS[type(op)], self.number(left), self.number(right))
            case ast.BoolOp(op=op, values=values):
                parts = [_node(self.item(value), truth=True) for value in values]
                joined = tree.connective(
                    "or" if isinstance(op, ast.Or) else "and", [*map(tree.condition, parts)]
                )
                # Python would give one of the operands, so this may serve as a condition alone.
                return joined if all(part.kind == "bool" for part in parts) else _Truth(*joined)
            case ast.Compare():
                return tree.connective("and", list(self._comparisons(syntax)))
            case ast.Call(func=ast.Name(id="timedelta"), args=[], keywords=parts):
                return self._duration(parts)
            case ast.Call(func=ast.Name(id=name), args=[_, *_] as args, keywords=[]):
                return self._call(name, args)
            case ast.Call(
                func=ast.Attribute(value=items, attr="count" | "sum" as name), args=args, keywords=[]
            ):
                return self._call(name, [items, *args])
        raise InputError(f"{type(syntax).__name__} is not allowed: use arithmetic, comparisons, {_FUNCTIONS}")

    def _comparisons(self, syntax: ast.Compare) -> Iterator[Node]:
        left = self.item(syntax.left)
        for op, operand in zip(syntax.ops, syntax.comparators, strict=True):
            if isinstance(op, ast.In | ast.NotIn):
                found = _among(left, self.items(operand))
                yield found if isinstance(op, ast.In) else tree.negation(found)
            elif type(op) in _RELATIONS:
                right = self.item(operand)
                yield _compare(_RELATIONS[type(op)], left, right)
                left = right
            elif isinstance(operand, ast.Constant) and operand.value is None:
                missing = tree.missing(_node(left))
                yield missing if isinstance(op, ast.Is) else tree.negation(missing)
            else:
                raise InputError("compare with == or !=, and keep `is` for `is None`")

    def _duration(self, parts: list[ast.keyword]) -> Node:
        amounts = {str(part.arg): self.number(part.value) for part in parts}
        if any(amount.op != "constant" for amount in amounts.values()):
            raise InputError("timedelta takes fixed numbers: write n * timedelta(days=1)")
        try:
            length = timedelta(**{unit: amount.value for unit, amount in amounts.items()})
        except TypeError, OverflowError:
            raise InputError("timedelta takes days, hours, minutes, seconds and the like") from None
        return tree.constant(length // tree.MICROSECOND, "duration")

    def _call(self, name: str, args: list[ast.expr]) -> Node:
        if name == "abs" and len(args) == 1:
            return tree.arithmetic("abs", self.number(args[0]))
        if name == "isqrt" and len(args) == 1:
            return tree.constant(math.isqrt(max(self.integer(args[0]), 0)))
        if name == "count" and len(args) == 2:
            counted = [_node(item) for item in self.items(args[0])]
            value = self.item(args[1])
            if isinstance(value, str):
                value = tree.named(value, counted[0]) if counted else tree.constant(0)
            return tree.count(counted, _node(value))
        if name in tree.ACROSS_ROWS:
            if self.depth > 1:
                raise InputError(f"{name} looks across rows, so it cannot be a part of a longer expression")
            groups = [self.items(arg) for arg in args]
            if name == "decides" and [len(group) for group in groups[1:]] != [1]:
                raise InputError("write decides(key, value), or decides([key, key], value)")
            return tree.across_rows(name, [_node(item) for group in groups for item in group])
        if name not in ("all", "alldifferent", "any", "max", "min", "sum"):
            raise InputError(f"cannot call {name} with {len(args)} arguments: the functions are {_FUNCTIONS}")
        items = [_node(item, truth=name in ("all", "any")) for arg in args for item in self.items(arg)]
        if name in ("all", "any"):
            return tree.connective("and" if name == "all" else "or", [*map(tree.condition, items)])
        if name == "alldifferent":
            return tree.alldifferent(items)
        if name == "sum":
            return tree.arithmetic("+", *(items or [tree.constant(0)]))
        if not items:
            raise InputError(f"{name} of nothing has no value")
        return tree.arithmetic(name, *items)

    def items(self, syntax: ast.expr) -> list[Item]:
        """Everything in a list, slice, range or comprehension, flattened."""
        match syntax:
            case (
                ast.List(elts=parts) | ast.Tuple(elts=parts) | ast.Call(func=ast.Name(id="list"), args=parts)
            ):
                return [item for part in parts for item in self.items(part)]
            case ast.Call(func=ast.Name(id="range"), args=[_] | [_, _] | [_, _, _] as args):
                limits = [self.integer(arg) for arg in args]
                if limits[2:] == [0]:
                    raise InputError("a step cannot be zero")
                self._spend(len(range(*limits)[: MAX_STEPS + 1]))
                return [tree.constant(number) for number in range(*limits)]
            case (
                ast.GeneratorExp(elt=element, generators=loops) | ast.ListComp(elt=element, generators=loops)
            ):
                if len(loops) > MAX_NESTING:
                    raise InputError(f"it nests more than {MAX_NESTING} deep")
                return list(self._comprehension(element, loops))
            case ast.Name(id=name) if name in self.indices:
                pass
            case ast.Name() | ast.Subscript() | ast.Call(func=ast.Attribute(attr="diagonal")):
                columns = self._columns(syntax)
                self._spend(columns.size)
                return [self._cell(column) for column in columns.ravel().tolist()]
        return [self.item(syntax)]

    def _comprehension(self, element: ast.expr, loops: list[ast.comprehension]) -> Iterator[Item]:
        if not loops:
            yield from self.items(element)
            return
        loop, outer = loops[0], self.indices
        if not isinstance(loop.target, ast.Name):
            raise InputError("a loop takes one name")
        for item in self.items(loop.iter):
            self.indices = outer | {loop.target.id: item}
            if all(self.integer(test) for test in loop.ifs):
                yield from self._comprehension(element, loops[1:])
        self.indices = outer

    def _columns(self, syntax: ast.expr) -> np.ndarray:
        match syntax:
            case ast.Call(func=ast.Attribute(value=array), args=[] | [_] as offset, keywords=[]):
                if (
                    not isinstance(array, ast.Name | ast.Subscript)
                    or (grid := self._columns(array)).ndim != 2
                ):
                    raise InputError("only an array of two dimensions has diagonals")
                return grid.diagonal(*(np.clip(self.integer(k), -grid.size, grid.size) for k in offset))
        indices = []
        while isinstance(syntax, ast.Subscript):
            indices.append(syntax.slice.elts if isinstance(syntax.slice, ast.Tuple) else [syntax.slice])
            syntax = syntax.value
        if not isinstance(syntax, ast.Name):
            raise InputError("only a variable can be indexed")
        if not indices and syntax.id not in self.names and syntax.id in self.problem.places:
            return np.array(self.problem.places[syntax.id])
        if syntax.id not in self.names:
            known = ", ".join(list(self.names)[:10]) + (", ..." if len(self.names) > 10 else "")
            raise InputError(f"there is no variable {syntax.id}: the variables are {known}")
        whole = columns = self.problem.columns[self.names[syntax.id]]
        axes = self.problem.cells[whole.flat[0]].variable.axes if len(indices) == 1 else ()
        for parts in reversed(indices):
            index = tuple(self._index(part, axes[n] if n < len(axes) else ()) for n, part in enumerate(parts))
            try:
                columns = columns[index]
            except IndexError, OverflowError, ValueError:
                raise InputError(f"an index does not fit {syntax.id}, of shape {list(whole.shape)}") from None
        return columns

    def _index(self, syntax: ast.expr, axis: tuple[str, ...]) -> int | slice:
        match syntax:
            case ast.Name(id=name) | ast.Constant(value=str(name)) if axis and name not in self.indices:
                if name not in axis:
                    raise InputError(
                        f"{name!r} is not on that axis, which runs from {axis[0]!r} to {axis[-1]!r}"
                    )
                return axis.index(name)
        if isinstance(syntax, ast.Constant) and type(syntax.value) is int:
            return syntax.value
        if isinstance(syntax, ast.Slice):
            return slice(*(part and self.integer(part) for part in (syntax.lower, syntax.upper, syntax.step)))
        return self.integer(syntax)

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
