"""What identities and bounds are made of: columns, the times between events, and products."""

import math
from typing import NamedTuple

import numpy as np

from stream_acq.problem.values import SECOND, UNITS
from stream_acq.records.sample import Column, Duration

_ROUNDED_ABOVE = 24  # a column with so few values holds counts or listed rates, which are exact


class Term(NamedTuple):
    """`noise` is the width of the interval that rounding leaves its true value in."""

    text: str
    cells: tuple[int, ...]
    values: np.ndarray
    unit: float
    noise: float
    is_whole: bool = False
    column: Column | None = None  # if it is just that
    factors: tuple["Term", ...] = ()

    @property
    def is_duration(self) -> bool:
        """If so, its values are in seconds."""
        return len(self.cells) == 2 and not self.factors


def column_term(column: Column) -> Term:
    noise = column.unit if len(column.levels) > _ROUNDED_ABOVE else 0.0
    whole = column.variable.kind != "real" and column.unit == 1
    return Term(column.symbol, (column.cell,), column.values, column.unit, noise, whole, column)


def duration_term(duration: Duration) -> Term:
    unit = duration.unit / SECOND
    noise = unit if duration.unit < UNITS["hours"] else 0.0
    return Term(duration.symbol, (duration.cell, duration.start.cell), duration.values / SECOND, unit, noise)


def complements(term: Term) -> list[Term]:
    """`1 - rate` and `1 + rate`, for a column that could be a share or a percentage."""
    if (
        term.column is None
        or term.column.variable.kind == "bool"
        or len(term.column.levels) > _ROUNDED_ABOVE * 2
    ):
        return []
    low, high = term.column.levels[[0, -1]]
    if low < 0 or high > 100:
        return []
    whole = 1 if high <= 1 else 100
    return [
        term._replace(text=f"({whole} {sign} {term.text})", values=whole + step * term.values, column=None)
        for sign, step in (("-", -1), ("+", 1))
    ]


def product(factors: tuple[Term, ...]) -> Term:
    values = np.prod([factor.values for factor in factors], axis=0)
    sizes = [float(np.nanmax(np.abs(factor.values))) for factor in factors]
    noise = sum(f.noise / size for f, size in zip(factors, sizes, strict=True) if not f.is_whole) * math.prod(
        sizes
    )
    return Term(
        " * ".join(f"({factor.text})" if factor.is_duration else factor.text for factor in factors),
        tuple(cell for factor in factors for cell in factor.cells),
        values,
        math.prod(factor.unit for factor in factors),
        noise,
        all(factor.is_whole for factor in factors),
        factors=factors,
    )
