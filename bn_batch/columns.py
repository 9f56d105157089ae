"""A table's columns, and the ways in which a network reads them."""

import math
from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np

from bn_batch.common.compiling import Array

MISSING = "(missing)"
_MICROSECONDS = {"days": 86_400e6, "hours": 3600e6}
_SHORT_RANGE = 1 << 12  # counting is quicker than sorting


class Column(NamedTuple):
    """`values` is NaN where a cell is missing. Times are microseconds, and words are codes for `spell`."""

    name: str
    kind: Literal["number", "word", "time", "clock"]
    values: Array
    spell: Callable[[int], str] = str

    @property
    def missing(self) -> Array:
        return np.isnan(self.values) if self.values.dtype.kind == "f" else np.zeros(len(self.values), bool)


class Reading(NamedTuple):
    """How a column becomes a variable. With `edges`, a number becomes the category of its range."""

    discrete: bool
    unit: str | None = None  # of a time: days since 1970, or hours since midnight
    edges: tuple[float, ...] | None = None

    def numbers(self, column: Column) -> Array:
        return column.values / _MICROSECONDS[self.unit] if self.unit else column.values

    def categories(self, column: Column) -> tuple[list[str], Array]:
        """The levels that occur, in order, and each row's index among them."""
        values, missing = column.values, column.missing
        if self.edges is not None:
            values = np.where(missing, np.nan, np.searchsorted(self.edges, self.numbers(column), "left"))
        seen, codes = distinct(values)
        levels = [self._level(column, value) for value in seen.tolist()]
        if column.kind == "word" or len(set(levels)) < len(levels):
            order = sorted(set(levels), key=lambda level: (level == MISSING, level))
            places = {level: place for place, level in enumerate(order)}
            levels, codes = order, np.array([places[level] for level in levels], codes.dtype)[codes]
        return levels, codes

    def _level(self, column: Column, value: float) -> str:
        if math.isnan(value):
            return MISSING
        if self.edges is not None:
            ends, place = [_spelt(edge, column.kind, self.unit) for edge in self.edges], int(value)
            if not ends:
                return "(present)"
            if not place:
                return f"<={ends[0]}"
            return f">{ends[-1]}" if place == len(ends) else f"{ends[place - 1]}..{ends[place]}"
        return column.spell(int(value)) if column.kind == "word" else _spelt(value, column.kind, None)


def _spelt(value: float, kind: str, unit: str | None) -> str:
    if kind == "number":
        return str(int(value)) if value == int(value) and abs(value) < 1e19 else repr(value)
    moment = np.datetime64(round(value * (_MICROSECONDS[unit] if unit else 1)), "us")
    return str(moment)[11 if kind == "clock" else 0 :].removesuffix(".000000").removesuffix("T00:00:00")


def distinct(values: Array) -> tuple[Array, Array]:
    """The sorted distinct values, any NaN last, and each value's index among them."""
    if values.dtype.kind in "iub" and len(values):
        low, high = int(values.min()), int(values.max())
        if high - low < _SHORT_RANGE and high < 1 << 63:
            offsets = np.subtract(values, low, dtype=np.intp)
            occurs = np.bincount(offsets) > 0
            seen = low + np.flatnonzero(occurs)
            places = offsets if occurs.all() else (np.cumsum(occurs) - 1)[offsets]
            return seen, places.astype(np.min_scalar_type(len(seen)))
    seen, places = np.unique(values, return_inverse=True)
    return seen, places.astype(np.min_scalar_type(len(seen)))
