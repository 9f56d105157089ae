"""Expression trees. Each node knows its kind and bounds, and is checked as it is built."""

import math
import operator
from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from typing import Any, Literal, NamedTuple

from bn_batch.common.errors import InputError
from stream_acq.problem import Variable

MAX_SIZE = 1_000_000
MAX_MAGNITUDE = 2**62

COMPARISONS: dict[str, Callable[[Any, Any], Any]] = {
    "<": operator.lt,
    "<=": operator.le,
    "==": operator.eq,
    "!=": operator.ne,
    ">=": operator.ge,
    ">": operator.gt,
}
ARITHMETIC: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "//": operator.floordiv,
    "%": operator.mod,
}
OPPOSITE = {"<": ">=", "<=": ">", "==": "!=", "!=": "==", ">=": "<", ">": "<="}
MIRRORED = {"<": ">", "<=": ">=", "==": "==", "!=": "!=", ">=": "<=", ">": "<"}

Kind = Literal["int", "bool", "category", "real", "time", "clock", "text"]


class Node(NamedTuple):
    """`op` is an operator, `cell`, `constant`, `abs`, `min`, `max`, `count` or `alldifferent`.

    `+`, `and`, `or`, `min` and `max` take any number of arguments. `count` takes the items, then the value.
    """

    op: str
    args: tuple["Node", ...]
    kind: Kind
    low: Any
    high: Any
    value: Any = None  # a constant's value, or a cell's slot
    names: tuple[str, ...] = ()  # of a category
    size: int = 1

    @property
    def levels(self) -> float:
        """How many values lie within its bounds."""
        return math.inf if self.kind == "real" else self.high - self.low + 1

    def walk(self) -> Iterator["Node"]:
        yield self
        for argument in self.args:
            yield from argument.walk()

    def with_slots(self, slots: Sequence[int] | dict[int, int]) -> "Node":
        if self.op == "cell":
            return self._replace(value=slots[self.value])
        return self._replace(args=tuple(argument.with_slots(slots) for argument in self.args))


def cell(slot: int, variable: Variable) -> Node:
    return Node("cell", (), variable.kind, variable.low, variable.high, slot, variable.values)


def constant(value: float, names: tuple[str, ...] = ()) -> Node:
    if isinstance(value, float) and not math.isfinite(value):
        raise InputError("a number is too large")
    kind: Kind = "bool" if isinstance(value, bool) else "real" if isinstance(value, float) else "int"
    return _checked(Node("constant", (), "category" if names else kind, value, value, value, names))


def arithmetic(op: str, *args: Node) -> Node:
    """An operator of ARITHMETIC, `abs`, `min` or `max`."""
    if any(argument.names for argument in args):
        raise InputError(f"a category cannot take part in {op}: compare it with == or !=")
    real = op == "/" or any(argument.kind == "real" for argument in args)
    if op in ("//", "%") and real:
        raise InputError(f"{op} takes integers")
    if op in ("/", "//", "%") and args[1].low <= 0 <= args[1].high:
        raise InputError(f"the divisor of {op} could be zero: multiply the other side instead")
    if len(args) == 1 and args[0].kind == "bool":
        op, args = "+", (args[0], constant(0))
    if op == "+":
        # Regrouping would change how real numbers round, so only a leading sum of them is opened.
        opened = (a.args if a.op == "+" and not (real and i) else (a,) for i, a in enumerate(args))
        args = tuple(part for parts in opened for part in parts)
    if len(args) == 1 and op != "abs":
        return args[0]
    if all(argument.op == "constant" for argument in args):
        values = [argument.value for argument in args]
        fold: Any = {"min": min, "max": max}.get(op) or ARITHMETIC.get(op)
        return constant(abs(values[0]) if op == "abs" else reduce(fold, values))
    return _node(op, args, "real" if real else "int", *_bounds(op, args))


def comparison(op: str, left: Node, right: Node) -> Node:
    if left.names or right.names:
        if op not in ("==", "!=") or not (left.names and right.names):
            raise InputError("a category can only be compared, by == or !=, with a category or a quoted name")
        if left.names != right.names:
            same = _same_name(left, right)
            return same if op == "==" else negation(same)
    if left.op == right.op == "constant":
        return constant(COMPARISONS[op](left.value, right.value))
    return _node(op, (left, right), "bool", 0, 1)


def connective(op: str, args: Sequence[Node]) -> Node:
    """`and` or `or`, of conditions."""
    deciding = op == "or"
    parts = [part for argument in args for part in (argument.args if argument.op == op else (argument,))]
    if any(part.op == "constant" and part.value == deciding for part in parts):
        return constant(deciding)
    parts = [part for part in parts if part.op != "constant"]
    if len(parts) < 2:
        return parts[0] if parts else constant(not deciding)
    return _node(op, tuple(parts), "bool", 0, 1)


def negation(node: Node) -> Node:
    if node.op == "constant":
        return constant(not node.value)
    return node.args[0] if node.op == "not" else _node("not", (node,), "bool", 0, 1)


def condition(node: Node) -> Node:
    """A number counts as true unless it is zero, as in Python."""
    return node if node.kind == "bool" else comparison("!=", node, constant(0))


def count(items: Sequence[Node], value: Node) -> Node:
    if value.op == "constant" and items and all(item.names == value.names for item in items):
        return _node("count", (*items, value), "int", 0, len(items))
    return arithmetic("+", constant(0), *(comparison("==", item, value) for item in items))


def alldifferent(items: Sequence[Node]) -> Node:
    if len({item.names for item in items}) > 1:
        raise InputError("alldifferent takes numbers, or categories with the same values")
    return _node("alldifferent", tuple(items), "bool", 0, 1) if len(items) > 1 else constant(True)


def named(name: str, like: Node) -> Node:
    """The constant for one of the category `like`'s names."""
    if name not in like.names:
        known = f"one of {', '.join(map(repr, like.names))}" if like.names else "compared with a category"
        raise InputError(f"{name!r} is not {known}")
    return constant(like.names.index(name), like.names)


def _same_name(left: Node, right: Node) -> Node:
    shared = [name for name in left.names if name in right.names]
    both = ([comparison("==", side, named(name, side)) for side in (left, right)] for name in shared)
    return connective("or", [connective("and", pair) for pair in both])


def _bounds(op: str, args: Sequence[Node]) -> tuple[Any, Any]:
    lows, highs = [a.low for a in args], [a.high for a in args]
    match op:
        case "+":
            return sum(lows), sum(highs)
        case "-":
            return lows[0] - highs[1], highs[0] - lows[1]
        case "abs":
            return max(lows[0], -highs[0], 0), max(highs[0], -lows[0])
        case "min":
            return min(lows), min(highs)
        case "max":
            return max(lows), max(highs)
        case "%":
            return (0, highs[1] - 1) if lows[1] > 0 else (lows[1] + 1, 0)
    if math.inf in map(abs, lows + highs):
        return -math.inf, math.inf
    corners = [ARITHMETIC[op](a, b) for a in (lows[0], highs[0]) for b in (lows[1], highs[1])]
    return min(corners), max(corners)


def _node(op: str, args: tuple[Node, ...], kind: Kind, low: Any, high: Any) -> Node:
    return _checked(Node(op, args, kind, low, high, size=1 + sum(argument.size for argument in args)))


def _checked(node: Node) -> Node:
    if node.size > MAX_SIZE:
        raise InputError(f"it expands to more than {MAX_SIZE:,} terms")
    if node.kind == "int" and max(-node.low, node.high) > MAX_MAGNITUDE:
        raise InputError("its value could exceed 2**62: narrow the domains")
    return node
