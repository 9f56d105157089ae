"""The value of a tree on arrays of values. A missing value is NaN, and counts as in SQL."""

from collections.abc import Callable
from functools import lru_cache, reduce
from typing import Any

import numpy as np

from bn_batch.common.spelling import tidy
from stream_acq.expression.tree import ARITHMETIC, COMPARISONS, MAX_MAGNITUDE, OPPOSITE, Node
from stream_acq.problem.values import text_code

ColumnOf = Callable[[int], np.ndarray]

_FLOAT = np.dtype(np.float64)
_FOLDS: dict[str, Callable[[Any, Any], Any]] = {**ARITHMETIC, "min": np.minimum, "max": np.maximum}


def integer_type(root: Node) -> np.dtype:
    """The smallest type that holds every whole number met on the way to `root`, within the domains."""
    reach = 1
    for node in root.walk():
        parts = node.args if node.op == "+" else (node,)
        reach = max(reach, sum(max(-part.low, part.high) for part in parts if part.kind != "real"))
    if reach > MAX_MAGNITUDE and root.loose:
        return _FLOAT
    return np.min_scalar_type(-min(reach, MAX_MAGNITUDE) - 1)


def evaluate(node: Node, lookup: ColumnOf, integer: np.dtype) -> Any:
    """`lookup(slot)` gives a cell's values, in shapes that broadcast together. None may be missing."""

    def value(part: Node) -> Any:
        return evaluate(part, lookup, integer)

    def number(part: Node) -> Any:
        if part.op == "constant":
            return part.value
        dtype = _FLOAT if "real" in (node.kind, part.kind) else integer
        values = lookup(part.value) if part.op == "cell" else value(part)
        return (values.view(np.int8) if values.dtype == bool else values).astype(dtype, copy=False)

    match node.op:
        case "constant":
            return node.value
        case "cell":
            return lookup(node.value) != 0 if node.kind == "bool" else lookup(node.value)
        case "missing":
            return np.zeros_like(lookup(node.args[0].value), bool)
        case "not":
            return ~value(node.args[0])
        case "and" | "or":
            return reduce(np.logical_and if node.op == "and" else np.logical_or, map(value, node.args))
        case "count":
            *items, wanted = node.args
            matches = (np.equal(number(item), wanted.value).view(np.int8) for item in items)
            return reduce(np.add, matches, integer.type(0))
        case "alldifferent":
            return ~_clash([*map(number, node.args)])
        case "in":
            return np.isin(number(node.args[0]), [option.value for option in node.args[1:]])
        case op if op in COMPARISONS:
            return COMPARISONS[op](*map(number, node.args))
    return _arithmetic(node, [*map(number, node.args)])


def surely(node: Node, truth: bool, lookup: ColumnOf) -> Any:
    """Where a condition has that truth value, on any floats. Where it has neither, it is unknown."""
    match node.op:
        case "constant":
            return np.bool_(node.value == truth)
        case "not":
            return surely(node.args[0], not truth, lookup)
        case "and" | "or":
            fold = np.logical_and if (node.op == "and") == truth else np.logical_or
            return reduce(fold, (surely(part, truth, lookup) for part in node.args))
        case "cell":
            return _compare("!=" if truth else "==", lookup(node.value), 0)
    parts = [_float(part, lookup) for part in node.args]
    if node.op in COMPARISONS:
        return _compare(node.op if truth else OPPOSITE[node.op], *parts)
    if node.op == "missing":
        return np.isnan(parts[0]) == truth
    found = np.isin(parts[0], parts[1:]) if node.op == "in" else _clash(parts)
    return found if truth == (node.op == "in") else ~reduce(np.logical_or, map(np.isnan, parts), found)


def _float(node: Node, lookup: ColumnOf) -> Any:
    if node.op == "constant":
        return np.float64(node.value)
    if node.op == "cell":
        return lookup(node.value).astype(_FLOAT, copy=False)
    if node.kind == "bool":
        return np.where(surely(node, True, lookup), 1.0, np.where(surely(node, False, lookup), 0.0, np.nan))
    parts = [_float(part, lookup) for part in node.args]
    if node.op == "count":
        return sum(np.where(np.isnan(part), np.nan, part == parts[-1]) for part in parts[:-1])
    if node.op in ("/", "//", "%"):
        parts[1] = np.where(parts[1] == 0, np.nan, parts[1])
    with np.errstate(all="ignore"):
        return _arithmetic(node, parts)


def _compare(relation: str, left: Any, right: Any) -> Any:
    """False where a side is NaN."""
    return (left < right) | (left > right) if relation == "!=" else COMPARISONS[relation](left, right)


def _clash(items: list[Any]) -> Any:
    values = np.stack(np.broadcast_arrays(*items))
    return reduce(
        np.logical_or, ((values[gap:] == values[:-gap]).any(axis=0) for gap in range(1, len(values)))
    )


def _arithmetic(node: Node, parts: list[Any]) -> Any:
    if node.op == "word":
        hashes = _hashes(node.args[0].names)
        listed = parts[0] < len(hashes)
        return np.where(listed, hashes[np.where(listed, parts[0], 0).astype(np.intp)], parts[0])
    return abs(parts[0]) if node.op == "abs" else reduce(_FOLDS[node.op], parts)


@lru_cache(maxsize=256)
def _hashes(names: tuple[str, ...]) -> np.ndarray:
    return np.array([text_code(tidy(name)) for name in names])
