"""Rewrites a tree for solvers, whose division rounds towards zero and whose integers take no fractions."""

from fractions import Fraction
from functools import reduce

from stream_acq.expression.tree import (
    COMPARISONS,
    OPPOSITE,
    Node,
    arithmetic,
    comparison,
    connective,
    constant,
    negation,
)

_ZERO, _ONE = constant(0), constant(1)


def for_solvers(node: Node) -> Node:
    """An equivalent tree in which `//` and `%` meet no negative number, and only real cells make reals."""
    if not node.args:
        return node
    args = tuple(map(for_solvers, node.args))
    if node.op == "in":
        return connective(
            "or", [for_solvers(comparison("==", node.args[0], option)) for option in node.args[1:]]
        )
    if node.op == "not":
        return denied(args[0])
    if node.op in ("//", "%"):
        return _floored(node.op, *args)
    if (
        node.op in (*COMPARISONS, "alldifferent")
        and any(a.kind == "real" for a in args)
        and not has_reals(node)
    ):
        args = _over_one_denominator(args)[0]
    return node._replace(args=args)


def has_reals(node: Node) -> bool:
    return any(part.op == "cell" and part.kind == "real" for part in node.walk())


def denied(node: Node) -> Node:
    """Negation is pushed inwards, because MiniZinc 2.6 mistakes the sign of a sum under `not`."""
    if node.op in ("and", "or"):
        return connective("or" if node.op == "and" else "and", [*map(denied, node.args)])
    return node._replace(op=OPPOSITE[node.op]) if node.op in OPPOSITE else negation(node)


def _floored(op: str, dividend: Node, divisor: Node) -> Node:
    if divisor.high < 0:
        mirrored = _floored(op, _negative(dividend), _negative(divisor))
        return mirrored if op == "//" else _negative(mirrored)
    if dividend.low >= 0:
        return arithmetic(op, dividend, divisor)
    lift = constant(-(dividend.low // divisor.low))
    lifted = arithmetic(op, arithmetic("+", dividend, _times(lift, divisor)), divisor)
    return arithmetic("-", lifted, lift) if op == "//" else lifted


def _as_fraction(node: Node) -> tuple[Node, Node]:
    """A whole numerator, and a positive whole denominator."""
    if node.kind != "real":
        return node, _ONE
    if node.op == "constant":
        numerator, denominator = Fraction(repr(node.value)).as_integer_ratio()
        return constant(numerator), constant(denominator)
    if node.op not in ("*", "/"):
        numerators, shared = _over_one_denominator(node.args)
        return arithmetic(node.op, *numerators), shared
    (a, b), (c, d) = map(_as_fraction, node.args)
    if node.op == "/":
        c, d = (d, c) if node.args[1].low > 0 else (_negative(d), _negative(c))
    return _times(a, c), _times(b, d)


def _over_one_denominator(nodes: tuple[Node, ...]) -> tuple[tuple[Node, ...], Node]:
    fractions = [_as_fraction(node) for node in nodes]
    denominators = list(dict.fromkeys(denominator for _, denominator in fractions))
    numerators = (reduce(_times, [d for d in denominators if d != own], top) for top, own in fractions)
    return tuple(numerators), reduce(_times, denominators)


def _times(a: Node, b: Node) -> Node:
    return b if a == _ONE else a if b == _ONE else arithmetic("*", a, b)


def _negative(node: Node) -> Node:
    return arithmetic("-", _ZERO, node)
