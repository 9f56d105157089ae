"""The one form of a constraint: a tree.

A *quantified* tree names its variables, sizes and loops, so it holds at any size. Expanding it for a problem
gives a tree on cells, in which each node knows its kind and bounds, and is checked as it is built.
"""

import math
import operator
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime, timedelta
from functools import reduce
from itertools import combinations
from typing import Any, Literal, NamedTuple

from bn_batch.common.errors import InputError
from bn_batch.common.spelling import tidy
from stream_acq.problem import Variable
from stream_acq.problem.values import EXACT, FIRST_HASH, text_code

MAX_SIZE = 1_000_000
MAX_MAGNITUDE = 2**62
EPOCH, MICROSECOND = datetime(1970, 1, 1, tzinfo=UTC), timedelta(microseconds=1)
_LAST_TIME = 2**58  # past the year 9999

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

ACROSS_ROWS = ("decides", "unique")

Kind = Literal["int", "bool", "category", "real", "text"]
Unit = Literal["", "time", "clock", "duration"]  # all are numbers of microseconds


class Node(NamedTuple):
    """`op` is an operator, `cell`, `constant`, or a function such as `abs`.

    `+`, `and`, `or`, `min` and `max` take any number of arguments. `count` takes the items, then the value;
    `in` an item, then constants; and `decides` the key's cells, then the value's. `missing` is `is None`,
    and `word` is a category as a text. Quantified trees have the further nodes of `quantified`.
    """

    op: str
    args: tuple[Node, ...] = ()
    kind: Kind = "int"
    low: Any = 0
    high: Any = 0
    value: Any = None  # a constant's value, a cell's slot, or a name
    names: tuple[str, ...] = ()  # of a category
    size: int = 1
    unit: Unit = ""
    inferred: bool = False  # the bounds or names of a cell in it are only what was seen
    loose: bool = False  # a cell in it may be missing or out of bounds, or is not held as a small integer
    word: str = ""  # what a constant of a category or a text stands for

    @property
    def levels(self) -> float:
        """How many values lie within its bounds."""
        return math.inf if self.kind == "real" else self.high - self.low + 1

    def walk(self) -> Iterator[Node]:
        yield self
        for argument in self.args:
            yield from argument.walk()

    def with_slots(self, slots: Sequence[int] | dict[int, int]) -> Node:
        if self.op == "cell":
            return self._replace(value=slots[self.value])
        return self._replace(args=tuple(argument.with_slots(slots) for argument in self.args))

    def by_itself(self) -> tuple[Node, tuple[int, ...]]:
        """With its slots numbered afresh, and the slot that each of them was."""
        slots = tuple(dict.fromkeys(node.value for node in self.walk() if node.op == "cell"))
        return self.with_slots({slot: place for place, slot in enumerate(slots)}), slots

    def with_cells(self, trees: Sequence[Node]) -> Node:
        """With a tree in place of each slot."""
        if self.op == "cell":
            return trees[self.value]
        return self._replace(args=tuple(argument.with_cells(trees) for argument in self.args))


def cell(slot: int, variable: Variable) -> Node:
    loose = variable.optional or variable.inferred or variable.is_long
    node = Node("cell", (), "int", variable.low, variable.high, slot, variable.values, loose=loose)
    match variable.kind:
        case "time" | "clock":
            return node._replace(low=-_LAST_TIME, high=_LAST_TIME, unit=variable.kind, loose=True)
        case "text":
            return node._replace(kind="text", low=FIRST_HASH, high=EXACT, loose=True)
    return node._replace(kind=variable.kind, inferred=variable.inferred and variable.kind != "bool")


def constant(value: float, unit: Unit = "") -> Node:
    if isinstance(value, float) and not math.isfinite(value):
        raise InputError("a number is too large")
    kind: Kind = "bool" if isinstance(value, bool) else "real" if isinstance(value, float) else "int"
    return _checked(Node("constant", (), kind, value, value, value, unit=unit))


def arithmetic(op: str, *args: Node) -> Node:
    """An operator of ARITHMETIC, `abs`, `min` or `max`."""
    if worded := next(filter(is_worded, args), None):
        raise InputError(f"a {worded.kind} cannot take part in {op}: compare it with == or !=")
    unit = _unit(op, args)
    real = op == "/" or any(argument.kind == "real" for argument in args)
    if op in ("//", "%") and real:
        raise InputError(f"{op} takes integers")
    unknown_at_zero = op == "/" and args[1].inferred  # as in SQL's NULLIF
    if op in ("/", "//", "%") and args[1].low <= 0 <= args[1].high and not unknown_at_zero:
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
        return constant(abs(values[0]) if op == "abs" else reduce(fold, values), unit)
    return _node(op, args, "real" if real else "int", *bounds(op, args))._replace(unit=unit)


def comparison(op: str, left: Node, right: Node) -> Node:
    if is_worded(left) or is_worded(right):
        if op not in ("==", "!=") or not (is_worded(left) and is_worded(right)):
            raise InputError("a category can only be compared, by == or !=, with a category or a quoted name")
        if left.names != right.names and all(side.names and not side.inferred for side in (left, right)):
            same = _same_name(left, right)
            return same if op == "==" else negation(same)
        if left.names != right.names:
            left, right = (
                _node("word", (s,), "text", FIRST_HASH, EXACT) if s.names else s for s in (left, right)
            )
    else:
        _shared_unit((left, right))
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
    if value.op == "constant" and items and all(_sort(item) == _sort(value) for item in items):
        return _node("count", (*items, value), "int", 0, len(items))
    return arithmetic("+", constant(0), *(comparison("==", item, value) for item in items))


def alldifferent(items: Sequence[Node]) -> Node:
    if len(set(map(_sort, items))) > 1:
        raise InputError("alldifferent takes numbers, or categories with the same values")
    return _node("alldifferent", tuple(items), "bool", 0, 1) if len(items) > 1 else constant(True)


def in_pairs(distinct: Node) -> Node:
    """An `alldifferent` as an `and` of its pairs."""
    return connective("and", [comparison("!=", *pair) for pair in combinations(distinct.args, 2)])


def membership(item: Node, options: Sequence[Node]) -> Node:
    matches = [comparison("==", item, option) for option in options]
    if len(options) < 2 or item.op == "constant" or any(option.op != "constant" for option in options):
        return connective("or", matches)
    return _node("in", (item, *options), "bool", 0, 1)


def missing(node: Node) -> Node:
    if node.op != "cell":
        raise InputError("only a variable can be compared with None")
    return _node("missing", (node,), "bool", 0, 1)


def across_rows(op: str, cells: Sequence[Node]) -> Node:
    """One of ACROSS_ROWS."""
    if any(node.op != "cell" for node in cells) or len(set(cells)) < max(len(cells), 1):
        raise InputError(f"{op} takes different variables")
    return _node(op, tuple(cells), "bool", 0, 1)


def named(name: str, like: Node) -> Node:
    """The constant that a quoted name stands for beside `like`."""
    if like.unit in ("time", "clock"):
        try:
            moment = datetime.fromisoformat(name if like.unit == "time" else f"1970-01-01T{name}")
        except ValueError:
            raise InputError(
                f'{name!r} is not a time in ISO form, as "2026-03-01T10:00" or "10:00"'
            ) from None
        return constant((moment.replace(tzinfo=moment.tzinfo or UTC) - EPOCH) // MICROSECOND, like.unit)
    if name in like.names:
        code = like.names.index(name)
    elif like.kind == "text" or (like.names and like.inferred):
        listed = [*map(tidy, like.names)]
        code = listed.index(tidy(name)) if tidy(name) in listed else text_code(tidy(name))
    else:
        known = f"one of {', '.join(map(repr, like.names))}" if like.names else "compared with a category"
        raise InputError(f"{name!r} is not {known}")
    return Node("constant", (), like.kind, code, code, code, like.names, word=name)


def is_worded(node: Node) -> bool:
    return node.kind in ("category", "text")


def _sort(node: Node) -> tuple:
    """Values of one sort are equal just where their codes are."""
    return node.names, node.kind == "text", node.unit


def _unit(op: str, args: Sequence[Node]) -> Unit:
    units = [argument.unit for argument in args]
    if not any(units):
        return ""
    moments = [unit for unit in units if unit not in ("", "duration")]
    match op, units:
        case ("*", ["", "duration"]) | ("*" | "/" | "//", ["duration", ""]):
            return "duration"
        case "/" | "//", ["duration", "duration"]:
            return ""
        case "-", ["time", "time"] | ["clock", "clock"]:
            return "duration"
        case ("+", _) | ("-", [_, "duration"]) if len(moments) == 1 and "" not in units:
            return moments[0]
    if op in ("*", "/", "//") or (moments and op not in ("min", "max")):
        raise InputError(
            f"these times cannot take part in {op}: subtract two, or add a timedelta(...) to one"
        )
    return _shared_unit(args)


def _shared_unit(nodes: Sequence[Node]) -> Unit:
    units = {node.unit for node in nodes}
    if units == {"", "duration"} and all(node.unit or node.low == node.high == 0 for node in nodes):
        return "duration"
    if len(units) > 1:
        raise InputError("a time goes with a time, and a difference of times with timedelta(hours=...)")
    return units.pop()


def _same_name(left: Node, right: Node) -> Node:
    shared = [name for name in left.names if name in right.names]
    both = ([comparison("==", side, named(name, side)) for side in (left, right)] for name in shared)
    return connective("or", [connective("and", pair) for pair in both])


def bounds(op: str, args: Sequence[Node]) -> tuple[Any, Any]:
    """Of the result of arithmetic."""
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
            return min(lows[1] + 1, 0), max(highs[1] - 1, 0)
    if math.inf in map(abs, lows + highs) or (op != "*" and lows[1] <= 0 <= highs[1]):
        return -math.inf, math.inf
    corners = [ARITHMETIC[op](a, b) for a in (lows[0], highs[0]) for b in (lows[1], highs[1])]
    return min(corners), max(corners)


def applied(op: str, *args: Node) -> Node:
    """A node of a quantified tree, whose kind and bounds are found only once it is expanded."""
    return _node(op, args, "int", 0, 0)


def _node(op: str, args: tuple[Node, ...], kind: Kind, low: Any, high: Any) -> Node:
    size, inferred = 1 + sum(a.size for a in args), any(a.inferred for a in args)
    return _checked(
        Node(op, args, kind, low, high, size=size, inferred=inferred, loose=any(a.loose for a in args))
    )


def _checked(node: Node) -> Node:
    if node.size > MAX_SIZE:
        raise InputError(f"it expands to more than {MAX_SIZE:,} terms")
    if node.kind == "int" and not node.loose and max(-node.low, node.high) > MAX_MAGNITUDE:
        raise InputError("its value could exceed 2**62: narrow the domains")
    return node
