"""Works out a quantified expression at every value of its loops, on many examples at once."""

import ast
import operator
from collections.abc import Callable, Mapping
from functools import cache, cached_property, reduce
from typing import Any

import numpy as np

from stream_acq.expression.syntax import MAX_STEPS

MOST_TERMS = MAX_STEPS // 20  # so that the parser can always read the rule

_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.FloorDiv: operator.floordiv,
    ast.USub: operator.neg,
    ast.Not: np.logical_not,
    ast.Or: np.logical_or,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.GtE: operator.ge,
    ast.Gt: operator.gt,
}
_FUNCTIONS: dict[str, Any] = {"abs": np.abs, "sum": np.add, "max": np.maximum, "min": np.minimum}

Indices = dict[str, np.ndarray]  # each loop's value at each term; under "", the instance that it is part of
Function = Callable[[Any], Any]


class TooManyTerms(Exception):
    pass


class Instances:
    """`names` has a number for each size, and an array of column numbers for each variable.

    Called with rows, it gives a column for each instance. `alldifferent` gives the number of repeats.
    """

    def __init__(self, body: str, loops: str, names: Mapping[str, Any]) -> None:
        self._names = names
        self._reads: list[tuple[np.ndarray, np.ndarray]] = []
        syntax = _parsed(f"({body} {loops})")
        indices: Indices = {"": np.zeros(1, np.intp)}
        if loops:
            indices, syntax = self._looped(syntax.generators, indices)[0], syntax.elt
        self.count = len(indices[""])
        self._function = self._compiled(syntax, indices | {"": np.arange(self.count)})
        self.terms = sum(len(columns) for _, columns in self._reads)

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        return self._function(rows)

    def cells_of(self, chosen: np.ndarray, cells: int) -> np.ndarray:
        """For each row of flags on the instances, flags on the cells that those read."""
        instances, starts, columns = self._readers
        flags = np.zeros((len(chosen), cells), bool)
        flags[:, columns] = np.logical_or.reduceat(chosen.take(instances, axis=1), starts, axis=1)
        return flags

    @cached_property
    def columns(self) -> np.ndarray:
        return self._readers[2]

    @cached_property
    def _readers(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        instances, columns = map(np.concatenate, zip(*self._reads, strict=True))
        order = columns.argsort()
        distinct, starts = np.unique(columns[order], return_index=True)
        return instances[order], starts, distinct

    def _looped(self, loops: list[ast.comprehension], indices: Indices) -> tuple[Indices, np.ndarray]:
        """The indices inside the loops, and for each the place outside that it came from."""
        origins = np.arange(len(indices[""]))
        for loop in loops:
            assert isinstance(loop.iter, ast.Call) and isinstance(loop.target, ast.Name)
            zeros = np.zeros(len(origins), np.intp)
            *_, first, end = zeros, *(self._compiled(arg, indices)(None) + zeros for arg in loop.iter.args)
            lengths = np.maximum(end - first, 0)
            if lengths.sum() > MOST_TERMS:
                raise TooManyTerms
            parents = np.repeat(np.arange(len(origins)), lengths)
            values = np.arange(len(parents)) + (first + lengths - lengths.cumsum())[parents]
            indices = {name: own[parents] for name, own in indices.items()} | {loop.target.id: values}
            origins = origins[parents]
        return indices, origins

    def _compiled(self, syntax: ast.expr, indices: Indices) -> Function:
        def applied(function: Callable[..., Any], *operands: ast.expr) -> Function:
            parts = [self._compiled(operand, indices) for operand in operands]
            if len(parts) == 1:
                return lambda rows: function(parts[0](rows))
            return lambda rows: reduce(function, [part(rows) for part in parts])

        match syntax:
            case ast.Constant(value=value):
                return lambda rows: value
            case ast.Name(id=name) if name in indices:
                index = indices[name].astype(np.int32)
                return lambda rows: index
            case ast.Name(id=name) if isinstance(number := self._names[name], int):
                return lambda rows: number
            case ast.Name(id=name):
                return self._reading(self._names[name], indices)
            case ast.Subscript(value=ast.Name(id=name), slice=position):
                axes = position.elts if isinstance(position, ast.Tuple) else [position]
                places = tuple(self._compiled(axis, indices)(None) for axis in axes)
                return self._reading(self._names[name][places], indices)
            case ast.UnaryOp(op=op, operand=operand):
                return applied(_OPERATORS[type(op)], operand)
            case ast.BinOp(left, op, right) | ast.Compare(left, [op], [right]):
                return applied(_OPERATORS[type(op)], left, right)
            case ast.BoolOp(op=op, values=values):
                return applied(_OPERATORS[type(op)], *values)
            case ast.Call(func=ast.Name(id=name), args=[ast.GeneratorExp(elt=term, generators=loops)]):
                inner, origins = self._looped(loops, indices)
                return _aggregate(name, self._compiled(term, inner), origins)
            case ast.Call(func=ast.Name(id=name), args=args):
                return applied(_FUNCTIONS[name], *args)
        raise NotImplementedError(ast.unparse(syntax))

    def _reading(self, columns: np.ndarray, indices: Indices) -> Function:
        columns = columns + np.zeros_like(indices[""])
        self._reads.append((indices[""], columns))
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


def number(text: str, sizes: Mapping[str, int]) -> int:
    """The value of one of this package's own expressions in the sizes."""
    return int(Instances(text, "", sizes)(np.empty(0)))


@cache
def _parsed(text: str) -> Any:
    return ast.parse(text, mode="eval").body
