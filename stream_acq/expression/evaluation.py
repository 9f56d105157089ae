"""The value of a tree on arrays of values."""

from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np

from stream_acq.expression.tree import ARITHMETIC, COMPARISONS, Node

Lookup = Callable[[int], np.ndarray]

_FOLDS: dict[str, Callable[[Any, Any], Any]] = {**ARITHMETIC, "min": np.minimum, "max": np.maximum}


def integer_type(root: Node) -> np.dtype:
    """The smallest type that holds every whole number met on the way to `root`, within the domains."""
    reach = 1
    for node in root.walk():
        parts = node.args if node.op == "+" else (node,)
        reach = max(reach, sum(max(-part.low, part.high) for part in parts if part.kind != "real"))
    return np.min_scalar_type(-min(reach, 2**62) - 1)


def evaluate(node: Node, lookup: Lookup, integer: np.dtype) -> Any:
    """`lookup(slot)` gives a cell's values, in shapes that broadcast together."""

    def value(part: Node) -> Any:
        return evaluate(part, lookup, integer)

    def number(part: Node) -> Any:
        if part.op == "constant":
            return part.value
        dtype = np.dtype(np.float64) if "real" in (node.kind, part.kind) else integer
        values = lookup(part.value) if part.op == "cell" else value(part)
        return (values.view(np.int8) if values.dtype == bool else values).astype(dtype, copy=False)

    match node.op:
        case "constant":
            return node.value
        case "cell":
            return lookup(node.value) != 0 if node.kind == "bool" else lookup(node.value)
        case "not":
            return ~value(node.args[0])
        case "and" | "or":
            return reduce(np.logical_and if node.op == "and" else np.logical_or, map(value, node.args))
        case "abs":
            return abs(number(node.args[0]))
        case "count":
            *items, wanted = node.args
            matches = (np.equal(number(item), wanted.value).view(np.int8) for item in items)
            return reduce(np.add, matches, integer.type(0))
        case "alldifferent":
            values = np.stack(np.broadcast_arrays(*map(number, node.args)))
            clashes = ((values[gap:] == values[:-gap]).any(axis=0) for gap in range(1, len(values)))
            return ~reduce(np.logical_or, clashes)
        case op if op in COMPARISONS:
            return COMPARISONS[op](*map(number, node.args))
    return reduce(_FOLDS[node.op], map(number, node.args))
