"""Works out a quantified expression at every value of its loops, on many examples at once."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache, cached_property, reduce
from typing import Any, NamedTuple

import numpy as np

from stream_acq.expression.expansion import MAX_STEPS
from stream_acq.expression.quantified import limits
from stream_acq.expression.syntax import read
from stream_acq.expression.tree import ARITHMETIC, COMPARISONS, Node

MOST_TERMS = MAX_STEPS // 20  # so that the rule can always be expanded

_FUNCTIONS: dict[str, Any] = {**ARITHMETIC, **COMPARISONS, "neg": np.negative, "or": np.logical_or}
_FUNCTIONS |= {"abs": np.abs, "max": np.maximum, "min": np.minimum}

Indices = dict[str, np.ndarray]  # each loop's value at each term; under "", the instance that it is part of
Function = Callable[[Any], Any]


class TooManyTerms(Exception):
    pass


class Formula(NamedTuple):
    """A condition or a number, at each value of the loops."""

    body: Node
    loops: tuple[Node, ...] = ()


@cache
def formula_of(body: str, loops: str = "") -> Formula:
    """Candidates are written in the constraint language, and are trees from here on."""
    if not loops:
        return Formula(read(body))
    element, *nested = read(f"[{body} {loops}]").args
    return Formula(element, tuple(nested))


class Instances:
    """`names` has a number for each size, and an array of column numbers for each variable.

    Called with rows, it gives a column for each instance. `alldifferent` gives the number of repeats.
    """

    def __init__(self, part: Formula, names: Mapping[str, Any]) -> None:
        self._names = names
        self._reads: list[np.ndarray] = []
        indices, _ = self._looped(part.loops, {"": np.zeros(1, np.intp)})
        self.count = len(indices[""])
        self._function = self._compiled(part.body, indices | {"": np.arange(self.count)})
        self.terms = sum(map(len, self._reads))

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        return self._function(rows)

    @cached_property
    def columns(self) -> np.ndarray:
        """Those that it reads."""
        return np.unique(np.concatenate(self._reads))

    def _looped(self, loops: Sequence[Node], indices: Indices) -> tuple[Indices, np.ndarray]:
        """The indices inside the loops, and for each the place outside that it came from."""
        origins = np.arange(len(indices[""]))
        for loop in loops:
            zeros = np.zeros(len(origins), np.intp)
            first, end = (self._compiled(arg, indices)(None) + zeros for arg in limits(loop.args[0])[:2])
            lengths = np.maximum(end - first, 0)
            if lengths.sum() > MOST_TERMS:
                raise TooManyTerms
            parents = np.repeat(np.arange(len(origins)), lengths)
            values = np.arange(len(parents)) + (first + lengths - lengths.cumsum())[parents]
            indices = {name: own[parents] for name, own in indices.items()} | {loop.value: values}
            origins = origins[parents]
        return indices, origins

    def _compiled(self, node: Node, indices: Indices) -> Function:
        match node.op:
            case "constant":
                return lambda rows: node.value
            case "name" if node.value in indices:
                index = indices[node.value].astype(np.int32)
                return lambda rows: index
            case "name" if isinstance(number := self._names[node.value], int):
                return lambda rows: number
            case "name":
                return self._reading(self._names[node.value], indices)
            case "index":
                places = tuple(self._compiled(axis, indices)(None) for axis in node.args[1:])
                return self._reading(self._names[node.args[0].value][places], indices)
            case function if node.args[0].op == "each":
                term, *loops = node.args[0].args
                inner, origins = self._looped(loops, indices)
                return _aggregate(function, self._compiled(term, inner), origins)
        apply, parts = _FUNCTIONS[node.op], [self._compiled(part, indices) for part in node.args]
        if len(parts) == 1:
            return lambda rows: apply(parts[0](rows))
        return lambda rows: reduce(apply, [part(rows) for part in parts])

    def _reading(self, columns: np.ndarray, indices: Indices) -> Function:
        columns = columns + np.zeros_like(indices[""])
        self._reads.append(columns)
        return lambda rows: rows.take(columns, axis=1)


def _aggregate(name: str, term: Function, groups: np.ndarray) -> Function:
    """No group is empty, and each one's terms are together."""
    starts = np.flatnonzero(np.diff(groups, prepend=-1))
    length = len(groups) // max(len(starts), 1)
    even = np.array_equal(starts, np.arange(len(starts)) * length) and len(groups) == length * len(starts)

    def total(values: np.ndarray, dtype: np.dtype) -> np.ndarray:
        if even:  # several times as fast as `reduceat` on short groups
            return np.einsum("ijk->ij", values.reshape(len(values), len(starts), length).astype(dtype))
        return np.add.reduceat(values, starts, axis=1, dtype=dtype)

    def repeats(rows: np.ndarray) -> np.ndarray:
        values = term(rows)
        span = int(values.max()) - int(values.min()) + 1
        keys = values + (groups * span).astype(np.int32 if span * len(starts) < 2**30 else np.int64)
        keys.sort(axis=1)
        same = np.zeros(keys.shape, bool)
        np.equal(keys[:, 1:], keys[:, :-1], out=same[:, 1:])
        return total(same, rows.dtype)

    if name == "sum":
        return lambda rows: total(term(rows), rows.dtype)
    return repeats if name == "alldifferent" else lambda r: _FUNCTIONS[name].reduceat(term(r), starts, axis=1)


def number(form: str, sizes: Mapping[str, int]) -> int:
    """The value of one of this package's own forms in the sizes."""
    return int(Instances(formula_of(form), sizes)(np.empty(0)))
